//! Which Debian packages a trial build used: by the headers that it read, and all that it found and linked.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::cmake::Build;
use super::{Trial, read_lossy};
use crate::debian::contents::Need;
use crate::init::cmake::{self, Target, closure};
use crate::init::file_name;
use crate::init::trace::Lookup;
use crate::sys::error::Result;
use crate::sys::process::Run;
use crate::sys::text::some_of;
use crate::sys::tree;

type Paths = BTreeSet<String>;

const MAX_SCANNED_HEADERS: usize = 100;

/// Tools of upstream's developers, which a build finds and does without.
const AIDS: [&str; 11] = [
    "git",
    "clang-format",
    "clang-tidy",
    "ccache",
    "valgrind",
    "gcov",
    "lcov",
    "genhtml",
    "cppcheck",
    "astyle",
    "gdb",
];

/// As Build-Depends would name a package, unless every build has it.
pub fn dependency(package: &str) -> Option<String> {
    const ALWAYS: &str = "bash coreutils cpp dash diffutils dpkg dpkg-dev file findutils g++ gcc grep gzip libc-bin libc6 libc6-dev \
                          libcrypt-dev linux-libc-dev make mawk perl perl-base sed tar xz-utils bzip2 cmake cmake-data debianutils";
    const FAMILIES: [&str; 8] = [
        "binutils",
        "libgcc-",
        "libstdc++",
        "gcc-",
        "g++-",
        "libgomp",
        "libatomic",
        "libc-dev",
    ];
    if ALWAYS.split_whitespace().any(|it| it == package)
        || FAMILIES.iter().any(|it| package.starts_with(it))
    {
        return None;
    }
    // These have a package that follows the suite's default version.
    let unversioned = |keep: &str| {
        let start = package
            .find(|c: char| c.is_ascii_digit())
            .unwrap_or(package.len());
        let rest = package[start..].trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        format!(
            "{}{keep}{}",
            &package[..start],
            rest.trim_end_matches("-minimal")
        )
    };
    Some(match package {
        "pkgconf-bin" | "pkg-config" => "pkgconf".to_owned(),
        "python3-minimal" => "python3".to_owned(),
        _ if package.starts_with("libboost") => unversioned(""),
        _ if package.starts_with("python3.") || package.starts_with("libpython3.") => {
            unversioned("3")
        }
        _ => package.to_owned(),
    })
}

/// The files outside the trial's own folders that a compiler's dependency list names.
fn foreign_files(list: &str, trial: &Trial) -> Paths {
    let own = ["source", "build", "installed"].map(|it| trial.path(it));
    let words = list
        .split_whitespace()
        .filter(|it| it.starts_with('/') && !it.ends_with(':'));
    words
        .filter(|it| !own.iter().any(|own| Path::new(it).starts_with(own)))
        .map(str::to_owned)
        .collect()
}

fn packages(trial: &Trial, paths: &Paths) -> Result<Paths> {
    Ok(trial
        .sysroot
        .owners(paths)?
        .values()
        .filter_map(|it| dependency(it))
        .collect())
}

fn used_by(target: &Target, trial: &Trial) -> Result<Paths> {
    let folder = trial
        .path("build")
        .join(&target.paths.build)
        .join(format!("CMakeFiles/{}.dir", target.name));
    let mut used = Paths::new();
    for file in tree::walk(&folder, &|_| false).unwrap_or_default() {
        if file.extension().is_some_and(|it| it == "d") {
            used.extend(foreign_files(&read_lossy(&folder.join(file))?, trial));
        }
    }
    used.extend(foreign_files(
        &target.link_words().collect::<Vec<_>>().join(" "),
        trial,
    ));
    used.extend(
        target
            .link_words()
            .filter_map(|it| Some(format!("lib{}.so", it.strip_prefix("-l")?))),
    );
    Ok(used)
}

pub fn add_dependencies(build: &mut Build, installed: &BTreeMap<String, PathBuf>) -> Result<()> {
    let (trial, targets) = (&*build.trial, &build.last.targets);
    let shipped = closure(targets, |it| it.install.is_some() || !it.is_incidental());
    let mut paths = [Paths::new(), Paths::new()];
    for target in targets {
        paths[usize::from(!shipped.iter().any(|it| it.id == target.id))]
            .extend(used_by(target, trial)?);
    }
    let strays: Paths = paths
        .iter()
        .flatten()
        .filter(|it| it.starts_with("/usr/local/") || it.starts_with("/opt/"))
        .cloned()
        .collect();
    let imports = tree::walk(&trial.path("imports"), &|_| false).unwrap_or_default();
    let modules = imports
        .iter()
        .filter_map(|it| it.to_str()?.rsplit_once("/__init__."))
        .filter(|it| it.0.contains("dist-packages/"));
    paths[1].extend(modules.map(|(folder, _)| format!("/{folder}/__init__.py")));
    let compilers = ["Fortran", "ASM_NASM", "CUDA"]
        .map(|it| build.last.cache.get(&format!("CMAKE_{it}_COMPILER")));
    paths[0].extend(
        compilers
            .into_iter()
            .flatten()
            .map(|it| it.replace("/f95", "/gfortran")),
    );
    let mut needed = [packages(trial, &paths[0])?, packages(trial, &paths[1])?];
    for (package, for_tests) in &build.called_for {
        needed[usize::from(*for_tests)].extend(dependency(package));
    }

    let lookups = build.last.trace.lookups(&build.last.cache);
    let found: Paths = lookups.iter().flat_map(|it| it.found.clone()).collect();
    let owners = trial.sysroot.owners(&found)?;
    let of = |lookup: &Lookup| -> Paths {
        let wanted = lookup.found.iter().filter(|it| {
            lookup.is_required || !AIDS.iter().any(|aid| file_name(it).starts_with(aid))
        });
        wanted
            .filter_map(|it| dependency(owners.get(it)?))
            .collect()
    };
    let mut idle = Vec::new();
    for lookup in &lookups {
        let own = of(lookup);
        let runs_a_program = lookup
            .found
            .iter()
            .any(|it| it.contains("/bin/") && !file_name(it).starts_with("pkg"));
        let is_used = own
            .iter()
            .any(|it| it != "pkgconf" && needed.iter().any(|list| list.contains(it)));
        match lookup.is_package
            && !lookup.is_required
            && !is_used
            && !runs_a_program
            && lookup.name != "PkgConfig"
        {
            true => idle.extend((!own.is_empty() && !lookup.is_unmet()).then_some((lookup, own))),
            false => needed[usize::from(lookup.is_for_tests)].extend(own),
        }
    }
    let dev_depends = for_users(trial, installed, &lookups, &of)?;

    let absent = lookups
        .iter()
        .filter(|it| it.is_unmet() && (it.is_package || matches!(it.missing[0], Need::Module(_))));
    let absent: BTreeSet<&str> = absent
        .map(|it| it.name.as_str())
        .filter(|it| !AIDS.contains(&it.to_lowercase().as_str()))
        .collect();
    // What was found and then not used can go, if CMake gets by without it.
    let without: Vec<String> = idle
        .iter()
        .map(|(it, _)| format!("-DCMAKE_DISABLE_FIND_PACKAGE_{}=ON", it.name))
        .collect();
    if !without.is_empty() && !build.configure(&without)?.is_success {
        idle.into_iter()
            .for_each(|(lookup, own)| needed[usize::from(lookup.is_for_tests)].extend(own));
    }

    let (settings, review) = (&mut build.survey.settings, &mut build.survey.review);
    let [for_build, mut for_tests] = needed;
    settings.build_depends.extend(for_build);
    if settings.check_options.is_empty() {
        settings.build_depends.append(&mut for_tests);
    }
    settings.check_depends = &for_tests - &settings.build_depends;
    settings.dev_depends = dev_depends;
    review.extend((!absent.is_empty()).then(|| {
        format!(
            "upstream looked for {} and did without: add what you want of them to `build-depends`",
            some_of(absent)
        )
    }));
    review.extend(
        (!strays.is_empty())
            .then(|| format!("the build used {}, which no package holds", some_of(strays))),
    );
    Ok(())
}

/// The packages that the installed headers, .pc files and CMake configs call for.
fn for_users(
    trial: &Trial,
    installed: &BTreeMap<String, PathBuf>,
    lookups: &[Lookup],
    of: &dyn Fn(&Lookup) -> Paths,
) -> Result<Paths> {
    let with = |ending: &'static str| {
        installed
            .iter()
            .filter(move |(path, _)| path.ends_with(ending))
            .map(|(_, real)| real)
    };
    let mut paths = Paths::new();
    for module in with(".pc") {
        for line in read_lossy(module)?.lines() {
            let words = line
                .split([' ', ',', ':'])
                .skip(1)
                .filter(|it| !it.is_empty());
            match line.split(':').next() {
                Some("Requires" | "Requires.private") => {
                    paths.extend(words.map(|it| format!("{it}.pc")))
                }
                Some("Libs") => paths.extend(
                    words.filter_map(|it| Some(format!("lib{}.so", it.strip_prefix("-l")?))),
                ),
                _ => {}
            }
        }
    }
    // The host may have an older build of this very library.
    paths.retain(|name| !installed.keys().any(|it| file_name(it) == name));

    let headers: Vec<&PathBuf> = installed
        .iter()
        .filter(|(path, _)| path.starts_with("usr/include/"))
        .map(|(_, real)| real)
        .collect();
    let include = trial.path("installed/usr/include");
    let folders: BTreeSet<&Path> = headers.iter().filter_map(|it| it.parent()).collect();
    let mut compiler = trial.sysroot.command("g++");
    compiler
        .args(["-x", "c++", "-M", "-MG", "-w", "-I"])
        .arg(include);
    compiler
        .args(folders.iter().map(|it| format!("-iquote{}", it.display())))
        .args(headers.iter().take(MAX_SCANNED_HEADERS));
    paths.extend(foreign_files(
        &String::from_utf8_lossy(&compiler.capture()?.stdout),
        trial,
    ));
    let mut depends = packages(trial, &paths)?;

    for config in with(".cmake").filter(|it| !file_name(&it.to_string_lossy()).starts_with("Find"))
    {
        let text = read_lossy(config)?.replace("( ", "(");
        let mut linked = cmake::linked_libraries(&text);
        linked.retain(|name| !installed.keys().any(|it| file_name(it) == file_name(name)));
        depends.extend(
            packages(trial, &linked)?
                .into_iter()
                .filter(|it| it.ends_with("-dev")),
        );
        let is_sought = |it: &&Lookup| {
            it.is_package
                && ["find_dependency", "find_package"]
                    .iter()
                    .any(|call| text.contains(&format!("{call}({}", it.name)))
        };
        depends.extend(
            lookups
                .iter()
                .filter(is_sought)
                .flat_map(of)
                .filter(|it| it.ends_with("-dev")),
        );
    }
    Ok(depends)
}
