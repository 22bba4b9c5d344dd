//! Reads the result of a CMake trial that worked: its libraries, its files and what it says of itself.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::cmake::Build;
use super::{evidence, headers, read_lossy};
use crate::debian::elf::{self, Elf};
use crate::init::about::{About, Surroundings};
use crate::init::cmake::Target;
use crate::init::layout::{self, Built, split_file};
use crate::init::options::Switches;
use crate::init::sorting::{Content, debian_path};
use crate::init::{Survey, file_name};
use crate::sys::error::{Error, Result};
use crate::sys::text::some_of;
use crate::sys::tree;

/// The installed files, by their Debian paths.
pub type Files = BTreeMap<String, Content>;

/// What a library may use without saying so.
const USUAL_LIBRARIES: [(&str, &str); 4] = [
    ("m", "libm.so.6"),
    ("atomic", "libatomic.so.1"),
    ("stdc++", "libstdc++.so.6"),
    ("gomp", "libgomp.so.1"),
];

pub fn all(mut build: Build, around: &Surroundings) -> Result<(Survey, Files)> {
    let root = build.trial.path("installed");
    let listing = if root.exists() {
        tree::walk(&root, &|_| false)?
    } else {
        BTreeSet::new()
    };
    let multiarch = build.trial.sysroot.multiarch.clone();
    let installed: BTreeMap<String, PathBuf> = listing
        .iter()
        .map(|it| {
            (
                debian_path(&it.to_string_lossy(), &multiarch),
                root.join(it),
            )
        })
        .collect();
    let files: Files = installed
        .iter()
        .map(|(path, real)| (path.clone(), content(real)))
        .collect();

    let mut survey = std::mem::take(&mut build.survey);
    survey.about = about(&build, &installed);
    let project = survey.about.name.clone();
    layout::declare_libraries(libraries(&build, &installed)?, &project, &mut survey);
    let Some(first) = survey.libraries.first().map(|it| it.name.clone()) else {
        return Err(
            Error::input("this project builds no shared library with a usable name")
                .hint("give it options with `-D NAME=VALUE`"),
        );
    };
    let target_of = |name: &str| {
        build
            .last
            .targets
            .iter()
            .find(|it| it.is_shared() && split_file(&it.name_on_disk).0 == name)
    };
    for library in &mut survey.libraries {
        library.force_shared =
            target_of(&library.name).is_some_and(|it| build.forced.contains(&it.name));
    }
    if !files.keys().any(|it| it.starts_with("usr/include/")) {
        let folder = Path::new(survey.directory.as_deref().unwrap_or_default())
            .join(target_of(&first).map_or("", |it| &it.paths.source));
        let folder: PathBuf = folder
            .components()
            .filter(|it| it.as_os_str() != ".")
            .collect();
        let guess = layout::guess_headers(&build.trial.sources, &first, &folder.to_string_lossy());
        let groups = target_of(&first)
            .into_iter()
            .flat_map(|it| &it.compile_groups);
        let folders: Vec<PathBuf> = groups
            .flat_map(|it| &it.includes)
            .map(|it| PathBuf::from(&it.path))
            .collect();
        survey.libraries[0].headers = headers::with_includes(build.trial, guess, &folders);
        survey
            .review
            .push("upstream installs no header, so `headers` names a guess".to_owned());
    }
    if survey.about.version.is_none() {
        let real = installed
            .keys()
            .map(|it| split_file(file_name(it)))
            .filter(|(name, _)| *name == first)
            .map(|it| it.1)
            .max_by_key(|it| it.len());
        let is_only_witness = crate::init::about::split_folder(&around.folder).1.is_none()
            && around.git_tag.is_none();
        survey.about.version = real
            .filter(|it| it.contains('.') && is_only_witness)
            .map(str::to_owned);
    }
    survey.about.complete(around, &first);
    layout::declare_packages(&files, &mut survey);
    note_choices(&build, &mut survey);
    build.survey = survey;
    evidence::add_dependencies(&mut build, &installed)?;
    Ok((build.survey, files))
}

fn content(path: &Path) -> Content {
    if path.is_symlink() {
        return Content::Link;
    }
    let mut start = Vec::new();
    let _ = std::fs::File::open(path).and_then(|it| it.take(200).read_to_end(&mut start));
    let is_executable = path
        .metadata()
        .is_ok_and(|it| it.permissions().mode() & 0o100 != 0);
    match String::from_utf8_lossy(&start)
        .lines()
        .next()
        .unwrap_or_default()
    {
        line if line.starts_with("\x7fELF") => Content::Elf,
        line if line.starts_with("#!") && is_executable => {
            let mut words = line[2..]
                .split_whitespace()
                .map(file_name)
                .filter(|it| *it != "env");
            Content::Script(words.next().unwrap_or_default().to_owned())
        }
        _ => Content::Other,
    }
}

fn about(build: &Build, installed: &BTreeMap<String, PathBuf>) -> About {
    let (cache, trace) = (&build.last.cache, &build.last.trace);
    let name = cache
        .get("CMAKE_PROJECT_NAME")
        .unwrap_or_default()
        .to_owned();
    let module = installed
        .iter()
        .filter(|(path, _)| path.ends_with(".pc"))
        .min_by_key(|(path, _)| path.len());
    let module = module
        .and_then(|(_, real)| read_lossy(real).ok())
        .unwrap_or_default();
    let field = |name: &str| {
        module
            .lines()
            .find_map(|it| Some(it.strip_prefix(name)?.trim().to_owned()))
            .filter(|it| !it.is_empty() && !it.contains(['$', '@']))
    };
    let cached = |name: &str| cache.get(name).map(str::to_owned);
    let variables = [
        format!("{name}_VERSION"),
        "PROJECT_VERSION".to_owned(),
        "PACKAGE_VERSION".to_owned(),
        "CPACK_PACKAGE_VERSION".to_owned(),
    ];
    let versions = [cached("CMAKE_PROJECT_VERSION"), field("Version:")]
        .into_iter()
        .chain(variables.iter().map(|it| trace.variable(it)));
    About {
        version: versions.flatten().find(|it| {
            it.trim_start_matches('v')
                .starts_with(|c: char| c.is_ascii_digit())
        }),
        summary: cached("CMAKE_PROJECT_DESCRIPTION")
            .or(field("Description:"))
            .or(trace.variable("CPACK_PACKAGE_DESCRIPTION_SUMMARY")),
        homepage: cached("CMAKE_PROJECT_HOMEPAGE_URL").or(field("URL:")),
        name,
        ..About::default()
    }
}

fn libraries<'a>(
    build: &'a Build,
    installed: &BTreeMap<String, PathBuf>,
) -> Result<Vec<Built<'a>>> {
    let mut linked = BTreeSet::new();
    for real in installed.values().filter(|it| !it.is_symlink()) {
        linked.extend(
            elf::read(real)
                .ok()
                .flatten()
                .into_iter()
                .flat_map(|it| it.needed),
        );
    }
    let mut made: Vec<(&Target, Elf, Option<String>)> = Vec::new();
    for target in build.last.targets.iter().filter(|it| it.is_shared()) {
        let Some(file) = target
            .artifacts
            .first()
            .map(|it| build.trial.path("build").join(&it.path))
            .filter(|it| it.exists())
        else {
            continue;
        };
        let is_it = |path: &&String| file_name(path).starts_with(&target.name_on_disk);
        made.extend(
            elf::read(&file)?.map(|elf| (target, elf, installed.keys().find(is_it).cloned())),
        );
    }
    let is_any_installed = made
        .iter()
        .any(|(target, _, path)| path.is_some() && !target.is_incidental());
    let folder = &build.trial.sysroot.library_folders()[0];
    let usual = USUAL_LIBRARIES
        .iter()
        .filter_map(|(name, file)| Some((*name, elf::read(&folder.join(file)).ok()??)));
    let usual: Vec<(&str, Elf)> = usual.collect();
    let mut built = Vec::new();
    for (target, file, path) in &made {
        let is_linked = file.soname.as_ref().is_some_and(|it| linked.contains(it));
        // A symbol that the linker found has its library's version; these have none.
        let open: BTreeSet<&str> = file
            .imports
            .iter()
            .filter(|it| it.version.is_none() && !it.weak)
            .map(|it| it.name.as_str())
            .collect();
        let forgotten = usual.iter().filter(|(_, library)| {
            library
                .exports
                .iter()
                .any(|it| open.contains(it.name.as_str()))
        });
        let forgotten = forgotten.map(|(name, _)| (*name).to_owned()).collect();
        if path.is_some() || is_linked || !is_any_installed {
            built.push(Built {
                target,
                soname: file.soname.clone(),
                path: path.clone(),
                is_linked,
                forgotten,
            });
        }
    }
    Ok(built)
}

fn note_choices(build: &Build, survey: &mut Survey) {
    let (cache, settings) = (&build.last.cache, &survey.settings);
    let is_open = |name: &String| {
        !cache.is_advanced(name)
            && !settings.cmake.contains_key(name)
            && !settings.check_options.contains(name)
    };
    survey.choices = cache
        .options()
        .filter(|it| is_open(&it.name))
        .cloned()
        .collect();
    let switches = Switches::new(cache);
    if build.last.trace.tests().next().is_none()
        && settings.unchecked.is_none()
        && !switches.dormant_tests().is_empty()
    {
        survey.review.push(format!(
            "upstream leaves its tests off: to run them, add {} to `check-options`",
            some_of(switches.dormant_tests())
        ));
    }
}
