//! The `[architecture]` and `<build profile>` parts of build dependencies.

/// The field's relations that hold for this architecture and these profiles, without those parts.
pub fn reduce(field: &str, architecture: &str, profiles: &[String]) -> Vec<String> {
    let reduce_one = |relation: &str| {
        let alternatives = relation
            .split('|')
            .filter_map(|it| alternative(it, architecture, profiles));
        alternatives.collect::<Vec<_>>().join(" | ")
    };
    field
        .split(',')
        .map(reduce_one)
        .filter(|it| !it.is_empty())
        .collect()
}

/// Whether a list such as `amd64 arm64` or `!i386` takes in this architecture.
pub fn suits(names: &[&str], architecture: &str) -> bool {
    let names_it = |name: &str| {
        ["any", "linux-any"].contains(&name) || name.trim_start_matches("any-") == architecture
    };
    let is_negated = names.iter().any(|it| it.starts_with('!'));
    names.iter().any(|it| names_it(it.trim_start_matches('!'))) != is_negated
}

fn alternative(text: &str, architecture: &str, profiles: &[String]) -> Option<String> {
    // A version's operator may be `<<`.
    let after_version = text.find(')').unwrap_or(0);
    let start = text[after_version..]
        .find(['[', '<'])
        .map_or(text.len(), |it| it + after_version);
    let (plain, restrictions) = text.split_at(start);
    let groups = |open: char, close: char| {
        let groups = restrictions.split(open).skip(1);
        groups.map(move |it| {
            it.split(close)
                .next()
                .unwrap_or(it)
                .split_whitespace()
                .collect::<Vec<_>>()
        })
    };
    let suits = groups('[', ']').all(|names| suits(&names, architecture));
    let holds = |term: &&str| {
        profiles.iter().any(|it| it == term.trim_start_matches('!')) != term.starts_with('!')
    };
    let is_asked =
        !restrictions.contains('<') || groups('<', '>').any(|terms| terms.iter().all(holds));
    Some(crate::text::one_line(plain)).filter(|it| suits && is_asked && !it.is_empty())
}

#[cfg(test)]
mod tests {
    use super::reduce;

    #[test]
    fn architectures_and_profiles_decide() {
        let field =
            "a (<< 2) [!arm64] <!x> <y>,\n b [arm64] | c:native, d <!x !nocheck>, e [linux-any],";
        assert_eq!(
            reduce(field, "amd64", &[]),
            ["a (<< 2)", "c:native", "d", "e"]
        );
        assert_eq!(
            reduce(field, "arm64", &["nocheck".into()]),
            ["b | c:native", "e"]
        );
        assert_eq!(reduce(field, "amd64", &["x".into()]), ["c:native", "e"]);
        assert_eq!(
            reduce(field, "amd64", &["x".into(), "y".into()])[0],
            "a (<< 2)"
        );
    }
}
