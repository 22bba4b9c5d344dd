//! A soname is well formed, and agrees with the profile and the file's name.

use crate::audit::finding::{Finding, Rule};
use crate::audit::package::{Binary, Package, folder_of};
use crate::audit::set::Set;
use crate::profile::schema::LibraryKind;
use crate::sys::text::some_of;

const MEANT_WITHOUT_VERSION: [&str; 4] = [
    "shared-library-lacks-version",
    "shlib-without-versioned-soname",
    "sharedobject-in-library-directory-missing-soname",
    "package-name-doesnt-match-sonames",
];

pub fn check(set: &Set) -> Vec<Finding> {
    let mut findings = against_profile(set);
    for (package, library) in set.binaries().filter(|(_, it)| it.elf.is_shared_object) {
        let in_its_file = || against_file_name(set, package, library);
        findings.extend(malformed(package, library).or_else(in_its_file));
    }
    findings
}

/// The name and the version of `libfoo.so.1` or `libfoo-1.2.so`.
pub fn split(soname: &str) -> Option<(&str, &str)> {
    let is_version = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
    if let Some((name, version)) = soname.split_once(".so.") {
        // A few libraries put a word before the number, as in `libfoo.so.debian1`.
        let is_numbered = version.contains(|c: char| c.is_ascii_digit());
        return is_numbered.then_some((name, version));
    }
    let stem = soname.strip_suffix(".so")?;
    let dashes = stem.match_indices('-');
    let mut splits = dashes.map(|(at, _)| (&stem[..at], &stem[at + 1..]));
    splits.find(|(_, version)| is_version(version))
}

/// What an unexpanded or empty variable leaves in a name.
pub fn is_garbled(soname: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._+-~".contains(c);
    let version = soname.split_once(".so.").map_or("0", |it| it.1);
    let is_variable =
        |part: &str| part.len() > 3 && part.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    let is_unfilled = version
        .split('.')
        .any(|it| it.is_empty() || is_variable(it));
    !soname.chars().all(is_plain) || soname.ends_with("-.so") || is_unfilled
}

fn malformed(package: &Package, library: &Binary) -> Option<Finding> {
    let error =
        |message: String| Rule::SonameMalformed.error(package.name(), library.name(), message);
    let (path, soname) = (library.path.display(), library.elf.soname.as_deref());
    if let Some(soname) = soname.filter(|it| is_garbled(it)) {
        let finding = error(format!(
            "/{path} has the soname `{soname}`, which holds a path or an unexpanded or empty variable"
        ));
        let sign = (!library.is_public).then_some("the dynamic linker does not search its folder");
        let fix = "define the variable that upstream's build makes the soname from";
        return Some(finding.fix(fix).warning_if(sign));
    }
    if !library.is_public || soname.and_then(split).is_some() {
        return None;
    }
    let message = match soname {
        Some(soname) => format!("/{path} has the soname `{soname}`, which has no version"),
        None => format!("/{path} has no soname"),
    };
    let fix = "link it with -Wl,-soname,libNAME.so.N (in CMake, set SOVERSION), or move it to a private folder";
    let is_only_loaded = library.elf.exports.is_empty() || !library.name().starts_with("lib");
    let mut siblings = package.public_libraries();
    let is_helper =
        siblings.any(|it| split(it.soname()).is_some()) && library.name().ends_with(".so");
    let sign = (is_only_loaded || is_helper)
        .then(|| "it seems to be a module that is loaded by name".to_owned());
    let sign = package.overrides(&MEANT_WITHOUT_VERSION).or(sign);
    Some(error(message).fix(fix).warning_if(sign))
}

fn against_file_name(set: &Set, package: &Package, library: &Binary) -> Option<Finding> {
    let soname = library.elf.soname.as_ref().filter(|_| library.is_public)?;
    let (name, path) = (library.name(), library.path.display());
    let error = |message: String| Rule::SonameFileMismatch.error(package.name(), name, message);
    let link = folder_of(&library.path).join(soname);
    if set.holder(&link).is_none() {
        let message = format!(
            "/{path} has the soname `{soname}`, and no file or link has that name, so programs will not find it"
        );
        let fix =
            "make the soname and the file's name agree, and ship a link named after the soname";
        return Some(error(message).fix(fix).warning_if(package.overrides(&[
            "lacks-ldconfig-trigger",
            "lacks-versioned-link-to-shared-library",
        ])));
    }
    let ((stem, version), (file_stem, file_version)) =
        (soname.split_once(".so.")?, name.split_once(".so.")?);
    let major = |version: &str| version.split('.').next().map(str::to_owned);
    (stem != file_stem || major(version) != major(file_version)).then(|| {
        let message =
            format!("/{path} has the soname `{soname}`, which its name does not begin with");
        error(message)
            .fix(format!("name the file {soname}.MINOR"))
            .warning_if(Some("a link named after the soname leads to it"))
    })
}

fn against_profile(set: &Set) -> Vec<Finding> {
    let builds = set.plan.iter().flat_map(|plan| plan.builds());
    let libraries = builds.flat_map(|build| &build.libraries);
    let planned = libraries.filter(|it| it.kind != LibraryKind::Plugin);
    let finding = |library: &crate::buildsystem::Library| {
        let (package, soname) = (set.named(&library.package)?, library.soname.as_str());
        let shipped = Vec::from_iter(package.loadable().filter_map(|it| it.elf.soname.as_deref()));
        let found = match shipped[..] {
            [] => "no library".to_owned(),
            _ if shipped.contains(&soname) => return None,
            _ => some_of(shipped),
        };
        let message = format!("the profile declares {soname}, and the package holds {found}");
        let error = Rule::SonameProfileMismatch.error(package.name(), soname, message);
        let fix =
            "set `soversion` to upstream's, or `force-soversion = true` to keep the profile's";
        Some(error.fix(fix))
    };
    planned.filter_map(finding).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sonames_are_split_or_refused() {
        assert_eq!(split("libglib-2.0.so.0"), Some(("libglib-2.0", "0")));
        assert_eq!(
            split("libbfd-2.40-system.so"),
            Some(("libbfd", "2.40-system"))
        );
        assert_eq!(split("libfoo-bar.so"), None);
        for bad in [
            "liba.so.",
            "liba.so.${V}",
            "liba.so.@V@",
            "liba.so..1",
            "liba.so.SOVERSION",
            "/b/liba.so.1",
            "liba-.so",
        ] {
            assert!(is_garbled(bad), "{bad}");
        }
        assert!(!is_garbled("libstdc++.so.6") && !is_garbled("libLLVM-15.so.1"));
    }
}
