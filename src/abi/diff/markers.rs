//! Values that describe their family and are no member of it: end markers and masks of all flags.

use crate::abi::api::Enum;
use crate::abi::names::{self, Marker};

/// Named numbers that belong together.
pub type Family<'a> = Vec<(&'a str, i64)>;

pub fn family(holder: &Enum) -> Family<'_> {
    holder
        .values
        .iter()
        .map(|it| (it.name.as_str(), it.value))
        .collect()
}

/// Whether a value only marks where its family ends, or where a group in it does.
/// `topic` is the enum's name, if there is one.
pub fn marks_end(name: &str, family: &Family, topic: &str) -> bool {
    let (Some(marker), Some(&(_, value))) =
        (names::marker(name), family.iter().find(|it| it.0 == name))
    else {
        return false;
    };
    let real = || {
        family
            .iter()
            .filter(|it| it.0 != name && names::marker(it.0) != Some(Marker::Width))
    };
    let below = real().map(|it| it.1).filter(|other| *other <= value).max();
    // Values far above, such as `CUSTOM = 1000`, and other markers do not hide the end.
    let is_next = |other: i64| other > value && other.abs_diff(value) <= 2;
    let is_followed = real().any(|it| is_next(it.1) && names::marker(it.0).is_none());
    let is_alias = below == Some(value);
    match (marker, below) {
        (Marker::Width, _) => value >= 0x7f && !is_followed,
        (_, None) => false,
        (Marker::Sure, Some(_)) => is_alias || !is_followed && !has_opposite(name, value, family),
        (Marker::Likely, Some(below)) => {
            let is_close = value.abs_diff(below) <= 1 || below.checked_mul(2) == Some(value);
            let is_cap = value >= 0x7f && real().count() > 2 && real().all(|it| it.1 < value);
            let is_real = has_opposite(name, value, family) || has_own_meaning(name, family, topic);
            // `FOO_MAX = FOO_B` may close a group in the middle.
            is_alias || (is_close || is_cap) && !is_followed && !is_real
        }
    }
}

/// `OP_MAX` beside `OP_MIN`, or `SEEK_END` beside `SEEK_SET`, is a value like any other. With
/// many values between them, the two are the family's bounds.
fn has_opposite(name: &str, value: i64, family: &Family) -> bool {
    const OPPOSITES: [(&str, &[&str]); 6] = [
        ("max", &["min"]),
        ("maximum", &["minimum"]),
        ("end", &["begin", "start", "set"]),
        ("last", &["first"]),
        ("top", &["bottom"]),
        ("count", &["sum"]),
    ];
    let parts = names::parts(name);
    let is_lowest = |other: i64| family.iter().all(|it| it.1 >= other);
    family.iter().any(|(other, other_value)| {
        let other_parts = names::parts(other);
        let differing = Vec::from_iter(parts.iter().zip(&other_parts).filter(|(a, b)| a != b));
        let opposes = |(a, b): (&String, &String)| {
            OPPOSITES
                .iter()
                .any(|it| it.0 == a && it.1.contains(&b.as_str()))
        };
        let is_alias = family
            .iter()
            .any(|it| it.1 == *other_value && it.0 != *other);
        let is_bound = is_lowest(*other_value) && value.abs_diff(*other_value) > 2;
        matches!(differing[..], [only] if opposes(only))
            && parts.len() == other_parts.len()
            && !is_alias
            && !is_bound
    })
}

/// `OPT_MAX_RETRIES` and `SORT_SIZE` say what they are, and it is not their family.
fn has_own_meaning(name: &str, family: &Family, topic: &str) -> bool {
    const GENERAL: &str = "value val entry entrie type kind code id index enum item element \
        marker mark valid used of list table array known defined plus one";
    let parts = names::parts(name);
    let others = family.iter().filter(|it| it.0 != name);
    let mut known: Vec<String> = others.flat_map(|it| names::parts(it.0)).collect();
    known.extend(names::parts(topic));
    let is_general = |part: &str| {
        GENERAL
            .split(' ')
            .any(|it| it == part.trim_end_matches('s'))
    };
    let is_known = |part: &str| {
        let part = part.trim_end_matches('s');
        known
            .iter()
            .any(|it| it.len() > 1 && (it.starts_with(part) || part.starts_with(it)))
    };
    let word = parts.iter().position(|it| names::marker(it).is_some());
    match word.map(|at| (parts[at].as_str(), &parts[at + 1..])) {
        Some(("size" | "top", _)) => !parts.iter().any(|it| is_general(it)),
        Some(("max" | "maximum" | "end" | "limit" | "total", rest)) if word > Some(0) => {
            !topic.is_empty() && rest.iter().any(|it| !is_general(it) && !is_known(it))
        }
        _ => false,
    }
}

/// Whether a mask such as `FLAG_ALL` has kept its bits, and gained only those of new flags.
pub fn gathers_new_flags(
    name: &str,
    old: i128,
    new: i128,
    fresh: impl Iterator<Item = i128>,
) -> bool {
    let gained = new & !old;
    let explained = fresh
        .filter(|it| it & !gained == 0)
        .fold(0, |all, it| all | it);
    names::is_union_of_flags(name) && new & old == old && explained == gained
}
