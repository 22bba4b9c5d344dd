//! Running lintian.

use std::path::{Path, PathBuf, absolute};

use super::files::IoContext;
use super::process::{Run, failed, tool};
use crate::error::Result;

/// An error or a warning of lintian's.
#[derive(Debug, PartialEq, Eq)]
pub struct Hint {
    pub is_error: bool,
    pub package: String,
    pub tag: String,
    pub context: String,
}

/// Checks .deb and .changes files, with none of the user's settings.
pub fn run(files: &[PathBuf]) -> Result<Vec<Hint>> {
    let mut command = tool("lintian");
    command.args([
        "--no-cfg",
        "--no-user-dirs",
        "--allow-root",
        "--color=never",
        "--fail-on=none",
        "--tag-display-limit=0",
    ]);
    for file in files {
        command.arg(absolute(file).doing("find", Path::new(file))?);
    }
    let output = command.capture()?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(failed(
            &command,
            output.status,
            &stderr.lines().take(5).collect::<Vec<_>>(),
        ));
    }
    Ok(String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(parse)
        .collect())
}

fn parse(line: &str) -> Option<Hint> {
    let (level, rest) = line.split_once(": ")?;
    let (package, rest) = rest.split_once(": ")?;
    let (tag, context) = rest.split_once(' ').unwrap_or((rest, ""));
    matches!(level, "E" | "W").then(|| Hint {
        is_error: level == "E",
        package: package.to_owned(),
        tag: tag.to_owned(),
        context: context.to_owned(),
    })
}
