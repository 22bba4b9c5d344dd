//! debian/inventory: what the last build shipped and which options upstream had, so that the next
//! one can name what came or went, and give a file that moved its Breaks and Replaces.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use serde::Serialize;

use crate::buildsystem::{Lack, Lacks};
use crate::debian::deb::{Deb, EntryKind};
use crate::debian::{MULTIARCH, target, version_satisfies};
use crate::sys::error::{Error, Place, Result};
use crate::sys::files;

pub const PATH: &str = "debian/inventory";
const FORMAT: &str = "1";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inventory {
    pub packages: BTreeMap<String, Contents>,
    /// By flavor.
    pub options: BTreeMap<String, BTreeSet<String>>,
    /// By the package that took files, and the one that had them.
    pub moves: BTreeMap<(String, String), Move>,
    /// What upstream lacks, where a build of its one flavor has shown that.
    pub lacks: Option<Lacks>,
    /// The packages that were built once, and are no longer.
    pub gone: BTreeSet<String>,
    /// The upstream version whose files were last searched for licences, and those that they had.
    pub licences: Option<(String, BTreeSet<String>)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    pub version: String,
    /// Without the leading slash, and with `MULTIARCH` for the triplet.
    pub files: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Move {
    In(String),
    /// Seen before the changelog had a new entry: it happens in whichever version follows this one.
    After(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Change {
    /// `file`, `option`, `package` or `licence`.
    pub kind: &'static str,
    pub name: String,
    /// The package of a file, or the flavor of an option.
    pub of: Option<String>,
    /// `came` or `went`.
    pub change: &'static str,
}

impl Contents {
    pub fn of(deb: &Deb) -> Result<Self> {
        let triplet = target::multiarch(&deb.architecture)?.unwrap_or(MULTIARCH.to_owned());
        let entries = deb
            .entries()?
            .into_iter()
            .filter(|it| it.kind != EntryKind::Folder);
        let paths = entries.map(|it| it.path.to_string_lossy().replace(&triplet, MULTIARCH));
        Ok(Self {
            version: deb.version.clone(),
            files: paths.filter(|it| !it.contains('\n')).collect(),
        })
    }
}

impl Inventory {
    /// That of the current folder, or an empty one.
    pub fn read() -> Result<Self> {
        match Path::new(PATH).exists() {
            true => Self::parse(&files::read_text(
                Path::new(PATH),
                super::MAX_DEBIAN_FILE_BYTES,
            )?),
            false => Ok(Self::default()),
        }
    }

    /// Changes that of the current folder.
    pub fn edit<T>(change: impl FnOnce(&mut Self) -> T) -> Result<T> {
        let old = Self::read()?;
        let mut new = old.clone();
        let result = change(&mut new);
        if new != old {
            files::write(Path::new(PATH), new.to_string())?;
        }
        Ok(result)
    }

    /// Each package that took files, with its relation to the one that had them.
    pub fn breaks(&self) -> Vec<(String, String)> {
        let relation = |((new, old), time): (&(String, String), &Move)| match time {
            Move::In(version) => (new.clone(), format!("{old} (<< {version}~)")),
            Move::After(_) => (new.clone(), format!("{old} (<< ${{source:Version}}~)")),
        };
        self.moves.iter().map(relation).collect()
    }

    /// Gives the moves that waited for a new version this one.
    pub fn date_moves(&mut self, version: &str) {
        for time in self.moves.values_mut() {
            if matches!(time, Move::After(seen) if version_satisfies(version, ">>", seen)) {
                *time = Move::In(version.to_owned());
            }
        }
    }

    pub fn parse(text: &str) -> Result<Self> {
        let mut inventory = Self::default();
        let mut owner = "";
        for (index, line) in text.lines().enumerate() {
            let place = Place {
                file: Path::new(PATH).to_owned(),
                line: index + 1,
                column: 1,
            };
            let words: Vec<&str> = line.split_whitespace().collect();
            let file = line.strip_prefix(" file ");
            match words[..] {
                [] | ["#", ..] | ["format", FORMAT] => {}
                ["format", other] => {
                    let error = Error::input(format!(
                        "{PATH} has format {other}, and this debflavor knows {FORMAT}"
                    ));
                    return Err(error.at(&place).hint("use a newer debflavor"));
                }
                ["package", name, version] => {
                    owner = name;
                    inventory
                        .packages
                        .entry(name.to_owned())
                        .or_default()
                        .version = version.to_owned();
                }
                ["flavor", name] => {
                    owner = name;
                    inventory.options.entry(name.to_owned()).or_default();
                }
                ["file", _, ..] if inventory.packages.contains_key(owner) => {
                    let contents = inventory.packages.entry(owner.to_owned()).or_default();
                    contents.files.extend(file.map(str::to_owned));
                }
                ["option", name] => drop(
                    inventory
                        .options
                        .entry(owner.to_owned())
                        .or_default()
                        .insert(name.to_owned()),
                ),
                ["upstream", "lacks", "nothing"] => inventory.lacks = Some(Lacks::new()),
                ["upstream", "lacks", ref names @ ..]
                    if names
                        .iter()
                        .all(|name| Lack::NAMES.iter().any(|it| it.1 == *name)) =>
                {
                    inventory.lacks = Some(Lack::those_of(
                        Lack::NAMES.map(|(lack, name)| (lack, names.contains(&name))),
                    ));
                }
                ["gone", name] => drop(inventory.gone.insert(name.to_owned())),
                ["licences", "of", version] => {
                    inventory.licences = Some((version.to_owned(), BTreeSet::new()))
                }
                ["licence", ref name @ ..] if inventory.licences.is_some() => {
                    inventory
                        .licences
                        .get_or_insert_default()
                        .1
                        .insert(name.join(" "));
                }
                ["took", new, "from", old, when @ ("in" | "after"), version] => {
                    let time = if when == "in" { Move::In } else { Move::After };
                    inventory
                        .moves
                        .insert((new.to_owned(), old.to_owned()), time(version.to_owned()));
                }
                _ => {
                    let error = Error::input("this line is no part of an inventory").at(&place);
                    return Err(error.hint("`build` writes this file; restore it from version control, or remove the line"));
                }
            }
        }
        Ok(inventory)
    }

    /// Enters a build of `version`. Packages that it left out stay if `is_planned`.
    /// `are_rivals` tells packages that conflict, and so may hold the same paths.
    pub fn update(
        &mut self,
        built: Self,
        version: &str,
        is_planned: impl Fn(&str) -> bool,
        are_rivals: impl Fn(&str, &str) -> bool,
    ) -> Vec<Change> {
        let is_later = |than: &str| version_satisfies(version, ">>", than);
        self.date_moves(version);
        for (new, contents) in &built.packages {
            for (old, held) in self
                .packages
                .iter()
                .filter(|(old, _)| *old != new && !are_rivals(new, old))
            {
                let still_holds = |file: &String| {
                    built
                        .packages
                        .get(old)
                        .is_some_and(|it| it.files.contains(file))
                };
                if contents
                    .files
                    .intersection(&held.files)
                    .any(|file| !still_holds(file))
                {
                    let time = if is_later(&held.version) {
                        Move::In
                    } else {
                        Move::After
                    };
                    self.moves
                        .insert((new.clone(), old.clone()), time(version.to_owned()));
                }
            }
        }

        let mut changes = Vec::new();
        let mut compare =
            |kind, of: Option<&String>, old: &BTreeSet<String>, new: &BTreeSet<String>| {
                let (came, went) = (
                    new.difference(old).map(|it| (it, "came")),
                    old.difference(new).map(|it| (it, "went")),
                );
                changes.extend(came.chain(went).map(|(name, change)| Change {
                    kind,
                    name: name.clone(),
                    of: of.cloned(),
                    change,
                }));
            };
        let gone = self
            .packages
            .keys()
            .filter(|it| !is_planned(it))
            .cloned()
            .collect();
        compare("package", None, &gone, &BTreeSet::new());
        self.packages.retain(|name, _| is_planned(name));
        if let Some(new) = built.licences {
            self.licences
                .iter()
                .for_each(|old| compare("licence", None, &old.1, &new.1));
            self.licences = Some(new);
        }
        self.gone.extend(gone);
        self.gone.retain(|it| !is_planned(it));
        for (name, new) in built.packages {
            if let Some(old) = self.packages.get(&name) {
                compare("file", Some(&name), &old.files, &new.files);
            }
            self.packages.insert(name, new);
        }
        for (flavor, new) in built.options {
            if let Some(old) = self.options.get(&flavor) {
                compare("option", Some(&flavor), old, &new);
            }
            self.options.insert(flavor, new);
        }
        changes
    }
}

impl fmt::Display for Inventory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "# What the last build shipped. `debflavor build` keeps it; commit it.\nformat {FORMAT}"
        )?;
        if let Some(lacks) = &self.lacks {
            let names = Lack::NAMES
                .into_iter()
                .filter(|it| lacks.contains(&it.0))
                .map(|it| it.1);
            writeln!(
                f,
                "upstream lacks {}",
                Vec::from_iter(names.chain(lacks.is_empty().then_some("nothing"))).join(" ")
            )?;
        }
        for ((new, old), time) in &self.moves {
            match time {
                Move::In(version) => writeln!(f, "took {new} from {old} in {version}")?,
                Move::After(version) => writeln!(f, "took {new} from {old} after {version}")?,
            }
        }
        self.gone
            .iter()
            .try_for_each(|it| writeln!(f, "gone {it}"))?;
        if let Some((version, names)) = &self.licences {
            writeln!(f, "licences of {version}")?;
            names
                .iter()
                .try_for_each(|it| writeln!(f, " licence {it}"))?;
        }
        for (name, contents) in &self.packages {
            writeln!(f, "package {name} {}", contents.version)?;
            contents
                .files
                .iter()
                .try_for_each(|file| writeln!(f, " file {file}"))?;
        }
        for (flavor, options) in &self.options {
            writeln!(f, "flavor {flavor}")?;
            options
                .iter()
                .try_for_each(|option| writeln!(f, " option {option}"))?;
        }
        Ok(())
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: {}", self.kind, self.change, self.name)?;
        self.of.iter().try_for_each(|of| write!(f, " ({of})"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn enter(inventory: &mut Inventory, version: &str, in_a: &str, in_b: &str) -> Vec<String> {
        let files = |names: &str| {
            names
                .split_whitespace()
                .map(|it| format!(" file {it}\n"))
                .collect::<String>()
        };
        let text = format!(
            "package a {version}\n{}package b {version}\n{}",
            files(in_a),
            files(in_b)
        );
        let changes = inventory.update(
            Inventory::parse(&text).unwrap(),
            version,
            |_| true,
            |_, _| false,
        );
        changes.iter().map(Change::to_string).collect()
    }

    #[test]
    fn a_move_seen_before_dch_takes_the_next_version() {
        let mut inventory = Inventory::default();
        assert!(enter(&mut inventory, "1-1", "x y", "").is_empty());
        assert_eq!(
            enter(&mut inventory, "1-1", "x", "y"),
            ["file went: y (a)", "file came: y (b)"]
        );
        assert!(inventory.to_string().contains("took b from a after 1-1\n"));
        enter(&mut inventory, "1-2", "x", "y");
        enter(&mut inventory, "1-3", "x", "y");
        assert!(inventory.to_string().contains("took b from a in 1-2\n"));
        assert_eq!(Inventory::parse(&inventory.to_string()).unwrap(), inventory);
    }

    #[test]
    fn a_newer_format_is_refused() {
        assert!(
            Inventory::parse("format 2\n")
                .unwrap_err()
                .to_string()
                .contains("newer debflavor")
        );
    }
}
