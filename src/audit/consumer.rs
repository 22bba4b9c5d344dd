//! Building a program against packages in a sandbox, as their users would. Answers come back only as text.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::gpu::Toolchain;
use crate::sys::error::Result;
use crate::sys::process::{Run, SYSTEM_PATH};
use crate::sys::sandbox::{Sandbox, TOOL_LIBRARIES};

const WRITE_PROGRAM: &str = "echo 'int main(void) { return 0; }' | tee main.c >main.cpp";
/// Libraries are kept though nothing calls them, and what they lack is judged elsewhere.
const LINK_FLAGS: [&str; 2] = ["-Wl,--no-as-needed", "-Wl,--allow-shlib-undefined"];
const TIME_LIMIT: &str = "120";

/// A tool's answer, or its complaint.
pub type Answer<T> = std::result::Result<T, String>;

pub struct Consumer<'a> {
    pub sandbox: &'a Sandbox,
    /// The GNU type of the packages' architecture, if that is not this host's.
    pub cross: Option<&'a str>,
    pub pkg_config_folders: Vec<PathBuf>,
    /// The one that the packages depend on, whose flags their CMake config may hand out.
    pub toolchain: Option<&'static Toolchain>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Targets<'a> {
    All,
    /// All, of a package that must be told its components.
    Of(&'a [String]),
    /// Only the one that is named after the package.
    Main,
}

/// What a CMake config gave a program.
pub struct Imported {
    pub needed: BTreeSet<String>,
    /// The paths in its `_INCLUDE_DIRS` variables.
    pub include_folders: Vec<PathBuf>,
    /// It offered a target or a variable to link.
    pub offers_libraries: bool,
    /// One of those is more than headers, or than a static library.
    pub offers_shared_library: bool,
    /// The command that compiles a program which uses all of it.
    pub compile_command: Vec<String>,
}

impl Consumer<'_> {
    /// The first of these programs that the sandbox lacks.
    pub fn missing_tool<'a>(&self, names: &[&'a str]) -> Option<&'a str> {
        let mut names = names.iter().copied();
        names.find(|it| !self.sandbox.has(&format!("/usr/bin/{it}")))
    }

    /// Runs a shell script with these arguments.
    fn ask<S: AsRef<str>>(&self, script: &str, arguments: &[S]) -> Result<Answer<String>> {
        let mut command = self.sandbox.command("timeout");
        command.args(["--kill-after=2", TIME_LIMIT, "sh", "-ec", script, "sh"]);
        command.args(arguments.iter().map(AsRef::as_ref));
        let folders = std::env::join_paths(&self.pkg_config_folders).unwrap_or_default();
        command.env("PKG_CONFIG_LIBDIR", folders).envs([
            ("LD_LIBRARY_PATH", TOOL_LIBRARIES),
            ("PKG_CONFIG_ALLOW_SYSTEM_CFLAGS", "1"),
            ("PKG_CONFIG_ALLOW_SYSTEM_LIBS", "1"),
        ]);
        if let Some(cross) = self.cross {
            command.envs([
                ("CC", format!("{cross}-gcc")),
                ("CXX", format!("{cross}-g++")),
            ]);
        } else if let Some(toolchain) = self.toolchain {
            let tools = [("CC", &toolchain.cc), ("CXX", &toolchain.cxx)];
            command.envs(tools.iter().filter_map(|it| Some((it.0, it.1.as_ref()?))));
            let folders = toolchain.tool_folder.iter();
            command.envs(folders.map(|it| ("PATH", format!("{it}:{SYSTEM_PATH}"))));
            command.envs(&toolchain.env);
        }
        let output = command.capture()?;
        Ok(match output.status.code() {
            Some(0) => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            Some(124) => Err(format!("it did not end in {TIME_LIMIT} seconds")),
            _ => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
        })
    }

    /// The compiler and linker flags of a .pc file.
    pub fn pkg_config(&self, file: &Path) -> Result<Answer<Vec<String>>> {
        let script = r#"pkg-config --print-errors --short-errors --cflags --libs "/$1""#;
        let answer = self.ask(script, &[file.to_string_lossy()])?;
        // D's compilers take `-L-lfoo` for the linker's `-lfoo`.
        Ok(answer.map(|text| {
            shlex::split(&format!(" {text}").replace(" -L-", " -")).unwrap_or_default()
        }))
    }

    /// Links a program with these flags, and returns the sonames that it needs.
    pub fn link(&self, flags: &[String]) -> Result<Answer<BTreeSet<String>>> {
        let script = format!(
            r#"{WRITE_PROGRAM}; {} -o main main.c {} "$@"; readelf -d main"#,
            self.cross.map_or("cc", |_| "$CC"),
            LINK_FLAGS.join(" ")
        );
        Ok(self.ask(&script, flags)?.map(|it| needed(&it)))
    }

    /// Finds a CMake package in `folder`, and links a program with each library that it offers.
    pub fn cmake(&self, name: &str, folder: &Path, targets: Targets) -> Result<Answer<Imported>> {
        let script = format!(
            r#"{WRITE_PROGRAM}; printf %s "$1" >CMakeLists.txt; shift
            cmake -S. -Bbuild -Wno-dev --log-level=ERROR "$@" >/dev/null
            cmake --build build -- --silent >/dev/null
            find build/programs -type f -exec readelf -d {{}} +
            sed 's/^/includes: /' build/includes; echo
            [ ! -e build/shared ] || echo 'shared: yes'
            sed -n 's/^ *"command": \(".*audit_user.*"\),$/command: \1/p' build/compile_commands.json"#
        );
        let arguments = [
            include_str!("consumer.cmake").to_owned(),
            format!("-DAUDITED={name}"),
            format!("-DAUDITED_FOLDER=/{}", folder.display()),
            format!("-DAUDITED_FLAGS={}", LINK_FLAGS.join(";")),
            match targets {
                Targets::Of(components) => format!("-DAUDITED_COMPONENTS={}", components.join(";")),
                _ => "-DAUDITED_COMPONENTS=".to_owned(),
            },
            format!("-DAUDITED_MAIN_ONLY={}", targets == Targets::Main),
        ];
        Ok(self.ask(&script, &arguments)?.map(|text| {
            let said = |label: &str| {
                let line = text.lines().find_map(|it| it.strip_prefix(label));
                line.unwrap_or_default()
            };
            let folders = said("includes: ").split(';');
            let folders = folders.filter(|it| it.starts_with('/'));
            let command: String = serde_json::from_str(said("command: ")).unwrap_or_default();
            let needed = needed(&text);
            Imported {
                offers_libraries: !needed.is_empty(),
                offers_shared_library: said("shared: ") == "yes",
                needed,
                include_folders: folders.map(PathBuf::from).collect(),
                compile_command: shlex::split(&command).unwrap_or_default(),
            }
        }))
    }

    /// The files that these headers include, and that the compiler does not find with these flags.
    pub fn unfound(&self, flags: &[String], headers: &[&Path]) -> Result<Vec<String>> {
        let script = r#"count=$1; shift
            printf '#include "/%s"\n' "$@" | head -n "$count" >user; shift "$count"
            ${CXX:-c++} -x c++ -M -MG "$@" user 2>/dev/null || true"#;
        let names = headers.iter().map(|it| it.display().to_string());
        let words = [headers.len().to_string()]
            .into_iter()
            .chain(names)
            .chain(flags.to_vec());
        let listing = self
            .ask(script, &Vec::from_iter(words))?
            .unwrap_or_default();
        let names = listing.split_whitespace().skip(2);
        Ok(names
            .filter(|it| !it.starts_with(['/', '\\']))
            .map(str::to_owned)
            .collect())
    }

    /// The files that a compiler opens for a C and a C++ program that include these headers.
    pub fn opened(
        &self,
        compiler: &str,
        flags: &[String],
        headers: &[String],
    ) -> Result<Answer<BTreeSet<PathBuf>>> {
        let script = r#"compiler=$1 count=$2; shift 2
            printf '#include <%s>\n' "$@" | head -n "$count" >user; shift "$count"
            for language in c c++; do $compiler -x $language -H -M -MG "$@" user 2>&1 >/dev/null || true; done >log
            grep -q '^\. ' log || { cat log >&2; false; }
            sed -n 's/^\.\.* //p' log | sort -u | xargs -d '\n' realpath"#;
        let compiler = match self.cross {
            Some(cross) if compiler == "gcc" => format!("{cross}-gcc"),
            Some(cross) => format!("{compiler} --target={cross}"),
            None => compiler.to_owned(),
        };
        let leading = [compiler, headers.len().to_string()];
        let answer = self.ask(script, &[&leading, headers, flags].concat())?;
        Ok(answer.map(|text| text.lines().map(PathBuf::from).collect()))
    }
}

/// The sonames in what `readelf -d` prints.
fn needed(listing: &str) -> BTreeSet<String> {
    let lines = listing.lines().filter(|it| it.contains("(NEEDED)"));
    let names = lines.filter_map(|it| it.split_once('[')?.1.strip_suffix(']'));
    names.map(str::to_owned).collect()
}
