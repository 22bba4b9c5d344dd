//! What a package's control fields say.

use std::path::PathBuf;

use super::deb::Deb;
use super::relation::{self, Relation};
use crate::sys::error::{Error, Result};

impl Deb {
    /// A package of which only the fields are known, as dpkg or apt prints them first.
    pub fn described(text: &str) -> Option<Self> {
        let control: deb822_fast::Paragraph = text.split_inclusive("\n\n").next()?.parse().ok()?;
        let field = |name| control.get(name).map(str::to_owned);
        Some(Self {
            path: PathBuf::new(),
            name: field("Package")?,
            version: field("Version")?,
            architecture: field("Architecture")?,
            control,
            control_files: Default::default(),
        })
    }

    /// The name of its source package.
    pub fn source(&self) -> &str {
        let field = self.control.get("Source").unwrap_or_default();
        field.split_whitespace().next().unwrap_or(&self.name)
    }

    /// The clauses of a field such as `Conflicts`, each a list of alternatives.
    pub fn relations(&self, field: &str) -> Vec<Vec<Relation>> {
        relation::parse(self.control.get(field).unwrap_or_default())
    }

    /// `Pre-Depends` and `Depends`.
    pub fn depends(&self) -> Vec<Vec<Relation>> {
        [self.relations("Pre-Depends"), self.relations("Depends")].concat()
    }

    /// `Recommends` and `Suggests`.
    pub fn optional_relations(&self) -> Vec<Vec<Relation>> {
        [self.relations("Recommends"), self.relations("Suggests")].concat()
    }

    /// Whether it conflicts with the other package or breaks it, or the reverse.
    pub fn excludes(&self, other: &Self) -> bool {
        let names = |field: &&str| self.names_in(field, other) || other.names_in(field, self);
        ["Conflicts", "Breaks"].iter().any(names)
    }

    /// Whether it is this package, or provides it.
    pub fn offers(&self, name: &str) -> bool {
        let provides = self.control.get("Provides").unwrap_or_default();
        self.name == name || relation::names(provides, name)
    }

    /// Whether a field such as `Conflicts` covers the other package.
    pub fn names_in(&self, field: &str, other: &Self) -> bool {
        let covers = |it: &Relation| match it.name == other.name {
            true => it.matches(&other.name, &other.version),
            false => other.offers(&it.name),
        };
        self.relations(field).concat().iter().any(covers)
    }

    /// Each link that its postinst has update-alternatives make, with its target.
    pub fn alternatives(&self) -> Vec<(PathBuf, PathBuf)> {
        let script = self.control_files.get("postinst");
        let script = script.map_or("", String::as_str).replace("\\\n", " ");
        let lines = script.lines();
        let calls = lines.filter(|line| line.contains("update-alternatives"));
        let words: Vec<String> = calls.filter_map(shlex::split).flatten().collect();
        let link = |words: &[String]| {
            let is_literal = !words[1].contains('$') && !words[3].contains('$');
            let makes_link = words[0] == "--install" || words[0] == "--slave";
            let (link, target) = (&words[1], words[3].trim_end_matches(';'));
            (makes_link && is_literal).then(|| (link.into(), target.into()))
        };
        words.windows(4).filter_map(link).collect()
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

/// What some packages depend on, outside themselves.
pub fn outer_depends(debs: &[&Deb]) -> Vec<Vec<Relation>> {
    let clauses = debs.iter().flat_map(|it| it.depends());
    let is_ours = |it: &Relation| debs.iter().any(|deb| deb.offers(&it.name));
    clauses.filter(|it| !it.iter().any(is_ours)).collect()
}

/// Refuses a set that no one system could install from: two files of one package.
pub fn require_one_of_each(debs: &[Deb]) -> Result<()> {
    let mut seen = std::collections::BTreeMap::new();
    for deb in debs {
        if let Some(other) = seen.insert(&deb.name, &deb.path) {
            let (first, second) = (other.display(), deb.path.display());
            let error = Error::input(format!("{first} and {second} are both `{}`", deb.name));
            return Err(error.hint("keep the packages of one build in the folder"));
        }
    }
    Ok(())
}
