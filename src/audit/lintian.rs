//! Running lintian.

use std::path::{Path, PathBuf};

use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::{Run, cmd, failed_with};

const PROFILES: &str = "/usr/share/lintian/profiles";

/// An error or a warning of lintian's.
#[derive(Debug, PartialEq, Eq)]
pub struct Hint {
    pub is_error: bool,
    pub package: String,
    pub tag: String,
    pub context: String,
}

/// Checks .deb and .changes files, with none of the user's settings, and by the vendor's rules if it has those.
pub fn run(paths: &[PathBuf], vendor: Option<&str>) -> Result<Vec<Hint>> {
    let mut command = cmd!(
        "lintian --no-cfg --no-user-dirs --allow-root --color=never --fail-on=none --tag-display-limit=0"
    );
    let profile = vendor.filter(|it| Path::new(PROFILES).join(it).join("main.profile").exists());
    command.args(profile.map(|it| format!("--profile={it}")));
    // lintian loses its way in a path that is not ASCII.
    let scratch = files::plain_temporary_dir()?;
    for (index, path) in paths.iter().enumerate() {
        let folder = scratch.path().join(index.to_string());
        let copy = |it: &PathBuf| folder.join(it.file_name().unwrap_or_default());
        let parts = match path.parent() {
            Some(upload) if path.extension() == Some("changes".as_ref()) => files::list(upload)?,
            _ => vec![path.clone()],
        };
        for part in parts.iter().filter(|it| it.is_file()) {
            files::copy(part, &copy(part))?;
        }
        command.arg(copy(path));
    }
    let output = command.capture()?;
    if !output.status.success() {
        return Err(failed_with(&command, &output));
    }
    let text = String::from_utf8_lossy(&output.stdout);
    Ok(text.lines().filter_map(parse).collect())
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
