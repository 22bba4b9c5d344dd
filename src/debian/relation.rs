//! Relations between packages, such as `a (>= 1) [!arm64] <!nocheck> | b`.

use debian_control::lossless::relations::{self as lossless, Relations};
use debian_control::relations::BuildProfile;

use super::{is_package_name, target, version_satisfies};
use crate::sys::error::Result;
use crate::sys::text::one_line;

/// One alternative of a relation, as far as its name and version go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relation {
    /// Without `:any` or `:native`.
    pub name: String,
    /// The operator and the version.
    pub bound: Option<(String, String)>,
}

impl Relation {
    fn of(parsed: &lossless::Relation) -> Option<Self> {
        let bound = parsed.try_version().and_then(Result::ok);
        Some(Self {
            name: parsed.try_name()?,
            bound: bound.map(|(operator, version)| (operator.to_string(), version.to_string())),
        })
    }

    pub fn version(&self) -> Option<&str> {
        self.bound.as_ref().map(|(_, version)| version.as_str())
    }

    /// Whether it asks for just this version, as packages of one source do of each other.
    pub fn is_exactly(&self, version: &str) -> bool {
        matches!(&self.bound, Some((operator, bound)) if operator == "=" && bound == version)
    }

    /// Whether it names this version of this package.
    pub fn matches(&self, name: &str, version: &str) -> bool {
        let holds =
            |(operator, bound): &(String, String)| version_satisfies(version, operator, bound);
        self.name == name && self.bound.as_ref().is_none_or(holds)
    }
}

/// The field's clauses, each a list of alternatives. What is malformed is passed over.
pub fn parse(field: &str) -> Vec<Vec<Relation>> {
    let (parsed, _) = Relations::parse_relaxed(field, true);
    let clauses = parsed
        .entries()
        .map(|entry| Vec::from_iter(entry.relations().filter_map(|it| Relation::of(&it))));
    clauses.filter(|it| !it.is_empty()).collect()
}

/// Whether any alternative of the field is this package.
pub(super) fn names(field: &str, package: &str) -> bool {
    parse(field).iter().flatten().any(|it| it.name == package)
}

/// Whether it is one well-formed relation with no `[architecture]` or `<profile>` part, as profiles write them.
pub fn is_plain(text: &str) -> bool {
    let (parsed, errors) = Relations::parse_relaxed(text, true);
    let is_bare = |it: &lossless::Relation| {
        let is_bound = it.has_substvar_version() || it.try_version().is_some_and(|it| it.is_ok());
        it.try_name().is_some_and(|name| is_package_name(&name))
            && it.archqual().is_none_or(|it| it == "any" || it == "native")
            && is_bound == it.to_string().contains('(')
            && !it.has_obsolete_version_constraint()
            && it.architectures().is_none()
            && it.profiles().next().is_none()
    };
    let entries = parsed.entries();
    let alternatives = entries.flat_map(|it| Vec::from_iter(it.relations()));
    errors.is_empty()
        && !text.contains(',')
        && alternatives.filter(is_bare).count() == text.split('|').count()
}

/// The operator and version of `>= 1.2`.
pub fn bound(text: &str) -> Option<(String, String)> {
    let relation = format!("any ({})", text.trim());
    let mut alternatives = parse(&relation).concat();
    let last = alternatives.pop()?;
    (is_plain(&relation) && alternatives.is_empty()).then_some(last.bound)?
}

/// The relations of a control field, each on one line.
pub fn split(field: &str) -> Vec<String> {
    let relations = field.split(',').map(one_line);
    relations.filter(|relation| !relation.is_empty()).collect()
}

/// The field's relations that hold for this architecture and these build profiles, without those parts.
pub fn reduce(field: &str, architecture: &str, profiles: &[String]) -> Result<Vec<String>> {
    let holds = |term: &BuildProfile| match term {
        BuildProfile::Enabled(name) => profiles.contains(name),
        BuildProfile::Disabled(name) => !profiles.contains(name),
    };
    let mut reduced = Vec::new();
    for entry in Relations::parse_relaxed(field, true).0.entries() {
        let mut kept = Vec::new();
        for parsed in entry.relations() {
            let formula = Vec::from_iter(parsed.profiles());
            let is_asked =
                formula.is_empty() || formula.iter().any(|terms| terms.iter().all(holds));
            let only_on = Vec::from_iter(parsed.architectures().into_iter().flatten());
            if let Some(Relation { mut name, bound }) = Relation::of(&parsed)
                && is_asked
                && target::is_among(architecture, &only_on)?
            {
                name.extend(parsed.archqual().map(|it| format!(":{it}")));
                name.extend(bound.map(|(operator, version)| format!(" ({operator} {version})")));
                kept.push(name);
            }
        }
        reduced.extend((!kept.is_empty()).then(|| kept.join(" | ")));
    }
    Ok(reduced)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_bounds_are_read() {
        let clauses = parse(
            "a:any (>=1.2) [amd64] | b <!nocheck>,\n c(<< 2~), ${misc:Depends}, d (= 1:2-3),",
        );
        assert_eq!(clauses.len(), 3);
        assert!(clauses[0][0].matches("a", "1.10") && !clauses[0][0].matches("a", "1.1"));
        assert!(clauses[0][1].matches("b", "0") && !clauses[0][1].matches("a", "0"));
        assert!(clauses[1][0].matches("c", "1.9") && !clauses[1][0].matches("c", "2~rc1"));
        assert!(clauses[2][0].is_exactly("1:2-3"));
    }

    #[test]
    fn profiles_hold_only_plain_relations() {
        for text in [
            "g++",
            "aa:native (>= 1:2~) | bb",
            "aa (= ${binary:Version})",
            "aa (<< ${source:Version}~)",
        ] {
            assert!(is_plain(text), "{text}");
        }
        let malformed = ["", "aa,", "aa |", "aa bb", "Aa", "aa (1)", "aa (>=)"];
        let not_plain = ["aa (> 1)", "aa [amd64]", "aa <x>", "${x}", "aa:arm64"];
        for text in malformed.into_iter().chain(not_plain) {
            assert!(!is_plain(text), "{text}");
        }
    }

    #[test]
    fn architectures_and_build_profiles_decide() {
        let field = "a (<< 2) [!arm64] <!x> <y>,\n b [arm64] | c:native, d <!x !nocheck>, e [linux-any], f [any-arm],";
        for (architecture, profiles, expected) in [
            ("amd64", "", "a (<< 2), c:native, d, e"),
            ("arm64", "nocheck", "b | c:native, e"),
            ("amd64", "x", "c:native, e"),
            ("armhf", "x y", "a (<< 2), c:native, e, f"),
            ("hurd-i386", "x", "c:native"),
        ] {
            let profiles = Vec::from_iter(profiles.split_whitespace().map(str::to_owned));
            let reduced = reduce(field, architecture, &profiles).unwrap();
            assert_eq!(reduced.join(", "), expected);
        }
    }
}
