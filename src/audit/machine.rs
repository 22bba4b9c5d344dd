//! A user's machine, as a sandbox: the packages, what they declare that they depend on, and a toolchain.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::fetched::UNNEEDED;
use super::package::{file_name, folder_of, is_library_folder, merged};
use super::set::Set;
use super::view::View;
use crate::abi::names::is_in;
use crate::abi::read::headers::{SANDBOXED_SYSROOTS, SANDBOXED_TREE};
use crate::abi::read::sysroot;
use crate::debian::deb;
use crate::sys::error::Result;
use crate::sys::files::{self, IoContext};
use crate::sys::mirror::Mirror;
use crate::sys::sandbox::{Root, Sandbox, TOOL_LIBRARIES};

/// What builds programs, and what every Debian system has for their scripts.
const TOOLS: &str = "libc6-dev gcc g++ cmake make pkgconf pkg-config \
    libc-bin bash dash coreutils findutils grep sed mawk";
const CLANG: &str = "clang clang- libclang--dev libclang-common--dev";

/// The paths of the host's tools, with clang and its library in any version.
pub fn tool_paths(set: &Set) -> Result<BTreeSet<PathBuf>> {
    let is_tool = |name: &&str| {
        let plain = name.replace(|c: char| c.is_ascii_digit(), "");
        is_in(name, TOOLS) || is_in(&plain, CLANG)
    };
    let names = Vec::from_iter(set.tools.names().filter(is_tool).map(str::to_owned));
    let mut paths = set.tool_paths(&names)?;
    if set.cross.is_some() {
        paths.extend(set.toolchain_paths()?);
    }
    Ok(paths)
}

/// The sandbox, or why this host cannot make it.
pub fn make(set: &Set, view: &View, tools: &BTreeSet<PathBuf>) -> Result<Result<Sandbox, String>> {
    let mut root = Root::new()?;
    root.share(view.tree.root(), Path::new(&SANDBOXED_TREE[1..]))?;
    root.tree.add_folder(Path::new(&TOOL_LIBRARIES[1..]))?;
    if let Ok(archive) = &set.archive {
        files::create_dir(&sysroot::folder(archive))?;
        root.share(
            &sysroot::folder(archive),
            Path::new(&SANDBOXED_SYSROOTS[1..]),
        )?;
    }
    view.install(&root.tree)?;
    // The tools keep their own files.
    for links in [false, true] {
        let mut fetched = view.closure.fetched.iter();
        fetched.try_for_each(|it| it.install(&root.tree, links, |path| !tools.contains(path)))?;
    }
    let mut host = Host {
        root,
        tools,
        dependencies: &set.host_paths(&view.closure.installed)?,
    };
    ["etc", "opt", "usr"]
        .iter()
        .try_for_each(|it| host.show(Path::new(it)))?;
    host.add_alternatives()?;
    host.root.seal()
}

struct Host<'a> {
    root: Root,
    tools: &'a BTreeSet<PathBuf>,
    dependencies: &'a BTreeSet<PathBuf>,
}

impl Host<'_> {
    fn is_wanted(&self, path: &Path) -> bool {
        // Settings that only root may read are this host's own.
        let is_secret = || {
            let metadata = Path::new("/").join(path).symlink_metadata();
            path.starts_with("etc")
                && !metadata.is_ok_and(|it| it.permissions().mode() & 0o004 != 0)
        };
        (self.tools.contains(path) || self.dependencies.contains(path))
            && !UNNEEDED.iter().any(|it| path.starts_with(it))
            && !is_secret()
    }

    /// Shows what is wanted at a path and below it. One mount serves a folder that holds nothing else.
    fn show(&mut self, path: &Path) -> Result<()> {
        let original = Path::new("/").join(path);
        if !self.is_wanted(path) {
            return Ok(());
        }
        let Ok(kind) = original.symlink_metadata() else {
            return Ok(());
        };
        let is_whole = || {
            let mut entries = WalkDir::new(&original).into_iter();
            entries.all(|it| it.is_ok_and(|it| self.is_wanted(&merged(it.path()))))
        };
        match self.root.tree.root().join(path).symlink_metadata() {
            Ok(taken) if !taken.is_dir() || !kind.is_dir() => return self.keep_for_tools(path),
            Ok(_) => {}
            Err(_) if kind.is_symlink() => {
                let target = fs::read_link(&original).doing("read", &original)?;
                let target = merged(&deb::resolve(path, &target));
                return self.root.tree.add_link(path, &target);
            }
            Err(_) if kind.is_file() || is_whole() => return self.root.share(&original, path),
            Err(_) => self.root.tree.add_folder(path)?,
        }
        let mut entries = files::list(&original).unwrap_or_default().into_iter();
        entries.try_for_each(|it| self.show(&path.join(it.file_name().unwrap_or_default())))
    }

    /// A package under audit has taken this path. If the tools load it, they must still get the host's.
    fn keep_for_tools(&mut self, path: &Path) -> Result<()> {
        let is_loaded = self.tools.contains(path)
            && is_library_folder(folder_of(path))
            && file_name(path).contains(".so.");
        let place = Path::new(&TOOL_LIBRARIES[1..]).join(file_name(path));
        match Mirror::on_host(path).filter(|_| is_loaded) {
            Some(original) => self.root.share(&original, &place),
            None => Ok(()),
        }
    }

    /// Each alternative leads to the best choice that the sandbox has, whatever this host prefers.
    fn add_alternatives(&self) -> Result<()> {
        for file in files::list(Path::new("/var/lib/dpkg/alternatives")).unwrap_or_default() {
            let text = fs::read_to_string(file).unwrap_or_default();
            let mut lines = text.lines().skip(1);
            // The first link, then the name and the link of each that follows it.
            let head = lines.by_ref().take_while(|it| !it.is_empty());
            let links: Vec<&str> = head.step_by(2).collect();
            // For each choice: its file, its priority, and its file for each further link.
            let rest: Vec<&str> = lines.collect();
            let choices = rest.chunks_exact(links.len() + 1).filter(|it| it.len() > 1);
            let at_hand = choices.filter(|it| self.is_wanted(&merged(Path::new(it[0]))));
            let Some(best) = at_hand.max_by_key(|it| it[1].parse::<i64>().ok()) else {
                continue;
            };
            for (link, target) in links.iter().zip(best[..1].iter().chain(&best[2..])) {
                let [link, target] = [link, target].map(|it| merged(Path::new(it)));
                if self.is_wanted(&target) {
                    self.root.tree.add_link(&link, &target)?;
                }
            }
        }
        Ok(())
    }
}
