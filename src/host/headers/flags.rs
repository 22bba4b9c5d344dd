//! The compiler flags that a tree's headers need.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::host::files;
use crate::host::process::{Run, tool};

const MAX_PC_BYTES: u64 = 1 << 20;
const PREFIXES: [&str; 3] = ["usr", "usr/local", ""];

/// The multiarch folder's name, which clang also takes as a target.
fn triplet(architecture: &str) -> Option<&'static str> {
    Some(match architecture {
        "amd64" => "x86_64-linux-gnu",
        "x32" => "x86_64-linux-gnux32",
        "i386" => "i386-linux-gnu",
        "arm64" => "aarch64-linux-gnu",
        "armhf" => "arm-linux-gnueabihf",
        "armel" => "arm-linux-gnueabi",
        "ppc64el" => "powerpc64le-linux-gnu",
        "ppc64" => "powerpc64-linux-gnu",
        "s390x" => "s390x-linux-gnu",
        "riscv64" => "riscv64-linux-gnu",
        "loong64" => "loongarch64-linux-gnu",
        "mips64el" => "mips64el-linux-gnuabi64",
        "mipsel" => "mipsel-linux-gnu",
        _ => return None,
    })
}

/// Those of the named folders that exist under any prefix, each after its multiarch folder.
fn folders(root: &Path, architecture: &str, names: &[&str]) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for prefix in PREFIXES {
        for folder in names.iter().map(|name| root.join(prefix).join(name)) {
            if !folder.is_symlink() {
                found.extend(triplet(architecture).map(|triplet| folder.join(triplet)));
                found.push(folder);
            }
        }
    }
    found.retain(|folder| folder.is_dir());
    found
}

pub fn include_folders(root: &Path, architecture: &str) -> Vec<PathBuf> {
    folders(root, architecture, &["include"])
}

pub fn library_folders(root: &Path, architecture: &str) -> Vec<PathBuf> {
    folders(root, architecture, &["lib", "lib64"])
}

pub fn for_tree(root: &Path, architecture: &str) -> Result<Vec<String>> {
    let mut flags = Vec::new();
    if let Some(triplet) = triplet(architecture) {
        flags.push(format!("--target={triplet}"));
        // Without the target's C library, clang's own stdint.h and stddef.h still serve.
        let libc = [
            format!("/usr/include/{triplet}"),
            format!("/usr/{triplet}/include"),
        ];
        if !libc.iter().any(|it| Path::new(it).join("bits").is_dir()) {
            flags.push("-ffreestanding".to_owned());
        }
    }
    let folders = include_folders(root, architecture);
    flags.extend(folders.iter().map(|it| format!("-I{}", it.display())));
    flags.extend(from_pkg_config(root, architecture)?);
    Ok(flags)
}

/// pkg-config itself refuses a file whose `Requires` are not installed, so we read the tree's own.
fn from_pkg_config(root: &Path, architecture: &str) -> Result<Vec<String>> {
    let (mut flags, mut required, mut present) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for folder in folders(root, architecture, &["lib", "lib64", "share"]) {
        let folder = folder.join("pkgconfig");
        for path in files::list_with_extension(&folder, "pc").unwrap_or_default() {
            let Ok(text) = files::read_text(&path, MAX_PC_BYTES) else {
                continue;
            };
            let fields = pc_fields(&text, &folder);
            let field = |name: &str| fields.get(name).map_or("", String::as_str);
            flags.extend(shlex::split(field("cflags")).unwrap_or_default());
            let modules = [field("requires"), field("requires.private")].join(" ");
            let modules = modules.split([' ', ',']).map(str::to_owned);
            required.extend(modules.filter(|it| it.starts_with(char::is_alphabetic)));
            present.extend(path.file_stem().map(|it| it.display().to_string()));
        }
    }
    for module in required.difference(&present) {
        // One that the host lacks shows up as a header that does not parse.
        let answer = tool("pkg-config").args(["--cflags", module]).read();
        flags.extend(
            answer
                .ok()
                .and_then(|it| shlex::split(&it))
                .unwrap_or_default(),
        );
    }
    // A package's file may not make the compiler load or write anything.
    const SAFE: [&str; 7] = [
        "-I", "-D", "-U", "-isystem", "-std=", "-pthread", "-fshort-",
    ];
    let mut defined = BTreeSet::new();
    let mut flags = rooted(root, &flags);
    flags.retain(|flag| SAFE.iter().any(|safe| flag.starts_with(safe)));
    flags.retain(|flag| match flag.strip_prefix("-D") {
        Some(definition) => defined.insert(definition.split('=').next().map(str::to_owned)),
        None => true,
    });
    Ok(flags)
}

/// The fields of a .pc file by their lower-case names, with variables filled in.
fn pc_fields(text: &str, folder: &Path) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::from([("pcfiledir".to_owned(), folder.display().to_string())]);
    let mut fields = BTreeMap::new();
    for line in text.replace("\\\n", " ").lines() {
        let line = line.split('#').next().unwrap_or_default();
        let Some(at) = line.find([':', '=']) else {
            continue;
        };
        let mut pieces = line[at + 1..].trim().split("${");
        let mut value = pieces.next().unwrap_or_default().to_owned();
        for (name, rest) in pieces.filter_map(|piece| piece.split_once('}')) {
            if value.len() < 1 << 16 {
                value += variables.get(name).map_or("", String::as_str);
                value += rest;
            }
        }
        match line[at..].starts_with('=') {
            true => variables.insert(line[..at].trim().to_owned(), value),
            false => fields.insert(line[..at].trim().to_lowercase(), value),
        };
    }
    fields
}

/// Joins options to their values, and moves include folders into the tree where it has them.
pub fn rooted(root: &Path, flags: &[String]) -> Vec<String> {
    let mut result = Vec::new();
    let mut flags = flags.iter();
    while let Some(flag) = flags.next() {
        let mut flag = flag.clone();
        if ["-I", "-isystem", "-D", "-U"].contains(&flag.as_str()) {
            flag += flags.next().map_or("", String::as_str);
        }
        let folder = flag.strip_prefix("-isystem").or(flag.strip_prefix("-I"));
        match folder.map(|it| (it, root.join(it.trim_start_matches('/')))) {
            Some((_, inside)) if inside.is_dir() => result.push(format!("-I{}", inside.display())),
            _ => result.push(flag),
        }
    }
    result
}
