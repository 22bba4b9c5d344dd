//! A temporary tree that stands for a system's root, made of links to files that lie elsewhere.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::error::Result;
use super::files::{self, IoContext};

/// The folders at the top that are links into /usr.
pub const MERGED_FOLDERS: [&str; 5] = ["bin", "sbin", "lib", "lib32", "lib64"];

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
        for name in MERGED_FOLDERS.map(Path::new) {
            mirror.add_link(name, &Path::new("usr").join(name))?;
        }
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
        self.add(path, |at| match fs::hard_link(original, at) {
            Err(cause) if cause.kind() == ErrorKind::CrossesDevices => {
                io::copy(&mut File::open(original)?, &mut File::create_new(at)?)?;
                fs::set_permissions(at, original.metadata()?.permissions())
            }
            linked => linked,
        })
    }

    pub fn add_empty_file(&self, path: &Path) -> Result<()> {
        self.add(path, |at| File::create_new(at).map(drop))
    }

    /// The link climbs to the root from where it really lies. So it never leaves the tree, and holds
    /// wherever the tree is mounted.
    pub fn add_link(&self, path: &Path, target: &Path) -> Result<()> {
        self.add(path, |at| {
            let folder = at.parent().unwrap_or(at).canonicalize()?;
            let below_root = folder.strip_prefix(&self.root).map_err(io::Error::other)?;
            let climb = format!("./{}", "../".repeat(below_root.iter().count()));
            symlink(Path::new(&climb).join(target), at)
        })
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
