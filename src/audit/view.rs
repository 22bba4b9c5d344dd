//! What a programmer sees after installing one -dev package: a tree of it and its dependencies.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::package::{Package, file_name, folder_of, merged};
use super::set::{Closure, Set};
use crate::abi::read::headers;
use crate::debian::deb::EntryKind;
use crate::debian::elf;
use crate::sys::error::Result;
use crate::sys::mirror::Mirror;

pub struct View<'a> {
    pub package: &'a Package,
    pub closure: Closure<'a>,
    pub tree: Mirror,
    /// What its other dependencies hold.
    pub dependency_paths: BTreeSet<PathBuf>,
    toolchain: Rc<BTreeSet<PathBuf>>,
}

pub fn is_pkg_config(path: &Path) -> bool {
    file_name(path).ends_with(".pc")
        && file_name(folder_of(path)) == "pkgconfig"
        && !path.starts_with("usr/share/doc")
}

/// The name that `find_package` knows a config file by.
pub fn cmake_package(path: &Path) -> Option<&str> {
    let name = file_name(path);
    let stem = name.strip_suffix("Config.cmake");
    let stem = stem.or(name.strip_suffix("-config.cmake"))?;
    let lower = stem.to_lowercase();
    let is_beside = |folder: &Path| file_name(folder).to_lowercase().starts_with(&lower);
    let is_found = path.ancestors().skip(1).take(3).any(is_beside);
    (is_found && !path.starts_with("usr/share/doc")).then_some(stem)
}

/// Whether programs are built against it.
pub fn is_for_development(package: &Package) -> bool {
    let is_sign = |path: &Path| {
        path.starts_with("usr/include") || is_pkg_config(path) || cmake_package(path).is_some()
    };
    package.files().any(is_sign) || package.name().ends_with("-dev")
}

impl<'a> View<'a> {
    pub fn new(
        set: &Set<'a>,
        package: &'a Package,
        toolchain: &Rc<BTreeSet<PathBuf>>,
    ) -> Result<Self> {
        let mut closure = set.closure(package);
        // A missing dependency on the library is reported once, as a broken link.
        for (_, target) in package.links() {
            if let (None, Some(holder)) = (closure.holder(&target), set.holder(&target)) {
                set.add(&mut closure, holder);
            }
        }
        Self::of(set, package, closure, toolchain)
    }

    /// The same, with these packages installed too.
    pub fn with(&self, set: &Set<'a>, others: impl Iterator<Item = &'a Package>) -> Result<Self> {
        let mut closure = self.closure.clone();
        others.for_each(|other| set.add(&mut closure, other));
        Self::of(set, self.package, closure, &self.toolchain)
    }

    fn of(
        set: &Set<'a>,
        package: &'a Package,
        closure: Closure<'a>,
        toolchain: &Rc<BTreeSet<PathBuf>>,
    ) -> Result<Self> {
        let view = Self {
            package,
            tree: Mirror::new()?,
            dependency_paths: set.dependency_paths(&closure)?,
            closure,
            toolchain: Rc::clone(toolchain),
        };
        view.install(&view.tree)?;
        let ours = view.closure.ours.iter();
        let files = |it: &Package| it.files().map(Path::to_owned).collect();
        let contents = Vec::from_iter(ours.map(|it| (it.name(), files(it))));
        headers::link_copies(view.tree.root(), &contents)?;
        Ok(view)
    }

    /// Puts the packages' files into a tree.
    pub fn install(&self, tree: &Mirror) -> Result<()> {
        for member in &self.closure.ours {
            for (path, entry) in &member.entries {
                match entry.kind {
                    EntryKind::File => tree.add_file(path, &member.on_disk(path))?,
                    EntryKind::Folder => tree.add_folder(path)?,
                    EntryKind::Link(_) | EntryKind::Special => {}
                }
            }
        }
        let mut links = self.closure.ours.iter().flat_map(|it| it.links());
        links.try_for_each(|(link, target)| tree.add_link(link, &target))
    }

    /// Every path that the packages, their dependencies or the compiler bring.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        let ours = self.closure.ours.iter().flat_map(|it| it.entries.keys());
        ours.chain(&self.dependency_paths).chain(&*self.toolchain)
    }

    /// The same question of one path, which may be absolute, or pass through a link.
    pub fn has(&self, path: &Path) -> bool {
        let path = merged(path);
        let is_listed =
            |path: &Path| self.dependency_paths.contains(path) || self.toolchain.contains(path);
        self.tree.has(&path)
            || is_listed(&path)
            || Mirror::on_host(&path).is_some_and(|it| is_listed(&merged(&it)))
    }

    /// The sonames that the package's own development links lead to.
    pub fn own_sonames(&self) -> BTreeSet<String> {
        let links = self.package.development_links();
        let linked = links.filter_map(|link| {
            let own = Some(self.tree.root().join(link)).filter(|it| it.exists());
            let file = own.or_else(|| self.closure.locate(&self.package.target(link)?))?;
            elf::read(&file).ok()??.soname
        });
        let own = self.package.public_libraries();
        linked.chain(own.map(|it| it.soname().to_owned())).collect()
    }
}
