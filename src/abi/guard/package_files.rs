//! The hand-written files of a package whose name moves with its soname.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::transition::Move;
use crate::abi::symbols_file::SymbolsFile;
use crate::plan::Plan;
use crate::sys::error::Result;
use crate::sys::files::{self, IoContext};
use crate::sys::text::rename_word;
use crate::sys::tree;
use crate::workspace::MAX_DEBIAN_FILE_BYTES;
use crate::workspace::generated::{BACKUP_SUFFIX, Change};

/// The kinds of file in which the old name can only mean the package or the library itself.
const RENAMED_INSIDE: [&str; 5] = ["install", "links", "dirs", "shlibs", "lintian-overrides"];

/// How the names of files end that a build or a backup has left.
const LEFTOVERS: [&str; 4] = ["substvars", "debhelper", "debhelper.log", BACKUP_SUFFIX];

#[derive(Default)]
pub struct Carried {
    pub written: Vec<PathBuf>,
    /// What is left for the maintainer to do.
    pub steps: Vec<String>,
}

/// The name of a file of the package `old` once that is `new`. `plan` is the old one.
pub fn new_name(plan: &Plan, name: &str, (old, new): (&str, &str)) -> Option<String> {
    let suffix = name.strip_prefix(old)?.strip_prefix('.')?;
    let mut others = plan.packages.iter().filter(|it| it.name.len() > old.len());
    let is_anothers = others.any(|it| name.starts_with(&format!("{}.", it.name)));
    (!is_anothers).then(|| format!("{new}.{suffix}"))
}

/// Gives the new packages every file of the old ones that `generated` does not see to.
pub fn carry(plan: &Plan, moves: &[Move], generated: &[Change], minimum: &str) -> Result<Carried> {
    let renames: BTreeMap<&str, &str> = moves.iter().flat_map(Move::renames).collect();
    let is_generated = |path: &Path| generated.iter().any(|it| Path::new(&it.path) == path);
    let mut carried = Carried::default();
    let packages = moves.iter().map(|it| (&*it.old.package, &*it.new.package));
    for names in BTreeSet::from_iter(packages) {
        for path in files::list(Path::new("debian")).unwrap_or_default() {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let Some(new) = new_name(plan, &name, names) else {
                continue;
            };
            let (kind, target) = (&name[names.0.len() + 1..], Path::new("debian").join(new));
            if is_generated(&path) || LEFTOVERS.iter().any(|it| kind.ends_with(it)) {
                continue;
            }
            let text = rewritten(&path, kind, &renames, minimum)?;
            // An interrupted run may have written it.
            let holds =
                |text: &String| std::fs::read(&target).is_ok_and(|it| it == text.as_bytes());
            let is_written = text.as_ref().is_some_and(holds);
            if (files::is_present(&target) && !is_written) || is_generated(&target) {
                let (path, target) = (path.display(), target.display());
                carried.steps.push(format!(
                    "{path} is unused from now on, and is left because of {target}: merge the two."
                ));
                continue;
            }
            match text {
                Some(text) => {
                    let mode = path.metadata().doing("read", &path)?.permissions().mode();
                    files::write_with_mode(&target, text, mode)?;
                    files::remove(&path)?;
                }
                None => std::fs::rename(&path, &target).doing("rename", &path)?,
            }
            carried.written.push(target);
        }
    }
    let mentions = mentions(&renames, &is_generated)?.join(", ");
    if !mentions.is_empty() {
        carried.steps.push(format!(
            "These files of yours still hold an old name; see whether they should: {mentions}."
        ));
    }
    Ok(carried)
}

/// Nothing for a file that moves as it is.
fn rewritten(
    path: &Path,
    kind: &str,
    renames: &BTreeMap<&str, &str>,
    minimum: &str,
) -> Result<Option<String>> {
    let kind = kind.split('.').next().unwrap_or(kind);
    if kind != "symbols" && !RENAMED_INSIDE.contains(&kind) {
        return Ok(None);
    }
    let text = files::read_text(path, MAX_DEBIAN_FILE_BYTES)?;
    if kind != "symbols" {
        let rename = |text: String, (old, new): (&&str, &&str)| rename_word(&text, old, new);
        return Ok(Some(renames.iter().fold(text, rename)));
    }
    let mut file = SymbolsFile::parse(&text);
    file.carry_over(renames, minimum);
    Ok(Some(file.to_string()))
}

/// The maintainer's files in debian/ that name an old package or soname, and are no history.
fn mentions(
    renames: &BTreeMap<&str, &str>,
    is_generated: &dyn Fn(&Path) -> bool,
) -> Result<Vec<String>> {
    let debian = Path::new("debian");
    if !debian.exists() {
        return Ok(Vec::new());
    }
    let apart =
        "changelog inventory abi profiles patches before-adoption build tmp files .debhelper";
    let is_apart = |path: &Path| {
        let is_staged = renames.contains_key(path.to_string_lossy().as_ref());
        apart.split(' ').any(|it| path == Path::new(it))
            || is_staged
            || is_generated(&debian.join(path))
    };
    let mentions = |path: &PathBuf| {
        let text = files::read_lossy(path, 1 << 20).unwrap_or_default();
        let mut moved = renames.iter().filter(|(old, new)| old != new);
        moved.any(|(old, new)| rename_word(&text, old, new) != text)
    };
    let paths = tree::walk(debian, &is_apart)?;
    let found = paths.iter().map(|it| debian.join(it)).filter(mentions);
    Ok(found.map(|it| it.display().to_string()).collect())
}
