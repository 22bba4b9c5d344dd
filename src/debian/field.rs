//! Relation fields of control files, such as `Depends`, as far as names and version bounds go.

/// One alternative of a relation, such as `libz1:any (>= 1.2)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relation {
    pub name: String,
    /// The operator and the version.
    bound: Option<(String, String)>,
}

/// The field's clauses, each a list of alternatives.
pub fn parse(field: &str) -> Vec<Vec<Relation>> {
    let alternatives = |clause: &str| clause.split('|').filter_map(Relation::parse).collect();
    let clauses = field.split(',').map(alternatives);
    clauses.filter(|it: &Vec<_>| !it.is_empty()).collect()
}

impl Relation {
    fn parse(text: &str) -> Option<Self> {
        let ends_name = |c: char| c.is_whitespace() || "(:[<".contains(c);
        let name = text.trim().split(ends_name).next()?;
        let bound = text.split_once('(').and_then(|(_, rest)| {
            let inside = rest.split_once(')')?.0.trim();
            let (operator, version) = inside.split_at(inside.find(|c| !"<=>".contains(c))?);
            Some((operator.to_owned(), version.trim().to_owned()))
        });
        let name = name.to_owned();
        (!name.is_empty()).then_some(Self { name, bound })
    }

    pub fn version(&self) -> Option<&str> {
        self.bound.as_ref().map(|(_, version)| version.as_str())
    }

    /// Whether it asks for just this version, as packages of one source do of each other.
    pub fn is_exactly(&self, version: &str) -> bool {
        self.bound
            .as_ref()
            .is_some_and(|(operator, bound)| operator == "=" && bound == version)
    }

    /// Whether it names this version of this package.
    pub fn matches(&self, name: &str, version: &str) -> bool {
        let holds = |(operator, bound): &(String, String)| {
            super::version_satisfies(version, operator, bound)
        };
        self.name == name && self.bound.as_ref().is_none_or(holds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_bounds_are_read() {
        let clauses = parse("a:any (>=1.2) [amd64] | b <!nocheck>,\n c(<< 2~),");
        assert_eq!(clauses.len(), 2);
        assert!(clauses[0][0].matches("a", "1.10") && !clauses[0][0].matches("a", "1.1"));
        assert!(clauses[0][1].matches("b", "0") && !clauses[0][1].matches("a", "0"));
        assert!(clauses[1][0].matches("c", "1.9") && !clauses[1][0].matches("c", "2~rc1"));
    }
}
