//! The folder where dpkg-buildpackage runs. Each build starts there from a new copy of the source.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use super::cache;
use super::log::BuildLog;
use crate::buildsystem::cargo::VENDOR_FOLDER;
use crate::debian::installed::Installed;
use crate::plan::{Build, Plan};
use crate::sys::error::Result;
use crate::sys::files::{self, IoContext};
use crate::sys::process::{Run, SYSTEM_PATH, find_program, rust_tool, rust_toolchain, tool};
use crate::sys::text::sha256;
use crate::sys::{tree, ui};
use crate::workspace::BUILD_FOLDER;
use crate::workspace::MAX_DEBIAN_FILE_BYTES;
use crate::workspace::Workspace;
use crate::workspace::record::Local;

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

    pub fn is_compiled(workspace: &Workspace) -> Result<bool> {
        Ok(workspace
            .stage()?
            .join("source")
            .join(COMPILED_STAMP)
            .exists())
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
        let (source, profiles) = (self.source(), &local.profiles);
        self.products()?
            .iter()
            .try_for_each(|it| files::remove(it))?;
        let mut command = tool("dpkg-buildpackage");
        command
            .current_dir(&source)
            .env_clear()
            .envs(variables(
                &["HOME", "USER", "LOGNAME", "TMPDIR"],
                &["RUSTUP_", "CCACHE_"],
            ))
            .envs(&local.environment)
            .envs(cache::for_cmake(&self.folder, &local.toolchain)?)
            .envs(rust_toolchain())
            .env("PATH", path);
        // The audit reads the command lines, and we follow the steps that dh prints.
        command
            .env("CMAKE_EXPORT_COMPILE_COMMANDS", "ON")
            .env_remove("DH_QUIET");
        // Upstream must not take the checkout around the stage for its own.
        command
            .env("LC_ALL", "C.UTF-8")
            .env("GIT_CEILING_DIRECTORIES", &self.folder);
        // The guard judges afterwards, by a library's baseline or else by its symbols file.
        command.env("DPKG_GENSYMBOLS_CHECK_LEVEL", "0");
        command.args(["--build=binary", "--no-pre-clean", "--no-sign"]);
        command.args(
            (!profiles.is_empty()).then(|| format!("--build-profiles={}", profiles.join(","))),
        );
        // If we are killed, the build still holds the lock, so the next run waits for it.
        command.stdin(files::IoContext::doing(
            self.lock.try_clone(),
            "lock",
            &self.folder,
        )?);

        let activity = ui::Activity::start(format!(
            "Running dpkg-buildpackage (log: {})",
            log.display()
        ));
        let configuration = |flavor: &str, name: &str| {
            files::read_lossy(
                &self.build_root().join(flavor).join(name),
                MAX_DEBIAN_FILE_BYTES,
            )
            .unwrap_or_default()
        };
        let status = command.stream(log, &mut |line| {
            activity.line(line);
            match reader.read(line) {
                Some(_) if !reader.check_options(configuration) => {
                    crate::sys::signals::kill_children()
                }
                Some(step) => activity.step(step),
                None => {}
            }
        })?;
        Ok(reader.check_options(configuration) && status.success())
    }
}

/// The part of our environment that may shape packages. A stray `CFLAGS` or `CC` would make them unlike a buildd's.
pub fn shaping_environment() -> BTreeMap<String, String> {
    variables(&["SOURCE_DATE_EPOCH"], &["DEB_", "DH_"])
}

fn variables(names: &[&str], prefixes: &[&str]) -> BTreeMap<String, String> {
    let all = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    all.filter(|(name, _)| {
        names.contains(&name.as_str()) || prefixes.iter().any(|it| name.starts_with(it))
    })
    .collect()
}

/// The PATH of a build. CMake searches it, and would take a private Python for the one that Build-Depends names.
pub fn search_path(plan: &Plan, builds: &[&Build]) -> String {
    if plan.system().uses_rust() {
        return std::env::var("PATH").unwrap_or_default();
    }
    let named = builds.iter().flat_map(|it| it.options.tools());
    let found = named.filter_map(|(_, tool)| find_program(tool));
    let folders = found.filter_map(|it| Some(it.parent()?.display().to_string()));
    crate::sys::text::distinct(folders.chain(SYSTEM_PATH.split(':').map(str::to_owned))).join(":")
}

/// Whether the rustc in PATH is none of Debian's.
pub fn has_own_rust() -> bool {
    let real = find_program("rustc").and_then(|it| it.canonicalize().ok());
    real.is_some_and(|it| it != Path::new("/usr/bin/rustc"))
}

/// A checksum of the versions of the packages and tools that a build asks for.
pub fn toolchain(
    installed: &Installed,
    build_depends: &[String],
    plan: &Plan,
    builds: &[&Build],
) -> Result<String> {
    let all = (installed.closure(build_depends), tools(plan, builds)?);
    Ok(sha256(format!("{all:?}")))
}

/// The same of every -dev package, since upstream may use whatever it finds.
pub fn findable(installed: &Installed) -> String {
    let names = installed.names().filter(|it| it.ends_with("-dev"));
    let versions = installed.closure(&Vec::from_iter(names.map(str::to_owned)));
    sha256(format!("{versions:?}"))
}

/// The tools of these builds that dpkg knows nothing of.
fn tools(plan: &Plan, builds: &[&Build]) -> Result<BTreeMap<String, String>> {
    let mut tools = BTreeMap::new();
    if plan.system().uses_rust() {
        tools.insert(
            "rustc in PATH".to_owned(),
            rust_tool("rustc").arg("-V").read()?,
        );
    }
    for build in builds {
        // A compiler may take options from there.
        tools.insert(
            format!("env of {}", build.name),
            format!("{:?}", build.options.env),
        );
        let named = build.options.tools().map(|(_, it)| it.as_str());
        let identities = ["cc", "c++"].into_iter().chain(named).map(|name| {
            let file = find_program(name).and_then(|it| it.metadata().ok());
            (
                name,
                file.map(|it| (it.size(), it.mtime(), it.mtime_nsec())),
            )
        });
        tools.extend(identities.map(|(name, file)| (name.to_owned(), format!("{file:?}"))));
    }
    Ok(tools)
}
