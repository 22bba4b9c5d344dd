//! Reads what a trial installed: its files, its libraries, and what it says of itself.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::about::{About, Surroundings, are_akin, split_folder};
use super::sorting::{self, Class, Content};
use super::trial::Trial;
use super::{file_name, headers, pattern, text_of};
use crate::debian::MULTIARCH;
use crate::debian::elf::{self, Elf};
use crate::profile::resolve::check_text;
use crate::profile::schema::{Library, LibraryKind};
use crate::sys::error::{Error, Result};
use crate::sys::text::some_of;
use crate::sys::{files, tree};

/// Where each installed file really is, by its Debian path.
pub type Installed = BTreeMap<String, PathBuf>;

/// A shared library, as the build system describes it.
pub struct Shared {
    pub target: String,
    pub file_name: String,
    pub built: PathBuf,
    /// The folder of its sources, relative to the top build file.
    pub folder: String,
    pub include_folders: Vec<PathBuf>,
    /// It is a test, an example or bundled code.
    pub is_incidental: bool,
}

struct Built<'a> {
    shared: &'a Shared,
    name: &'a str,
    elf: Elf,
    is_installed: bool,
    /// It is not installed in a folder of its own.
    is_public: bool,
    /// An installed file links it.
    is_linked: bool,
}

/// What stands between `lib` and `.so`, and what follows.
pub fn split_file(file: &str) -> (&str, &str) {
    let bare = file.strip_suffix(".so").map(|it| (it, ""));
    let parts = bare.or(file.split_once(".so.")).or(file.rsplit_once(".a"));
    let (stem, rest) = parts.unwrap_or((file, ""));
    let name = stem.strip_prefix("lib").unwrap_or(stem);
    (name, rest.trim_start_matches('.'))
}

/// Notes the files and libraries of a trial that worked. `hints` count after what is known, and after the .pc file.
pub fn describe(
    trial: &mut Trial,
    shared: &[Shared],
    hints: About,
    around: &Surroundings,
) -> Result<Installed> {
    let (root, mut installed) = (trial.path("installed"), Installed::new());
    files::create_dir(&root)?;
    for path in tree::walk(&root, &|_| false)? {
        let place = sorting::debian_path(&path.to_string_lossy(), &trial.sysroot.multiarch);
        let real = root.join(path);
        trial.found.installed.insert(place.clone(), content(&real));
        installed.insert(place, real);
    }
    trial.found.destdir = Some(root);

    let built = shipped(shared, &installed, &trial.found.about.name)?;
    let Some(first) = built.first() else {
        return Err(
            Error::input("this project builds no shared library with a usable name")
                .hint("give it options with `-D NAME=VALUE`"),
        );
    };
    for library in &built {
        declare(library, first.is_public && !library.is_public, trial);
    }
    if !installed.keys().any(|it| it.starts_with("usr/include/")) {
        let folder = trial.directory().join(&first.shared.folder);
        let folder = PathBuf::from_iter(folder.components().filter(|it| it.as_os_str() != "."));
        let guess = headers::guess(&trial.sources, first.name, &folder.to_string_lossy());
        let headers = headers::with_includes(trial, guess, &first.shared.include_folders);
        trial.found.libraries[0].headers = headers;
        (trial.found).note("upstream installs no header, so `headers` names a guess");
    }

    let found = &mut trial.found;
    read_module(&mut found.about, &installed, hints);
    if split_folder(&around.folder).1.is_none() && around.git_tag.is_none() {
        let names = installed.keys().map(|it| split_file(file_name(it)));
        let numbers = names.filter(|it| it.0 == first.name).map(|it| it.1);
        let longest = numbers
            .max_by_key(|it| it.len())
            .filter(|it| it.contains('.'));
        found.about.version = found.about.version.take().or(longest.map(str::to_owned));
    }
    found.about.complete(around, first.name);
    let doubtful = some_of(sorting::patterns(&found.classes(), &Class::Doubtful));
    if !doubtful.is_empty() {
        found.note(format!(
            "no package fits {doubtful}, which `not-installed` leaves out"
        ));
    }
    Ok(installed)
}

pub fn no_library() -> Error {
    Error::input("this project builds no library that could be shared")
        .note("it has only programs, or only headers")
        .hint("debflavor packages shared libraries; dh_make starts other kinds of package")
}

/// Gives each library the name of upstream's .pc file for it, where that is not its own.
pub fn name_modules(libraries: &mut [Library], installed: &Installed) {
    let modules = installed
        .iter()
        .filter_map(|(path, file)| Some((file_name(path).strip_suffix(".pc")?, text_of(file))));
    let modules = Vec::from_iter(modules);
    // One that links several libraries is the first's.
    let mut taken = Vec::from_iter(libraries.iter().map(|it| it.name.clone()));
    for library in libraries
        .iter_mut()
        .filter(|it| modules.iter().all(|(name, _)| *name != it.name))
    {
        library.pkg_config = module_of(&library.name, &modules).filter(|it| !taken.contains(it));
        taken.extend(library.pkg_config.clone());
    }
}

/// Of modules with their texts, the one that is most about this library.
pub fn module_of(library: &str, modules: &[(&str, String)]) -> Option<String> {
    let links = pattern(&format!(
        r"(?m)^Libs:.*-l{}(\s|$)",
        regex_lite::escape(library)
    ));
    let linking = modules
        .iter()
        .filter(|it| links.is_match(&it.1) && check_text("word", it.0).is_ok());
    let best = linking.min_by_key(|it| {
        (
            it.0.trim_start_matches("lib") != library,
            it.1.matches(" -l").count(),
            it.0.len(),
        )
    });
    best.map(|it| it.0.to_owned())
}

fn content(path: &Path) -> Content {
    if path.is_symlink() {
        return Content::Link;
    }
    let start = files::read_lossy(path, 200).unwrap_or_default();
    let mode = path.metadata().map_or(0, |it| it.permissions().mode());
    let command = start.lines().next().and_then(|it| it.strip_prefix("#!"));
    let words = command.filter(|_| mode & 0o100 != 0).unwrap_or_default();
    let mut programs = words.split_whitespace().map(file_name);
    match programs.find(|it| *it != "env") {
        Some("sh" | "bash") => Content::Script(None),
        Some("perl") => Content::Script(Some("perl:any")),
        Some("python3") => Content::Script(Some("python3:any")),
        _ if start.starts_with("\x7fELF") => Content::Elf,
        _ => Content::Other,
    }
}

/// Fills in what the main .pc file says, and after that the hints.
fn read_module(about: &mut About, installed: &Installed, hints: About) {
    let modules = installed.iter().filter(|it| it.0.ends_with(".pc"));
    let main = modules.min_by_key(|it| it.0.len());
    let module = main.map(|it| text_of(it.1)).unwrap_or_default();
    let field = |name: &str| {
        let value = module.lines().find_map(|it| it.strip_prefix(name))?.trim();
        (!value.is_empty() && !value.contains(['$', '@'])).then(|| value.to_owned())
    };
    let versions = [about.version.take(), field("Version:"), hints.version];
    about.version = versions.into_iter().flatten().find(|it| is_version(it));
    let summary = about.summary.take().or(field("Description:"));
    about.summary = summary.or(hints.summary);
    about.homepage = about.homepage.take().or(field("URL:"));
}

pub fn is_version(text: &str) -> bool {
    let number = text.trim_start_matches('v');
    number.starts_with(|c: char| c.is_ascii_digit())
}

/// The libraries to package, with the one that is named after the project first.
fn shipped<'a>(all: &'a [Shared], installed: &Installed, project: &str) -> Result<Vec<Built<'a>>> {
    let real = installed.values().filter(|it| !it.is_symlink());
    let binaries = real.filter_map(|it| elf::read(it).ok()?);
    let linked = BTreeSet::from_iter(binaries.flat_map(|it| it.needed));
    let (libdir, mut built) = (Path::new("usr/lib").join(MULTIARCH), Vec::new());
    for shared in all.iter().filter(|it| it.built.exists()) {
        let is_it = |path: &&String| file_name(path).starts_with(&shared.file_name);
        let path = installed.keys().find(is_it);
        built.extend(elf::read(&shared.built)?.map(|elf| Built {
            shared,
            name: split_file(&shared.file_name).0,
            is_installed: path.is_some(),
            is_public: path.is_none_or(|it| Path::new(it).parent() == Some(&libdir)),
            is_linked: elf.soname.as_ref().is_some_and(|it| linked.contains(it)),
            elf,
        }));
    }
    if built
        .iter()
        .any(|it| it.is_installed && !it.shared.is_incidental)
    {
        built.retain(|it| it.is_installed || it.is_linked);
    }
    built.retain(|it| check_text("word", it.name).is_ok());
    let preferences: [fn(&Built) -> bool; 2] = [|it| !it.shared.is_incidental, |it| it.is_public];
    for is_preferred in preferences {
        if built.iter().any(is_preferred) {
            built.retain(|it| is_preferred(it) || it.is_linked);
        }
    }
    built.sort_by_key(|it| {
        let is_other = !are_akin(it.name, project);
        (
            !it.is_public,
            it.shared.is_incidental,
            is_other,
            it.name.len(),
        )
    });
    Ok(built)
}

fn declare(built: &Built, is_private: bool, trial: &mut Trial) {
    let (name, target) = (built.name, &built.shared.target);
    let theirs = built
        .elf
        .soname
        .as_deref()
        .map_or("", |it| split_file(it).1);
    let is_usable = check_text("soversion", theirs).is_ok();
    let forgotten = forgotten(&built.elf, &trial.sysroot.library_folders()[0]);
    let found = &mut trial.found;
    if !is_usable {
        found.note(format!("upstream gives lib{name}.so no usable soversion, so it gets 0: agree on one with upstream"));
    }
    if !forgotten.is_empty() {
        let names = some_of(&forgotten);
        found.note(format!(
            "upstream forgets to link lib{name}.so with {names}: `link-libraries` mends that"
        ));
    }
    found.libraries.push(Library {
        name: name.to_owned(),
        soversion: if is_usable { theirs } else { "0" }.to_owned(),
        force_soversion: !is_usable && !theirs.is_empty(),
        force_shared: trial.forced.contains(target),
        kind: match is_private {
            true => LibraryKind::Private,
            false => LibraryKind::Public,
        },
        target: (target != name).then(|| target.clone()),
        link_libraries: forgotten,
        ..Library::default()
    });
}

/// The toolchain's libraries that one uses without saying so.
fn forgotten(library: &Elf, folder: &Path) -> Vec<String> {
    // A symbol that the linker found has its library's version; these have none.
    let open = (library.imports.iter()).filter(|it| it.version.is_none() && !it.weak);
    let open = BTreeSet::from_iter(open.map(|it| &it.name));
    let usual = "libm.so.6 libatomic.so.1 libstdc++.so.6 libgomp.so.1";
    let used = usual.split(' ').filter_map(|file| {
        let exports = elf::read(&folder.join(file)).ok()??.exports;
        let is_used = exports.iter().any(|it| open.contains(&it.name));
        is_used.then(|| split_file(file).0.to_owned())
    });
    used.collect()
}
