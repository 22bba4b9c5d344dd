//! The result of `build`.

use std::fmt::{self, Display};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Built;
use crate::error::{Error, Result};
use crate::host::deb::Deb;
use crate::inventory::Change;

const LISTED_CHANGES: usize = 40;

#[derive(Serialize)]
pub struct Report {
    format: u32,
    /// Nothing had changed, so the last build's packages were kept.
    reused: bool,
    folder: PathBuf,
    packages: Vec<String>,
    changes: Vec<Change>,
    reviews: Vec<String>,
    /// The reports of the steps that followed the build, by name.
    #[serde(flatten, serialize_with = "only_json")]
    pub sections: Sections,
    /// The audit has changed the profiles in a way that changes the packages.
    #[serde(skip)]
    pub is_outdated: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Sections {
    json: serde_json::Map<String, serde_json::Value>,
    text: String,
}

fn only_json<S: serde::Serializer>(sections: &Sections, to: S) -> Result<S::Ok, S::Error> {
    sections.json.serialize(to)
}

impl Report {
    pub fn new(built: Built, debs: &[Deb]) -> Self {
        let names = debs.iter().filter_map(|it| it.path.file_name());
        Self {
            format: 1,
            reused: built.reused,
            folder: built.folder,
            packages: names.map(|it| it.to_string_lossy().into_owned()).collect(),
            changes: built.changes,
            reviews: built.reviews,
            sections: Sections::default(),
            is_outdated: false,
        }
    }

    pub fn add(&mut self, name: &str, section: &(impl Serialize + Display)) -> Result<()> {
        let value = serde_json::to_value(section);
        let value = value.map_err(|cause| Error::input(format!("cannot write JSON: {cause}")))?;
        self.sections.json.insert(name.to_owned(), value);
        self.sections.text += &format!("\n{section}");
        Ok(())
    }

    pub fn moved_to(&mut self, folder: PathBuf) {
        self.folder = folder;
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{} packages in {}:",
            self.packages.len(),
            self.folder.display()
        )?;
        self.packages
            .iter()
            .try_for_each(|it| writeln!(f, "  {it}"))?;
        if !self.changes.is_empty() {
            writeln!(f, "\nSince the last build:")?;
        }
        self.changes
            .iter()
            .take(LISTED_CHANGES)
            .try_for_each(|it| writeln!(f, "  {it}"))?;
        if let Some(more @ 1..) = self.changes.len().checked_sub(LISTED_CHANGES) {
            writeln!(
                f,
                "  and {more} more, which the diff of {} shows",
                crate::inventory::PATH
            )?;
        }
        self.reviews
            .iter()
            .try_for_each(|it| writeln!(f, "review: {it}"))?;
        f.write_str(&self.sections.text)
    }
}
