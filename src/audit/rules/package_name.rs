//! A library's package is named after its soname, so that a new ABI gets a new package.

use super::soname;
use crate::audit::finding::{Finding, Rule};
use crate::audit::package::Package;
use crate::audit::set::Set;

pub fn check(set: &Set) -> Vec<Finding> {
    set.packages
        .iter()
        .filter_map(|it| judge(set, it))
        .collect()
}

fn judge(set: &Set, package: &Package) -> Option<Finding> {
    let name = package.name();
    // A copy in place of the development link is a fault of its own.
    let libraries = package.public_libraries();
    let libraries = libraries.filter(|it| !it.name().ends_with(".so") || !name.ends_with("-dev"));
    let sonames = libraries.filter_map(|it| it.elf.soname.as_deref());
    let sonames = sonames.filter(|it| !soname::is_garbled(it));
    let versioned = Vec::from_iter(sonames.filter_map(|it| Some((it, soname::split(it)?))));
    let mut all = versioned.iter().copied();
    let (soname, (stem, version)) = all.clone().max_by_key(|(_, it)| is_related(name, it.0))?;
    if all.any(|(_, (stem, version))| agrees(name, stem, version)) {
        return None;
    }
    let expected = expected_name(stem, version);
    let is_bundle = versioned.len() > 1 && !is_related(name, stem);
    let sign = if package.deb.offers(&expected) {
        Some(format!("it provides {expected}"))
    } else if stem.ends_with(|c: char| c.is_ascii_digit())
        && name == stem.replace('_', "-")
        && stem.contains('_')
    {
        Some("the library's own name holds a version, and the package has that name".to_owned())
    } else if !name.starts_with("lib") || is_bundle {
        Some("the package is not named after one library".to_owned())
    } else if set.is_published(package) {
        Some("the suite has it by this name, which should change only with the soname".to_owned())
    } else {
        package.overrides(&["package-name-doesnt-match-sonames"])
    };
    let message =
        format!("it holds {soname}, so a change of soname would not change the package's name");
    let finding = Rule::SonamePackageMismatch.error(name, soname, message);
    let fix = format!("name the package {expected}, or correct the soname");
    Some(finding.fix(fix).warning_if(sign))
}

/// As Debian Policy 8.1 spells it.
fn expected_name(stem: &str, version: &str) -> String {
    let is_numbered = stem.ends_with(|c: char| c.is_ascii_digit());
    let gap = if is_numbered { "-" } else { "" };
    let name = format!("{stem}{gap}{version}");
    name.to_lowercase().replace('_', "-")
}

fn letters(text: &str) -> String {
    let text = text.to_lowercase().replace("lib", "");
    text.chars().filter(char::is_ascii_alphabetic).collect()
}

fn is_related(package: &str, stem: &str) -> bool {
    let (package, stem) = (letters(package), letters(stem));
    package.contains(&stem) || stem.contains(&package)
}

/// Debian adds words freely, as in `zlib1g`, `libjpeg62-turbo` and `libpng16-16t64`.
fn agrees(package: &str, stem: &str, version: &str) -> bool {
    let numbers = |text: &str| -> Vec<String> {
        let parts = text.split(|c: char| !c.is_ascii_digit());
        Vec::from_iter(parts.filter(|it| !it.is_empty()).map(str::to_owned))
    };
    let (found, wanted) = (numbers(package.trim_end_matches("t64")), numbers(version));
    let own = numbers(stem);
    let extra = found.strip_prefix(&own[..]).unwrap_or(&found);
    let is_joined = package.starts_with(&expected_name(stem, version).replace('-', ""));
    let has_version =
        wanted.first().is_some_and(|major| extra.contains(major)) || is_joined && !own.is_empty();
    // `libfoo3.6` promises more than `libfoo.so.3.7` keeps.
    let differs_later = package.contains('.')
        && extra.len() > 1
        && extra.first() == wanted.first()
        && wanted.len() > 1
        && extra[1] != wanted[1];
    let start = |text: &str| letters(text).get(..3).map(str::to_owned);
    let shares_start = start(package).is_some() && start(package) == start(stem);
    has_version && !differs_later && (is_related(package, stem) || shares_start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debians_spellings_agree_and_wrong_versions_do_not() {
        let fits = |pair: &str| {
            let (package, soname) = pair.split_once(' ').unwrap();
            let (stem, version) = soname::split(soname).unwrap();
            agrees(package, stem, version)
        };
        for sound in [
            "zlib1g libz.so.1",
            "libpng16-16t64 libpng16.so.16",
            "libglib2.0-0 libglib-2.0.so.0",
            "libjpeg62-turbo libjpeg.so.62",
            "libbz2-1.0 libbz2.so.1.0",
            "libfftw3-double3 libfftw3.so.3",
            "libopenblas0-pthread libopenblas.so.0",
        ] {
            assert!(fits(sound), "{sound}");
        }
        for wrong in [
            "libfoo1 libfoo.so.2",
            "libfoo12 libfoo.so.1",
            "libfoo libfoo.so.1",
            "libbar1 libfoo.so.1",
            "libx2-1 libx2.so.2",
            "libfoo3.6 libfoo.so.3.7",
        ] {
            assert!(!fits(wrong), "{wrong}");
        }
    }
}
