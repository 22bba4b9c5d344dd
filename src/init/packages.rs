//! Turns what a trial build installed into packages.

use crate::buildsystem::probe::findings::Findings;
use crate::buildsystem::probe::matches;
use crate::buildsystem::probe::sorting::{Class, Content, patterns};
use crate::debian::package_spelling;
use crate::plan::names::names;
use crate::profile::schema::{Package, PackageRole};
use crate::sys::text::distinct;

/// The generated name of the -dev package.
pub fn dev(found: &Findings) -> String {
    format!("lib{}-dev", package_spelling(&found.libraries[0].name))
}

/// The modules and packages at the top of these files, the public ones first.
fn python_modules<'a>(paths: impl Iterator<Item = &'a str>) -> Vec<String> {
    let top =
        r"-packages/([A-Za-z_]\w*)(?:/__init__\.py|\.py|(?:\.[\w-]+)?\.so|/[^/]+\.(?:py|so))$";
    let mut modules = distinct(paths.flat_map(|it| matches(it, top)));
    modules.retain(|it| it != "__pycache__");
    modules.sort_by_key(|it| (it.starts_with('_'), it.len()));
    modules
}

/// Gives every installed file a package, or names it as left out.
pub fn declare(found: &mut Findings) {
    let (classes, source, first) = (found.classes(), &found.about.name, &found.libraries[0]);
    let library = names(&first.name, &first.soversion).package;
    let modules = python_modules(
        classes
            .iter()
            .filter(|it| *it.1 == Class::Python)
            .map(|it| it.0.as_str()),
    );
    let python = format!(
        "python3-{}",
        package_spelling(modules.first().unwrap_or(source)).trim_start_matches('-')
    );
    for (class, name, role) in [
        (Class::Python, python, PackageRole::Python),
        (Class::Runtime, library, PackageRole::Tools),
        (Class::Dev, dev(found), PackageRole::Tools),
        (Class::Tools, format!("{source}-tools"), PackageRole::Tools),
        (Class::Doc, format!("{source}-doc"), PackageRole::Doc),
        (Class::Data, format!("{source}-data"), PackageRole::Data),
    ] {
        let mut package = Package::default();
        (package.install, package.role) = (patterns(&classes, &class), role);
        if class == Class::Python && !package.install.is_empty() {
            // dh_python3 moves them from the folder of one version.
            (package.install, package.imports) =
                (vec!["usr/lib/python3*".to_owned()], modules.clone());
        }
        let interpreters = found.installed.iter().filter_map(|it| match it {
            (path, Content::Script(needed)) if classes[path] == class => *needed,
            _ => None,
        });
        let depends = distinct(interpreters).join(", ");
        if class == Class::Tools && !depends.is_empty() {
            package.control.insert("Depends".to_owned(), depends);
        }
        if !package.install.is_empty() {
            found.packages.insert(name, package);
        }
    }
    let is_left_out = |(path, class)| (path, matches!(class, Class::Redundant | Class::Doubtful));
    found.not_installed = patterns(&classes.into_iter().map(is_left_out).collect(), &true);
    // So that the next release needs no edit.
    if let Some(release) = found.about.version.as_ref().filter(|it| it.contains('.')) {
        let installs = found.packages.values_mut().flat_map(|it| &mut it.install);
        for pattern in installs.chain(&mut found.not_installed) {
            *pattern = pattern.replace(&format!("-{release}"), "-[0-9]*");
        }
    }
}
