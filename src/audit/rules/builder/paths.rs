//! No library opens a path of the folders that it was built in, and no config names one.

use std::path::{Path, PathBuf};

use crate::abi::names::is_in;
use crate::audit::code::texts::{Mention, Tracer};
use crate::audit::debug_info::DebugInfo;
use crate::audit::finding::{Finding, Rule};
use crate::audit::loaded::Loaded;
use crate::audit::package::{Package, file_name, merged};
use crate::audit::rules::loading::opens::loads_library;
use crate::audit::set::Set;

const RULE: Rule = Rule::BuildPath;
/// Where builders work, whatever they build.
const BUILDERS: &str = "build builds builddir buildd <<PKGBUILDDIR>> <<BUILDDIR>>";
/// Where anybody may work, and where programs keep things too.
const SHARED: &str = "home root tmp mnt srv work workspace scratch src data media opt var";
/// The lines of a config that hand nothing on to its users.
const ASIDE: [&str; 7] = [
    "message",
    "description:",
    "url:",
    "if(",
    "elseif(",
    "execute_process",
    "file(write",
];
const OPENERS: &str = "fopen fopen64 freopen freopen64 open open64 __open_2 __open64_2 opendir scandir scandir64 chdir execv execve \
    execvp execl execlp popen system gzopen gzopen64 sqlite3_open sqlite3_open_v2 H5Fopen g_file_get_contents g_fopen g_dir_open \
    g_mapped_file_new g_file_new_for_path xmlReadFile xmlParseFile cuModuleLoad hipModuleLoad";

/// Tells the paths that lead into a build.
pub struct Builds<'a> {
    /// The folders of this one, as far as they are known.
    pub known: &'a [PathBuf],
    pub source: &'a str,
}

impl Builds<'_> {
    pub fn hold(&self, text: &str) -> bool {
        let names = Vec::from_iter(text.split('/').filter(|it| !it.is_empty()));
        let [top, rest @ ..] = &names[..] else {
            return false;
        };
        let is_of_build = |name: &&str| {
            let version = name
                .strip_prefix(self.source)
                .and_then(|it| it.strip_prefix(['-', '_']));
            let is_scratch = name
                .trim_start_matches('.')
                .strip_prefix("tmp")
                .is_some_and(|it| it.len() >= 6 && !it.contains("XXX"));
            version.is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()))
                || name.starts_with("obj-") && name.contains("-linux-")
                || *top == "tmp" && is_scratch
                || *top != "var" && *top != "opt" && is_in(name, "build _build builddir src debian")
        };
        text.starts_with('/')
            && (self.known.iter().any(|it| Path::new(text).starts_with(it))
                || is_in(top, BUILDERS) && !rest.is_empty()
                || (is_in(top, SHARED) || text.starts_with("/usr/src/"))
                    && rest.iter().any(is_of_build))
    }
}

/// Unless another rule has found fault with the file.
pub fn in_configs(package: &Package, builds: &Builds, earlier: &[Finding]) -> Vec<Finding> {
    let is_broken = |path: &&Path| {
        earlier.iter().any(|it| {
            it.package == package.name()
                && it.subject == file_name(path)
                && it.severity == crate::audit::Severity::Error
                && it.rule != Rule::UnknownVersion
        })
    };
    let finding = |path: &Path| {
        let text = package.text(path);
        let is_aside = |line: &str| {
            ASIDE
                .iter()
                .any(|it| line.trim_start().to_lowercase().starts_with(it))
        };
        let mut lines = text
            .lines()
            .map(|it| it.split('#').next().unwrap_or_default())
            .zip(1..)
            .filter(|it| !is_aside(it.0));
        let (named, line) = lines.find_map(|(line, number)| {
            let words = line
                .split([' ', '\t', '"', ';', '(', ')'])
                .filter(|it| !it.contains("prefix-map="));
            let words = words
                .flat_map(|it| it.split(['=', ',', ':', '>']))
                .map(without_option);
            Some((words.into_iter().find(|it| builds.hold(it))?, number))
        })?;
        let message = format!(
            "/{}:{line} names {named}, which is on the machine that built it",
            path.display()
        );
        let fix = "name the installed path in its template, or put the build's own inside $<BUILD_INTERFACE:...>";
        Some(
            RULE.error(package.name(), file_name(path), message)
                .fix(fix),
        )
    };
    super::config_files(package)
        .into_iter()
        .filter(|it| !is_broken(it))
        .filter_map(finding)
        .collect()
}

fn without_option(word: &str) -> &str {
    let option = ["-I", "-L", "-isystem"]
        .iter()
        .find_map(|it| word.strip_prefix(it));
    option.unwrap_or(word).trim_matches(['\\', '\''])
}

fn opener(import: &str) -> Option<usize> {
    let is_of_stream = import.contains("filebuf") && import.contains("4open")
        || import.contains("fstreamI") && (import.contains("EC1E") || import.contains("4open"));
    match import {
        _ if is_of_stream
            || is_in(
                import,
                "openat openat64 __openat_2 dlmopen posix_spawn cuModuleLoad hipModuleLoad",
            ) =>
        {
            Some(1)
        }
        _ => (is_in(import, OPENERS) || loads_library(import)).then_some(0),
    }
}

pub fn opened(set: &Set, loaded: &Loaded, builds: &Builds) -> Vec<Finding> {
    let binary = loaded.binary;
    let may_open = (binary.elf.is_shared_object || binary.is_command())
        && binary
            .elf
            .imports
            .iter()
            .any(|it| opener(&it.name).is_some());
    let Some(code) = may_open.then(|| binary.code().ok()).flatten() else {
        return Vec::new();
    };
    let mut tracer = None;
    let debug = || DebugInfo::of(set, binary);
    let is_unusual = |text: &str| {
        text.strip_prefix('/')
            .and_then(|it| it.split_once('/'))
            .is_some_and(|it| is_in(it.0, "home root tmp mnt work"))
    };
    let was_compiled_in = |text: &str| {
        debug()
            .sources
            .iter()
            .any(|it| it.folder.matches('/').count() > 1 && Path::new(text).starts_with(&it.folder))
    };
    let mentions = code.mentions(|it| it.starts_with('/'));
    let is_of_build =
        |it: &&Mention| builds.hold(&it.text) || is_unusual(&it.text) && was_compiled_in(&it.text);
    let mut findings = Vec::new();
    for mention in mentions.iter().filter(is_of_build) {
        let Some(tracer) = tracer.get_or_insert_with(|| Tracer::new(code, opener)) else {
            break;
        };
        // `__FILE__` goes to many a logger that opens its log.
        let extension = mention.text.rsplit_once('.').map_or("", |it| it.1);
        let is_source = is_in(
            extension,
            "c cc cpp cxx C h hh hpp hxx inl tcc cu cuh rs go f f90 F90 y l m d",
        );
        let address = code.functions[mention.function].range.start;
        let (verb, sign) = match if is_source {
            tracer.direct_receiver(mention)
        } else {
            tracer.receiver(mention)
        } {
            Some(_) => {
                let is_installed = |it: &Mention| {
                    it.function == mention.function
                        && it.text.matches('/').count() > 2
                        && loaded
                            .closure
                            .holder(&merged(Path::new(&it.text)))
                            .is_some()
                };
                (
                    "opens",
                    mentions.iter().any(is_installed).then_some(
                        "the function also names an installed path, and may fall back on that",
                    ),
                )
            }
            None if !is_source && code.image.constructors.contains(&address) => {
                ("keeps", Some("it was not seen to be opened"))
            }
            None => continue,
        };
        let message = format!(
            "/{}: {} {verb} this path, which is on the machine that built it",
            binary.path.display(),
            debug().describe(address)
        );
        let finding = RULE.error(loaded.package.name(), &mention.text, message);
        findings.push(
            finding
                .fix("install the file, and compile in the installed path")
                .warning_if(sign),
        );
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::Builds;

    #[test]
    fn build_folders_are_told_from_those_of_a_running_program() {
        let builds = Builds {
            known: &["/a/b".into()],
            source: "foo",
        };
        for path in [
            "/a/b/k.cl",
            "/build/foo-x1Y2/data",
            "/home/ann/foo-1.2/k.cl",
            "/tmp/tmp.Ab3dE9/k",
            "/home/ann/foo/build/k",
            "/usr/src/foo-1.0/k",
        ] {
            assert!(builds.hold(path), "{path}");
        }
        for path in [
            "/a/bc",
            "/build",
            "/tmp/foo.log",
            "/tmp/tmpXXXXXX",
            "/home/%s/.foo",
            "/usr/share/foo-1.0/k",
            "/var/cache/foo/build",
            "build/k",
        ] {
            assert!(!builds.hold(path), "{path}");
        }
    }
}
