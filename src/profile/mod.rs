//! Profiles: their schema, loading, resolution with each value's origin, and editing.

pub mod abi_rules;
#[cfg(test)]
#[path = "../../tests/profiles/cases.rs"]
pub mod cases;
mod document;
pub mod edit;
mod kinds;
mod meaning;
pub mod reference;
mod references;
pub mod resolve;
pub mod schema;
pub mod validate;

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

pub use document::{Document, Key};

use crate::sys::error::{Error, Faults, Result};
use schema::{Flavor, Project};

pub const FORMAT: u32 = 1;
pub const PROJECT: &str = "project";
pub const MAX_FILE_BYTES: u64 = 256 << 10;
pub const MAX_FLAVORS: usize = 64;
pub const MAX_INHERITANCE: usize = 8;

/// A profile as it is saved.
#[derive(Clone, Debug)]
pub struct File {
    pub path: PathBuf,
    pub text: String,
}

impl File {
    /// The flavor's name, or `project`.
    pub fn name(&self) -> String {
        let stem = self.path.file_stem().unwrap_or_default();
        stem.to_string_lossy().into_owned()
    }
}

#[derive(Debug)]
pub struct Profiles {
    pub project: Project,
    pub document: Document,
    /// Abstract ones too.
    pub flavors: IndexMap<String, (Flavor, Document)>,
}

impl Profiles {
    /// Loads what can be loaded, so that planning can add its faults to those found here.
    pub fn load(folder: &Path, files: &[File], faults: &mut Faults) -> Option<Self> {
        let (projects, flavor_files): (Vec<_>, Vec<_>) =
            files.iter().partition(|file| file.name() == PROJECT);
        let project = projects.first().ok_or_else(|| {
            Error::input(format!("{} has no project.toml", folder.display()))
                .hint("`debflavor init` writes the first profiles")
        });
        let document = faults.keep(project.and_then(|file| Document::parse(file)));
        let mut documents = Vec::new();
        for file in &flavor_files {
            let parsed = faults.keep(check_flavor_name(file).and(Document::parse(file)));
            documents.extend(parsed.map(|document| (file.name(), document)));
        }

        let mut document = document?;
        let project: Project = validate::read(&mut document, &reference::project_schema(), faults)?;
        let schema = reference::flavor_schema(Some(&project));
        let mut flavors = IndexMap::new();
        for (name, mut document) in documents {
            if let Some(flavor) = validate::read(&mut document, &schema, faults) {
                flavors.insert(name, (flavor, document));
            }
        }
        let is_whole = flavors.len() == flavor_files.len();
        let profiles = Self {
            project,
            document,
            flavors,
        };
        references::check(&profiles, faults);
        if is_whole && profiles.flavor_names().next().is_none() {
            let path = folder.join("default.toml");
            let error = Error::input(format!("{} declares no flavor", folder.display()));
            faults.add(error.hint(format!("an empty {} is one", path.display())));
        }
        // A flavor that is missing would show as faults elsewhere, which are none.
        (is_whole && !profiles.project.library.is_empty()).then_some(profiles)
    }

    /// The flavors that are built, and not only inherited from.
    pub fn flavor_names(&self) -> impl Iterator<Item = &str> {
        let flavors = self.flavors.iter();
        flavors.filter_map(|(name, (flavor, _))| (!flavor.r#abstract).then_some(name.as_str()))
    }
}

fn check_flavor_name(file: &File) -> Result<()> {
    let name = file.name();
    let demand = match name.as_str() {
        "common" | "rustup" => Err("a name other than `common` and `rustup`"),
        _ => kinds::check("name", &name),
    };
    demand.map_err(|demand| {
        let place = crate::sys::error::Place::at_offset(&file.path, "", 0);
        Error::input(format!("`{name}` cannot name a flavor in Debian packages"))
            .at(&place)
            .hint(format!("rename the file: it needs {demand}"))
    })
}

/// Whether a stored reason is the placeholder that debflavor once wrote. Only a person's reason waives.
pub fn is_own_reason(reason: &str) -> bool {
    reason.trim_start().starts_with("Review:")
}
