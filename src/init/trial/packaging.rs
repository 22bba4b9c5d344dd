//! Reads a hand-written debian/, and sets aside the files that generated ones replace.

use std::path::{Path, PathBuf};

use deb822_fast::{Deb822, Paragraph};

use super::Trial;
use crate::debian::target::Target;
use crate::init::adopt::{Binary, Packaging};
use crate::plan::Plans;
use crate::render::marker::{Authorship, authorship};
use crate::sys::error::{Error, Result};
use crate::sys::files::{self, IoContext};
use crate::sys::process::Run;
use crate::workspace::MAX_DEBIAN_FILE_BYTES;

/// Where the replaced files go.
pub const SET_ASIDE: &str = "debian/before-adoption";

/// debhelper's lists of a package's files.
const LISTS: [&str; 6] = [
    "install", "docs", "manpages", "examples", "info", "doc-base",
];

fn text(path: impl AsRef<Path>) -> Option<String> {
    files::read_text(path.as_ref(), MAX_DEBIAN_FILE_BYTES).ok()
}

pub fn exists() -> bool {
    ["debian/control", "debian/rules"]
        .iter()
        .any(|it| text(it).is_some_and(|it| authorship(&it) == Authorship::HandWritten))
}

fn lines(path: &str) -> Vec<String> {
    let text = text(path).unwrap_or_default();
    text.lines()
        .map(str::trim)
        .filter(|it| !it.is_empty() && !it.starts_with('#'))
        .map(str::to_owned)
        .collect()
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
        [format!("debian/{name}.{kind}")]
            .into_iter()
            .chain(is_first.then(|| format!("debian/{kind}")))
            .collect::<Vec<_>>()
    };
    let mut own: Vec<String> = list("install").iter().flat_map(|it| lines(it)).collect();
    let from_source = own.iter().filter(|it| is_in_source(it)).cloned().collect();
    let others: Vec<String> = LISTS[1..]
        .iter()
        .flat_map(|it| list(it))
        .filter(|it| names_built_files(it))
        .collect();
    own.extend(others.iter().flat_map(|it| lines(it)));
    Some(Binary {
        stanza: stanza.clone(),
        lines: own,
        from_source,
        is_self_contained: others.is_empty(),
        name,
    })
}

pub fn read(trial: &Trial) -> Result<Packaging> {
    let control = files::read_text(Path::new("debian/control"), MAX_DEBIAN_FILE_BYTES)?;
    let malformed = |cause: String| {
        Error::input(format!("debian/control is malformed: {cause}"))
            .hint("mend it, and run `init --adopt` again")
    };
    let uncommented: String = control
        .split_inclusive('\n')
        .filter(|it| !it.starts_with('#'))
        .collect();
    let stanzas: Deb822 = uncommented
        .parse()
        .map_err(|cause| malformed(format!("{cause}")))?;
    let source = stanzas
        .iter()
        .next()
        .filter(|it| it.get("Source").is_some())
        .ok_or_else(|| malformed("it has no `Source`".to_owned()))?;
    let binaries = stanzas
        .iter()
        .skip(1)
        .enumerate()
        .filter_map(|(index, it)| binary(it, index == 0));

    // make itself tells what the rules would do, with their variables and conditions worked out.
    let multiarch = trial.sysroot.multiarch.clone();
    let architecture = Target::native()?.host;
    let make = |arguments: &[&str]| -> Result<String> {
        let mut make = trial.sysroot.command("make");
        make.current_dir(trial.path("source"))
            .args(["--file", "debian/rules"])
            .args(arguments);
        for side in ["HOST", "BUILD", "TARGET"] {
            make.env(format!("DEB_{side}_MULTIARCH"), &multiarch)
                .env(format!("DEB_{side}_ARCH"), &architecture);
        }
        Ok(String::from_utf8_lossy(&make.capture()?.stdout).into_owned())
    };
    let rules = text("debian/rules").unwrap_or_default();
    let targets = rules
        .lines()
        .filter(|it| it.starts_with("override_") || it.starts_with("execute_"))
        .filter_map(|it| it.split(':').next());
    let overrides: Vec<String> =
        crate::sys::text::distinct(targets.flat_map(str::split_whitespace).map(str::to_owned));
    let mut dry_run = vec!["--just-print", "--keep-going", "binary"];
    dry_run.extend(
        overrides
            .iter()
            .map(String::as_str)
            .filter(|it| it.starts_with("override_dh_auto_configure") && !it.ends_with("-indep")),
    );
    let environment = make(&[
        "--eval",
        "debflavor-environment: ; @env",
        "debflavor-environment",
    ])?;
    Ok(Packaging {
        source: source.clone(),
        binaries: binaries.collect(),
        commands: make(&dry_run)?,
        environment: environment
            .lines()
            .filter_map(|it| it.split_once('='))
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect(),
        has_tests: Path::new("debian/tests/control").exists(),
        overrides,
        multiarch,
    })
}

/// Moves away each hand-written file that is in a generated one's way, or would mislead debhelper.
pub fn set_aside(plans: &Plans, in_the_way: &[&str]) -> Result<Vec<String>> {
    let is_stale = |name: &str| {
        let (package, kind) = name.rsplit_once('.').unwrap_or(("", name));
        let is_list = LISTS.contains(&kind);
        let is_gone = is_list && !package.is_empty() && plans.common().package(package).is_none();
        ["compat", "not-installed"].contains(&name)
            || kind == "install"
            || is_gone
            || (is_list && names_built_files(&format!("debian/{name}")))
    };
    let mut paths: Vec<PathBuf> = files::list(Path::new("debian"))?;
    let is_by_hand =
        |path: &Path| text(path).is_some_and(|it| authorship(&it) == Authorship::HandWritten);
    paths.retain(|it| {
        is_stale(&it.file_name().unwrap_or_default().to_string_lossy()) && is_by_hand(it)
    });
    paths.extend(in_the_way.iter().map(PathBuf::from));
    let mut moved = Vec::new();
    for path in crate::sys::text::distinct(paths) {
        let wanted = Path::new(SET_ASIDE).join(path.strip_prefix("debian").unwrap_or(&path));
        let numbered = (1..).map(|number| PathBuf::from(format!("{}.{number}", wanted.display())));
        let to = [wanted.clone()]
            .into_iter()
            .chain(numbered)
            .find(|it| !it.exists())
            .unwrap_or_default();
        files::create_dir(to.parent().unwrap_or(&to))?;
        std::fs::rename(&path, &to).doing("move", &path)?;
        moved.push(path.to_string_lossy().into_owned());
    }
    Ok(moved)
}
