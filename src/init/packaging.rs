//! Reads a hand-written debian/, and sets aside the files that generated ones replace.

use std::path::{Path, PathBuf};

use deb822_fast::{Deb822, Paragraph};

use super::adopt::{Binary, Packaging};
use crate::buildsystem::probe::trial::Trial;
use crate::buildsystem::probe::{is_among, matches, text_of};
use crate::debian::target::Target;
use crate::plan::Plans;
use crate::render::marker::{Authorship, authorship};
use crate::sys::error::{Error, Result};
use crate::sys::files::{self, IoContext};
use crate::sys::process::{Run, cmd};
use crate::sys::text::distinct;
use crate::workspace::MAX_DEBIAN_FILE_BYTES;

/// Where the replaced files go.
pub const SET_ASIDE: &str = "debian/before-adoption";

/// debhelper's lists of a package's files.
const LISTS: &str = "install docs manpages examples info doc-base";

fn is_by_hand(path: impl AsRef<Path>) -> bool {
    let text = files::read_text(path.as_ref(), MAX_DEBIAN_FILE_BYTES);
    text.is_ok_and(|it| authorship(&it) == Authorship::HandWritten)
}

pub fn exists() -> bool {
    is_by_hand("debian/control") || is_by_hand("debian/rules")
}

fn lines(path: &str) -> Vec<String> {
    matches(&text_of(path), r"(?m)^\s*([^#\s].*?)\s*$")
}

fn is_in_source(line: &str) -> bool {
    let pattern = line.split_whitespace().next().unwrap_or_default();
    !pattern.starts_with('/') && glob::glob(pattern).is_ok_and(|mut it| it.next().is_some())
}

/// A list that names what only a build makes, in a folder that is no longer there.
fn names_built_files(path: &str) -> bool {
    !path.ends_with("doc-base") && lines(path).iter().any(|it| !is_in_source(it))
}

fn binary(stanza: &Paragraph, is_first: bool) -> Option<Binary> {
    let name = stanza.get("Package")?.to_owned();
    let list = |kind: &str| {
        let unnamed = is_first.then(|| format!("debian/{kind}"));
        [Some(format!("debian/{name}.{kind}")), unnamed]
    };
    let lists = |kinds: &str| Vec::from_iter(kinds.split(' ').flat_map(list).flatten());
    let mut own = Vec::from_iter(lists("install").iter().flat_map(|it| lines(it)));
    let from_source = own.iter().filter(|it| is_in_source(it)).cloned().collect();
    let mut others = lists(LISTS);
    others.retain(|it| !it.ends_with("install") && names_built_files(it));
    own.extend(others.iter().flat_map(|it| lines(it)));
    Some(Binary {
        stanza: stanza.clone(),
        lines: own,
        from_source,
        is_self_contained: others.is_empty(),
        name,
    })
}

pub fn read(trial: &mut Trial) -> Result<Packaging> {
    super::tree::copy_into(trial)?;
    let control = files::read_text(Path::new("debian/control"), MAX_DEBIAN_FILE_BYTES)?;
    let malformed = |cause: String| {
        Error::input(format!("debian/control is malformed: {cause}"))
            .hint("mend it, and run `init --adopt` again")
    };
    let stanzas: Deb822 = control.parse().map_err(|it| malformed(format!("{it}")))?;
    let mut stanzas = stanzas.iter();
    let source = stanzas.next().filter(|it| it.get("Source").is_some());
    let source = source.ok_or_else(|| malformed("it has no `Source`".to_owned()))?;
    let binaries = (stanzas.enumerate()).filter_map(|(index, it)| binary(it, index == 0));

    // make itself tells what the rules would do, with their variables and conditions worked out.
    let multiarch = trial.sysroot.multiarch.clone();
    let architecture = Target::native()?.host;
    let make = |arguments: &[&str]| -> Result<String> {
        let make = cmd!("make --file debian/rules {arguments...}");
        let mut make = trial.sysroot.enter(make);
        make.current_dir(trial.path("source"));
        for side in ["HOST", "BUILD", "TARGET"] {
            make.env(format!("DEB_{side}_MULTIARCH"), &multiarch);
            make.env(format!("DEB_{side}_ARCH"), &architecture);
        }
        Ok(String::from_utf8_lossy(&make.capture()?.stdout).into_owned())
    };
    let rules = text_of("debian/rules");
    let targets = matches(&rules, r"(?m)^((?:override|execute)_[^:\n]*)").join(" ");
    let overrides = distinct(targets.split_whitespace());
    let configures =
        |it: &&&str| it.starts_with("override_dh_auto_configure") && !it.ends_with("-indep");
    let mut dry_run = vec!["--just-print", "--keep-going", "binary"];
    dry_run.extend(overrides.iter().filter(configures));
    let commands = make(&dry_run)?.replace("\\\n", " ");
    let words = commands.lines().filter_map(shlex::split).flatten();
    Ok(Packaging {
        source: source.clone(),
        binaries: binaries.collect(),
        words: words.collect(),
        environment: make(&["--eval", "debflavor-env: ; @env", "debflavor-env"])?,
        has_tests: Path::new("debian/tests/control").exists(),
        overrides: overrides.into_iter().map(str::to_owned).collect(),
        multiarch,
    })
}

/// Moves away each hand-written file that is in a generated one's way, or would mislead debhelper.
pub fn set_aside(plans: &Plans, in_the_way: &[&str]) -> Result<Vec<String>> {
    let is_stale = |name: &str| {
        let (package, kind) = name.rsplit_once('.').unwrap_or(("", name));
        let is_list = is_among(kind, LISTS);
        let is_gone = is_list && !package.is_empty() && plans.common().package(package).is_none();
        ["compat", "not-installed"].contains(&name)
            || kind == "install"
            || is_gone
            || (is_list && names_built_files(&format!("debian/{name}")))
    };
    let mut paths: Vec<PathBuf> = files::list(Path::new("debian"))?;
    paths.retain(|it| {
        is_stale(&it.file_name().unwrap_or_default().to_string_lossy()) && is_by_hand(it)
    });
    paths.extend(in_the_way.iter().map(PathBuf::from));
    let mut moved = Vec::new();
    for path in distinct(paths) {
        let wanted = Path::new(SET_ASIDE).join(path.strip_prefix("debian").unwrap_or(&path));
        let numbered = (1..).map(|number| PathBuf::from(format!("{}.{number}", wanted.display())));
        let mut places = [wanted.clone()].into_iter().chain(numbered);
        let to = places.find(|it| !it.exists()).unwrap_or_default();
        files::create_dir(to.parent().unwrap_or(&to))?;
        std::fs::rename(&path, &to).doing("move", &path)?;
        moved.push(path.to_string_lossy().into_owned());
    }
    Ok(moved)
}
