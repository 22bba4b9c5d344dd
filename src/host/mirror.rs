//! A temporary tree that stands for a system's root, made of links to files that lie elsewhere.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::files::{self, IoContext};
use crate::error::Result;

/// Paths are relative to the root and free of `..`. The first to take a path keeps it.
pub struct Mirror {
    _folder: tempfile::TempDir,
    root: PathBuf,
}

impl Mirror {
    pub fn new() -> Result<Self> {
        let folder = files::plain_temporary_dir()?;
        let root = folder.path().canonicalize().doing("find", folder.path())?;
        let mirror = Self {
            _folder: folder,
            root,
        };
        mirror.add_link(Path::new("lib"), Path::new("usr/lib"))?;
        Ok(mirror)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn has(&self, path: &Path) -> bool {
        self.root.join(path).exists()
    }

    /// Where a path leads on this host.
    pub fn on_host(path: &Path) -> Option<PathBuf> {
        Path::new("/").join(path).canonicalize().ok()
    }

    pub fn add_folder(&self, path: &Path) -> Result<()> {
        self.add(path, |at| fs::create_dir(at))
    }

    pub fn add_file(&self, path: &Path, original: &Path) -> Result<()> {
        self.add(path, |at| fs::hard_link(original, at))
    }

    pub fn add_link(&self, path: &Path, target: &Path) -> Result<()> {
        self.add(path, |at| symlink(self.root.join(target), at))
    }

    /// Only files are linked, so that nothing written under the root can land on the host.
    pub fn add_host_file(&self, path: &Path) -> Result<()> {
        let original = Path::new("/").join(path);
        match original.is_dir() {
            true if original.is_symlink() => match Self::on_host(path) {
                Some(real) => self.add_link(path, real.strip_prefix("/").unwrap_or(&real)),
                None => Ok(()),
            },
            true => self.add_folder(path),
            false => self.add(path, |at| symlink(&original, at)),
        }
    }

    /// Gives a file other text, and leaves its original alone.
    pub fn replace(&self, path: &Path, text: &str) -> Result<()> {
        files::remove(&self.root.join(path))?;
        self.add(path, |at| fs::write(at, text))
    }

    fn add(&self, path: &Path, create: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        let at = self.root.join(path);
        let created =
            fs::create_dir_all(at.parent().unwrap_or(&self.root)).and_then(|()| create(&at));
        match created.as_ref().map_err(io::Error::kind) {
            Err(ErrorKind::AlreadyExists | ErrorKind::NotADirectory) => Ok(()),
            _ => created.doing("create", &at),
        }
    }
}
