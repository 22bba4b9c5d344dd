//! What the programs of a trial ran and read, for build systems that do not tell.

use std::path::{Path, PathBuf};

use super::depends::{self, Names};
use super::trial::Trial;
use super::{file_name, is_among, pattern, starts_with_any, text_of};
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::{Run, cmd};

const SOURCE: &str = include_str!("witness.c");
const STAND_IN: &str = include_str!("../../render/dh/flavor-cc");

pub struct Call {
    pub program: String,
    pub folder: PathBuf,
    pub words: Vec<String>,
}

#[derive(Default)]
pub struct Seen {
    pub calls: Vec<Call>,
    /// Each with the name of the program that read it.
    read: Vec<(String, String)>,
}

/// The words that have the rest of a command line run under the witness and the stand-ins for the compilers.
pub fn prefix(trial: &Trial, dropped: &[String]) -> Result<Vec<String>> {
    let [source, library, log, stand_in, compilers] = [
        "witness.c",
        "witness.so",
        "witnessed",
        "flavor-cc",
        "compilers",
    ]
    .map(|it| trial.path(it));
    if !library.exists() {
        files::write(&source, SOURCE)?;
        files::write_with_mode(&stand_in, STAND_IN, 0o755)?;
        let define = format!("-DLOG={log:?}");
        let compile = cmd!(
            "gcc -shared -fPIC -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS -U_TIME_BITS {define} -o {library} {source} -ldl"
        );
        trial.sysroot.enter(compile).run()?;
    }
    let preload = format!("LD_PRELOAD={}", library.display());
    let [stand_in, compilers] = [stand_in, compilers].map(|it| it.display().to_string());
    let words = [
        "env",
        &preload,
        "ASAN_OPTIONS=verify_asan_link_order=0",
        &stand_in,
        &compilers,
        "force",
        &dropped.join(" "),
    ];
    Ok(words.map(str::to_owned).into())
}

impl Call {
    pub fn value_of(&self, option: &str) -> Option<&str> {
        let mut rest = self.words.iter().skip_while(|it| *it != option);
        rest.nth(1).map(String::as_str)
    }

    pub fn has(&self, word: &str) -> bool {
        self.words.iter().any(|it| it == word)
    }

    /// Those of its arguments that end in one of these ways.
    pub fn files(&self, endings: &str) -> impl Iterator<Item = PathBuf> {
        let is_such = move |it: &&String| {
            !it.starts_with('-')
                && it
                    .rsplit_once('.')
                    .is_some_and(|it| is_among(it.1, endings))
        };
        self.words.iter().filter(is_such).map(|it| self.path(it))
    }

    pub fn path(&self, word: &str) -> PathBuf {
        Path::new("/").join(crate::debian::deb::resolve(
            &self.folder.join("."),
            &self.folder.join(word),
        ))
    }
}

impl Seen {
    /// All since the last time.
    pub fn take(trial: &Trial) -> Result<Self> {
        let (log, mut seen) = (trial.path("witnessed"), Self::default());
        for record in text_of(&log).split('\x1e') {
            match Vec::from_iter(record.split('\x1f'))[..] {
                [program, path] => seen.read.push((file_name(program).into(), path.into())),
                [program, folder, ref words @ ..] => seen.calls.push(Call {
                    program: program.into(),
                    folder: folder.into(),
                    words: words.iter().map(|it| (*it).to_owned()).collect(),
                }),
                _ => {}
            }
        }
        files::remove(&log).map(|()| seen)
    }

    /// The calls of compilers, with upstream's own arguments.
    pub fn compilations(&self) -> impl Iterator<Item = &Call> {
        let is_stand_in = |word: &String| {
            Path::new(word)
                .parent()
                .is_some_and(|it| it.ends_with("compilers"))
        };
        let is_shell = |call: &Call| call.program.ends_with("sh");
        self.calls
            .iter()
            .filter(move |it| is_shell(it) && it.words.get(1).is_some_and(is_stand_in))
    }

    /// The headers and libraries that were used, and then the programs and their data.
    pub fn used(&self, trial: &Trial) -> [Names; 2] {
        let (mut direct, mut others) = (Names::new(), Names::new());
        let of_tools = pattern(
            r"\.pc$|/share/(aclocal|xml|sgml|perl5|vala[^/]*|gir-[^/]*|gtk-doc)/|/perl5/|-packages/",
        );
        let of_pkg_config = self
            .calls
            .iter()
            .filter(|it| file_name(&it.program).starts_with("pkg"));
        let asked = Names::from_iter(
            of_pkg_config
                .flat_map(|it| &it.words)
                .flat_map(|it| it.split([' ', ',', '>', '=']))
                .map(str::to_owned),
        );
        for (program, path) in &self.read {
            let is_compilers = starts_with_any(program, "cc1 f951 clang");
            // aclocal reads all macros, and pkg-config may read all modules.
            let module = file_name(path).strip_suffix(".pc");
            let is_search = path.ends_with(".m4") && program != "m4"
                || module.is_some_and(|it| !asked.contains(it));
            if is_compilers && !path.contains(".so") {
                direct.insert(path.clone());
            } else if of_tools.is_match(path) && !is_search {
                others.insert(path.clone());
            }
        }
        for call in &self.calls {
            let script = call.words.get(1).filter(|it| it.contains("/usr/bin/"));
            others.extend(script.into_iter().chain([&call.program]).cloned());
        }
        for call in self.compilations() {
            let libraries = call
                .words
                .iter()
                .filter(|it| it.starts_with("-l") || it.starts_with('/') && it.contains("/lib"));
            direct.extend(libraries.flat_map(|it| depends::foreign_files(it, trial)));
        }
        [direct, others].map(|all| all.into_iter().filter(|it| !trial.is_own(it)).collect())
    }
}
