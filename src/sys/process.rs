//! Running child tools.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output, Stdio};

use super::cause::Excerpt;
use super::error::{Error, Result};
use super::files::{self, IoContext};
use super::{signals, ui};

/// Where the system's tools are, whatever the user's own `PATH` holds.
pub const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// A command whose messages we can read, and which cannot prompt.
pub fn tool(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env("LC_ALL", "C.UTF-8").stdin(Stdio::null());
    command
}

/// A `tool` from a command line, in which `{word}` and `{words...}` stand for variables, as in xshell.
macro_rules! cmd {
    ($line:literal) => {{
        let shell = xshell::Shell::new()
            .map_err(|cause| $crate::sys::error::Error::host(cause.to_string()))?;
        let typed = std::process::Command::from(xshell::cmd!(shell, $line));
        let mut command = $crate::sys::process::tool(typed.get_program());
        command.args(typed.get_args());
        command
    }};
}
pub(crate) use cmd;

/// Keeps rustup to its default toolchain, since Debian's Rust would not heed upstream's rust-toolchain.toml either.
pub fn rust_toolchain() -> Option<(String, String)> {
    const NAME: &str = "RUSTUP_TOOLCHAIN";
    let set = std::env::var(NAME).ok();
    let chosen = set.or_else(|| tool("rustup").arg("default").read().ok())?;
    let toolchain = chosen.split_whitespace().next()?;
    Some((NAME.to_owned(), toolchain.to_owned()))
}

/// cargo or rustc.
pub fn rust_tool(program: &str) -> Command {
    let mut command = tool(program);
    command.envs(rust_toolchain());
    command
}

/// A command that runs as root, through sudo when we are not.
pub fn tool_as_root(program: impl AsRef<OsStr>) -> Command {
    if super::system::is_root() {
        return tool(program);
    }
    let mut command = tool("sudo");
    command.arg("--").arg(program);
    command
}

pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let mut candidates = std::env::split_paths(&path).map(|folder| folder.join(name));
    candidates.find(|candidate| candidate.is_file())
}

pub trait Run {
    /// The command as one would type it.
    fn describe(&self) -> String;

    /// Runs to the end and returns what it printed, whatever its status.
    fn capture(&mut self) -> Result<Output>;

    /// Its stdout. A failure is an error that quotes the end of its stderr.
    fn read(&mut self) -> Result<String>;

    fn run(&mut self) -> Result<()> {
        self.read().map(drop)
    }

    /// Hands each line of stdout and stderr to `on_line`, and to a log file.
    fn stream(&mut self, log: &Path, on_line: &mut dyn FnMut(&str)) -> Result<ExitStatus>;

    /// Long work with progress. A failure is an error with the last lines and the log's path.
    fn run_logged(&mut self, title: &str, log: &Path) -> Result<()>;
}

impl Run for Command {
    fn describe(&self) -> String {
        let words = std::iter::once(self.get_program()).chain(self.get_args());
        let quoted = words.map(|word| super::text::shell_word(&word.to_string_lossy()));
        quoted.collect::<Vec<_>>().join(" ")
    }

    fn capture(&mut self) -> Result<Output> {
        ui::detail(format!("$ {}", self.describe()));
        let _running = signals::ChildGuard::new()?;
        let output = self.output().map_err(|cause| not_started(self, &cause))?;
        signals::check()?;
        Ok(output)
    }

    fn read(&mut self) -> Result<String> {
        let output = self.capture()?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let stderr = String::from_utf8_lossy(&output.stderr);
        Err(failed_at_end(self, output.status, &stderr))
    }

    fn stream(&mut self, log: &Path, on_line: &mut dyn FnMut(&str)) -> Result<ExitStatus> {
        ui::detail(format!("$ {}", self.describe()));
        files::create_dir(log.parent().unwrap_or(Path::new(".")))?;
        let mut log_file = File::create(log).doing("write", log)?;
        let _running = signals::ChildGuard::new()?;
        let mut start = || {
            let (reader, writer) = io::pipe()?;
            let child = self.stdout(writer.try_clone()?).stderr(writer).spawn();
            // Our copies of the pipe must close, or it never ends.
            self.stdout(Stdio::null()).stderr(Stdio::null());
            Ok((reader, child?))
        };
        let (reader, mut child) = start().map_err(|cause| not_started(self, &cause))?;
        let mut logged = Ok(());
        for line in BufReader::new(reader).split(b'\n').map_while(Result::ok) {
            let line = String::from_utf8_lossy(&line);
            logged = logged.and_then(|()| log_file.write_all(format!("{line}\n").as_bytes()));
            on_line(&line);
        }
        let status = child.wait().map_err(|cause| not_started(self, &cause))?;
        signals::check()?;
        logged.doing("write", log)?;
        Ok(status)
    }

    fn run_logged(&mut self, title: &str, log: &Path) -> Result<()> {
        let activity = ui::Activity::start(title);
        let mut excerpt = Excerpt::default();
        let status = self.stream(log, &mut |line| {
            activity.line(line);
            excerpt.add(line);
        })?;
        if status.success() {
            return Ok(());
        }
        let error = failed(self, status, &excerpt.lines());
        Err(error.hint(format!("the whole log is {}", log.display())))
    }
}

fn not_started(command: &Command, cause: &io::Error) -> Error {
    let program = command.get_program().display();
    let error = Error::host(format!("cannot run `{program}`: {cause}"));
    match cause.kind() {
        ErrorKind::NotFound => error.hint("`debflavor doctor` lists what this host lacks"),
        _ => error,
    }
}

/// The error for a child that failed, with the lines that tell why.
pub fn failed(command: &Command, status: ExitStatus, lines: &[impl AsRef<str>]) -> Error {
    let program = command.get_program().display();
    let quoted = String::from_iter(lines.iter().map(|it| format!("\n  | {}", it.as_ref())));
    Error::host(format!("`{program}` failed ({status}){quoted}"))
}

/// The same, with the cause and the last lines of what it printed.
pub fn failed_at_end(command: &Command, status: ExitStatus, text: &str) -> Error {
    let mut excerpt = Excerpt::default();
    text.lines().for_each(|it| excerpt.add(it));
    failed(command, status, &excerpt.lines())
}

/// The same, with the first lines of its stderr.
pub fn failed_with(command: &Command, output: &Output) -> Error {
    let stderr = String::from_utf8_lossy(&output.stderr);
    let lines = Vec::from_iter(stderr.lines().take(10));
    failed(command, output.status, &lines)
}
