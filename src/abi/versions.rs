//! The next soversion, and the minimum version of a new symbol.

use crate::debian::version_satisfies;

/// The soversion that follows `current`. One such as 3.6 catches up with upstream's version.
pub fn next_soversion(current: &str, upstream: &str) -> String {
    let numbers = upstream.split(|c: char| !c.is_ascii_digit() && c != '.');
    let leading = numbers.take(1).flat_map(|it| it.split('.'));
    let leading = Vec::from_iter(leading.take(current.split('.').count())).join(".");
    if current.contains('.') && leading.contains('.') && version_satisfies(&leading, ">>", current)
    {
        return leading;
    }
    let stem = current.trim_end_matches(|c: char| c.is_ascii_digit());
    match current[stem.len()..].parse::<u64>() {
        Ok(number) => format!("{stem}{}", number.saturating_add(1)),
        Err(_) => format!("{current}1"),
    }
}

/// The lowest version that has what `version` adds to `previous`: the upstream version, unless
/// an earlier revision of that one lacked it. The `~` admits backports.
pub fn minimum_version(version: &str, previous: Option<&str>) -> String {
    fn upstream(version: &str) -> &str {
        version.rsplit_once('-').map_or(version, |it| it.0)
    }
    match previous {
        Some(previous) if previous != version && upstream(previous) == upstream(version) => {
            format!("{version}~")
        }
        _ => upstream(version).to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn soversions_move_forward() {
        for (current, upstream, next) in [
            ("1", "7.2", "2"),
            ("9", "1.0", "10"),
            ("3.6", "3.12.1+ds", "3.12"),
            ("3.6", "3.6.2", "3.7"),
            ("0.2", "20240101", "0.3"),
            ("0d", "1.0", "0d1"),
        ] {
            assert_eq!(next_soversion(current, upstream), next);
        }
    }

    #[test]
    fn a_revision_counts_only_where_it_adds_the_symbol() {
        assert_eq!(minimum_version("1:2.0-3", None), "1:2.0");
        assert_eq!(minimum_version("2.0-1", Some("1.9-4")), "2.0");
        assert_eq!(minimum_version("2.0-1", Some("2.0-1")), "2.0");
        assert_eq!(minimum_version("2.0-2", Some("2.0-1")), "2.0-2~");
    }
}
