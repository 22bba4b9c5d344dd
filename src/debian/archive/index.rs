//! What a suite holds: the few fields of apt's lists that we use, a package on each line.

use std::cmp::Ordering;

use deb822_fast::borrowed::{BorrowedParagraph, parse_borrowed};

use crate::debian::deb::Deb;
use crate::debian::relation::{self, Relation};

const FIELDS: [&str; 7] = [
    "Package",
    "Version",
    "Source",
    "Section",
    "Provides",
    "Pre-Depends",
    "Depends",
];

/// Its lines are sorted.
pub struct Index(pub String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Package<'a> {
    pub name: &'a str,
    pub version: &'a str,
    pub source: &'a str,
    /// Without the `+b1` of a rebuild.
    pub source_version: &'a str,
    section: &'a str,
    provides: &'a str,
    depends: [&'a str; 2],
}

impl<'a> Package<'a> {
    fn parse(line: &'a str) -> Self {
        let mut cells = line.split('\t');
        let [name, version, source, section, provides, first, then] =
            FIELDS.map(|_| cells.next().unwrap_or_default());
        let (source, own_version) = source.split_once(" (").unwrap_or((source, version));
        Self {
            name,
            version,
            source: if source.is_empty() { name } else { source },
            source_version: own_version.trim_end_matches(')'),
            section,
            provides,
            depends: [first, then],
        }
    }

    /// Its name and version, safe as the name of a file.
    pub fn file_stem(&self) -> String {
        format!("{}_{}", self.name, self.version).replace([':', '/'], "%")
    }

    pub fn depends(&self) -> Vec<Vec<Relation>> {
        self.depends.map(relation::parse).concat()
    }

    /// Whether it is of the C library or of GCC.
    pub fn is_of_toolchain(&self) -> bool {
        self.source == "glibc" || self.source.starts_with("gcc-")
    }

    /// Whether it is a shared library.
    pub fn is_runtime(&self) -> bool {
        self.section.ends_with("libs")
    }

    pub fn depends_on(&self, name: &str) -> bool {
        let names_it = |field: &&str| field.contains(name) && relation::names(field, name);
        self.depends.iter().any(names_it)
    }

    /// Whether it is among the tools of another's source, which may hold headers too.
    pub fn is_tool_of(&self, other: &Self) -> bool {
        self.section.ends_with("devel") && self.source == other.source
    }

    /// Whether programs are built with it.
    pub fn is_for_development(&self) -> bool {
        let words = ["dev", "headers"];
        self.section.ends_with("libdevel") || self.name.split('-').any(|it| words.contains(&it))
    }
}

impl Index {
    /// From the output of `apt-cache dumpavail`.
    pub fn condense(available: &str) -> Self {
        let line = |stanza: BorrowedParagraph| {
            let value = |name| stanza.get(name).unwrap_or_default().join(" ");
            FIELDS.map(value).join("\t") + "\n"
        };
        // One malformed stanza must not take the rest with it.
        let stanzas = available.split_inclusive("\n\n").flat_map(parse_borrowed);
        let mut lines = Vec::from_iter(stanzas.flatten().map(line));
        lines.sort();
        Self(lines.concat())
    }

    /// The line that holds a byte, and where it starts.
    fn line_at(&self, offset: usize) -> (usize, &str) {
        let before = &self.0.as_bytes()[..offset];
        let start = memchr::memrchr(b'\n', before).map_or(0, |it| it + 1);
        (start, self.0[start..].lines().next().unwrap_or_default())
    }

    pub fn get(&self, name: &str) -> Option<Package<'_>> {
        let (mut low, mut high) = (0, self.0.len());
        while low < high {
            let (start, line) = self.line_at(low.midpoint(high));
            let package = Package::parse(line);
            match package.name.cmp(name) {
                Ordering::Equal => return Some(package),
                Ordering::Less => low = start + line.len() + 1,
                Ordering::Greater => high = start,
            }
        }
        None
    }

    /// The packages of this version of a source.
    pub fn built_from(&self, source: &str, version: &str) -> impl Iterator<Item = Package<'_>> {
        let lines = self.0.lines().filter(move |it| it.contains(source));
        lines
            .map(Package::parse)
            .filter(move |it| it.source == source && it.source_version == version)
    }

    /// Whether a package has or provides this name in a version that fits.
    pub fn meets(&self, wanted: &Relation) -> bool {
        let provides = |it: &Package| {
            relation::parse(it.provides)
                .concat()
                .iter()
                .any(|it| wanted.matches(&it.name, it.version().unwrap_or_default()))
        };
        self.get(&wanted.name)
            .is_some_and(|it| wanted.matches(it.name, it.version))
            || self.mentioning(&wanted.name).iter().any(provides)
    }

    /// Whether it has this package in this very version.
    pub fn holds(&self, deb: &Deb) -> bool {
        self.get(&deb.name)
            .is_some_and(|it| it.version == deb.version)
    }

    /// The package, or else one whose name has other numbers, as `libboost1.83-dev` has.
    pub fn get_in_any_version(&self, name: &str) -> Option<Package<'_>> {
        fn letters(name: &str) -> impl Iterator<Item = char> {
            name.chars().filter(|c| !c.is_ascii_digit() && *c != '.')
        }
        let successor = || self.names().find(|it| letters(it).eq(letters(name)));
        self.get(name).or_else(|| self.get(successor()?))
    }

    /// Those whose name or relations hold this text, perhaps more than once.
    fn mentioning<'a>(&'a self, text: &str) -> Vec<Package<'a>> {
        let offsets = memchr::memmem::find_iter(self.0.as_bytes(), text);
        Vec::from_iter(offsets.map(|it| Package::parse(self.line_at(it).1)))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.lines().filter_map(|it| it.split('\t').next())
    }

    pub fn dependents(&self, name: &str) -> Vec<Package<'_>> {
        let found = self.mentioning(name).into_iter();
        crate::sys::text::distinct(found.filter(|it| it.depends_on(name)))
    }

    /// Those of a library's source that depend on it, with the most similar name first.
    pub fn development_packages(&self, library: &Package) -> Vec<Package<'_>> {
        let mut found = self.mentioning(library.name);
        found.dedup();
        found.retain(|it| {
            it.source == library.source && it.is_for_development() && it.depends_on(library.name)
        });
        found.sort_by_key(|it| {
            let distance = strsim::levenshtein(it.name, library.name);
            (it.name.contains("private"), distance, it.name)
        });
        found
    }

    /// The package that meets a clause of `Depends`, whatever version that asks for.
    pub fn supplier(&self, clause: &[Relation]) -> Option<Package<'_>> {
        let provider = |name: &str| {
            let provides = |it: &Package| relation::names(it.provides, name);
            self.mentioning(name).into_iter().filter(provides).min()
        };
        let real = clause.iter().find_map(|it| self.get(&it.name));
        real.or_else(|| clause.iter().find_map(|it| provider(&it.name)))
    }

    /// The same, but a search for providers is slow, so only the name of a -dev package has one.
    pub fn development_supplier(&self, clause: &[Relation]) -> Option<Package<'_>> {
        let is_wanted = |it: &Relation| it.name.ends_with("-dev") || self.get(&it.name).is_some();
        let is_worth_a_search = clause.iter().any(is_wanted);
        is_worth_a_search.then(|| self.supplier(clause))?
    }
}
