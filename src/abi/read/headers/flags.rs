//! The compiler flags that a tree's headers need.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{Request, pkg_config};
use crate::debian::deb::Deb;
use crate::gpu;
use crate::sys::files;

const MAX_CONFIG_BYTES: u64 = 1 << 20;
const PREFIXES: [&str; 3] = ["usr", "usr/local", ""];

/// Those of the named folders that exist under any prefix, each after its multiarch folder.
pub fn folders(root: &Path, triplet: Option<&str>, names: &[&str]) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for prefix in PREFIXES {
        for folder in names.iter().map(|name| root.join(prefix).join(name)) {
            if !folder.is_symlink() {
                found.extend(triplet.map(|triplet| folder.join(triplet)));
                found.push(folder);
            }
        }
    }
    found.retain(|folder| folder.is_dir());
    found
}

pub fn include_folders(root: &Path, triplet: Option<&str>) -> Vec<PathBuf> {
    folders(root, triplet, &["include"])
}

pub fn library_folders(root: &Path, triplet: Option<&str>) -> Vec<PathBuf> {
    folders(root, triplet, &["lib", "lib64"])
}

/// Where the host has the headers of a target.
pub fn host_folders(triplet: &str) -> [PathBuf; 2] {
    let usr = Path::new("/usr");
    [
        usr.join("include").join(triplet),
        usr.join(triplet).join("include"),
    ]
}

fn has_c_library(folders: &[PathBuf]) -> bool {
    folders.iter().any(|it| it.join("bits").is_dir())
}

pub fn host_has_c_library(triplet: Option<&str>) -> bool {
    triplet.is_none_or(|it| has_c_library(&host_folders(it)))
}

fn last_matching(pattern: String) -> Option<PathBuf> {
    glob::glob(&pattern).ok()?.flatten().last()
}

/// Those of the target, of the tree and of its dependencies, and then the request's own.
pub fn all(request: &Request) -> Vec<String> {
    let (root, triplet) = (&request.root, request.triplet.as_deref());
    let sysroot = request.options.sysroot.as_deref();
    let option = |option: &str, folder: &Path| format!("{option}{}", folder.display());
    // Debian builds all programs so, and Qt's headers insist on it.
    let mut flags = vec!["-fPIC".to_owned()];
    let own = include_folders(root, triplet);
    flags.extend(own.iter().map(|it| option("-I", it)));
    let declared = [pkg_config::flags(request), cmake_folders(root, triplet)].concat();
    flags.extend(rooted(root, sysroot, &declared));
    let others = sysroot.map_or(Vec::new(), |it| include_folders(it, triplet));
    let is_hosted = host_has_c_library(triplet);
    if let Some(triplet) = triplet {
        flags.push(format!("--target={triplet}"));
        for folder in &others {
            let folder = glob::Pattern::escape(&folder.to_string_lossy());
            let standard = last_matching(format!("{folder}/c++/[0-9]*"));
            flags.extend(standard.map(|it| option("-cxx-isystem", &it)));
        }
        // Without the target's C library, clang's own stdint.h and stddef.h still serve.
        if !is_hosted && !has_c_library(&others) {
            flags.push("-ffreestanding".to_owned());
        }
        // GCC has headers that clang lacks, such as omp.h and quadmath.h.
        let gcc = last_matching(format!("/usr/lib/gcc/{triplet}/*/include"));
        flags.extend(gcc.map(|it| option("-idirafter", &it)));
    }
    // A C library must come after the headers of C++ and of the compiler, which extend it.
    let place = if is_hosted { "-isystem" } else { "-idirafter" };
    flags.extend(others.iter().map(|it| option(place, it)));
    flags.extend(rooted(root, sysroot, &request.options.flags));
    stand_in_for_toolchains(&mut flags, sysroot);
    // Only a folder means the same when it is named again.
    let is_folder = |flag: &str| flag.starts_with("-I/") || flag.starts_with("-isystem/");
    let mut seen = std::collections::HashSet::new();
    flags.retain(|flag| !is_folder(flag) || seen.insert(flag.clone()));
    flags
}

/// libclang cannot take a flag such as `-fsycl`, and gets the macros and headers that it would bring.
fn stand_in_for_toolchains(flags: &mut Vec<String>, sysroot: Option<&Path>) {
    for api in gpu::APIS.values() {
        let count = flags.len();
        flags.retain(|it| !api.example_cxxflags.contains(it));
        if flags.len() == count {
            continue;
        }
        flags.extend(api.header_flags.clone());
        for root in sysroot.into_iter().chain([Path::new("/")]) {
            let root = glob::Pattern::escape(&root.to_string_lossy());
            let patterns = api.toolchain.values().flat_map(|it| &it.include_folder);
            let found = patterns
                .filter_map(|it| last_matching(format!("{}/{it}", root.trim_end_matches('/'))));
            flags.extend(found.map(|it| format!("-idirafter{}", it.display())));
        }
    }
}

/// The flags that packages' headers need, since they depend on a toolchain.
pub fn toolchain_flags(debs: &[&Deb]) -> Vec<String> {
    let is_named = |name: &str| {
        debs.iter()
            .any(|deb| deb.depends().concat().iter().any(|it| it.name == name))
    };
    let of_compiler = gpu::toolchain_among(is_named).map(|it| &it.0.example_cxxflags);
    let mut apis = gpu::APIS.values();
    // The headers of CUDA and of HIP define the same names.
    let of_headers = apis.find(|it| it.header_packages.iter().any(|name| is_named(name)));
    of_compiler
        .into_iter()
        .chain(of_headers.map(|it| &it.header_flags))
        .flatten()
        .cloned()
        .collect()
}

/// The include folders that the tree's CMake configs give their targets.
fn cmake_folders(root: &Path, triplet: Option<&str>) -> Vec<String> {
    let tops = folders(root, triplet, &["lib", "lib64", "share"]).into_iter();
    let entries = tops.flat_map(|it| WalkDir::new(it).max_depth(3).sort_by_file_name());
    let is_config = |it: &walkdir::DirEntry| it.path().extension() == Some("cmake".as_ref());
    let mut flags = Vec::new();
    for config in entries.flatten().filter(is_config) {
        let text = files::read_lossy(config.path(), MAX_CONFIG_BYTES).unwrap_or_default();
        let lines = text.lines().filter(|it| it.contains("INCLUDE_DIR"));
        let items = lines.flat_map(|it| it.split(['"', ';', ' ', '(', ')', '>']));
        // Whatever variable stands for the prefix, the folder is under `include`.
        let named = items.filter_map(|it| Some(it.split_once("/include/")?.1));
        let named = named.filter(|it| !it.contains('$'));
        flags.extend(named.map(|it| format!("-I/usr/include/{it}")));
    }
    flags
}

/// The options that decide which headers are read, and whose values may be words of their own.
pub const PREPROCESSOR_OPTIONS: [&str; 6] = ["-I", "-isystem", "-iquote", "-idirafter", "-D", "-U"];

/// The flags, with each of those options and its value as one word.
pub fn joined(words: impl IntoIterator<Item = String>) -> impl Iterator<Item = String> {
    let mut words = words.into_iter();
    std::iter::from_fn(move || match words.next()? {
        option if PREPROCESSOR_OPTIONS.contains(&option.as_str()) => {
            Some(option + &words.next().unwrap_or_default())
        }
        flag => Some(flag),
    })
}

/// The include folder that a flag adds.
pub fn named_folder(flag: &str) -> Option<&str> {
    flag.strip_prefix("-isystem").or(flag.strip_prefix("-I"))
}

/// Joins options to their values, and moves include folders into the trees that have them.
pub fn rooted(root: &Path, sysroot: Option<&Path>, flags: &[String]) -> Vec<String> {
    let mut result = Vec::new();
    for flag in joined(flags.iter().cloned()) {
        let folder = named_folder(&flag);
        let trees = [("-I", Some(root)), ("-isystem", sysroot)].into_iter();
        let moved = trees.filter_map(|(option, tree)| {
            let inside = tree?.join(folder?.trim_start_matches('/'));
            let flag = format!("{option}{}", inside.display());
            inside.is_dir().then_some(flag)
        });
        match Vec::from_iter(moved) {
            moved if moved.is_empty() => result.push(flag),
            moved => result.extend(moved),
        }
    }
    result
}
