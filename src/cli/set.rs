//! `set`: edits a profile.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use crate::profile::edit::{Editor, parse_key, parse_value};
use crate::sys::error::{Error, Result};
use crate::sys::ui;
use crate::workspace::{Workspace, edit};

/// Edit a profile, keeping its comments and layout
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  debflavor set openmp cpu-runtime=omp cmake.WITH_TOOLS=false")]
pub struct Args {
    /// The flavor, or `project`
    flavor: String,
    /// A value is read as TOML, or else as text
    #[arg(value_name = "KEY=VALUE", required_unless_present = "unset")]
    assignments: Vec<String>,
    /// Remove a key
    #[arg(long, value_name = "KEY")]
    unset: Vec<String>,
}

#[derive(Serialize)]
struct Report {
    format: u32,
    file: PathBuf,
    changed: bool,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.changed { "changed" } else { "unchanged" };
        writeln!(f, "{verb} {}", self.file.display())
    }
}

pub fn run(args: Args) -> Result<()> {
    let (workspace, _lock) = Workspace::open_locked()?;
    let file = workspace.profile(&args.flavor)?;
    let mut editor = Editor::open(file)?;
    for key in &args.unset {
        editor.unset(&parse_key(key)?)?;
    }
    for assignment in &args.assignments {
        // A quoted key, such as upstream.">= 3", may hold a `=` itself.
        let splits = assignment
            .match_indices('=')
            .map(|(at, _)| assignment.split_at(at));
        let mut parsed = splits.map(|(key, value)| Ok((parse_key(key)?, value[1..].trim())));
        let (key, value) = parsed.find_map(Result::<_>::ok).ok_or_else(|| {
            Error::input(format!("`{}` is not KEY=VALUE", assignment.escape_debug()))
                .hint("write it as in `cmake.WITH_TOOLS=false`")
        })?;
        editor.set(&key, parse_value(value))?;
    }
    let edited = editor.finish();
    let changed = edited.text != file.text;
    edit::save(&workspace, edited)
        .map_err(|error| error.note(format!("{} is left as it was", file.path.display())))?;
    ui::report(&Report {
        format: 1,
        file: file.path.clone(),
        changed,
    })
}
