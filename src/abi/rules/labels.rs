//! `release-label`: values that tell which release or build this is.

use std::collections::BTreeSet;

use super::Support;
use crate::abi::names::{has_any, is_in, parts};
use crate::abi::release::Release;
use crate::debian::changelog::upstream_version;

const CODES: &str = "row col column order layout err error errc status result opt option \
    param attr attribute prop property query flag flags mask shift offset size len length \
    mismatch bad invalid unsupported wrong cmd ioctl get tag field event key action bits";
const NUMBERS: &str = "ver vers vernum major minor patchlevel subminor tweak revision soname \
    sover git svn vcs";
const LESSER_NUMBERS: &str =
    "micro nano patch rev commit point release build extra teeny bugfix rc";
const OF_BUILD: &str = "number num id date time timestamp year month day hash sha serial level";
const INTERFACE: &str = "api abi interface binary lt";
const NEWEST: &str = "current latest newest";
/// Those of the descriptions that no call takes.
const SURE_DESCRIPTIONS: &str = "copyright authors bugreport compiler cflags codename";
const DESCRIPTIONS: &str = "date time timestamp copyright author authors vendor url bugreport \
    package compiler cflags configure configuration build built host prefix dir path \
    hash sha branch codename description license banner release ident";

fn says_version(part: &str) -> bool {
    part.ends_with("version") && !part.ends_with("conversion") && part != "inversion"
        || part.starts_with("version")
}

/// It may label the release: `FOO_MINOR` and `FOO_DEV_MAJOR`, but not `ROW_MAJOR` or `ERR_VERSION`.
pub fn may_be_label(name: &str) -> bool {
    let parts = parts(name);
    let is_interface = has_any(&parts, INTERFACE) && has_any(&parts, "level age current number");
    let last = parts.last();
    let is_stamp = last.is_some_and(|it| is_in(it, "date year timestamp"));
    let labels = parts.iter().any(|it| says_version(it))
        || has_any(&parts, NUMBERS)
        || has_any(&parts, LESSER_NUMBERS);
    (labels || is_interface || is_stamp) && !has_any(&parts, CODES)
}

/// What two releases say of their own names and versions.
pub struct Labels {
    /// The names of the libraries and the headers, in lower case and with nothing between their words.
    own_names: BTreeSet<String>,
    /// The numbers of the old version and of the new one, as each source of them has it.
    versions: Vec<[Vec<i128>; 2]>,
}

impl Labels {
    pub fn new(old: &Release, new: &Release) -> Self {
        let names = old.libraries.keys().chain(old.headers.keys());
        let own_names = names.map(|it| it.to_lowercase().replace(['_', '-', '/', '.'], ""));
        let mut labels = Self {
            own_names: own_names.collect(),
            versions: vec![[old, new].map(|it| numbers(upstream_version(&it.version)))],
        };
        let constants = old.api.constants.iter();
        let texts = constants.filter(|it| it.1.value.starts_with('"') && labels.is_sure(it.0));
        let stated = texts.filter_map(|(name, before)| {
            Some([before, new.api.constants.get(name)?].map(|it| numbers(&it.value)))
        });
        let stated = Vec::from_iter(stated.filter(|it| it[0].len() > 1));
        labels.versions.extend(stated);
        labels.versions.retain(|it| !it.iter().any(Vec::is_empty));
        labels
    }

    /// `FOO_VERSION_MINOR` and `FOO_BUILD_DATE` leave no doubt. `FOO_PROTOCOL_VERSION` does.
    pub fn is_sure(&self, name: &str) -> bool {
        let parts = parts(name);
        // `FOO_EXT_VERSION_CURRENT` follows the newest of whatever it is the version of.
        if has_any(&parts, NEWEST) && has_any(&parts, "version") && !has_any(&parts, CODES) {
            return true;
        }
        let is_of_build = has_any(&parts, "build release source") && has_any(&parts, OF_BUILD);
        let is_of_interface = has_any(&parts, INTERFACE) && has_any(&parts, "level age current");
        let is_label_word = |part: &String| {
            let lists = [NUMBERS, LESSER_NUMBERS, OF_BUILD, INTERFACE, NEWEST];
            says_version(part)
                || is_in(part, "package source age")
                || lists.iter().any(|it| is_in(part, it))
        };
        let is_own = |part: &String| {
            part.len() > 1 && self.own_names.iter().any(|it| it.contains(part.as_str()))
        };
        let first = parts.iter().position(|it| is_label_word(it) && !is_own(it));
        let (owner, rest) = parts.split_at(first.unwrap_or(0));
        let is_version =
            |it: &String| says_version(it) || it == "vernum" || it == "ver" && rest.len() > 1;
        let is_of_owner = |it: &String| is_own(it) || it.parse::<u32>().is_ok();
        (parts.iter().any(is_version) || is_of_build || is_of_interface)
            && !has_any(&parts, CODES)
            && owner.iter().skip(1).all(is_of_owner)
            && rest.iter().all(|it| is_label_word(it) || is_own(it))
    }

    /// For a value that went from `old` to `new`.
    pub fn support(&self, name: &str, old: &str, new: &str) -> Support {
        let is_text = old.starts_with('"') && new.starts_with('"');
        let is_named = may_be_label(name) || is_text && has_any(&parts(name), DESCRIPTIONS);
        let mut versions = self.versions.iter();
        let is_shown = match (old.parse(), new.parse()) {
            _ if self.is_sure(name) || is_text && has_any(&parts(name), SURE_DESCRIPTIONS) => true,
            (Ok(old), Ok(new)) => {
                versions.any(|it| holds_numbers([old, new], it, is_named))
                    || (is_named || old > 10_000_000) && is_date(old) && is_date(new) && old < new
            }
            _ => {
                let holds = |text: &str, version: &[i128]| {
                    version.len() > 1 && text.contains(&format!("{}.{}", version[0], version[1]))
                };
                versions.any(|it| holds(old, &it[0]) && holds(new, &it[1]))
                    || is_named && is_text && unstamped(old) == unstamped(new)
            }
        };
        Support::when(is_shown).max(Support::of(is_named, || false))
    }
}

/// The first numbers of a version, up to where its dots end.
fn numbers(version: &str) -> Vec<i128> {
    let rest = version.trim_start_matches(|c: char| !c.is_ascii_digit());
    let dotted = rest.split(|c: char| !c.is_ascii_digit() && c != '.').next();
    let parts = dotted.unwrap_or_default().split('.');
    let numbers = parts.map_while(|it| it.parse::<u32>().ok());
    numbers.map(i128::from).collect()
}

/// A text without its words that are versions, dates or hashes.
fn unstamped(text: &str) -> Vec<&str> {
    let is_stamp = |word: &str| {
        word.contains(|c: char| c.is_ascii_digit())
            || word.len() > 6 && word.chars().all(|c| c.is_ascii_hexdigit())
    };
    crate::abi::words(text).filter(|it| !is_stamp(it)).collect()
}

/// A year, perhaps with its month and day.
fn is_date(value: i128) -> bool {
    let is_year = |it| (1990..2100).contains(&it);
    let is_month = |it| is_year(it / 100) && (1..=12).contains(&(it % 100));
    is_year(value) || is_month(value) || is_month(value / 100) && (1..=31).contains(&(value % 100))
}

/// Whether both values are made from their versions in the same way. One number of a version may be
/// chance, so it counts only under a name that suggests it.
fn holds_numbers(values: [i128; 2], versions: &[Vec<i128>; 2], is_named: bool) -> bool {
    let number = |side: usize, index: usize| versions[side].get(index).copied().unwrap_or(0);
    if is_named && (0..4).any(|index| (0..2).all(|side| values[side] == number(side, index))) {
        return true;
    }
    let is_telling = (0..2).all(|side| {
        values[side] > 255 && versions[side].iter().take(3).filter(|it| **it > 0).count() > 1
    });
    let weights = (0..10)
        .map(|it| 10i128.pow(it))
        .chain((4..=48).step_by(2).map(|it| 1 << it));
    let weights = Vec::from_iter(weights.chain([0]));
    // Some write 5.10 as 0x0510.
    let as_written = values.map(|it| format!("{it:x}").parse().unwrap_or(-1));
    let fits = |chosen: [i128; 3]| {
        [values, as_written].iter().any(|values| {
            let rest = |side: usize| {
                let terms = (0..3).map(|index| number(side, index) * chosen[index]);
                values[side] - terms.sum::<i128>()
            };
            // A last digit may say that it is no prerelease.
            rest(0) == rest(1) && (rest(0) == 0 || is_named && (0..chosen[2]).contains(&rest(0)))
        })
    };
    let below = |bound: i128| weights.iter().copied().filter(move |it| *it < bound);
    (is_named || is_telling)
        && below(i128::MAX).any(|a| below(a).any(|b| below(b).any(|c| fits([a, b, c]))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(old: &str, new: &str) -> Labels {
        let release = |version: &str| Release {
            version: version.to_owned(),
            libraries: [("libfoo-bar.so.1".to_owned(), Default::default())].into(),
            ..Release::default()
        };
        Labels::new(&release(old), &release(new))
    }

    #[test]
    fn only_some_names_leave_no_doubt() {
        let labels = labels("", "");
        for name in [
            "X_VERSION",
            "Z_VERNUM",
            "FooVersion",
            "FOO_BAR_MINOR_VERSION",
            "X_BUILD_NUMBER",
        ] {
            assert!(labels.is_sure(name), "{name}");
        }
        for name in [
            "X_MINOR",
            "X_WIRE_VERSION",
            "TLS_VERSION_1_2",
            "X_ERR_VERSION",
            "X_CONVERSION",
        ] {
            assert!(!labels.is_sure(name), "{name}");
        }
    }

    #[test]
    fn other_names_need_the_version() {
        let labels = labels("1:5.103.0-1", "5.116.2+ds-3");
        for (name, old, new, support) in [
            ("X_MINOR", "103", "116", Support::Shown),
            ("X_DEV_MAJOR", "10", "12", Support::Suggested),
            ("X_SINCE", "354048", "357378", Support::Shown),
            ("X_CODE", "510300", "511602", Support::Shown),
            ("X_LIMIT", "103", "116", Support::None),
            ("X_AGENT", "\"x/5.103\"", "\"x/5.116\"", Support::Shown),
            ("X_PROTOCOL", "\"HTTP/1.1\"", "\"HTTP/2.0\"", Support::None),
            ("X_PATH", "\"name\"", "\"title\"", Support::Suggested),
        ] {
            assert_eq!(labels.support(name, old, new), support, "{name}");
        }
    }
}
