//! The baselines of a source tree: `debian/abi/FLAVOR.ARCHITECTURE.toml`.

use std::path::{Path, PathBuf};

use crate::abi::read::release::read_baseline;
use crate::abi::release::Release;
use crate::plan::{Build, Plan};
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::workspace::BASELINE_FOLDER;

pub struct Baseline {
    pub path: PathBuf,
    pub release: Release,
}

pub fn path(flavor: &str, architecture: &str) -> PathBuf {
    Path::new(BASELINE_FOLDER).join(format!("{flavor}.{architecture}.toml"))
}

/// The flavor and the architecture of each baseline.
fn list() -> Result<Vec<(String, String)>> {
    if !files::is_present(Path::new(BASELINE_FOLDER)) {
        return Ok(Vec::new());
    }
    let paths = files::list_with_extension(Path::new(BASELINE_FOLDER), "toml")?;
    let names = paths.iter().filter_map(|path| {
        let (flavor, architecture) = path.file_stem()?.to_str()?.rsplit_once('.')?;
        Some((flavor.to_owned(), architecture.to_owned()))
    });
    Ok(names.filter(|it| !it.0.starts_with('.')).collect())
}

fn read(flavor: &str, architecture: &str) -> Result<Baseline> {
    let path = path(flavor, architecture);
    let release = read_baseline(&path)?;
    if release.architecture != architecture {
        let (path, found) = (path.display(), &release.architecture);
        return Err(Error::input(format!("{path} is a baseline for {found}"))
            .hint("remove it, and run `debflavor abi accept` on a build for this architecture"));
    }
    Ok(Baseline { path, release })
}

/// A build's baseline. That of a flavor which is gone serves, if it has the build's soname.
pub fn find(plan: &Plan, build: &Build) -> Result<Option<Baseline>> {
    if files::is_present(&path(&build.name, &plan.architecture)) {
        return read(&build.name, &plan.architecture).map(Some);
    }
    for (flavor, architecture) in list()? {
        if architecture == plan.architecture && plan.named(&flavor).is_err() {
            let baseline = read(&flavor, &architecture)?;
            let is_own = |soname: &str| build.public_libraries().any(|it| it.soname == soname);
            if baseline.release.sonames().any(is_own) {
                return Ok(Some(baseline));
            }
        }
    }
    Ok(None)
}

/// A build's baselines for the other architectures.
pub fn others(plan: &Plan, build: &Build) -> Result<Vec<Release>> {
    let mut names = list()?;
    names.retain(|it| it.0 == build.name && it.1 != plan.architecture);
    let baselines = names.iter().map(|it| Ok(read(&it.0, &it.1)?.release));
    baselines.collect()
}
