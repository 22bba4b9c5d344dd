//! Facts about this machine.

use std::path::PathBuf;

use super::files;
use super::process::{Run, tool};
use crate::error::{Error, Result};

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// The Debian architecture, such as `amd64`.
pub fn architecture() -> Result<String> {
    let answer = tool("dpkg").arg("--print-architecture").read()?;
    Ok(answer.trim().to_owned())
}

/// The release's code name, such as `bookworm`; `sid` where it has none.
pub fn suite() -> String {
    let release = std::fs::read_to_string("/etc/os-release").unwrap_or_default();
    let mut lines = release.lines();
    let name = lines.find_map(|line| line.strip_prefix("VERSION_CODENAME="));
    name.unwrap_or("sid").trim_matches('"').to_owned()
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
    let read = |name| {
        std::env::var(name)
            .ok()
            .map(|it| crate::text::one_line(&it))
    };
    let address = read("DEBEMAIL").filter(|it| it.contains('@'))?;
    let (own_name, address) = address.rsplit_once('<').unwrap_or(("", &address));
    let name = read("DEBFULLNAME").unwrap_or_else(|| own_name.trim().to_owned());
    (!name.is_empty()).then(|| format!("{name} <{}>", address.trim_end_matches('>')))
}
