//! Minimal Debian roots, kept as tarballs, from which testbeds and build chroots start.

use std::path::PathBuf;
use std::process::Command;

use super::apt;
use super::archive::sources::{self, Sources};
use super::suite::{self, Suite};
use crate::debian::target::Target;
use crate::sys::error::{Error, Result};
use crate::sys::process::{Run, cmd, tool, tool_as_root};
use crate::sys::system;

pub fn tarball_path(suite: &str, architecture: &str) -> Result<PathBuf> {
    suite::check_name(suite)?;
    let name = format!("roots/{}-{architecture}.tar", suite::named(suite).series);
    Ok(system::cache_dir()?.join(name))
}

/// The root of the suite's release, which is made on first use.
pub fn tarball(name: &str, architecture: &str) -> Result<PathBuf> {
    let path = tarball_path(name, architecture)?;
    require_namespaces()?;
    if !path.exists() {
        let (script, suite) = (include_str!("bootstrap.sh"), suite::named(name));
        let (series, components) = (&suite.series, suite.vendor.components.join(","));
        let lines = source_lines(&suite)?;
        let keyring = sources::keyring(&suite.vendor)?.unwrap_or_default();
        let mut bootstrap = cmd!(
            "sh -c {script} bootstrap {series} {path} {components} {keyring} {lines...} --architectures={architecture}"
        );
        let title = format!("Creating a root of {series} for {architecture}, once");
        bootstrap.run_logged(&title, &path.with_extension("log"))?;
    }
    Ok(path)
}

/// With none, mmdebstrap takes the vendor's own mirror.
fn source_lines(suite: &Suite) -> Result<Vec<String>> {
    let (vendor, series) = (&suite.vendor, &suite.series);
    let Some(mirror) = Sources::of_host()?.mirror(suite)? else {
        return vendor
            .origin
            .as_ref()
            .map(|_| Vec::new())
            .ok_or_else(|| sources::no_mirror(vendor));
    };
    let mut places = Vec::from_iter(suite.base().iter().map(|it| format!("{mirror} {it}")));
    if vendor.name == suite::DEBIAN && suite.is_released {
        places.extend(sources::security_mirror()?.map(|it| format!("{it} {series}-security")));
    }
    let components = vendor.components.join(" ");
    Ok(places
        .iter()
        .map(|it| format!("deb {it} {components}"))
        .collect())
}

/// The mirror that the suite's root was made from, if there is one.
pub fn mirror_in(suite: &Suite) -> Option<String> {
    let path = tarball_path(&suite.name, &Target::native().ok()?.build)
        .ok()
        .filter(|it| it.exists())?;
    let lines = tool("tar")
        .arg("-xOf")
        .arg(path)
        .args(["--occurrence", "./etc/apt/sources.list"])
        .read()
        .ok()?;
    lines
        .split_whitespace()
        .find(|it| it.contains("://"))
        .map(str::to_owned)
}

/// Makes sure that this host runs an architecture's programs, through qemu-user if its processor does not.
pub fn require_emulation(architecture: &str, install: bool) -> Result<()> {
    let runs = || Ok::<_, Error>(cmd!("arch-test {architecture}").capture()?.status.success());
    apt::require(&["arch-test"], install)?;
    if runs()? {
        return Ok(());
    }
    apt::require(&["qemu-user-static", "binfmt-support"], install)?;
    // Where no service manager has done so.
    if install && !runs()? {
        tool_as_root("update-binfmts").arg("--enable").capture()?;
    }
    runs()?.then_some(()).ok_or_else(|| {
        Error::host(format!(
            "this host does not hand programs for {architecture} to qemu-user"
        ))
        .hint("add --install-deps, or as root run: update-binfmts --enable")
    })
}

/// Runs its arguments as root in new mount and process namespaces, which end when we do.
pub fn isolated() -> Command {
    let mut command = tool("setpriv");
    command.args(["--pdeathsig", "KILL", "unshare"]);
    if !system::is_root() {
        command.args(["--map-auto", "--map-root-user"]);
    }
    command.args(["--mount", "--pid", "--mount-proc", "--kill-child", "--"]);
    command
}

/// Fails, with the cure as its hint, if this user cannot make a throwaway root.
pub fn require_namespaces() -> Result<()> {
    if !system::is_root() {
        require_subordinate_ids()?;
    }
    let output = isolated().arg("true").capture()?;
    if output.status.success() {
        return Ok(());
    }
    let cure = match system::is_root() {
        true => "in a container, start it with --privileged",
        false => {
            "allow user namespaces: sudo sysctl kernel.unprivileged_userns_clone=1 \
             (on Ubuntu, kernel.apparmor_restrict_unprivileged_userns=0)"
        }
    };
    Err(Error::host("this host does not allow new namespaces")
        .note(String::from_utf8_lossy(&output.stderr).trim())
        .hint(cure))
}

/// Ordinary users need a range of ids to play the other users of a root.
pub fn require_subordinate_ids() -> Result<()> {
    let uid = rustix::process::getuid().as_raw().to_string();
    let name = cmd!("id -un").read().unwrap_or(uid.clone());
    let name = name.trim();
    let tables = ["/etc/subuid", "/etc/subgid"];
    let tables = tables.map(|path| std::fs::read_to_string(path).unwrap_or_default());
    let has_range = |table: &String| {
        let mut owners = table.lines().filter_map(|line| line.split(':').next());
        owners.any(|owner| owner == name || owner == uid)
    };
    if tables.iter().all(has_range) {
        return Ok(());
    }
    let ends = tables.iter().flat_map(|it| it.lines()).map(|line| {
        let numbers = line.split(':').skip(1).flat_map(str::parse::<u32>);
        numbers.map(u64::from).sum::<u64>()
    });
    let first = ends.fold(100_000, u64::max);
    let range = format!("{first}-{}", first + 65_535);
    let cure = format!("sudo usermod --add-subuids {range} --add-subgids {range} {name}");
    Err(Error::host(format!("user {name} has no subordinate user and group ids")).hint(cure))
}
