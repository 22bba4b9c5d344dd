//! The result of `build`.

use std::fmt::{self, Display};
use std::path::PathBuf;

use serde::Serialize;

use super::LastBuild;
use super::tests_off::TestsOff;
use crate::workspace::inventory::Change;
use crate::workspace::record::Sections;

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
    tests_off: TestsOff,
    #[serde(flatten, serialize_with = "only_json")]
    pub sections: Sections,
}

fn only_json<S: serde::Serializer>(sections: &Sections, to: S) -> Result<S::Ok, S::Error> {
    sections.json.serialize(to)
}

impl Report {
    pub fn new(last: &LastBuild) -> Self {
        let record = &last.record;
        Self {
            format: 1,
            reused: last.changes.is_none(),
            folder: last.folder.clone(),
            packages: record.products.keys().cloned().collect(),
            changes: last.changes.clone().unwrap_or_default(),
            reviews: [&record.reviews[..], &last.notes].concat(),
            tests_off: record.tests_off.clone(),
            sections: Sections::default(),
        }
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
                crate::workspace::inventory::PATH
            )?;
        }
        self.reviews
            .iter()
            .try_for_each(|it| writeln!(f, "review: {it}"))?;
        match self.tests_off.is_empty() {
            true => writeln!(f, "\nUpstream's tests that are off: none")?,
            false => writeln!(f, "\nUpstream's tests that are off:")?,
        }
        for (flavor, lines) in &self.tests_off {
            lines
                .iter()
                .try_for_each(|it| writeln!(f, "  {flavor}: {it}"))?;
        }
        f.write_str(&self.sections.text)
    }
}
