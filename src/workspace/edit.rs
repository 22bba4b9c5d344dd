//! Saves edited profiles.

use std::os::unix::fs::PermissionsExt;

use super::Workspace;
use crate::profile::{self, MAX_FILE_BYTES};
use crate::sys::error::{Error, Result};
use crate::sys::files::{self, IoContext};

/// Writes an edited profile, unless it would leave the profiles invalid.
pub fn save(workspace: &Workspace, edited: profile::File) -> Result<Workspace> {
    if edited.text.len() as u64 > MAX_FILE_BYTES {
        let kib = MAX_FILE_BYTES / 1024;
        return Err(Error::input(format!(
            "the profile would be larger than the limit of {kib} KiB"
        )));
    }
    let changed = workspace.with_profile(edited.clone());
    changed.plans(&workspace.recorded_suite())?;
    write(&edited)?;
    Ok(changed)
}

/// Replaces a profile's text, and keeps its mode.
pub fn write(edited: &profile::File) -> Result<()> {
    // A profile may be a link to one that is shared.
    let path = edited.path.canonicalize().doing("find", &edited.path)?;
    let mode = path.metadata().doing("read", &path)?.permissions().mode();
    files::write_with_mode(&path, &edited.text, mode)
}
