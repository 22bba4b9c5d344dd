//! The flags of a tree's .pc files. pkg-config itself refuses a file whose `Requires` are not installed.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use super::{Request, flags};
use crate::gpu;
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::{Run, cmd};

const MAX_BYTES: u64 = 1 << 20;
/// A package's file may not make the compiler load or write anything.
const SAFE: [&str; 7] = [
    "-I", "-D", "-U", "-isystem", "-std=", "-pthread", "-fshort-",
];

/// The tree's .pc files by the names of their modules.
pub fn modules(root: &Path, triplet: Option<&str>) -> BTreeMap<String, PathBuf> {
    let folders = flags::folders(root, triplet, &["lib", "lib64", "share"]).into_iter();
    let paths = folders
        .flat_map(|it| files::list_with_extension(&it.join("pkgconfig"), "pc").unwrap_or_default());
    BTreeMap::from_iter(paths.filter_map(|it| Some((it.file_stem()?.display().to_string(), it))))
}

/// The `Cflags` of the tree's modules and of all that they require.
pub fn flags(request: &Request) -> Vec<String> {
    let (triplet, sysroot) = (request.triplet.as_deref(), &request.options.sysroot);
    let own = modules(&request.root, triplet);
    let others = sysroot.as_ref().map(|it| modules(it, triplet));
    let (mut pending, mut seen) = (VecDeque::from_iter(own.keys().cloned()), BTreeSet::new());
    let mut flags = Vec::new();
    while let Some(module) = pending.pop_front() {
        if !seen.insert(module.clone()) {
            continue;
        }
        let cflags = match own.get(&module).or_else(|| others.as_ref()?.get(&module)) {
            Some(path) => {
                let mut fields = read(path);
                let mut field = |name: &str| fields.remove(name).unwrap_or_default();
                let required = [field("requires"), field("requires.private")].join(" ");
                let words = required.split([' ', '\t', ',']);
                let names = words.filter(|it| it.starts_with(char::is_alphabetic));
                pending.extend(names.map(str::to_owned));
                field("cflags")
            }
            // One that the host lacks too shows up as a header that cannot be read.
            None => of_host(&module, triplet).unwrap_or_default(),
        };
        flags.extend(flags::joined(shlex::split(&cflags).unwrap_or_default()));
    }
    let mut defined = BTreeSet::new();
    let is_of_api = |flag: &String| {
        gpu::APIS
            .values()
            .any(|it| it.example_cxxflags.contains(flag))
    };
    flags.retain(|flag| SAFE.iter().any(|safe| flag.starts_with(safe)) || is_of_api(flag));
    flags.retain(|flag| match flag.strip_prefix("-D") {
        Some(definition) => defined.insert(definition.split('=').next().map(str::to_owned)),
        None => true,
    });
    flags
}

fn of_host(module: &str, triplet: Option<&str>) -> Result<String> {
    let folder = triplet.map(|it| format!("--with-path=/usr/lib/{it}/pkgconfig"));
    cmd!("pkg-config {folder...} --cflags {module}").read()
}

/// The fields of a .pc file by their lower-case names, with variables filled in.
pub fn read(path: &Path) -> BTreeMap<String, String> {
    let text = files::read_text(path, MAX_BYTES).unwrap_or_default();
    let folder = path.parent().unwrap_or(path);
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
