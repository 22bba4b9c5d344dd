//! The words of a name, and what they say of the macros that guard declarations.

/// The lower-case words of a name in any style: `kNumTypes` and `NUM_TYPES` both hold `num`.
pub fn parts(name: &str) -> Vec<String> {
    let name: Vec<char> = super::unqualified(name).chars().collect();
    let mut spaced = String::new();
    for (index, c) in name.iter().enumerate() {
        let before = index.checked_sub(1).map_or('_', |index| name[index]);
        let lower_follows = name.get(index + 1).is_some_and(|it| it.is_lowercase());
        let starts_word = c.is_uppercase() && (before.is_lowercase() || lower_follows);
        if starts_word || c.is_numeric() != before.is_numeric() {
            spaced.push('_');
        }
        spaced.extend(c.to_lowercase());
    }
    let parts = spaced.split('_').filter(|part| !part.is_empty());
    parts.map(str::to_owned).collect()
}

pub fn is_in(part: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|word| word == part)
}

pub fn has_any(parts: &[String], list: &str) -> bool {
    parts.iter().any(|part| is_in(part, list))
}

pub fn is_include_guard(name: &str) -> bool {
    has_any(&parts(name), "h hh hpp hxx included")
}

/// A macro, or a version node, that opens API which may still change.
pub fn is_experimental(name: &str) -> bool {
    let parts = parts(name);
    has_any(&parts, "experimental unstable preview beta") && !has_any(&parts, "no disable")
}

/// A macro that opens declarations meant for the library itself.
pub fn is_internal(name: &str) -> bool {
    let words = "internal internals private building implementation";
    has_any(&parts(name), words) || name.ends_with("STATIC_LINKING_ONLY")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_split_in_every_style() {
        assert_eq!(
            parts("ns::kNumGPUTypes2"),
            ["k", "num", "gpu", "types", "2"]
        );
        assert_eq!(parts("__FOO_LAST(a, b)"), ["foo", "last"]);
    }
}
