//! The packages from before an adoption, with which a build is compared until one has passed.

use std::path::{Path, PathBuf};

use super::source::Source;
use super::{Workspace, patches};
use crate::debian::archive::Archive;
use crate::debian::build_options;
use crate::debian::deb::Deb;
use crate::plan::Plans;
use crate::sys::error::Result;
use crate::sys::process::{Run, SYSTEM_PATH, cmd};
use crate::sys::text::sha256;
use crate::sys::{files, signals, tree, ui};

/// Where the replaced files are.
pub const SAVED: &str = "debian/before-adoption";
/// In there, it holds the adopted version.
const UNPROVEN: &str = "unproven";

fn mark() -> PathBuf {
    Path::new(SAVED).join(UNPROVEN)
}

pub fn await_proof(version: &str) -> Result<()> {
    files::write(&mark(), format!("{version}\n"))
}

/// The adopted version, while no build has been shown to give its packages.
pub fn unproven() -> Option<String> {
    Some(files::read_text(&mark(), 1 << 10).ok()?.trim().to_owned())
}

pub fn enter_proof() -> Result<()> {
    files::remove(&mark())
}

/// The archive's packages of this very version of a source. There are none if it lacks them, or cannot be asked.
pub fn published(suite: &str, architecture: &str, source: &str, version: &str) -> Result<Vec<Deb>> {
    let fetch = || -> Result<Vec<Deb>> {
        let archive = Archive::open(suite, architecture)?;
        let packages = Vec::from_iter(archive.index.built_from(source, version));
        archive
            .download(&packages)?
            .iter()
            .map(|it| Deb::open(it))
            .collect()
    };
    fetch().or_else(|error| {
        ui::detail(&error);
        signals::check().map(|()| Vec::new())
    })
}

/// The packages that the old rules give on this host, with these build profiles. They are built once.
pub fn rebuilt(workspace: &Workspace, plans: &Plans, profiles: &[String]) -> Result<Vec<Deb>> {
    let (architecture, profiles, options) = (
        &workspace.target.host,
        profiles.join(","),
        build_options::with_jobs(),
    );
    let key = sha256(format!(
        "{:?}",
        (architecture, &profiles, &options, &workspace.changelog)
    ));
    let folder = workspace.stage()?.join("old-rules");
    let (copy, done) = (folder.join("source"), folder.join(key));
    if !done.exists() {
        files::remove(&folder)?;
        tree::copy(&Source::list(plans)?.files, &copy)?;
        for generated in crate::render::debian(plans, "") {
            files::remove(&copy.join(generated.path))?;
        }
        for ours in ["debian/profiles", "debian/inventory"] {
            files::remove(&copy.join(ours))?;
        }
        for saved in tree::walk(Path::new(SAVED), &|it| it == UNPROVEN)? {
            files::copy(
                &Path::new(SAVED).join(&saved),
                &copy.join("debian").join(saved),
            )?;
        }
        patches::apply(&copy)?;
        let mut command = cmd!(
            "dpkg-buildpackage --build=binary --no-sign --host-arch={architecture} --build-profiles={profiles}"
        );
        command
            .current_dir(&copy)
            .env_clear()
            .envs([("PATH", SYSTEM_PATH), ("LC_ALL", "C.UTF-8")]);
        command
            .env("HOME", &folder)
            .env("GIT_CEILING_DIRECTORIES", &folder);
        command.env("DEB_BUILD_OPTIONS", format!("nocheck {options}"));
        command.run_logged(
            "Building with the old rules, to compare",
            &workspace.work("old-rules.log")?,
        )?;
        files::remove(&copy)?;
        files::write(&done, "")?;
    }
    Deb::open_all(&folder)
}
