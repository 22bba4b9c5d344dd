//! Turns what a trial build installed into libraries and packages.

use std::collections::BTreeMap;

use super::about::are_akin;
use super::cmake::Target;
use super::sorting::{self, Class, Content};
use super::{Survey, file_name};
use crate::debian::{MULTIARCH, package_spelling};
use crate::profile::resolve::check_text;
use crate::profile::schema::{Library, LibraryKind, Package, PackageRole};
use crate::sys::text::{distinct, some_of};

/// A shared library as the trial build made it.
#[derive(Debug)]
pub struct Built<'a> {
    pub target: &'a Target,
    pub soname: Option<String>,
    /// Its Debian path. Upstream may not install it at all.
    pub path: Option<String>,
    /// Another installed file links it.
    pub is_linked: bool,
    pub forgotten: Vec<String>,
}

/// What stands between `lib` and `.so`, and what follows.
pub fn split_file(file: &str) -> (&str, &str) {
    let (stem, rest) = file
        .strip_suffix(".so")
        .map(|it| (it, ""))
        .or(file.split_once(".so."))
        .or(file.rsplit_once(".a"))
        .unwrap_or((file, ""));
    (
        stem.strip_prefix("lib").unwrap_or(stem),
        rest.trim_start_matches('.'),
    )
}

impl Built<'_> {
    fn name(&self) -> &str {
        split_file(&self.target.name_on_disk).0
    }

    fn is_in_libdir(&self) -> bool {
        let folder = |path: &String| {
            path.strip_prefix(&format!("usr/lib/{MULTIARCH}/"))
                .is_some_and(|it| !it.contains('/'))
        };
        self.path.as_ref().is_none_or(folder)
    }
}

/// Declares the libraries, with the one that is named after the project first.
pub fn declare_libraries(mut built: Vec<Built>, project: &str, survey: &mut Survey) {
    built.retain(|it| check_text("word", it.name()).is_ok());
    if built.iter().any(|it| !it.target.is_incidental()) {
        built.retain(|it| !it.target.is_incidental() || it.is_linked);
    }
    let has_public = built.iter().any(Built::is_in_libdir);
    built.retain(|it| it.is_in_libdir() || it.is_linked || !has_public);
    built.sort_by_key(|it| {
        (
            !it.is_in_libdir(),
            it.target.is_incidental(),
            !are_akin(it.name(), project),
            it.name().len(),
        )
    });
    for it in built {
        let name = it.name().to_owned();
        let theirs = it
            .soname
            .as_deref()
            .map_or("", |soname| split_file(soname).1);
        let is_usable = check_text("soversion", theirs).is_ok();
        if !is_usable {
            survey.review.push(format!("upstream gives lib{name}.so no usable soversion, so it gets 0: agree on one with upstream"));
        }
        if !it.forgotten.is_empty() {
            survey.review.push(format!(
                "upstream forgets to link lib{name}.so with {}: `link-libraries` mends that",
                some_of(&it.forgotten)
            ));
        }
        let is_private = has_public && !it.is_in_libdir();
        survey.libraries.push(Library {
            soversion: if is_usable { theirs } else { "0" }.to_owned(),
            force_soversion: !is_usable && !theirs.is_empty(),
            kind: if is_private {
                LibraryKind::Private
            } else {
                LibraryKind::Public
            },
            target: Some(it.target.name.clone()).filter(|it| *it != name),
            link_libraries: it.forgotten,
            name,
            ..Library::default()
        });
    }
}

/// The generated names of the first library's package and of the -dev package.
pub fn main_packages(survey: &Survey) -> (String, String) {
    let first = &survey.libraries[0];
    let library = crate::plan::names::names(&first.name, &first.soversion).package;
    (library, format!("lib{}-dev", package_spelling(&first.name)))
}

pub fn classes(files: &BTreeMap<String, Content>, survey: &Survey) -> BTreeMap<String, Class> {
    let names: Vec<String> = survey.libraries.iter().map(|it| it.name.clone()).collect();
    let mut classes = sorting::classify(files, &names);
    // A manual or a completion is of no use without its program.
    if !classes
        .iter()
        .any(|(path, class)| *class == Class::Tools && !path.starts_with("usr/share/"))
    {
        classes
            .values_mut()
            .filter(|it| **it == Class::Tools)
            .for_each(|it| *it = Class::Redundant);
    }
    classes
}

/// Gives every installed file a package, or names it as left out.
pub fn declare_packages(files: &BTreeMap<String, Content>, survey: &mut Survey) {
    let classes = classes(files, survey);
    let (source, (library, dev)) = (survey.about.name.clone(), main_packages(survey));
    let homes = [
        (Class::Runtime, library, PackageRole::Tools),
        (Class::Dev, dev, PackageRole::Tools),
        (Class::Tools, format!("{source}-tools"), PackageRole::Tools),
        (Class::Doc, format!("{source}-doc"), PackageRole::Doc),
        (Class::Data, format!("{source}-data"), PackageRole::Data),
    ];
    for (class, name, role) in homes {
        let mut package = Package {
            install: sorting::patterns(&classes, &class),
            role,
            ..Package::default()
        };
        let interpreters = files
            .iter()
            .filter(|(path, _)| classes[*path] == class)
            .filter_map(|(_, content)| match content {
                Content::Script(interpreter) => {
                    sorting::interpreter_package(interpreter).filter(|it| !it.is_empty())
                }
                _ => None,
            });
        let depends = distinct(interpreters).join(", ");
        package.control.extend(
            (!depends.is_empty() && class == Class::Tools).then(|| ("Depends".to_owned(), depends)),
        );
        if !package.install.is_empty() {
            survey.packages.insert(name, package);
        }
    }
    let left_out = classes.iter().map(|(path, class)| {
        (
            path.clone(),
            matches!(class, Class::Redundant | Class::Doubtful),
        )
    });
    survey.not_installed = sorting::patterns(&left_out.collect(), &true);
    let doubtful = sorting::patterns(&classes, &Class::Doubtful);
    if !doubtful.is_empty() {
        survey.review.push(format!(
            "no package fits {}, which `not-installed` leaves out",
            some_of(doubtful)
        ));
    }
    // So that the next release needs no edit.
    if let Some(release) = survey.about.version.clone().filter(|it| it.contains('.')) {
        let installs = survey.packages.values_mut().flat_map(|it| &mut it.install);
        for pattern in installs.chain(&mut survey.not_installed) {
            *pattern = pattern.replace(&format!("-{release}"), "-[0-9]*");
        }
    }
    survey.installed = files.keys().cloned().collect();
}

pub fn is_header(path: &str) -> bool {
    [".h", ".hpp", ".hh", ".hxx"]
        .iter()
        .any(|it| path.ends_with(it))
        && check_text("path", path).is_ok()
}

/// The headers to install where upstream installs none: a folder `include`, or else the likeliest files.
pub fn guess_headers(sources: &[String], name: &str, folder: &str) -> Vec<String> {
    let headers: Vec<&String> = sources.iter().filter(|it| is_header(it)).collect();
    let under = |top: &str| {
        format!("{folder}/{top}")
            .trim_start_matches(['.', '/'])
            .to_owned()
    };
    if let Some(include) = [under("include/"), "include/".to_owned()]
        .iter()
        .find(|top| headers.iter().any(|it| it.starts_with(*top)))
    {
        return vec![include.trim_end_matches('/').to_owned()];
    }
    let directly_in = |top: String| -> Vec<String> {
        let inside = headers.iter().filter(|it| {
            it.strip_prefix(&top)
                .is_some_and(|rest| !rest.contains('/'))
        });
        inside.map(|it| (*it).clone()).collect()
    };
    let near = [under(""), under("src/")]
        .into_iter()
        .map(directly_in)
        .find(|it| !it.is_empty())
        .unwrap_or_default();
    let named: Vec<String> = near
        .iter()
        .filter(|it| are_akin(file_name(it).split('.').next().unwrap_or_default(), name))
        .cloned()
        .collect();
    if named.is_empty() { near } else { named }
}
