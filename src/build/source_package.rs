//! Making a `3.0 (quilt)` source package of an exported tree.

use std::path::{Path, PathBuf};

use crate::buildsystem::cargo::VENDOR_FOLDER;
use crate::sys::error::{Error, Result};
use crate::sys::files::{self, IoContext};
use crate::sys::process::{Run, cmd};
use crate::sys::text::sha256;
use crate::sys::{tree, ui};
use crate::workspace::Workspace;
use crate::workspace::orig::{self, Orig};
use crate::workspace::source::Source;

/// Puts the orig tarballs into `folder`. Tells where they came from, unless they were made from the tree.
pub fn gather_orig(
    workspace: &Workspace,
    orig: &Orig,
    source: &Source,
    folder: &Path,
) -> Result<Option<String>> {
    files::create_dir(folder)?;
    let beside = orig.in_folder(Path::new(".."));
    for path in &beside {
        files::copy(path, &folder.join(path.file_name().unwrap_or_default()))?;
    }
    let origin = match beside.last() {
        Some(path) => Some(path.display().to_string()),
        None => orig.recover(folder)?,
    };
    if let Some(origin) = origin {
        ui::progress(format!("Using the orig tarball from {origin}"));
        return Ok(Some(origin));
    }
    let name = orig.made_name(None);
    let (tarball, made_before) = (
        folder.join(&name),
        workspace.work(&format!("{name}.sha256"))?,
    );
    orig.make(source, &tarball)?;
    let checksum = sha256(std::fs::read(&tarball).doing("read", &tarball)?);
    // The same bytes as an earlier revision's are that release's own tarball.
    if !std::fs::read_to_string(&made_before).is_ok_and(|it| it == checksum) {
        orig.require_unreleased(true)?;
        files::write(&made_before, checksum)?;
    }
    Ok(None)
}

/// Writes the .dsc beside `tree`, whose patches are applied and whose orig tarball is there, and returns it.
pub fn build(
    orig: &Orig,
    origin: Option<&str>,
    tree: &Path,
    crates: Option<&Path>,
) -> Result<PathBuf> {
    let _activity = ui::Activity::start("Making the source package");
    let folder = tree.parent().unwrap_or(tree);
    if let Some(crates) = crates {
        tree::synchronize(crates, &tree.join(VENDOR_FOLDER), &[])?;
        orig::pack(
            tree,
            VENDOR_FOLDER,
            &folder.join(orig.made_name(Some(VENDOR_FOLDER))),
        )?;
    }

    let name = tree.file_name().unwrap_or_default();
    let mut command = cmd!("dpkg-source --build {name}");
    let output = command.current_dir(folder).capture()?;
    let dsc = files::list_with_extension(folder, "dsc")?.pop();
    dsc.filter(|_| output.status.success()).ok_or_else(|| {
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let lines: Vec<&str> = text
            .lines()
            .filter(|it| it.starts_with(' ') || it.contains("error:"))
            .take(20)
            .collect();
        let error = crate::sys::process::failed(&command, output.status, &lines);
        blame(error, &text, origin)
    })
}

fn blame(error: Error, log: &str, origin: Option<&str>) -> Error {
    let differs =
        log.contains("unexpected upstream changes") || log.contains("unrepresentable changes");
    match origin.filter(|_| differs) {
        Some(origin) => error
            .blame_input()
            .note(format!("outside debian/, the tree differs from the orig tarball, which is from {origin}"))
            .hint("undo the changes, record them with `dpkg-source --commit`, or give the source a new upstream version"),
        None if differs => error.blame_input().hint("list binary files under debian/ in debian/source/include-binaries"),
        None => error,
    }
}
