//! From the files that a build or its users need to the packages that hold them.

use std::collections::BTreeSet;
use std::path::Path;

use super::installed::Installed;
use super::trial::Trial;
use super::{file_name, is_among, matches, pattern, starts_with_any, text_of};
use crate::sys::error::Result;
use crate::sys::process::{Run, cmd};
use crate::sys::text::some_of;
use crate::sys::tree;

pub type Names = BTreeSet<String>;

const MAX_SCANNED_HEADERS: usize = 100;

/// As Build-Depends would name a package, unless every build has it.
pub fn dependency(package: &str) -> Option<String> {
    const ALWAYS: &str = "bash coreutils cpp dash diffutils dpkg dpkg-dev file findutils g++ gcc grep gzip libc-bin libc6 libc6-dev \
                          libcrypt-dev linux-libc-dev make mawk perl perl-base sed tar xz-utils bzip2 cmake cmake-data debianutils";
    const FAMILIES: &str = "binutils libgcc- libstdc++ gcc- g++- libgomp libatomic libc-dev";
    // These have a package that follows the suite's default version.
    let unversioned = |keep: &str| pattern(r"\d\.[\d.]*").replace(package, keep).into_owned();
    Some(match package {
        _ if is_among(package, ALWAYS) || starts_with_any(package, FAMILIES) => return None,
        "pkgconf-bin" | "pkg-config" => "pkgconf".to_owned(),
        _ if package.starts_with("libboost") && package.ends_with("-dev") => unversioned(""),
        _ if starts_with_any(package, "python3. libpython3.") && package.ends_with("-dev") => {
            unversioned("3")
        }
        _ if starts_with_any(package, "python3. libpython3. python3-minimal") => {
            "python3".to_owned()
        }
        _ => package.to_owned(),
    })
}

pub fn packages(trial: &Trial, paths: &Names) -> Result<Names> {
    let owners = trial.sysroot.owners(paths)?;
    Ok(owners.values().filter_map(|it| dependency(it)).collect())
}

/// Tools of upstream's developers, which a build finds and does without.
pub const AIDS: &str =
    "git clang-format clang-tidy ccache valgrind gcov lcov genhtml cppcheck astyle gdb gawk";

/// The packages of programs and their data, but for those that every build has, or that others bring.
pub fn of_tools(trial: &Trial, paths: &Names, known: &Names) -> Result<Names> {
    // Essential ones, and what dpkg's own scripts take if it is there.
    const IMPLIED: &str =
        "util-linux hostname ncurses-bin base-files liblocale-gettext-perl libfile-fcntllock-perl";
    let own = crate::buildsystem::of(trial.found.build_system)
        .conventions()
        .packages;
    let always = ["build-essential", "debhelper"]
        .iter()
        .chain(own)
        .map(|it| (*it).to_owned());
    let always = Vec::from_iter(always.chain(known.iter().cloned()));
    let mut tools = packages(trial, paths)?;
    // A build that failed without an unpacked package has called for it.
    tools.retain(|it| {
        !is_among(it, AIDS) && !is_among(it, IMPLIED) && !trial.sysroot.has_unpacked(it)
    });
    for tool in tools.clone().into_iter().filter(|it| it != "pkgconf") {
        let others = tools
            .iter()
            .filter(|it| **it != tool)
            .chain(&always)
            .cloned();
        if trial
            .sysroot
            .with_dependencies(&Vec::from_iter(others))
            .contains(&tool)
        {
            tools.remove(&tool);
        }
    }
    Ok(tools)
}

/// The file that a linker's `-lfoo` stands for.
fn linked_file(word: &str) -> Option<String> {
    Some(format!("lib{}.so", word.strip_prefix("-l")?))
}

/// The files outside the trial's own folders that a dependency list or a link line names.
pub fn foreign_files(list: &str, trial: &Trial) -> Names {
    let foreign = |word: &str| match word.starts_with('/') {
        true => (!word.ends_with(':') && !trial.is_own(word)).then(|| word.to_owned()),
        false => linked_file(word),
    };
    list.split_whitespace().filter_map(foreign).collect()
}

/// The files that the compilers read, by the dependency lists under a folder.
pub fn included_under(folder: &Path, trial: &Trial) -> Names {
    let mut lists = tree::walk(folder, &|_| false).unwrap_or_default();
    lists.retain(|it| it.extension().is_some_and(|it| it == "d"));
    let texts = lists.iter().map(|it| text_of(folder.join(it)));
    texts.flat_map(|it| foreign_files(&it, trial)).collect()
}

/// The packages of the files that a build and its tests used, and those that their failures called for.
pub fn of_build_and_tests(trial: &Trial, used: &[Names; 2]) -> Result<[Names; 2]> {
    let mut needed = [packages(trial, &used[0])?, packages(trial, &used[1])?];
    for (package, for_tests) in &trial.called_for {
        needed[usize::from(*for_tests)].extend(dependency(package));
    }
    Ok(needed)
}

/// Notes the packages that the build and its tests need, and the used files that no package holds.
pub fn declare(trial: &mut Trial, [mut for_build, mut for_tests]: [Names; 2], used: &[Names; 2]) {
    // Each compiled part of Boost brings its headers, though not the package that is named after them.
    if for_build
        .iter()
        .any(|it| it.starts_with("libboost-") && it != "libboost-dev")
    {
        for_build.remove("libboost-dev");
        for_tests.remove("libboost-dev");
    }
    let (settings, sysroot) = (&mut trial.found.settings, &trial.sysroot);
    for_tests.retain(|it| !for_build.contains(it));
    // In a cross build, a program must be of the build machine.
    let is_program = |it: &str| !it.ends_with("-dev") && !it.starts_with("lib");
    settings
        .build_depends
        .extend(for_build.into_iter().map(|it| {
            match sysroot
                .multi_arch(&it)
                .filter(|_| is_program(&it))
                .as_deref()
            {
                Some("allowed") => it + ":any",
                Some("" | "no") => it + ":native",
                _ => it,
            }
        }));
    if settings.check_options.is_empty() {
        settings.build_depends.append(&mut for_tests);
    }
    settings.check_depends = &for_tests - &settings.build_depends;
    let paths = used[0].union(&used[1]);
    let strays = some_of(paths.filter(|it| starts_with_any(it, "/usr/local/ /opt/")));
    if !strays.is_empty() {
        (trial.found).note(format!("the build used {strays}, which no package holds"));
    }
}

/// The host may have an older build of this very library.
pub fn without_own(mut paths: Names, installed: &Installed) -> Names {
    paths.retain(|path| !installed.keys().any(|it| file_name(it) == file_name(path)));
    paths
}

/// The packages that the installed headers and .pc files call for.
pub fn of_users(trial: &Trial, installed: &Installed) -> Result<Names> {
    let mut paths = Names::new();
    for (_, module) in installed.iter().filter(|it| it.0.ends_with(".pc")) {
        let field = |name| matches(&text_of(module), &format!("(?m)^{name}:(.*)")).join(" ");
        let required = field(r"Requires(?:\.private)?").replace(',', " ");
        paths.extend(required.split_whitespace().map(|it| format!("{it}.pc")));
        paths.extend(field("Libs").split([' ', ',']).filter_map(linked_file));
    }
    let mut paths = without_own(paths, installed);

    let headers = installed
        .iter()
        .filter(|it| it.0.starts_with("usr/include/"));
    let mut headers = Vec::from_iter(headers.map(|it| it.1));
    let folders = BTreeSet::from_iter(headers.iter().copied().filter_map(|it| it.parent()));
    let quoted = folders.iter().map(|it| format!("-iquote{}", it.display()));
    let include = trial.path("installed/usr/include");
    headers.truncate(MAX_SCANNED_HEADERS);
    let scan = cmd!("g++ -x c++ -M -MG -w -I {include} {quoted...} {headers...}");
    let listing = trial.sysroot.enter(scan).capture()?.stdout;
    let listing = String::from_utf8_lossy(&listing);
    paths.extend(foreign_files(&listing, trial));
    // One that was not found may be in a folder that the build had a flag for.
    for name in listing
        .split_whitespace()
        .filter(|it| !it.starts_with('/') && it.contains(".h"))
    {
        let places = [Path::new("/"), &trial.path("root")].map(|it| {
            format!(
                "{}/usr/include/*/{}",
                it.display(),
                glob::Pattern::escape(name)
            )
        });
        let found = places
            .iter()
            .flat_map(|it| glob::glob(it).into_iter().flatten().flatten());
        let found = Names::from_iter(found.map(|it| it.display().to_string()));
        let is_own = installed.keys().any(|it| it.ends_with(&format!("/{name}")));
        paths.extend(
            found
                .first()
                .filter(|_| found.len() == 1 && !is_own)
                .cloned(),
        );
    }
    packages(trial, &paths)
}
