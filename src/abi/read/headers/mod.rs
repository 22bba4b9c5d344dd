//! What the headers of an installed tree declare, read with libclang.
//!
//! libclang runs in a child process of ours: a header that crashes it ends only the child, and
//! two trees can be read at once.

mod body;
mod classes;
mod collect;
mod copies;
mod defaults;
mod entities;
mod expansion;
mod flags;
mod folders;
mod guarded;
mod languages;
mod macros;
mod omissions;
mod outcome;
pub mod pkg_config;
mod probes;
mod prototype;
mod rounds;
mod scopes;
mod switched_off;
mod switches;
mod templates;
mod text;
mod types;
mod unit;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

pub use self::copies::link_copies;
pub use self::flags::{
    PREPROCESSOR_OPTIONS, host_has_c_library, joined, named_folder, toolchain_flags,
};
pub use self::text::bare_code;
use crate::abi::api::Api;
use crate::abi::release::Coverage;
use crate::abi::rules::{Override, Rule, overriding};
use crate::debian::target;
use crate::sys::error::{Error, Result};
use crate::sys::files::{self, IoContext};
use crate::sys::process::{Run, failed_with, tool};
use crate::sys::sandbox::{self, Sandbox};
use crate::sys::{children, ui};

const EXTENSIONS: [&str; 8] = ["h", "H", "hh", "hpp", "hxx", "h++", "inl", "tcc"];

/// The child's job that is `serve`.
pub const JOB: &str = "read-headers";

/// Where a sandbox must have the tree whose headers are read in it.
pub const SANDBOXED_TREE: &str = "/.packages";
/// And where it must have the folder that holds `Options::sysroot`.
pub const SANDBOXED_SYSROOTS: &str = "/.sysroots";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    /// Globs. When there are any, only the headers that match are public.
    pub public: Vec<String>,
    /// Globs of headers that are no part of the ABI.
    pub private: Vec<String>,
    /// Compiler flags, after those of the tree's pkg-config files.
    pub flags: Vec<String>,
    /// Those that keep a rule from leaving a header out.
    pub overrides: Vec<Override>,
    /// The packages have development links to libraries that are not among them.
    pub has_other_libraries: bool,
    /// Leave the widths of `time_t` and `off_t` as the compiler has them.
    pub default_widths: bool,
    /// The exports that do not tell whose a header is: weak ones, and those of a private version.
    pub incidental: BTreeSet<String>,
    /// The archive holds these very packages, so programs are built with no more than it has.
    pub is_published: bool,
    /// Files that headers include, and that no package in their suite ships.
    pub uninstalled: BTreeSet<String>,
    /// Return as soon as a file is missing, since it can be fetched.
    pub stops_at_missing_file: bool,
    /// Fill in `Headers::switched_off` and `Headers::out_of_reach`.
    pub explains_missing: bool,
    /// A tree of other packages' headers, which go before the host's.
    pub sysroot: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Headers {
    /// Every header in the tree, by the name that `Origin::header` holds.
    pub files: BTreeMap<String, Header>,
    pub api: Api,
    /// The exports that public headers declare, C++ vtables and template instances included.
    pub declared: BTreeSet<String>,
    /// Other exports, which a public header names where the compiler did not look.
    pub mentioned: BTreeSet<String>,
    /// Other exports, which only private headers name.
    pub private: BTreeSet<String>,
    /// Other exports, which are private members that no program can call.
    pub private_members: BTreeSet<String>,
    /// Declared symbols that are not exported, each with a macro that turns its declaration off.
    pub switched_off: BTreeMap<String, String>,
    /// Those that no program can name: members that are not public, and names that a macro has taken.
    pub out_of_reach: BTreeSet<String>,
    /// The files that `#include` lines name, and that the compiler did not find.
    pub missing: BTreeSet<String>,
    /// Those of them that are the project's own: named in quotes, or in one of its folders.
    pub own_missing: BTreeSet<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    /// Relative to the root.
    pub path: PathBuf,
    pub coverage: Coverage,
    /// The `#include` lines that the compiler followed.
    pub includes: Vec<Include>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Include {
    /// As written.
    pub name: String,
    pub line: u32,
    pub target: Target,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    /// Relative to the root.
    InTree(PathBuf),
    OnHost(PathBuf),
    Missing,
}

#[derive(Serialize, Deserialize)]
pub struct Request {
    root: PathBuf,
    /// A sandbox has no dpkg to ask for these three.
    triplet: Option<String>,
    is_32_bit: bool,
    is_big_endian: bool,
    /// Each header's path under the root, by name, and whether it is public.
    headers: BTreeMap<String, (PathBuf, bool)>,
    exports: BTreeSet<String>,
    options: Options,
    ui: ui::Options,
}

impl Request {
    fn is_cxx(&self) -> bool {
        self.exports.iter().any(|it| it.starts_with("_Z"))
    }

    fn may_omit(&self, rule: Rule, header: &str) -> bool {
        overriding(&self.options.overrides, rule, header).is_none_or(|it| it.sets_aside)
    }
}

impl Options {
    /// Has these headers read, whatever a rule says of them.
    pub fn keep(&mut self, subject: &str, rules: &[Rule]) {
        self.overrides.extend(rules.iter().map(|rule| Override {
            rule: *rule,
            subject: subject.to_owned(),
            sets_aside: false,
            reason: String::new(),
        }));
    }
}

impl Headers {
    /// The public headers that could not be read, each with the error.
    pub fn unread(&self) -> impl Iterator<Item = (&String, &String)> {
        let files = self.files.iter();
        files.filter_map(|(name, it)| Some((name, it.coverage.error()?)))
    }

    /// For each header by name, those of the tree that it includes or, if `inverted`, that include it.
    pub fn inclusions(&self, inverted: bool) -> BTreeMap<&String, Vec<&String>> {
        let names = BTreeMap::from_iter(self.files.iter().map(|(name, it)| (&it.path, name)));
        let mut edges: BTreeMap<_, Vec<_>> = self.files.keys().map(|it| (it, Vec::new())).collect();
        for (name, header) in &self.files {
            for include in &header.includes {
                if let Target::InTree(path) = &include.target
                    && let Some(other) = names.get(path)
                {
                    let (from, to) = match inverted {
                        true => (*other, name),
                        false => (name, *other),
                    };
                    edges.entry(from).or_default().push(to);
                }
            }
        }
        edges
    }
}

/// The file that an error says was not found.
pub fn missing_file(error: &str) -> Option<&str> {
    error.split_once("' file not found")?.0.rsplit('\'').next()
}

/// Parses the headers under `root` for a Debian architecture. `exports` are the symbol names of
/// the tree's libraries, which tell whether a `.h` file is C or C++.
pub fn read(
    root: &Path,
    architecture: &str,
    exports: BTreeSet<String>,
    options: &Options,
    sandbox: Option<&Sandbox>,
) -> Result<Headers> {
    let root = root.canonicalize().doing("find", root)?;
    let triplet = target::multiarch(architecture)?;
    let (public, private) = (patterns(&options.public)?, patterns(&options.private)?);
    let mut headers = BTreeMap::new();
    for (name, path) in find(&root, triplet.as_deref())? {
        let is_public = (public.is_empty() || matches(&public, &path)) && !matches(&private, &path);
        headers.insert(name, (path, is_public));
    }
    if headers.is_empty() {
        return Ok(Headers::default());
    }
    if !public.is_empty() && !headers.values().any(|(path, _)| matches(&public, path)) {
        let globs = options.public.join("`, `");
        let hint = crate::sys::error::suggest(&options.public[0], headers.keys().take(30));
        return Err(Error::input(format!("no header matches `{globs}`")).hint(hint));
    }
    let mut options = options.clone();
    if let Some(sysroot) = options.sysroot.as_mut().filter(|_| sandbox.is_some()) {
        *sysroot = Path::new(SANDBOXED_SYSROOTS).join(sysroot.file_name().unwrap_or_default());
    }
    let request = Request {
        root: sandbox.map_or(root, |_| SANDBOXED_TREE.into()),
        triplet,
        is_32_bit: target::is_32_bit(architecture)?,
        is_big_endian: target::is_big_endian(architecture)?,
        headers,
        exports,
        options,
        ui: ui::options(),
    };
    // The compiler needs hundreds of megabytes for C++, so two such trees take turns.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = request.is_cxx().then(|| TURN.lock());
    ask_child(&request, sandbox)
}

fn ask_child(request: &Request, sandbox: Option<&Sandbox>) -> Result<Headers> {
    let folder = files::temporary_dir()?;
    let path = folder.path().join("request.json");
    std::fs::write(&path, ui::json(request)?).doing("write", &path)?;
    let mut command = match sandbox {
        Some(sandbox) => sandbox.command(sandbox::OWN_PROGRAM),
        // This path still leads to us after an upgrade has replaced the program's file.
        None => tool("/proc/self/exe"),
    };
    command.envs(sandbox.map(|_| ("LD_LIBRARY_PATH", sandbox::TOOL_LIBRARIES)));
    if sandbox.is_some() || std::env::var_os("LIBCLANG_PATH").is_none() {
        command.envs(newest_libclang().map(|folder| ("LIBCLANG_PATH", folder)));
    }
    // The compiler's many small allocations otherwise cost a page fault for each 4 kB.
    command.env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1");
    command.stdin(std::fs::File::open(&path).doing("read", &path)?);
    let output = command.args([children::MARK, JOB]).capture()?;
    ui::detail(String::from_utf8_lossy(&output.stderr).trim_end());
    match serde_json::from_slice::<Result<Headers, String>>(&output.stdout) {
        Ok(Ok(headers)) => Ok(headers),
        Ok(Err(cause)) => Err(Error::host(format!("cannot read headers: {cause}"))
            .hint("install libclang-dev, or name libclang's folder in LIBCLANG_PATH")),
        Err(_) => Err(failed_with(&command, &output).note("it was parsing headers")),
    }
}

/// Debian's newest libclang that has its own headers. The loader's search would walk all of /usr.
fn newest_libclang() -> Option<PathBuf> {
    let mut folders = (10..100).rev().map(|it| format!("/usr/lib/llvm-{it}/lib"));
    let holds = |folder: &str, pattern: &str| {
        glob::glob(&format!("{folder}/{pattern}")).is_ok_and(|mut it| it.next().is_some())
    };
    let found =
        folders.find(|it| holds(it, "libclang.so*") && holds(it, "clang/*/include/stddef.h"));
    found.map(PathBuf::from)
}

/// The child's side of `read`.
pub fn serve() -> Result<()> {
    let mut request: Request = serde_json::from_reader(std::io::stdin().lock())
        .map_err(|cause| Error::input(format!("the input is no request: {cause}")))?;
    ui::configure(request.ui);
    request.options.flags = flags::all(&request);
    ui::detail(format!("Header flags: {}", request.options.flags.join(" ")));
    let answer = serde_json::to_string(&languages::parse_all(&request));
    ui::print(&answer.map_err(|cause| Error::host(cause.to_string()))?)
}

pub fn patterns(globs: &[String]) -> Result<Vec<glob::Pattern>> {
    let compile = |glob: &String| {
        glob::Pattern::new(glob.trim_matches('/'))
            .map_err(|cause| Error::input(format!("`{glob}` is no glob: {}", cause.msg)))
    };
    globs.iter().map(compile).collect()
}

/// A glob may name the end of a header's path, or of a folder that holds it.
pub fn matches(patterns: &[glob::Pattern], path: &Path) -> bool {
    path.ancestors().any(|path| {
        let mut tails = (0..path.iter().count()).map(|skip| path.iter().skip(skip));
        tails.any(|tail| {
            let tail: PathBuf = tail.collect();
            patterns.iter().any(|pattern| pattern.matches_path(&tail))
        })
    })
}

/// The tree's headers, each by its name and with its path under the root.
fn find(root: &Path, triplet: Option<&str>) -> Result<BTreeMap<String, PathBuf>> {
    let mut headers = BTreeMap::new();
    let mut folders = flags::include_folders(root, triplet);
    folders.extend(flags::library_folders(root, triplet));
    let mut seen = BTreeSet::new();
    for folder in folders {
        for entry in WalkDir::new(&folder).sort_by_file_name() {
            let entry = entry.doing("list", &folder)?;
            let name = entry.path().strip_prefix(&folder).unwrap_or(entry.path());
            let path = entry.path().strip_prefix(root).unwrap_or(entry.path());
            let is_header = || match name.extension() {
                Some(extension) => EXTENSIONS.iter().any(|known| extension == *known),
                None => {
                    files::read_lossy(entry.path(), 1 << 20).is_ok_and(|it| text::is_source(&it))
                }
            };
            let is_included =
                path.iter().any(|part| part == "include") && entry.file_type().is_file();
            if is_included && is_header() && seen.insert(path.to_owned()) {
                let is_taken = headers.contains_key(&name.display().to_string());
                let name = if is_taken { path } else { name };
                headers.insert(name.display().to_string(), path.to_owned());
            }
        }
    }
    Ok(headers)
}

/// The version that the tree's .pc files state.
pub fn stated_version(root: &Path, architecture: &str) -> Option<String> {
    let triplet = target::multiarch(architecture).ok()?;
    let mut modules = pkg_config::modules(root, triplet.as_deref()).into_values();
    modules.find_map(|it| pkg_config::read(&it).remove("version"))
}
