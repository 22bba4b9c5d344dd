//! One unpacked package.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::code::Code;
use super::debug_info::DebugInfo;
use crate::debian::deb::{self, Deb, Entry, EntryKind};
use crate::debian::elf::{self, Elf};
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::mirror::MERGED_FOLDERS;

const MAX_TEXT_BYTES: u64 = 16 << 20;

pub struct Package {
    pub deb: Deb,
    root: PathBuf,
    /// By merged path, with the links that its postinst makes through update-alternatives.
    pub entries: BTreeMap<PathBuf, Entry>,
    /// The links that update-alternatives makes, which several packages may share.
    pub alternatives: BTreeMap<PathBuf, PathBuf>,
    pub binaries: Vec<Binary>,
}

/// An ELF file.
pub struct Binary {
    pub path: PathBuf,
    pub elf: Elf,
    /// A library that the dynamic linker finds unaided.
    pub is_public: bool,
    pub on_disk: PathBuf,
    code: OnceCell<Result<Code, String>>,
    pub(super) debug_info: OnceCell<DebugInfo>,
}

/// A path as a system with merged /usr knows it, relative to the root.
pub fn merged(path: &Path) -> PathBuf {
    let path = deb::resolve(Path::new(""), path);
    match MERGED_FOLDERS.iter().any(|it| path.starts_with(it)) {
        true => Path::new("usr").join(path),
        false => path,
    }
}

/// The ways in which packages may spell a merged path.
pub fn spellings(path: &Path) -> impl Iterator<Item = String> {
    let is_merged = |it: &&Path| MERGED_FOLDERS.iter().any(|folder| it.starts_with(folder));
    let outside = path.strip_prefix("usr").ok().filter(is_merged);
    [path]
        .into_iter()
        .chain(outside)
        .map(|it| it.display().to_string())
}

pub fn file_name(path: &Path) -> &str {
    let name = path.file_name().unwrap_or_default();
    name.to_str().unwrap_or_default()
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Whether the linkers search this merged folder by default.
pub fn is_library_folder(folder: &Path) -> bool {
    let is_multiarch =
        file_name(folder).contains("-linux-") && folder_of(folder) == Path::new("usr/lib");
    let usual = ["usr/lib", "usr/lib32", "usr/lib64", "usr/local/lib"];
    is_multiarch || usual.iter().any(|it| folder == Path::new(it))
}

/// Whether it is named as a shared library, in a folder that the linkers search.
pub fn is_library_path(path: &Path) -> bool {
    is_library_folder(folder_of(path)) && file_name(path).contains(".so")
}

impl Package {
    pub fn unpack(deb: &Deb, root: PathBuf) -> Result<Self> {
        let entries = deb.unpack(&root)?.into_iter();
        let alternatives = deb.alternatives().into_iter();
        let mut package = Self {
            deb: deb.clone(),
            root,
            entries: entries.map(|it| (merged(&it.path), it)).collect(),
            alternatives: alternatives.map(|(link, to)| (merged(&link), to)).collect(),
            binaries: Vec::new(),
        };
        for (link, target) in &package.alternatives {
            let entry = Entry {
                path: link.clone(),
                kind: EntryKind::Link(target.clone()),
                mode: 0o777,
                size: 0,
            };
            package.entries.entry(link.clone()).or_insert(entry);
        }
        let links = package.links().map(|(link, _)| link);
        let links = links.filter(|link| is_library_folder(folder_of(link)));
        let offered =
            Vec::from_iter(links.filter_map(|it| Some((file_name(it), package.follow(it)?))));
        let mut binaries = Vec::new();
        for path in package.files() {
            let elf = match elf::read(&package.on_disk(path)) {
                Ok(Some(elf)) => elf,
                Err(error) if is_library_path(path) => {
                    let root = package.root.display().to_string();
                    return Err(error.replace(&root, &format!("{}: ", deb.path.display())));
                }
                // Test data and firmware may look like ELF.
                _ => continue,
            };
            let soname = elf.soname.as_deref();
            let is_offered = soname.is_some_and(|it| offered.contains(&(it, path.to_owned())));
            let is_public =
                elf.is_shared_object && (is_library_folder(folder_of(path)) || is_offered);
            binaries.push(Binary {
                path: path.to_owned(),
                elf,
                is_public,
                on_disk: package.on_disk(path),
                code: OnceCell::new(),
                debug_info: OnceCell::new(),
            });
        }
        package.binaries = binaries;
        Ok(package)
    }

    pub fn name(&self) -> &str {
        &self.deb.name
    }

    /// The paths that dpkg installs, and so none of the alternatives.
    pub fn own_paths(&self) -> impl Iterator<Item = &Path> {
        let paths = self.entries.keys().map(PathBuf::as_path);
        paths.filter(|it| !self.alternatives.contains_key(*it))
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let files = self
            .entries
            .iter()
            .filter(|it| it.1.kind == EntryKind::File);
        files.map(|(path, _)| path.as_path())
    }

    /// Each symbolic link, with the merged path that it names.
    pub fn links(&self) -> impl Iterator<Item = (&Path, PathBuf)> {
        let paths = self.entries.keys();
        paths.filter_map(|path| Some((path.as_path(), self.target(path)?)))
    }

    pub fn target(&self, link: &Path) -> Option<PathBuf> {
        let entry = self.entries.get(link)?;
        let EntryKind::Link(target) = &entry.kind else {
            return None;
        };
        Some(merged(&deb::resolve(&entry.path, target)))
    }

    /// The file that a path leads to inside this package.
    pub fn follow(&self, path: &Path) -> Option<PathBuf> {
        let steps = std::iter::successors(Some(path.to_owned()), |it| self.target(it));
        let last = steps.take(40).last()?;
        (self.entries.get(&last)?.kind == EntryKind::File).then_some(last)
    }

    pub fn on_disk(&self, path: &Path) -> PathBuf {
        self.root
            .join(self.entries.get(path).map_or(path, |it| &it.path))
    }

    pub fn text(&self, path: &Path) -> String {
        files::read_lossy(&self.on_disk(path), MAX_TEXT_BYTES).unwrap_or_default()
    }

    /// Programs and libraries that the dynamic linker loads, and not their detached debug symbols.
    pub fn loadable(&self) -> impl Iterator<Item = &Binary> {
        let binaries = self.binaries.iter();
        binaries.filter(|it| !it.path.starts_with("usr/lib/debug"))
    }

    pub fn public_libraries(&self) -> impl Iterator<Item = &Binary> {
        self.binaries.iter().filter(|it| it.is_public)
    }

    /// The `libfoo.so` names that `-lfoo` finds.
    pub fn development_links(&self) -> impl Iterator<Item = &Path> {
        let is_linkable =
            |path: &&Path| file_name(path).starts_with("lib") && file_name(path).ends_with(".so");
        let links = self.links().map(|(link, _)| link).filter(is_linkable);
        links.filter(|link| link.starts_with("usr/lib"))
    }

    /// A sign, if its maintainer has told lintian that one of these tags is meant.
    pub fn overrides(&self, tags: &[&str]) -> Option<String> {
        let text = self.text(&Path::new("usr/share/lintian/overrides").join(self.name()));
        let lines = text.lines().filter(|line| !line.starts_with('#'));
        let mut words = lines.flat_map(str::split_whitespace);
        let tag = words.find(|word| tags.contains(word))?;
        Some(format!("the package overrides lintian's {tag}"))
    }
}

impl Binary {
    pub fn name(&self) -> &str {
        file_name(&self.path)
    }

    /// Its machine code, or why that cannot be read.
    pub fn code(&self) -> Result<&Code, &String> {
        let read = || Code::read(&self.on_disk, &self.elf.architecture);
        let code = self
            .code
            .get_or_init(|| read().map_err(|it| it.message().to_owned()));
        code.as_ref()
    }

    /// Whether it is a program that users start by its name.
    pub fn is_command(&self) -> bool {
        let folders = ["usr/bin", "usr/sbin", "usr/games"];
        !self.elf.is_shared_object && folders.iter().any(|it| self.path.starts_with(it))
    }

    pub fn exports(&self, name: &str) -> bool {
        self.elf.export(name).is_some()
    }

    /// The name by which other files need it.
    pub fn soname(&self) -> &str {
        self.elf.soname.as_deref().unwrap_or(self.name())
    }
}
