//! Facts about this machine.

use std::path::PathBuf;

use super::error::{Error, Result};
use super::files;

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Where testbeds and chroots are kept between runs.
pub fn cache_dir() -> Result<PathBuf> {
    let configured = std::env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty());
    let base = configured
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".cache")))
        .ok_or_else(|| Error::host("there is no home folder").hint("set XDG_CACHE_HOME"))?;
    let folder = base.join("debflavor");
    files::create_dir(&folder)?;
    Ok(folder)
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// "Name <address>" from `DEBFULLNAME` and `DEBEMAIL`, read as dch reads them.
pub fn user() -> Option<String> {
    let read = |name| Some(super::text::one_line(&std::env::var(name).ok()?));
    let address = read("DEBEMAIL").filter(|it| it.contains('@'))?;
    let (own_name, address) = address.rsplit_once('<').unwrap_or(("", &address));
    let name = read("DEBFULLNAME").unwrap_or_else(|| own_name.trim().to_owned());
    (!name.is_empty()).then(|| format!("{name} <{}>", address.trim_end_matches('>')))
}
