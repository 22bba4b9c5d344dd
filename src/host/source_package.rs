//! Making a `3.0 (quilt)` source package of an exported tree.

use std::path::{Path, PathBuf};

use super::process::{Run, tool};
use super::{export, files};
use crate::error::{Error, Result};
use crate::plan::Source;
use crate::render::VENDOR_FOLDER;
use crate::ui;

/// Writes the .dsc and its tarballs beside `tree`, whose patches are applied, and returns the .dsc.
pub fn build(source: &Source, tree: &Path, crates: Option<&Path>) -> Result<PathBuf> {
    let _activity = ui::Activity::start("Making the source package");
    let folder = tree.parent().unwrap_or(tree);
    let stem = format!("{}_{}.orig", source.name, source.upstream_version);
    let ours = format!("{stem}-{VENDOR_FOLDER}.tar.");
    let mut upstreams = None;
    for path in files::list(Path::new("..")).unwrap_or_default() {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_main = name.starts_with(&format!("{stem}.tar."));
        if (is_main || name.starts_with(&format!("{stem}-")) && !name.starts_with(&ours))
            && is_tarball(&name)
        {
            files::copy(&path, &folder.join(&*name))?;
            upstreams = upstreams.or(is_main.then(|| path.clone()));
        }
    }
    match &upstreams {
        Some(path) => ui::progress(format!("Using {}", path.display())),
        None => pack_upstream(tree, &folder.join(format!("{stem}.tar.gz")))?,
    }
    if let Some(crates) = crates {
        export::synchronize(crates, &tree.join(VENDOR_FOLDER), &[])?;
        pack(
            tree,
            VENDOR_FOLDER.as_ref(),
            &folder.join(format!("{ours}gz")),
        )?;
    }

    let mut command = tool("dpkg-source");
    let output = command
        .current_dir(folder)
        .arg("--build")
        .arg(tree.file_name().unwrap_or_default())
        .capture()?;
    let dsc = files::list_with_extension(folder, "dsc")?.pop();
    dsc.filter(|_| output.status.success()).ok_or_else(|| {
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let lines: Vec<&str> = text
            .lines()
            .filter(|it| it.starts_with(' ') || it.contains("error:"))
            .take(20)
            .collect();
        let error = super::process::failed(&command, output.status, &lines);
        blame(error, &text, upstreams.as_deref())
    })
}

/// A tarball, or upstream's signature of one.
fn is_tarball(name: &str) -> bool {
    let name = name.trim_end_matches(".asc");
    [".tar.gz", ".tar.xz", ".tar.bz2", ".tar.lzma"]
        .iter()
        .any(|it| name.ends_with(it))
}

fn blame(error: Error, log: &str, upstreams: Option<&Path>) -> Error {
    let differs =
        log.contains("unexpected upstream changes") || log.contains("unrepresentable changes");
    match upstreams.filter(|_| differs) {
        Some(path) => error
            .blame_input()
            .note(format!("outside debian/, the tree differs from {}", path.display()))
            .hint("undo the changes, record them with `dpkg-source --commit`, or give the source a new upstream version"),
        None if differs => error.blame_input().hint("list binary files under debian/ in debian/source/include-binaries"),
        None => error,
    }
}

/// Packs the tree as it was before Debian's patches, and without debian/.
fn pack_upstream(tree: &Path, tarball: &Path) -> Result<()> {
    let (parent, name) = (
        tree.with_file_name("pristine"),
        tree.file_name().unwrap_or_default(),
    );
    let copy = parent.join(name);
    export::synchronize(tree, &copy, &[])?;
    if copy.join(".pc/applied-patches").exists() {
        tool("dpkg-source")
            .args(["--after-build", "--unapply-patches"])
            .arg(&copy)
            .run()?;
    }
    ["debian", ".pc"]
        .iter()
        .try_for_each(|it| files::remove(&copy.join(it)))?;
    pack(&parent, name.as_ref(), tarball)?;
    files::remove(&parent)
}

/// The same files give the same bytes, since an archive refuses a second tarball of one name.
fn pack(parent: &Path, name: &Path, tarball: &Path) -> Result<()> {
    let mut tar = tool("tar");
    tar.env_remove("TAR_OPTIONS")
        .env_remove("GZIP")
        .current_dir(parent);
    tar.args([
        "--create",
        "--use-compress-program=gzip -n",
        "--format=gnu",
        "--sort=name",
        "--mtime=@946684800",
    ]);
    tar.args([
        "--owner=0",
        "--group=0",
        "--numeric-owner",
        "--mode=u=rwX,go=rX,a-s",
        "--force-local",
        "--file",
    ]);
    tar.arg(tarball).arg("--").arg(name).run()
}
