//! The folder where dpkg-buildpackage runs. Each build starts there from a new copy of the source.

use std::fs::File;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::log::BuildLog;
use super::{cache, toolchain};
use crate::buildsystem::BUILD_FOLDER;
use crate::buildsystem::cargo::VENDOR_FOLDER;
use crate::buildsystem::probe::text_of;
use crate::debian::build_options;
use crate::debian::target::Target;
use crate::sys::error::Result;
use crate::sys::files::{self, IoContext};
use crate::sys::process::{Run, cmd, rust_toolchain};
use crate::sys::text::sha256;
use crate::sys::{signals, tree, ui};
use crate::workspace::record::Local;
use crate::workspace::{self, Workspace};

const CARGO_FOLDER: &str = "debian/build/.cargo";
/// With it, dh goes straight to installing and packing.
const COMPILED_STAMP: &str = "debian/debhelper-build-stamp";
const LOCK: &str = "lock";
/// In a cached stage, a link to the work folder of the tree that it serves.
const OWNER: &str = "owner";

pub struct Stage {
    /// Packages land here, beside the source.
    folder: PathBuf,
    lock: File,
}

impl Stage {
    pub fn open(workspace: &Workspace) -> Result<Self> {
        let folder = workspace.stage()?;
        files::create_dir(&folder)?;
        // A file, since it becomes the build's stdin, and Python refuses a folder there.
        let lock = files::lock(&folder.join(LOCK))?;
        let own = workspace.work("stage")?;
        if folder != own {
            let owner = folder.join(OWNER);
            files::remove(&owner)?;
            symlink(own.with_file_name("."), &owner).doing("write", &owner)?;
            Self::empty_abandoned(&folder.with_file_name("."))?;
        }
        Ok(Self { folder, lock })
    }

    /// Frees the cached stages of trees that were deleted or cleaned. The lock stays, since a build may wait on it.
    fn empty_abandoned(stages: &Path) -> Result<()> {
        for stage in files::list(stages)? {
            let (owner, lock) = (stage.join(OWNER), stage.join(LOCK));
            if !owner.is_symlink() || owner.exists() {
                continue;
            }
            let held = File::open(&lock).doing("read", &lock)?;
            if held.try_lock().is_ok() {
                let mut contents = files::list(&stage)?;
                contents.retain(|it| *it != owner && *it != lock);
                contents.push(owner);
                contents.iter().try_for_each(|it| files::remove(it))?;
            }
        }
        Ok(())
    }

    pub fn source(&self) -> PathBuf {
        self.folder.join("source")
    }

    pub fn build_root(&self) -> PathBuf {
        self.source().join(BUILD_FOLDER)
    }

    /// What a flavor's compilation printed.
    pub fn compile_log(&self, flavor: &str) -> PathBuf {
        self.folder.join("compiled").join(flavor)
    }

    pub fn is_compiled(workspace: &Workspace) -> Result<bool> {
        let source = workspace.stage()?.join("source");
        Ok(source.join(COMPILED_STAMP).exists())
    }

    /// Takes in an exported tree. Of the last build, only the work on other people's crates stays,
    /// and only if it would be done in the same way.
    pub fn fill(&self, tree: &Path, crates: Option<&Path>, local: &Local) -> Result<()> {
        let (source, key_file) = (self.source(), self.folder.join("crates-key"));
        let settings = [
            "debian/rules",
            "debian/dh-debflavor/cargo.mk",
            ".cargo/config.toml",
            ".cargo/config",
        ];
        let settings = settings.map(|it| std::fs::read(tree.join(it)).ok());
        let key = sha256(format!("{:?}", (local, crates, settings)));
        let target = source.join(CARGO_FOLDER);
        let is_reusable =
            target.exists() && std::fs::read_to_string(&key_file).is_ok_and(|it| it == key);
        files::remove(&key_file)?;
        let mut kept = Vec::from_iter(crates.map(|_| VENDOR_FOLDER));
        if is_reusable {
            cache::keep_foreign_crates(&target, &source)?;
            kept.push(CARGO_FOLDER);
        }
        tree::remove_all_but(&source, &kept)?;
        files::write(&key_file, key)?;
        tree::synchronize(tree, &source, &kept)?;
        crates.map_or(Ok(()), |it| {
            tree::synchronize(it, &source.join(VENDOR_FOLDER), &[])
        })
    }

    /// The .debs, with their .changes and .buildinfo.
    pub fn products(&self) -> Result<Vec<PathBuf>> {
        let lists = ["deb", "ddeb", "changes", "buildinfo"]
            .map(|it| files::list_with_extension(&self.folder, it));
        Ok(lists.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }

    /// Runs only the steps that follow compiling and testing.
    pub fn pack(
        &self,
        workspace: &Workspace,
        local: &Local,
        path: &str,
        mut reader: BuildLog,
    ) -> Result<()> {
        let (source, log) = (self.source(), workspace.work("pack.log")?);
        ["debian/.debhelper", "debian/files"]
            .iter()
            .try_for_each(|it| files::remove(&source.join(it)))?;
        if self.build(local, path, &mut reader, &log)? {
            return Ok(());
        }
        // Rules of the user's may not bear a second run, so the next build starts afresh.
        files::remove(&source.join(COMPILED_STAMP))?;
        Err(reader.failure(&log))
    }

    /// Returns whether the build succeeded. If not, `reader` knows why.
    pub fn build(
        &self,
        local: &Local,
        path: &str,
        reader: &mut BuildLog,
        log: &Path,
    ) -> Result<bool> {
        for product in self.products()? {
            files::remove(&product)?;
        }
        let profiles = (!local.profiles.is_empty()).then(|| local.profiles.join(","));
        let profiles = profiles.map(|it| format!("--build-profiles={it}"));
        let target = Target::for_host(Some(&reader.plan.architecture))?;
        let host = target
            .is_cross()
            .then(|| format!("--host-arch={}", target.host));
        let mut command = cmd!(
            "dpkg-buildpackage --build=binary --no-pre-clean --no-sign {profiles...} {host...}"
        );
        let (names, prefixes) = (
            ["HOME", "USER", "LOGNAME", "TMPDIR"],
            ["RUSTUP_", "CCACHE_"],
        );
        command
            .current_dir(self.source())
            .env_clear()
            .envs(toolchain::variables(&names, &prefixes))
            .envs(&local.environment)
            .envs(cache::for_cmake(&self.folder, &local.toolchain)?)
            .envs(rust_toolchain())
            .envs([("PATH", path), ("LC_ALL", "C.UTF-8")]);
        command.envs(
            target
                .is_cross()
                .then(|| ("DEB_BUILD_OPTIONS", build_options::with_nocheck())),
        );
        // Meson would take ccache by itself, with a key that leaves doubt.
        command.envs(
            reader
                .plan
                .system()
                .facts()
                .is_watched()
                .then_some(("CCACHE_DISABLE", "1")),
        );
        // The audit reads the command lines.
        command.env("CMAKE_EXPORT_COMPILE_COMMANDS", "ON");
        // We follow the steps that dh prints.
        command.env_remove("DH_QUIET");
        // Upstream must not take the checkout around the stage for its own.
        command.env("GIT_CEILING_DIRECTORIES", &self.folder);
        // The guard judges afterwards, by a library's baseline or else by its symbols file.
        command.env("DPKG_GENSYMBOLS_CHECK_LEVEL", "0");
        // If we are killed, the build still holds the lock, so the next run waits for it.
        command.stdin(self.lock.try_clone().doing("lock", &self.folder)?);

        let title = format!("Running dpkg-buildpackage (log: {})", log.display());
        let (activity, plan) = (ui::Activity::start(title), reader.plan);
        let configuration = |flavor: &str, name: &str| {
            let folder = workspace::build_folder(plan, flavor).unwrap_or_default();
            text_of(self.source().join(folder).join(name))
        };
        let status = command.stream(log, &mut |line| {
            activity.line(line);
            match reader.read(line) {
                Some(_) if !reader.check_options(configuration) => signals::kill_children(),
                Some(step) => activity.step(step),
                None => {}
            }
        })?;
        for (flavor, lines) in &reader.compiled {
            files::write(&self.compile_log(flavor), lines)?;
        }
        Ok(reader.check_options(configuration) && status.success())
    }
}
