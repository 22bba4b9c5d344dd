//! The version that an installed .pc file or CMake config states.

/// Whether it is what a build falls back on when it cannot learn its version.
pub fn is_unknown(version: &str) -> bool {
    let version = version.trim().to_lowercase();
    let number = version
        .trim_start_matches('v')
        .split(|c: char| !c.is_ascii_digit() && c != '.')
        .next();
    let is_zero = number.unwrap_or_default().chars().all(|c| "0.".contains(c));
    let is_unfilled = version.starts_with('@') || version.contains("notfound");
    // `r3100` and `git20240101` are versions, and `0.0.0-5-g1a2b3c` is none.
    is_unfilled
        || is_zero
            && (version.trim_start_matches('v').starts_with('0')
                || !version.contains(|c: char| c.is_ascii_digit()))
}

/// What the text of a `ConfigVersion.cmake` sets.
pub fn in_cmake(text: &str) -> Option<String> {
    text.lines().find_map(|line| {
        let (command, rest) = line.split_once('(')?;
        let value = rest
            .trim_start()
            .strip_prefix("PACKAGE_VERSION")?
            .strip_prefix([' ', '\t'])?;
        let value = value.split(')').next()?.trim().trim_matches('"');
        (command.trim().eq_ignore_ascii_case("set") && !value.contains('$'))
            .then(|| value.to_owned())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fallbacks_are_no_versions() {
        for version in [
            "",
            "0",
            "0.0.0",
            "v0.0.0-unknown",
            "0.0.0-5-g1a2b3c",
            "UNKNOWN",
            "..",
            "@VERSION@",
            "GIT-NOTFOUND",
            "-128-NOTFOUND",
        ] {
            assert!(is_unknown(version), "{version}");
        }
        for version in ["0.0.1", "1.0", "v2", "r3100", "20240101", "1.2-dirty"] {
            assert!(!is_unknown(version), "{version}");
        }
        assert_eq!(
            in_cmake("# x\nSET( PACKAGE_VERSION \"0.0.0\" )\nset(PACKAGE_VERSION_EXACT 1)")
                .unwrap(),
            "0.0.0"
        );
    }
}
