//! Reading and unpacking .deb files that anybody may have made.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::process::{ChildStdout, Stdio};

use deb822_fast::Paragraph;
use tar::{Archive, EntryType};

use crate::sys::error::{Error, Result};
use crate::sys::files::{self, IoContext};
use crate::sys::process::cmd;
use crate::sys::signals;

const MAX_UNPACKED_BYTES: u64 = 8 << 30;
const MAX_CONTROL_BYTES: u64 = 64 << 20;
const MAX_ENTRIES: usize = 500_000;

/// A binary package whose control part has been read.
#[derive(Clone, Debug)]
pub struct Deb {
    pub path: PathBuf,
    pub name: String,
    pub version: String,
    pub architecture: String,
    pub control: Paragraph,
    /// The control part's files by name: `control`, `postinst`, `shlibs`, `symbols` and so on.
    pub control_files: BTreeMap<String, String>,
}

/// A path that a package ships.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Relative to the root, as in `usr/lib/libz.so.1`.
    pub path: PathBuf,
    pub kind: EntryKind,
    pub mode: u32,
    pub size: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EntryKind {
    /// A file, or a hard link to one.
    File,
    Folder,
    /// A symbolic link, with its target as the package spells it.
    Link(PathBuf),
    /// A device or a pipe, which is never created.
    Special,
}

impl Deb {
    pub fn open(path: &Path) -> Result<Self> {
        if files::read_start(path, 21)? != b"!<arch>\ndebian-binary" {
            let path = path.display();
            return Err(Error::input(format!("{path} is not a Debian package")));
        }
        let mut control_files = BTreeMap::new();
        read_part(path, "--ctrl-tarfile", MAX_CONTROL_BYTES, |entry, data| {
            let mut bytes = Vec::new();
            data.read_to_end(&mut bytes)
                .map_err(|cause| damaged(path, cause))?;
            if entry.kind == EntryKind::File {
                let text = String::from_utf8_lossy(&bytes).into_owned();
                control_files.insert(entry.path.display().to_string(), text);
            }
            Ok(())
        })?;
        let text = control_files.get("control").map_or("", String::as_str);
        let control: Paragraph = text
            .parse()
            .map_err(|cause| damaged(path, format!("its control file is malformed: {cause}")))?;
        let field = |name: &str| match control.get(name) {
            Some(value) => Ok(value.trim().to_owned()),
            None => Err(damaged(path, format!("it has no {name} field"))),
        };
        Ok(Self {
            path: path.to_owned(),
            name: field("Package")?,
            version: field("Version")?,
            architecture: field("Architecture")?,
            control,
            control_files,
        })
    }

    /// Every .deb in a folder, sorted by file name.
    pub fn open_all(folder: &Path) -> Result<Vec<Self>> {
        let paths = files::list_with_extension(folder, "deb")?;
        paths.iter().map(|path| Self::open(path)).collect()
    }

    /// One .deb, or those of a folder, which must hold some.
    pub fn open_given(path: &Path) -> Result<Vec<Self>> {
        if !path.is_dir() {
            return Ok(vec![Self::open(path)?]);
        }
        let debs = Some(Self::open_all(path)?).filter(|it| !it.is_empty());
        debs.ok_or_else(|| Error::input(format!("{} holds no .deb", path.display())))
    }

    /// What the package ships.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        self.list(|_, _| Ok(()))
    }

    /// Unpacks under `root`, which other packages may share, and lists what the package ships.
    /// Links on disk are rewritten to stay under `root`; of a file's mode, only the right to run it is applied.
    pub fn unpack(&self, root: &Path) -> Result<Vec<Entry>> {
        self.unpack_only(root, |_| true)
    }

    /// As `unpack`, and still with the whole list.
    pub fn unpack_only(
        &self,
        root: &Path,
        is_wanted: impl Fn(&Entry) -> bool,
    ) -> Result<Vec<Entry>> {
        files::create_dir(root)?;
        let root = fs::canonicalize(root).doing("find", root)?;
        self.list(|entry, data| match is_wanted(entry) {
            true => self.place(&root, entry, data),
            false => Ok(()),
        })
    }

    fn list(&self, visit: impl Fn(&Entry, &mut Member) -> Result<()>) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        let note = |entry, data: &mut Member| visit(&entry, data).map(|()| entries.push(entry));
        read_part(&self.path, "--fsys-tarfile", MAX_UNPACKED_BYTES, note)?;
        Ok(entries)
    }

    fn place(&self, root: &Path, entry: &Entry, data: &mut Member) -> Result<()> {
        let target = root.join(&entry.path);
        let mut create = || {
            fs::create_dir_all(target.parent().unwrap_or(root))?;
            if entry.kind != EntryKind::Folder && target.symlink_metadata().is_ok() {
                fs::remove_file(&target)?;
            }
            match (&entry.kind, data.link_name()?) {
                (EntryKind::Folder, _) => fs::create_dir_all(&target),
                (EntryKind::Link(to), _) => symlink(root.join(resolve(&entry.path, to)), &target),
                (EntryKind::File, Some(original)) => {
                    fs::hard_link(root.join(resolve(Path::new(""), &original)), &target)
                }
                (EntryKind::File, None) => {
                    let mut options = File::options();
                    options.write(true).create(true).truncate(true);
                    options.mode(0o644 | entry.mode & 0o111);
                    io::copy(data, &mut options.open(&target)?).map(drop)
                }
                (EntryKind::Special, _) => Ok(()),
            }
        };
        create().or_else(|cause| match cause.kind() {
            io::ErrorKind::StorageFull => Err(cause).doing("write", &target),
            _ => {
                let why = format!("cannot unpack {}: {cause}", entry.path.display());
                Err(damaged(&self.path, why))
            }
        })
    }
}

/// Where a link at `link` leads, relative to the root. As in a chroot, `..` stops at the root.
pub fn resolve(link: &Path, target: &Path) -> PathBuf {
    let mut path = link.parent().unwrap_or(link).to_owned();
    for component in target.components() {
        match component {
            Component::RootDir | Component::Prefix(_) => path.clear(),
            Component::ParentDir => drop(path.pop()),
            Component::CurDir => {}
            Component::Normal(name) => path.push(name),
        }
    }
    path
}

type Member<'a> = tar::Entry<'a, ChildStdout>;

fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::input(format!("{} is damaged: {cause}", path.display()))
        .hint("it may be truncated: download or build it again")
}

/// Streams one of the package's two archives through `visit`.
fn read_part(
    path: &Path,
    part: &str,
    limit: u64,
    visit: impl FnMut(Entry, &mut Member) -> Result<()>,
) -> Result<()> {
    let _running = signals::ChildGuard::new()?;
    let mut command = cmd!("dpkg-deb {part} -- {path}");
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let started = command.spawn();
    let mut child =
        started.map_err(|cause| Error::host(format!("cannot run dpkg-deb: {cause}")))?;
    let mut archive = Archive::new(child.stdout.take().expect("stdout is piped"));
    let walked = walk(path, &mut archive, limit, visit);
    let mut rest = archive.into_inner();
    if walked.is_ok() {
        // Padding follows the last member, and dpkg-deb fails if it cannot write it.
        io::copy(&mut rest.by_ref().take(1 << 20), &mut io::sink()).doing("read", path)?;
    }
    drop(rest);
    let output = child.wait_with_output().doing("read", path)?;
    signals::check()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    let complaint = complaint.lines().next().unwrap_or("dpkg-deb failed");
    let stopped_by_us = walked.is_err() && complaint.contains("Broken pipe");
    match output.status.success() || stopped_by_us {
        true => walked,
        false => Err(damaged(path, complaint)),
    }
}

fn walk(
    path: &Path,
    archive: &mut Archive<ChildStdout>,
    limit: u64,
    mut visit: impl FnMut(Entry, &mut Member) -> Result<()>,
) -> Result<()> {
    let unreadable = |cause| damaged(path, cause);
    let refused = |why: String| Error::input(format!("{} {why}", path.display()));
    let mut total = 0u64;
    for (count, member) in archive.entries().map_err(unreadable)?.enumerate() {
        let mut member = member.map_err(unreadable)?;
        total = total.saturating_add(member.size());
        if total > limit || count == MAX_ENTRIES {
            let mib = limit >> 20;
            let why = format!("unpacks to more than the limit of {mib} MiB or {MAX_ENTRIES} files");
            return Err(refused(why));
        }
        let name = member.path().map_err(unreadable)?.into_owned();
        if name.components().any(|part| part == Component::ParentDir) {
            let why = format!("holds {}, which leads out of its tree", name.display());
            return Err(refused(why));
        }
        let link = member.link_name().map_err(unreadable)?;
        let entry = Entry {
            path: resolve(Path::new(""), &name),
            kind: match member.header().entry_type() {
                EntryType::Regular | EntryType::Link => EntryKind::File,
                EntryType::Directory => EntryKind::Folder,
                EntryType::Symlink => EntryKind::Link(link.unwrap_or_default().into_owned()),
                _ => EntryKind::Special,
            },
            mode: member.header().mode().map_err(unreadable)? & 0o7777,
            size: member.size(),
        };
        if entry.path != Path::new("") {
            visit(entry, &mut member)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_resolve_inside_the_root() {
        let from = |target| resolve(Path::new("usr/lib/a.so"), Path::new(target));
        assert_eq!(from("a.so.1"), Path::new("usr/lib/a.so.1"));
        assert_eq!(from("/etc/alternatives/a"), Path::new("etc/alternatives/a"));
        assert_eq!(from("../../../../etc/./x"), Path::new("etc/x"));
    }
}
