//! What a name says about its purpose. Headers state these things in no other way.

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

fn is_in(part: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|word| word == part)
}

fn has_any(parts: &[String], list: &str) -> bool {
    parts.iter().any(|part| is_in(part, list))
}

/// It labels the release: `FOO_VERSION_MINOR`, but not `ROW_MAJOR` or `ERR_VERSION`.
pub fn is_version(name: &str) -> bool {
    const CODES: &str = "row col column order layout err error errc status result opt option \
        param attr attribute prop property query flag flags mask shift offset size len length \
        mismatch bad invalid unsupported wrong cmd ioctl get tag field event key action bits";
    const NUMBERS: &str = "ver vers vernum major minor patchlevel subminor tweak revision soname \
        sover git svn vcs";
    let parts = parts(name);
    let says_version = |part: &String| {
        part.ends_with("version") && !part.ends_with("conversion") && part != "inversion"
            || part.starts_with("version")
    };
    let is_of_build = has_any(&parts, "build release source")
        && has_any(
            &parts,
            "number num id date time timestamp year month day hash sha serial level",
        );
    let is_release = parts.len() <= 3
        && parts.last().is_some_and(|it| is_in(it, "release build"))
        && parts.len() != 3;
    let is_interface = has_any(&parts, "api abi interface binary lt")
        && has_any(&parts, "level age current number");
    let labels = parts.iter().any(says_version) || has_any(&parts, NUMBERS);
    (labels || is_of_build || is_release || is_interface) && !has_any(&parts, CODES)
}

const LESSER_NUMBERS: &str =
    "micro nano patch rev commit point release build extra teeny bugfix rc";

/// It has a word that version numbers have, and other things too: `FOO_PATCH` and `HTTP_PATCH`.
pub fn may_be_version(name: &str) -> bool {
    has_any(&parts(name), LESSER_NUMBERS)
}

/// Whether `other` is the same name with `MAJOR` or `VERSION` in the place of that word.
pub fn is_version_beside(name: &str, other: &str) -> bool {
    let stem = |name: &str, words: &str| {
        let mut parts = parts(name);
        let has_word = has_any(&parts, words);
        parts.retain(|it| !is_in(it, words) && !is_in(it, "level number ver"));
        has_word.then_some(parts)
    };
    stem(other, "major minor version").is_some_and(|it| Some(it) == stem(name, LESSER_NUMBERS))
}

/// With a large value, it tells when the release was made.
pub fn is_stamp(name: &str) -> bool {
    parts(name)
        .last()
        .is_some_and(|it| is_in(it, "date year timestamp release build"))
}

pub fn is_include_guard(name: &str) -> bool {
    has_any(&parts(name), "h hh hpp hxx included")
}

/// The values that it admits can only grow if it falls, or if it rises: `Some(true)`.
pub fn widens_by_rising(name: &str) -> Option<bool> {
    let parts = parts(name);
    let is_scale = has_any(&parts, "level clevel quality priority speed effort version");
    match (
        has_any(&parts, "min minimum"),
        has_any(&parts, "max maximum"),
    ) {
        (true, false) => Some(false),
        (false, true) if is_scale => Some(true),
        _ => None,
    }
}

/// It may be the union of a set of flags.
pub fn is_union_of_flags(name: &str) -> bool {
    has_any(&parts(name), "all any mask valid supported known")
}

/// It follows the newest of several versions, as `API_VERSION_CURRENT` does.
pub fn is_current_version(name: &str) -> bool {
    let parts = parts(name);
    has_any(&parts, "current latest newest") && has_any(&parts, "version ver api abi revision")
}

/// A string that describes the build, and that no call takes.
pub fn is_build_label(name: &str) -> bool {
    const LABELS: &str = "date time timestamp copyright author authors vendor url bugreport \
        package compiler cflags configure configuration build built host prefix dir path \
        hash sha branch codename description license banner release ident";
    has_any(&parts(name), LABELS)
}

/// A switch that tells what the build can do, as `FOO_HAVE_THREADS` does.
pub fn is_capability(name: &str) -> bool {
    const SWITCHES: &str = "have has with use enable enabled support supports supported build \
        available config";
    has_any(&parts(name), SWITCHES)
}

/// How surely a name marks the end of a list of values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    /// `FOO_LAST`.
    Sure,
    /// `FOO_MAX` or `FOO_COUNT`, which real values are also called.
    Likely,
    /// `FOO_FORCE_UINT32`, which only fixes the enum's width.
    Width,
}

pub fn marker(name: &str) -> Option<Marker> {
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

/// As a struct's first field, it tells the library how much of the struct a program has.
pub fn tells_extent(name: &str) -> bool {
    let parts = parts(name);
    has_any(&parts, "size") && has_any(&parts, "struct structure cb self")
        || has_any(&parts, "sizeof")
        || has_any(&parts, "version") && has_any(&parts, "struct structure api abi interface i")
}

/// It only holds a place for later use.
pub fn is_reserved(name: &str) -> bool {
    const PLACEHOLDERS: &str = "reserved reserve rsvd rsv resv pad padding unused spare future \
        dummy filler placeholder rfu mbz";
    let parts = parts(name);
    // `pad_left` and `padding_mode` are real fields.
    let is_setting = has_any(&parts, "pad padding")
        && has_any(
            &parts,
            "left right top bottom front back l r h w x y mode value type size",
        );
    let holds_place = |part: &String| is_in(part, PLACEHOLDERS) || part.starts_with("reserved");
    parts.iter().any(holds_place) && !is_setting
}

/// Programs were told not to rely on it.
pub fn is_provisional(name: &str) -> bool {
    is_experimental(name) || has_any(&parts(name), "internal private obsolete")
}

/// A macro, or a version node, that opens API which may still change.
pub fn is_experimental(name: &str) -> bool {
    let parts = parts(name);
    has_any(&parts, "experimental unstable preview beta") && !has_any(&parts, "no disable")
}

/// A macro that opens declarations meant for the library itself.
pub fn is_internal(name: &str) -> bool {
    has_any(
        &parts(name),
        "internal internals private building implementation",
    ) || name.ends_with("STATIC_LINKING_ONLY")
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

    #[test]
    fn codes_that_mention_versions_are_no_labels() {
        for label in [
            "Z_VERNUM",
            "FOO_MINOR",
            "FooVersion",
            "X_SOVERSION",
            "X_BUILD_NUMBER",
        ] {
            assert!(is_version(label), "{label}");
        }
        for code in [
            "ROW_MAJOR",
            "X_ERR_VERSION",
            "X_CONVERSION",
            "X_KEY_RELEASE",
            "SERVER",
        ] {
            assert!(!is_version(code), "{code}");
        }
    }

    #[test]
    fn padding_settings_are_not_reserved() {
        assert!(
            ["_reserved1", "__pad", "pReserved"]
                .into_iter()
                .all(is_reserved)
        );
        assert!(
            !["pad_left", "keypad", "result"]
                .into_iter()
                .any(is_reserved)
        );
    }
}
