//! All that reaches the terminal: results on stdout, progress and errors on stderr.

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write};
use std::sync::OnceLock;
use std::time::Duration;

use anstyle::AnsiColor;
use indicatif::{ProgressBar, ProgressStyle};
use serde::{Deserialize, Serialize};

use super::error::{Error, Result};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    pub json: bool,
    pub quiet: bool,
    pub verbose: bool,
}

static OPTIONS: OnceLock<Options> = OnceLock::new();

pub fn configure(options: Options) {
    OPTIONS.get_or_init(|| options);
}

/// A program that uses the library configures nothing, and gets no progress.
pub fn options() -> Options {
    OPTIONS.get().copied().unwrap_or(Options {
        quiet: true,
        ..Options::default()
    })
}

/// Prints a command's result: as JSON under `--json`, else as its text.
pub fn report(result: &(impl Serialize + Display)) -> Result<()> {
    match options().json {
        true => print(&(json(result)? + "\n")),
        false => print(&result.to_string()),
    }
}

pub fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string_pretty(value)
        .map_err(|cause| Error::input(format!("cannot write JSON: {cause}")))
}

/// Writes to stdout. A reader that has gone away is no error, so exit codes keep their meaning.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and(stdout.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Error::host(format!("cannot write the result: {cause}")))
        }
        _ => Ok(()),
    }
}

fn to_stderr(text: impl Display) {
    // There is nowhere left to report a failure of stderr.
    let _ = write!(anstream::stderr().lock(), "{text}");
}

/// The status for a process that ends so. An error is printed, and a signal that has come ends it here.
pub fn exit_status(outcome: Result<()>) -> u8 {
    super::signals::die_if_signalled();
    let outcome = outcome.inspect_err(|error| to_stderr(format_args!("{error:#}")));
    outcome.map_or_else(|error| error.kind as u8, |()| 0)
}

pub fn warn(message: impl Display) {
    let style = AnsiColor::Yellow.on_default().bold();
    to_stderr(format_args!("{style}warning:{style:#} {message}\n"));
}

/// A step of the work; hidden by `--quiet`.
pub fn progress(message: impl Display) {
    if !options().quiet {
        to_stderr(format_args!("{message}\n"));
    }
}

/// Shown only under `--verbose`.
pub fn detail(message: impl Display) {
    if options().verbose {
        to_stderr(format_args!("{message}\n"));
    }
}

/// Long work: a spinner on a terminal, plain lines elsewhere.
pub struct Activity(ProgressBar);

impl Activity {
    pub fn start(message: impl Display) -> Self {
        progress(message);
        let Options { quiet, verbose, .. } = options();
        if quiet || verbose || !std::io::stderr().is_terminal() {
            return Self(ProgressBar::hidden());
        }
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")
            .expect("the template is valid");
        let spinner = ProgressBar::new_spinner().with_style(style);
        spinner.enable_steady_tick(Duration::from_millis(120));
        Self(spinner)
    }

    /// A milestone, which stays on the screen.
    pub fn step(&self, message: impl Display) {
        self.0.suspend(|| progress(message));
    }

    /// A child's latest line, shown beside the spinner.
    pub fn line(&self, line: &str) {
        detail(line);
        self.0.set_message(line.to_owned());
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

/// Rows as aligned columns.
pub fn table(rows: &[impl AsRef<[String]>]) -> String {
    let rows = Vec::from_iter(rows.iter().map(AsRef::as_ref));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let columns = 0..rows.first().map_or(0, |it| it.len());
    let widths = Vec::from_iter(columns.filter_map(width));
    let mut text = String::new();
    for row in rows {
        let cells = row.iter().zip(widths.iter().copied());
        let line: String = cells.map(|(cell, w)| format!("{cell:w$}  ")).collect();
        text += line.trim_end();
        text.push('\n');
    }
    text
}
