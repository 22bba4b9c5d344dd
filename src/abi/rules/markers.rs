//! `end-marker`, `all-flags` and `wider-range`: values that describe their family and are no member of it.

use super::Support;
use crate::abi::api::Enum;
use crate::abi::names::{has_any, is_in, parts};

/// Named numbers that belong together.
pub type Family<'a> = Vec<(&'a str, i64)>;

pub fn family(holder: &Enum) -> Family<'_> {
    let values = holder.values.iter();
    values.map(|it| (it.name.as_str(), it.value)).collect()
}

/// How surely a name marks the end of a list of values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Marker {
    /// `FOO_LAST`.
    Sure,
    /// `FOO_MAX` or `FOO_COUNT`, which real values are also called.
    Likely,
    /// `FOO_FORCE_UINT32`, which only fixes the enum's width.
    Width,
}

fn marker(name: &str) -> Option<Marker> {
    const SURE: &str = "last lastentry lastone lastcode sentinel";
    const LIKELY: &str = "max maximum maxcode count cnt num number nb nr n end total size limit \
        highest top terminator boundary";
    let parts = parts(name);
    // No English word begins as NCOLORS does.
    let is_run_together = |part: &String| {
        let is_consonant = |it: &str| !it.starts_with(['a', 'e', 'i', 'o', 'u', 'y']);
        let rest = part.strip_prefix("max").or(part.strip_prefix("num"));
        let rest = rest.or(part.strip_prefix('n').filter(|it| is_consonant(it)));
        rest.is_some_and(|it| it.len() > 3 && it.ends_with('s'))
    };
    if has_any(&parts, "force") || parts.ends_with(&["max".into(), "enum".into()]) {
        Some(Marker::Width)
    } else if has_any(&parts, SURE) {
        Some(Marker::Sure)
    } else {
        (has_any(&parts, LIKELY) || parts.iter().any(is_run_together)).then_some(Marker::Likely)
    }
}

pub fn may_mark_end(name: &str) -> bool {
    marker(name).is_some()
}

/// Whether a value only marks where its family ends, or where a group in it does.
/// `topic` is the enum's name, if there is one.
pub fn marks_end(name: &str, family: &Family, topic: &str) -> bool {
    let (Some(kind), Some(&(_, value))) = (marker(name), family.iter().find(|it| it.0 == name))
    else {
        return false;
    };
    let is_member = |it: &&(&str, i64)| it.0 != name && marker(it.0) != Some(Marker::Width);
    let real = || family.iter().filter(is_member);
    let below = real().map(|it| it.1).filter(|other| *other <= value).max();
    // Values far above, such as `CUSTOM = 1000`, and other markers do not hide the end.
    let is_next = |other: i64| other > value && other.abs_diff(value) <= 2;
    let is_followed = real().any(|it| is_next(it.1) && marker(it.0).is_none());
    let is_alias = below == Some(value);
    match (kind, below) {
        (Marker::Width, _) => value >= 0x7f && !is_followed,
        (_, None) => false,
        (Marker::Sure, Some(_)) => is_alias || !is_followed && !has_opposite(name, value, family),
        (Marker::Likely, Some(below)) => {
            let is_close = value.abs_diff(below) <= 1 || below.checked_mul(2) == Some(value);
            let is_cap = value >= 0x7f && real().count() > 2 && real().all(|it| it.1 < value);
            // `KIND_MAX_MAIN` names the group that it closes, if another begins after a gap.
            let closes_group = real().any(|it| {
                it.1 > value
                    || is_twin(name, it.0)
                        && !family.iter().any(|next| next.1 == it.1.wrapping_add(1))
            });
            let is_real = has_opposite(name, value, family)
                || !closes_group && has_own_meaning(name, family, topic);
            // `FOO_MAX = FOO_B` may close a group in the middle.
            is_alias || (is_close || is_cap) && !is_followed && !is_real
        }
    }
}

/// Whether two markers differ only in their last words, as those of two groups do.
fn is_twin(name: &str, other: &str) -> bool {
    let stem = |name| parts(name).split_last().map(|it| it.1.join("_"));
    stem(name) == stem(other) && stem(name).is_some_and(|it| may_mark_end(&it))
}

/// `OP_MAX` beside `OP_MIN`, or `SEEK_END` beside `SEEK_SET`, is a value like any other. With
/// many values between them, the two are the family's bounds.
fn has_opposite(name: &str, value: i64, family: &Family) -> bool {
    const OPPOSITES: [(&str, &str); 6] = [
        ("max", "min"),
        ("maximum", "minimum"),
        ("end", "begin start set"),
        ("last", "first"),
        ("top", "bottom"),
        ("count", "sum"),
    ];
    let parts = parts(name);
    let is_lowest = |other: i64| family.iter().all(|it| it.1 >= other);
    family.iter().any(|&(other, number)| {
        let other_parts = self::parts(other);
        let differing = Vec::from_iter(parts.iter().zip(&other_parts).filter(|(a, b)| a != b));
        let opposes = |a: &str, b: &str| OPPOSITES.iter().any(|it| it.0 == a && is_in(b, it.1));
        let is_alias = family.iter().any(|it| it.1 == number && it.0 != other);
        let is_bound = is_lowest(number) && value.abs_diff(number) > 2;
        matches!(differing[..], [(a, b)] if opposes(a, b))
            && parts.len() == other_parts.len()
            && !is_alias
            && !is_bound
    })
}

/// `OPT_MAX_RETRIES` and `SORT_SIZE` say what they are, and it is not their family.
fn has_own_meaning(name: &str, family: &Family, topic: &str) -> bool {
    const GENERAL: &str = "value val entry entrie type kind code id index enum item element \
        marker mark valid used of list table array known defined plus one";
    let parts = parts(name);
    let others = family.iter().filter(|it| it.0 != name);
    let mut known: Vec<String> = others.flat_map(|it| self::parts(it.0)).collect();
    known.extend(self::parts(topic));
    let is_general = |part: &str| is_in(part.trim_end_matches('s'), GENERAL);
    let is_known = |part: &str| {
        let part = part.trim_end_matches('s');
        let mut words = known.iter().filter(|it| it.len() > 1);
        words.any(|it| it.starts_with(part) || part.starts_with(it))
    };
    let word = parts.iter().position(|it| marker(it).is_some());
    match word.map(|at| (parts[at].as_str(), &parts[at + 1..])) {
        Some(("size" | "top", _)) => !parts.iter().any(|it| is_general(it)),
        Some(("max" | "maximum" | "end" | "limit" | "total", rest)) if word > Some(0) => {
            !topic.is_empty() && rest.iter().any(|it| !is_general(it) && !is_known(it))
        }
        _ => false,
    }
}

pub fn may_be_union(name: &str) -> bool {
    has_any(&parts(name), "all any mask valid supported known")
}

/// For a mask such as `FLAG_ALL`: it must keep its bits, and gain only those of `flags`.
pub fn as_union(name: &str, old: &str, new: &str, flags: impl Iterator<Item = i128>) -> Support {
    let (Ok(old), Ok(new)) = (old.parse::<i128>(), new.parse::<i128>()) else {
        return Support::None;
    };
    let gained = new & !old;
    let within = flags.filter(|it| it & !gained == 0);
    let is_explained = within.fold(0, |all, it| all | it) == gained;
    Support::of(may_be_union(name), || new & old == old && is_explained)
}

/// For a bound of a scale, such as `LEVEL_MIN`, which may only move outwards.
pub fn as_bound(name: &str, old: &str, new: &str) -> Support {
    let (Ok(old), Ok(new)) = (old.parse::<i128>(), new.parse::<i128>()) else {
        return Support::None;
    };
    let parts = parts(name);
    let says = |words| has_any(&parts, words);
    let has_widened = match (says("min minimum"), says("max maximum")) {
        (true, false) => new < old,
        (false, true) => new > old,
        _ => false,
    };
    let is_scale = says("level clevel quality priority speed effort version");
    Support::of(has_widened, || is_scale)
}
