//! The folder where dpkg-buildpackage runs, which keeps only the compilers' work between builds.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use super::files::{self, IoContext};
use super::process::{Run, SYSTEM_PATH, find_program, rust_tool, rust_toolchain, tool};
use super::workspace::Workspace;
use super::{export, system};
use crate::debian::build_log::BuildLog;
use crate::error::{Error, Result};
use crate::plan::{Build, Plan};
use crate::profile::schema::BuildSystem;
use crate::render::VENDOR_FOLDER;
use crate::text::sha256;
use crate::ui;

const BUILD_FOLDER: &str = "debian/build";
const LOCK: &str = "lock";
/// In a cached stage, a link to the work folder of the tree that it serves.
const OWNER: &str = "owner";

/// The version of each package and tool that objects depend on, unseen by make and cargo.
pub type Toolchain = BTreeMap<String, String>;

pub struct Stage {
    /// Packages land here, beside the source.
    folder: PathBuf,
    lock: File,
}

impl Stage {
    pub fn open(workspace: &Workspace) -> Result<Self> {
        let folder = Self::locate(workspace)?;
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

    /// Make and dpkg-buildflags cannot work under a path with spaces or quotes.
    fn locate(workspace: &Workspace) -> Result<PathBuf> {
        let is_plain = |path: &Path| {
            let text = path.to_string_lossy();
            text.chars()
                .all(|c| c.is_ascii_alphanumeric() || "/._+-~".contains(c))
        };
        let own = workspace.work("stage")?;
        if is_plain(&own) {
            return Ok(own);
        }
        let name = &sha256(own.as_os_str().as_encoded_bytes())[..16];
        let elsewhere = system::cache_dir()?.join("stages").join(name);
        if is_plain(&elsewhere) {
            return Ok(elsewhere);
        }
        Err(Error::input(format!(
            "neither {} nor {} is a path that make can work in",
            own.display(),
            elsewhere.display()
        ))
        .hint(
            "set XDG_CACHE_HOME to a folder whose path has only ASCII letters, digits and `._+-`",
        ))
    }

    /// Where the last build compiled a flavor: it holds `compile_commands.json` and CMake's cache.
    pub fn build_folder(workspace: &Workspace, flavor: &str) -> Result<PathBuf> {
        Ok(Self::locate(workspace)?
            .join("source")
            .join(BUILD_FOLDER)
            .join(flavor))
    }

    pub fn source(&self) -> PathBuf {
        self.folder.join("source")
    }

    /// Takes in an exported tree, and drops what another toolchain compiled.
    pub fn fill(&self, tree: &Path, crates: Option<&Path>, toolchain: &Toolchain) -> Result<()> {
        let (source, record) = (self.source(), self.folder.join("toolchain.json"));
        let saved = std::fs::read(&record).ok();
        let mut known: Toolchain = saved
            .and_then(|it| serde_json::from_slice(&it).ok())
            .unwrap_or_default();
        for (name, version) in toolchain {
            if known
                .insert(name.clone(), version.clone())
                .is_some_and(|old| old != *version)
            {
                ui::detail(format!("{name} has changed since the last build"));
                let affected = name.strip_prefix("flavor ").unwrap_or_default();
                files::remove(&source.join(BUILD_FOLDER).join(affected))?;
            }
        }
        files::write(&record, ui::json(&known)?)?;
        self.products()?
            .iter()
            .try_for_each(|it| files::remove(it))?;
        match crates {
            Some(crates) => {
                export::synchronize(tree, &source, &[BUILD_FOLDER, VENDOR_FOLDER])?;
                export::synchronize(crates, &source.join(VENDOR_FOLDER), &[])
            }
            None => export::synchronize(tree, &source, &[BUILD_FOLDER]),
        }
    }

    /// The .debs, with their .changes and .buildinfo.
    pub fn products(&self) -> Result<Vec<PathBuf>> {
        let lists = ["deb", "ddeb", "changes", "buildinfo"]
            .map(|it| files::list_with_extension(&self.folder, it));
        Ok(lists.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }

    /// Runs dpkg-buildpackage, and returns what it asks a person to review.
    pub fn build(&self, profiles: &[String], path: &str, log: &Path) -> Result<Vec<String>> {
        let source = self.source();
        let mut command = tool("dpkg-buildpackage");
        command
            .current_dir(&source)
            .env_clear()
            .envs(environment())
            .envs(rust_toolchain())
            .env("PATH", path);
        // Upstream must not take the checkout around the stage for its own.
        command
            .env("LC_ALL", "C.UTF-8")
            .env("GIT_CEILING_DIRECTORIES", &self.folder);
        if source.join("debian/abi").exists() {
            // The guard judges what dpkg-gensymbols would only fail on.
            command.env("DPKG_GENSYMBOLS_CHECK_LEVEL", "0");
        }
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
        let mut reader = BuildLog::default();
        let status = command.stream(log, &mut |line| {
            activity.line(line);
            reader
                .read(line)
                .into_iter()
                .for_each(|step| activity.step(step));
        })?;
        match status.success() {
            true => Ok(reader.reviews),
            false => Err(reader.failure(log)),
        }
    }
}

/// What a build sees of our environment. A stray `CFLAGS` or `CC` would make it unlike a buildd's.
pub fn environment() -> Vec<(String, String)> {
    let names = [
        "PATH",
        "HOME",
        "USER",
        "LOGNAME",
        "TMPDIR",
        "SOURCE_DATE_EPOCH",
    ];
    let prefixes = ["DEB_", "DH_", "RUSTUP_", "CCACHE_"];
    let all = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    all.filter(|(name, _)| {
        names.contains(&name.as_str()) || prefixes.iter().any(|it| name.starts_with(it))
    })
    .collect()
}

/// The PATH of a build. CMake searches it, and would take a private Python for the one that Build-Depends names.
pub fn search_path(plan: &Plan, builds: &[&Build]) -> String {
    if plan.source.build_system == BuildSystem::Cargo {
        return std::env::var("PATH").unwrap_or_default();
    }
    let named = builds.iter().flat_map(|it| it.options.tools());
    let found = named.filter_map(|(_, tool)| find_program(tool));
    let folders = found.filter_map(|it| Some(it.parent()?.display().to_string()));
    crate::text::distinct(folders.chain(SYSTEM_PATH.split(':').map(str::to_owned))).join(":")
}

/// Whether the rustc in PATH is none of Debian's.
pub fn has_own_rust() -> bool {
    let real = find_program("rustc").and_then(|it| it.canonicalize().ok());
    real.is_some_and(|it| it != Path::new("/usr/bin/rustc"))
}

/// The tools of these builds that dpkg knows nothing of.
pub fn tools(plan: &Plan, builds: &[&Build]) -> Result<Toolchain> {
    let mut tools = Toolchain::new();
    if plan.source.build_system == BuildSystem::Cargo {
        tools.insert(
            "rustc in PATH".to_owned(),
            rust_tool("rustc").arg("-V").read()?,
        );
    }
    for build in builds {
        let named = build.options.tools().map(|(_, it)| it.as_str());
        let identities = ["cc", "c++"].into_iter().chain(named).map(|name| {
            let file = find_program(name).and_then(|it| it.metadata().ok());
            (
                name,
                file.map(|it| (it.size(), it.mtime(), it.mtime_nsec())),
            )
        });
        let state = format!(
            "{:?} {:?}",
            identities.collect::<Vec<_>>(),
            build.options.env
        );
        tools.insert(format!("flavor {}", build.name), sha256(state));
    }
    Ok(tools)
}
