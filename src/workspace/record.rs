//! What is known of the last build: what it was made from, and what has been found of it since.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::inputs::{Checksums, Inputs};
use crate::sys::error::Result;
use crate::sys::files::{self, IoContext};
use crate::sys::text::sha256;
use crate::sys::ui;

/// It stands among the packages, and goes when another build begins.
const FILE: &str = ".record";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    pub suite: String,
    pub architecture: String,
    /// Its build profiles.
    pub profiles: Vec<String>,
    /// The flavors and standalone builds.
    pub builds: Vec<String>,
    pub inputs: Inputs,
    /// Files that the compilers read, and that are neither the tree's nor a package's.
    pub outside: Checksums,
    pub products: Checksums,
    /// A build in a clean chroot has none.
    pub local: Option<Local>,
    pub reviews: Vec<String>,
    /// By flavor, which of upstream's tests did not run.
    pub tests_off: BTreeMap<String, Vec<String>>,
    /// Whether the audit takes in lintian.
    pub lintian: bool,
    pub pass: Option<Pass>,
    /// The autopkgtests that have failed, and not passed since.
    pub failed_tests: BTreeSet<String>,
}

/// How this host built, and so how it can pack again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Local {
    pub stage: PathBuf,
    pub profiles: Vec<String>,
    /// The variables that shape packages.
    pub environment: BTreeMap<String, String>,
    pub build_depends: Vec<String>,
    /// Checksums of what it asked for, and of what else it could find.
    pub toolchain: String,
    pub findable: String,
}

/// The guard and the audit have passed the packages.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pass {
    /// A checksum of what they judged by.
    pub criteria: String,
    pub sections: Sections,
}

/// The reports of the steps that follow a build, by name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sections {
    pub json: serde_json::Map<String, serde_json::Value>,
    pub text: String,
}

impl Sections {
    pub fn add(
        &mut self,
        name: &str,
        section: &(impl Serialize + std::fmt::Display),
    ) -> Result<()> {
        let value = serde_json::to_value(section).doing("write", Path::new(name))?;
        self.json.insert(name.to_owned(), value);
        self.text += &format!("\n{section}");
        Ok(())
    }
}

impl Record {
    pub fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(folder.join(FILE)).ok()?).ok()
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        files::write(&folder.join(FILE), ui::json(self)?)
    }

    pub fn withdraw(folder: &Path) -> Result<()> {
        files::remove(&folder.join(FILE))
    }
}

/// The packages in a folder, with the rest of an upload.
pub fn products(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_ours = |path: &Path| {
        path.file_name()
            .is_some_and(|it| it.as_encoded_bytes().starts_with(b"."))
    };
    let mut paths = files::list(folder)?;
    paths.retain(|it| it.is_file() && !is_ours(it));
    Ok(paths)
}

/// A .changes and a .dsc are left out, since debsign rewrites them.
pub fn checksums_of_packages(folder: &Path) -> Result<Checksums> {
    let checksum = |path: PathBuf| {
        let name = path.file_name().unwrap_or_default().display().to_string();
        Ok((name, sha256(std::fs::read(&path).doing("read", &path)?)))
    };
    let paths = files::list_with_extension(folder, "deb")?;
    paths.into_iter().map(checksum).collect()
}
