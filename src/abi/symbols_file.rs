//! Debian's symbols files, edited so that the maintainer's own lines and tags stay.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

/// Marks a leaked symbol, whose loss must not fail dpkg-gensymbols.
const UNDECLARED: &str = "optional=undeclared";
/// Marks a symbol that was carried over to a new soname, and not yet seen there.
const UNCONFIRMED: &str = "optional=until-accepted";

pub struct SymbolsFile(Vec<Line>);

enum Line {
    /// Starts the section of the soname that is its first word.
    Heading(String),
    Entry(Entry),
    /// Comments, fields, patterns and includes.
    Other(String),
}

struct Entry {
    tags: Vec<String>,
    /// `name@version`.
    symbol: String,
    minimum: String,
    /// The number of another dependency template, with its space.
    rest: String,
}

/// What one architecture's build of a library exports.
pub struct Exports<'a> {
    pub soname: &'a str,
    pub architecture: &'a str,
    /// The first version that has what is new.
    pub minimum: &'a str,
    /// By `name@version`.
    pub symbols: BTreeMap<String, Listing>,
    /// The symbols that only the baselines of other architectures have, with those architectures.
    pub elsewhere: BTreeMap<String, Vec<&'a str>>,
}

#[derive(Clone, Copy, Default)]
pub struct Listing {
    pub is_leaked: bool,
    /// Every architecture can be expected to have it.
    pub is_portable: bool,
    /// A program that is built now may not work with an earlier version of it.
    pub has_changed: bool,
}

impl SymbolsFile {
    pub fn parse(text: &str) -> Self {
        let line = |text: &str| match text.chars().next() {
            Some(' ' | '\t') => Entry::parse(text).map(Line::Entry),
            None | Some('#' | '*' | '|' | '(') => None,
            Some(_) => Some(Line::Heading(text.to_owned())),
        };
        let lines = text.lines();
        let lines = lines.map(|text| line(text).unwrap_or_else(|| Line::Other(text.to_owned())));
        Self(lines.collect())
    }

    pub fn sonames(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(Line::soname)
    }

    /// The minimum version of each symbol that is listed by name.
    pub fn minimums(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|line| match line {
            Line::Entry(entry) => Some((entry.symbol.as_str(), entry.minimum.as_str())),
            _ => None,
        })
    }

    /// Whether patterns or other files may list symbols that this one does not name.
    pub fn has_patterns(&self) -> bool {
        self.0.iter().any(|line| match line {
            Line::Other(text) => text.contains("#include") || text.starts_with([' ', '\t']),
            _ => false,
        })
    }

    /// Starts a section for a soname that has none. `dependency` is `libfoo1` or `libfoo1 | other`.
    pub fn begin(&mut self, soname: &str, dependency: &str, dev_package: Option<&str>) {
        if self.sonames().any(|it| it == soname) {
            return;
        }
        let (package, others) =
            dependency.split_at(dependency.find(' ').unwrap_or(dependency.len()));
        let heading = format!("{soname} {package} #MINVER#{others}");
        self.0.push(Line::Heading(heading));
        let field = dev_package.map(|it| format!("* Build-Depends-Package: {it}"));
        self.0.extend(field.map(Line::Other));
    }

    /// Brings a soname's section in line with a build. Symbols in `covered` match a pattern.
    pub fn update(&mut self, exports: &Exports, covered: &BTreeSet<&str>) {
        let Some(heading) = (self.0.iter()).position(|it| it.soname() == Some(exports.soname))
        else {
            return;
        };
        let mut section = self.0.split_off(heading + 1);
        let end = section.iter().position(|it| it.soname().is_some());
        let rest = section.split_off(end.unwrap_or(section.len()));
        let section = Self(section);
        let listed: BTreeSet<&str> = section.minimums().map(|it| it.0).collect();
        let fresh = exports.symbols.iter().filter(|(symbol, _)| {
            !listed.contains(symbol.as_str()) && !covered.contains(symbol.as_str())
        });
        let fresh: Vec<Entry> = fresh.map(|it| Entry::new(it.0, *it.1, exports)).collect();
        let mut fresh = fresh.into_iter().peekable();
        for mut line in section.0 {
            if let Line::Entry(entry) = &mut line {
                while let Some(earlier) = fresh.next_if(|it| it.symbol < entry.symbol) {
                    self.0.push(Line::Entry(earlier));
                }
                if !entry.update(exports) {
                    continue;
                }
            }
            self.0.push(line);
        }
        self.0.extend(fresh.map(Line::Entry).chain(rest));
    }

    /// Carries the file over to a new soname, whose first version is `minimum`. `renames` holds
    /// the old and new names of the soname, its packages and its version nodes.
    pub fn carry_over(&mut self, renames: &BTreeMap<&str, &str>, minimum: &str) {
        let rename = |text: &str, separator: &str| {
            let words = text.split(separator);
            let words = words.map(|it| renames.get(it).copied().unwrap_or(it));
            words.collect::<Vec<_>>().join(separator)
        };
        for line in &mut self.0 {
            match line {
                Line::Heading(text) | Line::Other(text) => *text = rename(text, " "),
                Line::Entry(entry) => {
                    entry.symbol = rename(&entry.symbol, "@");
                    minimum.clone_into(&mut entry.minimum);
                    if !entry.is_optional() {
                        entry.tags.push(UNCONFIRMED.to_owned());
                    }
                }
            }
        }
    }
}

impl Line {
    fn soname(&self) -> Option<&str> {
        match self {
            Self::Heading(text) => text.split_whitespace().next(),
            _ => None,
        }
    }
}

impl Entry {
    fn new(symbol: &str, listing: Listing, exports: &Exports) -> Self {
        let tag = match (listing.is_leaked, listing.is_portable) {
            (true, _) => Some(UNDECLARED.to_owned()),
            (false, true) => None,
            (false, false) => Some(format!("arch={}", exports.architecture)),
        };
        Self {
            tags: Vec::from_iter(tag),
            symbol: symbol.to_owned(),
            minimum: exports.minimum.to_owned(),
            rest: String::new(),
        }
    }

    /// Nothing for a pattern.
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim_start();
        let (tags, text) = match text.strip_prefix('(') {
            Some(rest) => rest.split_once(')')?,
            None => ("", text),
        };
        let tags = tags.split('|').filter(|it| !it.is_empty());
        let tags: Vec<String> = tags.map(str::to_owned).collect();
        let is_pattern = |tag: &String| ["c++", "regex", "symver"].contains(&tag.as_str());
        if tags.iter().any(is_pattern) || text.starts_with(['*', '#']) {
            return None;
        }
        let mut words = text.split_whitespace();
        Some(Self {
            tags,
            symbol: words.next()?.trim_matches(['"', '\'']).to_owned(),
            minimum: words.next()?.to_owned(),
            rest: words.map(|it| format!(" {it}")).collect(),
        })
    }

    fn is_optional(&self) -> bool {
        self.tags.iter().any(|it| it.starts_with("optional"))
    }

    /// Returns whether the entry stays.
    fn update(&mut self, exports: &Exports) -> bool {
        let has = |tag: &str| self.tags.iter().any(|it| it == tag);
        let (was_leaked, was_unconfirmed) = (has(UNDECLARED), has(UNCONFIRMED));
        self.tags.retain(|it| it != UNDECLARED && it != UNCONFIRMED);
        let listing = exports.symbols.get(&self.symbol);
        if let Some(listing) = listing {
            if listing.has_changed || was_unconfirmed {
                exports.minimum.clone_into(&mut self.minimum);
            }
            if listing.is_leaked && !self.is_optional() {
                self.tags.push(UNDECLARED.to_owned());
            }
        }
        let others = exports.elsewhere.get(&self.symbol);
        let Some(position) = self.tags.iter().position(|it| it.starts_with("arch")) else {
            match (listing, others) {
                (Some(_), _) => {}
                (None, Some(_)) if was_leaked => self.tags.push(UNDECLARED.to_owned()),
                (None, Some(others)) if !self.is_optional() => {
                    self.tags.push(format!("arch={}", others.join(" ")));
                }
                (None, _) => return self.is_optional(),
            }
            return true;
        };
        // Wildcards, negations and `arch-bits` are the maintainer's to keep.
        let list = self.tags[position].strip_prefix("arch=");
        let Some(list) = list.filter(|it| !it.contains('!') && !it.contains("any")) else {
            return true;
        };
        let mut list: BTreeSet<&str> = list.split_whitespace().collect();
        match listing {
            Some(_) => list.insert(exports.architecture),
            None => list.remove(exports.architecture),
        };
        let list = Vec::from_iter(list).join(" ");
        self.tags[position] = format!("arch={list}");
        !list.is_empty()
    }
}

impl fmt::Display for SymbolsFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|line| match line {
            Line::Heading(text) | Line::Other(text) => writeln!(f, "{text}"),
            Line::Entry(it) => {
                f.write_str(" ")?;
                if !it.tags.is_empty() {
                    write!(f, "({})", it.tags.join("|"))?;
                }
                writeln!(f, "{} {}{}", it.symbol, it.minimum, it.rest)
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn updated(text: &str, architecture: &str, symbols: &[&str], elsewhere: &[&str]) -> String {
        let listing = |name: &str| Listing {
            is_leaked: name.starts_with("leak"),
            is_portable: !name.starts_with("_Z"),
            has_changed: name.starts_with("changed"),
        };
        let key = |name: &str| format!("{name}@Base");
        let exports = Exports {
            soname: "libx.so.1",
            architecture,
            minimum: "2.0",
            symbols: symbols.iter().map(|it| (key(it), listing(it))).collect(),
            elsewhere: BTreeMap::from_iter(elsewhere.iter().map(|it| (key(it), vec!["amd64"]))),
        };
        let mut file = SymbolsFile::parse(text);
        file.begin("libx.so.1", "libx1 | libx.so.1", Some("libx-dev"));
        file.update(&exports, &BTreeSet::new());
        file.to_string()
    }

    #[test]
    fn a_first_file_tags_leaks_and_mangled_names() {
        assert_eq!(
            updated("", "amd64", &["f", "leak", "_Z1gm"], &[]),
            "libx.so.1 libx1 #MINVER# | libx.so.1\n* Build-Depends-Package: libx-dev\n \
             (arch=amd64)_Z1gm@Base 2.0\n f@Base 2.0\n (optional=undeclared)leak@Base 2.0\n"
        );
    }

    #[test]
    fn the_maintainers_lines_stay() {
        let own = "libx.so.1 libx1 #MINVER#\n# why\n (c++)\"g(int)@Base\" 0.9\n \
                   (optional)a@Base 0.9\n (arch=!i386)b@Base 0.9\n";
        let other = "liby.so.1 liby1 #MINVER#\n y@Base 1.0\n";
        let text = format!("{own} changed@Base 1.0\n f@Base 1.0 1\n gone@Base 1.0\n{other}");
        assert_eq!(
            updated(&text, "amd64", &["changed", "e", "f"], &[]),
            format!("{own} changed@Base 2.0\n e@Base 2.0\n f@Base 1.0 1\n{other}")
        );
    }

    #[test]
    fn a_second_architecture_narrows_and_widens() {
        let text = "libx.so.1 libx1 #MINVER#\n (arch=amd64)_Z1f@Base 1.0\n \
                    (arch=amd64)_Z1gm@Base 1.0\n avx@Base 1.0\n";
        assert_eq!(
            updated(text, "i386", &["_Z1f", "_Z1gj"], &["_Z1gm", "avx"]),
            "libx.so.1 libx1 #MINVER#\n (arch=amd64 i386)_Z1f@Base 1.0\n (arch=i386)_Z1gj@Base 2.0\n \
             (arch=amd64)_Z1gm@Base 1.0\n (arch=amd64)avx@Base 1.0\n"
        );
    }

    #[test]
    fn carried_symbols_are_optional_until_they_are_seen() {
        let mut file = SymbolsFile::parse("libx.so.0 libx0 #MINVER#\n f@Base 1.0\n g@X_0 1.0\n");
        let renames = [
            ("libx.so.0", "libx.so.1"),
            ("libx0", "libx1"),
            ("X_0", "X_1"),
        ];
        file.carry_over(&renames.into(), "1.5");
        let text = file.to_string();
        assert!(text.ends_with(" (optional=until-accepted)g@X_1 1.5\n"));
        assert_eq!(
            updated(&text, "amd64", &["f"], &[]),
            "libx.so.1 libx1 #MINVER#\n f@Base 2.0\n"
        );
    }
}
