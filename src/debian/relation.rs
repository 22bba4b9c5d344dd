//! Relations as profiles write them, such as `a (>= 1) | b`, which are read strictly.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Alternative<'a> {
    /// Without `:any` or `:native`.
    pub name: &'a str,
    /// The operator and the version.
    pub bound: Option<(&'a str, &'a str)>,
}

/// The alternatives of one relation that has no `[architecture]` or `<profile>` part.
pub fn parse(relation: &str) -> Option<Vec<Alternative<'_>>> {
    relation.split('|').map(alternative).collect()
}

fn alternative(text: &str) -> Option<Alternative<'_>> {
    let (name, bound) = match text.split_once('(') {
        Some((name, rest)) => (name, Some(bound(rest.trim().strip_suffix(')')?)?)),
        None => (text, None),
    };
    let name = name.trim();
    let name = name.trim_end_matches(":any").trim_end_matches(":native");
    super::is_package_name(name).then_some(Alternative { name, bound })
}

/// Splits `>= 1.2` into its operator and version.
pub fn bound(text: &str) -> Option<(&str, &str)> {
    let text = text.trim();
    let operator = ["<<", "<=", ">=", ">>", "="]
        .into_iter()
        .find(|operator| text.starts_with(operator))?;
    let version = text[operator.len()..].trim();
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || ".+-~:${}".contains(c);
    (!version.is_empty() && version.chars().all(is_allowed)).then_some((operator, version))
}

/// The relations of a control field, each on one line.
pub fn split(field: &str) -> Vec<String> {
    let relations = field.split(',').map(crate::text::one_line);
    relations.filter(|relation| !relation.is_empty()).collect()
}
