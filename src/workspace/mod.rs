//! The user's tree: its profiles and generated files, which files are source, and the record of its last build.

pub mod adoption;
pub mod edit;
pub mod generated;
mod git;
pub mod inputs;
pub mod inventory;
pub mod listing;
pub mod orig;
pub mod own_files;
pub mod patches;
pub mod record;
pub mod source;
pub mod upstream;

use std::fs::File;
use std::path::{Path, PathBuf};

use crate::buildsystem;
use crate::debian::target::{self, Target};
use crate::debian::{changelog, suite};
use crate::plan::{Context, Plan, Plans};
use crate::profile::{self, MAX_FILE_BYTES, MAX_FLAVORS};
use crate::sys::error::{Error, Place, Result};
use crate::sys::files::{self, IoContext};
use crate::sys::system;
use crate::sys::text::sha256;

const PROFILE_FOLDERS: [&str; 2] = ["debian/profiles", "profiles"];
pub const WORK_FOLDER: &str = "target/debflavor";
pub const BASELINE_FOLDER: &str = "debian/abi";
pub const CHANGELOG: &str = "debian/changelog";
/// The limit for the maintainer's own files in debian/.
pub const MAX_DEBIAN_FILE_BYTES: u64 = 64 << 20;

/// The current folder. All its paths are relative to that.
#[derive(Clone, Debug)]
pub struct Workspace {
    pub profile_folder: PathBuf,
    pub profiles: Vec<profile::File>,
    pub changelog: Option<changelog::Entry>,
    pub target: Target,
}

impl Workspace {
    pub fn exists() -> bool {
        Self::find_folder().is_some()
    }

    fn find_folder() -> Option<&'static Path> {
        let mut folders = PROFILE_FOLDERS.into_iter().map(Path::new);
        folders.find(|folder| files::is_present(&folder.join("project.toml")))
    }

    pub fn open() -> Result<Self> {
        let folder = Self::find_folder().ok_or_else(|| {
            Error::input("there is no debian/profiles/project.toml or profiles/project.toml here")
                .hint("`debflavor init` writes the first profiles; -C names another folder")
        })?;
        let mut paths = files::list(folder)?;
        paths.retain(|path| {
            let is_hidden = path
                .file_name()
                .is_some_and(|it| it.as_encoded_bytes().starts_with(b"."));
            path.extension()
                .is_some_and(|it| it.eq_ignore_ascii_case("toml"))
                && !is_hidden
                && (path.is_file() || !path.exists())
        });
        if paths.len() > MAX_FLAVORS + 1 {
            let folder = folder.display();
            return Err(Error::input(format!(
                "{folder} holds more than the limit of {MAX_FLAVORS} flavors"
            ))
            .hint("move other TOML files out of it"));
        }
        let read = |path: PathBuf| {
            let text = files::read_exact_text(&path, MAX_FILE_BYTES)?;
            Ok(profile::File { path, text })
        };
        Ok(Self {
            profile_folder: folder.to_owned(),
            profiles: paths.into_iter().map(read).collect::<Result<_>>()?,
            changelog: read_changelog()?,
            target: Target::native()?,
        })
    }

    /// Opens the tree for a command that writes in it, after any other such command has ended.
    pub fn open_locked() -> Result<(Self, File)> {
        let lock = files::lock(Path::new("."))?;
        Ok((Self::open()?, lock))
    }

    /// The profile of a flavor, or of `project`.
    pub fn profile(&self, name: &str) -> Result<&profile::File> {
        self.profiles
            .iter()
            .find(|file| file.name() == name)
            .ok_or_else(|| {
                let names = self.profiles.iter().map(profile::File::name);
                Error::input(format!("there is no profile `{name}`"))
                    .hint(crate::sys::error::suggest(name, names))
            })
    }

    /// The same tree with one profile changed, in memory.
    pub fn with_profile(&self, changed: profile::File) -> Self {
        let mut workspace = self.clone();
        for file in workspace
            .profiles
            .iter_mut()
            .filter(|it| it.path == changed.path)
        {
            file.text.clone_from(&changed.text);
        }
        workspace
    }

    /// This host's suite, unless debian/ was generated for others.
    pub fn recorded_suite(&self) -> String {
        let control = files::read_text(Path::new("debian/control"), MAX_DEBIAN_FILE_BYTES);
        let recorded = control
            .ok()
            .and_then(|text| crate::render::recorded_suites(&text));
        recorded.map_or_else(suite::of_this_machine, |it| {
            it.choose(suite::of_this_machine())
        })
    }

    pub fn plans(&self, suite: &str) -> Result<Plans> {
        suite::check_name(suite)?;
        let context = Context {
            suite: suite.to_owned(),
            calendar: suite::Calendar::of_host().clone(),
            changelog: self.changelog.clone(),
            maintainer: standing_maintainer().or_else(system::user),
        };
        let mut plans = Plans::new(&self.profile_folder, &self.profiles, &context)?;
        let inventory = inventory::Inventory::read()?;
        plans.breaks = inventory.breaks();
        let declared = &plans.common().source.declared;
        if plans.common().system().uses_rust() && declared.crates == profile::schema::Crates::Debian
        {
            plans.crates = buildsystem::cargo::crates::build_depends(declared)?;
        }
        plans.has_saved_files = Path::new(adoption::SAVED).exists();
        if plans.common().source.declared.dh_args.is_some() {
            plans.lacks.clear();
        } else if plans.may_be_plain() && !upstream::is_bound_to_add_on(&plans) {
            plans.lacks = inventory
                .lacks
                .unwrap_or_else(|| upstream::seems_to_lack(plans.common()));
        }
        Ok(plans)
    }

    /// The plan for this host's suite and architecture.
    pub fn plan(&self) -> Result<Plan> {
        self.plans(&suite::of_this_machine())?.on(&self.target.host)
    }

    /// A path in our work folder, which git ignores.
    pub fn work(&self, name: &str) -> Result<PathBuf> {
        let ignore = Path::new(WORK_FOLDER).join(".gitignore");
        if !ignore.exists() {
            files::write(&ignore, "*\n")?;
        }
        std::path::absolute(Path::new(WORK_FOLDER).join(name)).doing("find", Path::new(WORK_FOLDER))
    }

    /// Where builds run. Make and dpkg-buildflags cannot work under a path with spaces or quotes.
    pub fn stage(&self) -> Result<PathBuf> {
        let is_plain = |path: &Path| {
            let text = path.to_string_lossy();
            text.chars()
                .all(|c| c.is_ascii_alphanumeric() || "/._+-~".contains(c))
        };
        let own = self.work("stage")?;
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
    pub fn build_folder(&self, plan: &Plan, flavor: &str) -> Result<PathBuf> {
        Ok(self
            .stage()?
            .join("source")
            .join(build_folder(plan, flavor)?))
    }

    /// The folder of the last build's packages, however old they are.
    pub fn built_debs(&self) -> Result<PathBuf> {
        let folder = self.work("debs")?;
        match files::list_with_extension(&folder, "deb").is_ok_and(|debs| !debs.is_empty()) {
            true => Ok(folder),
            false => {
                Err(Error::input("no packages have been built here").hint("run `debflavor build`"))
            }
        }
    }
}

/// Whoever maintains the packages already. Later entries of the changelog may be anybody's uploads.
pub fn standing_maintainer() -> Option<String> {
    let read = |path: &str| files::read_lossy(Path::new(path), MAX_DEBIAN_FILE_BYTES).ok();
    let recorded = read("debian/control").and_then(|it| crate::render::recorded_maintainer(&it));
    let first_signer = || {
        changelog::entries(&read(CHANGELOG)?)
            .into_iter()
            .rev()
            .find_map(|it| it.signer)
    };
    recorded.or_else(first_signer)
}

pub fn read_changelog() -> Result<Option<changelog::Entry>> {
    let path = Path::new(CHANGELOG);
    if !files::is_present(path) {
        return Ok(None);
    }
    // Old entries are often in another encoding.
    let entry = changelog::newest(&files::read_lossy(path, MAX_DEBIAN_FILE_BYTES)?);
    entry.map(Some).ok_or_else(|| {
        Error::input("the first entry of the changelog is malformed")
            .at(&Place::at_offset(path, "", 0))
            .hint("it begins `name (1.0-1) unstable; urgency=medium` and ends ` -- Name <address>  date`")
    })
}

/// Where a flavor is compiled, relative to the source.
pub fn build_folder(plan: &Plan, flavor: &str) -> Result<String> {
    let gnu_type = target::gnu_type(&plan.architecture)?.unwrap_or_default();
    Ok(match plan.is_plain {
        true => buildsystem::plain_folder(&plan.source.declared, flavor)
            .replace(buildsystem::GNU_TYPE, &gnu_type),
        false => format!("{}/{flavor}", buildsystem::BUILD_FOLDER),
    })
}
