//! Building a program against a tree of packages, as their users would.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::process::{Run, find_program, tool};
use super::{elf, files};
use crate::error::Result;

const PROGRAM: &str = "int main(void) { return 0; }\n";
/// Libraries are kept though nothing calls them, and what they lack is judged elsewhere.
const LINK_FLAGS: [&str; 2] = ["-Wl,--no-as-needed", "-Wl,--allow-shlib-undefined"];
const TIME_LIMIT: &str = "120";

/// A tool's answer, or its complaint.
pub type Answer<T> = std::result::Result<T, String>;

pub struct Consumer<'a> {
    pub root: &'a Path,
    pub pkg_config_folders: Vec<PathBuf>,
    pub library_folders: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Targets {
    All,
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
}

/// The first of these programs that this host lacks.
pub fn missing_tool<'a>(names: &[&'a str]) -> Option<&'a str> {
    names
        .iter()
        .copied()
        .find(|name| find_program(name).is_none())
}

impl Consumer<'_> {
    /// A command that sees the tree, and none of the user's own search paths or flags.
    fn command(&self, program: &str, work: &Path) -> Command {
        let joined = |folders: &[PathBuf]| std::env::join_paths(folders).unwrap_or_default();
        let mut command = tool("timeout");
        command
            .args(["--foreground", TIME_LIMIT, program])
            .current_dir(work)
            .env_clear();
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command
            .env("LC_ALL", "C")
            .env("HOME", work)
            .env("TMPDIR", work);
        command.env("PKG_CONFIG_LIBDIR", joined(&self.pkg_config_folders));
        command
            .env("PKG_CONFIG_ALLOW_SYSTEM_CFLAGS", "1")
            .env("PKG_CONFIG_ALLOW_SYSTEM_LIBS", "1");
        command
    }

    fn search_flags(&self) -> impl Iterator<Item = String> {
        let flags = |it: &PathBuf| {
            [
                format!("-L{}", it.display()),
                format!("-Wl,-rpath-link,{}", it.display()),
            ]
        };
        LINK_FLAGS
            .map(str::to_owned)
            .into_iter()
            .chain(self.library_folders.iter().flat_map(flags))
    }

    /// The compiler and linker flags of a .pc file.
    pub fn pkg_config(&self, file: &Path) -> Result<Answer<Vec<String>>> {
        let mut command = self.command("pkg-config", self.root);
        let answer = ask(command
            .args(["--print-errors", "--short-errors", "--cflags", "--libs"])
            .arg(file))?;
        Ok(answer.map(|text| shlex::split(&text).unwrap_or_default()))
    }

    /// Links a program with these flags, and returns the sonames that it needs.
    pub fn link(&self, flags: &[String]) -> Result<Answer<BTreeSet<String>>> {
        let work = files::plain_temporary_dir()?;
        files::write(&work.path().join("main.c"), PROGRAM)?;
        let mut command = self.command("cc", work.path());
        let (folders, rest): (Vec<_>, Vec<_>) = flags.iter().partition(|it| it.starts_with("-L"));
        command
            .args(["-o", "main", "main.c"])
            .args(folders)
            .args(self.search_flags())
            .args(rest);
        match ask(&mut command)? {
            Ok(_) => needed_by(&work.path().join("main")).map(Ok),
            Err(complaint) => Ok(Err(complaint)),
        }
    }

    /// Finds a CMake package in `folder`, and links a program with each library that it offers.
    pub fn cmake(&self, name: &str, folder: &Path, targets: Targets) -> Result<Answer<Imported>> {
        let work = files::plain_temporary_dir()?;
        let work = work.path();
        files::write(&work.join("main.cpp"), PROGRAM)?;
        files::write(
            &work.join("CMakeLists.txt"),
            include_str!("scripts/consumer.cmake"),
        )?;
        let mut configure = self.command("cmake", work);
        configure.args([
            "-S.",
            "-Bbuild",
            "-Wno-dev",
            "--log-level=ERROR",
            &format!("-DAUDITED={name}"),
        ]);
        configure.args((targets == Targets::Main).then_some("-DAUDITED_MAIN_ONLY=ON"));
        configure.arg(format!("-DAUDITED_FOLDER={}", folder.display()));
        configure.arg(format!("-DCMAKE_PREFIX_PATH={}/usr", self.root.display()));
        configure.arg(format!(
            "-DAUDITED_FLAGS={}",
            self.search_flags().collect::<Vec<_>>().join(";")
        ));
        let mut build = self.command("cmake", work);
        for command in [
            &mut configure,
            build.args(["--build", "build", "--", "--silent"]),
        ] {
            if let Err(complaint) = ask(command)? {
                return Ok(Err(complaint.replace(&format!("{}/", work.display()), "")));
            }
        }
        let programs = files::list(&work.join("build/programs"))?;
        let needed: Result<Vec<_>> = programs.iter().map(|it| needed_by(it)).collect();
        let folders = files::read_lossy(&work.join("build/includes"), 1 << 20)?;
        Ok(Ok(Imported {
            needed: needed?.into_iter().flatten().collect(),
            include_folders: folders
                .split(';')
                .filter(|it| it.starts_with('/'))
                .map(PathBuf::from)
                .collect(),
            offers_libraries: !programs.is_empty(),
        }))
    }
}

fn ask(command: &mut Command) -> Result<Answer<String>> {
    let output = command.capture()?;
    Ok(match output.status.code() {
        Some(0) => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        Some(124) => Err(format!("it did not end in {TIME_LIMIT} seconds")),
        _ => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
    })
}

fn needed_by(program: &Path) -> Result<BTreeSet<String>> {
    Ok(elf::read(program)?
        .unwrap_or_default()
        .needed
        .into_iter()
        .collect())
}
