//! What a name says about its purpose. Headers state these things in no other way.

/// The lower-case words of a name in any style: `kNumTypes` and `NUM_TYPES` both hold `num`.
pub fn parts(name: &str) -> Vec<String> {
    let name = name.split('(').next().unwrap_or(name);
    let name: Vec<char> = name.rsplit("::").next().unwrap_or(name).chars().collect();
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
        mismatch bad invalid unsupported wrong cmd ioctl get tag field event key action";
    const NUMBERS: &str = "ver vers vernum major minor micro nano patch patchlevel subminor \
        tweak revision rev soname sover git commit svn vcs";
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
        highest";
    let parts = parts(name);
    if has_any(&parts, "force") || parts.ends_with(&["max".into(), "enum".into()]) {
        Some(Marker::Width)
    } else if has_any(&parts, SURE) {
        Some(Marker::Sure)
    } else {
        has_any(&parts, LIKELY).then_some(Marker::Likely)
    }
}

/// It only holds a place for later use.
pub fn is_reserved(name: &str) -> bool {
    const PLACEHOLDERS: &str = "reserved reserve rsvd rsv resv pad padding unused spare future \
        dummy filler placeholder";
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
    )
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
