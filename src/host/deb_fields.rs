//! What a package's control fields say.

use super::deb::Deb;
use crate::debian::field::{self, Relation};
use crate::error::{Error, Result};

impl Deb {
    /// The name of its source package.
    pub fn source(&self) -> &str {
        let field = self.control.get("Source").unwrap_or_default();
        field.split_whitespace().next().unwrap_or(&self.name)
    }

    /// The clauses of a field such as `Conflicts`, each a list of alternatives.
    pub fn relations(&self, field: &str) -> Vec<Vec<Relation>> {
        field::parse(self.control.get(field).unwrap_or_default())
    }

    /// `Pre-Depends` and `Depends`.
    pub fn depends(&self) -> Vec<Vec<Relation>> {
        [self.relations("Pre-Depends"), self.relations("Depends")].concat()
    }

    /// Refuses names and versions that are unsafe in a file's name.
    pub fn check_identity(&self) -> Result<()> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "+-.~:".contains(c);
        let is_safe = |text: &str| {
            text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.chars().all(is_allowed)
        };
        let fields = [&self.name, &self.version, &self.architecture, self.source()];
        match fields.into_iter().find(|field| !is_safe(field)) {
            None => Ok(()),
            Some(bad) => Err(Error::input(format!(
                "{} has `{bad}` as a name, version or architecture, which Debian does not allow",
                self.path.display()
            ))),
        }
    }
}
