//! Finding out which Debian packages the host lacks, and installing them when asked.

use std::path::Path;

use crate::sys::error::{Error, Result};
use crate::sys::process::{Run, cmd, tool_as_root};
use crate::sys::text::shell_word;
use crate::sys::{system, ui};

/// Those of the packages that are not installed.
pub fn missing<'a>(packages: &[&'a str]) -> Result<Vec<&'a str>> {
    let format = "${Package} ${db:Status-Status}\\n";
    // It exits 1 when it has never heard of one of them.
    let output = cmd!("dpkg-query -W -f {format} -- {packages...}").capture()?;
    let listing = String::from_utf8_lossy(&output.stdout);
    let lines = listing.lines();
    let installed = Vec::from_iter(lines.filter_map(|line| line.strip_suffix(" installed")));
    let lacking = packages.iter().filter(|name| !installed.contains(name));
    Ok(lacking.copied().collect())
}

/// Makes sure that the packages are installed: installs them if `install`, else says how to.
pub fn require(packages: &[&str], install: bool) -> Result<()> {
    satisfy(&missing(packages)?, install)
}

/// Like `require`, for unmet relations such as `a (>= 1) | b`.
pub fn satisfy(unmet: &[impl AsRef<str>], install: bool) -> Result<()> {
    satisfy_from(unmet, install, || Ok(None))
}

/// The same from other lists than the host's, if `lists` gives apt's arguments for some.
pub fn satisfy_from(
    unmet: &[impl AsRef<str>],
    install: bool,
    lists: impl FnOnce() -> Result<Option<Vec<String>>>,
) -> Result<()> {
    let relations: Vec<&str> = unmet.iter().map(AsRef::as_ref).collect();
    if relations.is_empty() {
        return Ok(());
    }
    let wanted = relations.join(", ");
    if !install {
        let command = install_command(&relations);
        let error = Error::host(format!("this host lacks {wanted}"));
        return Err(error.hint(format!("add --install-deps, or run: {command}")));
    }
    let log = system::cache_dir()?.join("apt.log");
    let mut arguments = lists()?;
    match &mut arguments {
        // apt's caches are of the host's own lists.
        Some(own) => {
            own.extend(["-oDir::Cache::pkgcache=", "-oDir::Cache::srcpkgcache="].map(str::to_owned))
        }
        None => update(&log),
    }
    install_with(&arguments.unwrap_or_default(), &wanted, &log)
}

/// The same for the build dependencies of a cross build, which dpkg and apt tell apart by their Multi-Arch.
pub fn satisfy_for(architecture: &str, relations: &[String], install: bool) -> Result<()> {
    let wanted = relations.join(", ");
    let output = cmd!("dpkg-checkbuilddeps -I -a {architecture} -d {wanted} -c '' debian/control")
        .capture()?;
    if output.status.success() {
        return Ok(());
    } else if !install {
        let said = String::from_utf8_lossy(&output.stderr);
        let unmet = said
            .split_once("dependencies: ")
            .map_or(said.trim(), |it| it.1.trim());
        let sudo = if system::is_root() { "" } else { "sudo " };
        return Err(Error::host(format!("to build for {architecture}, this host lacks {unmet}")).hint(format!(
            "add --install-deps, or run: {sudo}dpkg --add-architecture {architecture} && {sudo}apt-get update && {} -a {architecture}",
            install_command(&[&wanted])
        )));
    }
    tool_as_root("dpkg")
        .args(["--add-architecture", architecture])
        .run()?;
    let log = system::cache_dir()?.join("apt.log");
    update(&log);
    install_with(
        &[format!("--host-architecture={architecture}")],
        &wanted,
        &log,
    )
}

fn update(log: &Path) {
    go_on_after(
        tool_as_root("apt-get")
            .arg("update")
            .run_logged("Updating apt's lists", log),
    );
}

fn install_with(arguments: &[String], wanted: &str, log: &Path) -> Result<()> {
    tool_as_root("env")
        .args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "satisfy"])
        .args(arguments)
        .args(["--yes", "--no-remove", "--no-install-recommends"])
        .args(["-o", "DPkg::Lock::Timeout=600", "--", wanted])
        .run_logged(&format!("Installing {wanted}"), log)
}

/// One unreachable third-party source must not stop us; a real lack shows in the next step.
pub fn go_on_after(update: Result<()>) {
    if update.is_err() {
        ui::warn("`apt-get update` failed for some sources; going on with the lists at hand");
    }
}

/// The command that a user would type to get these packages or relations.
pub fn install_command(relations: &[&str]) -> String {
    let sudo = if system::is_root() { "" } else { "sudo " };
    let (verb, what) = match relations.iter().any(|relation| relation.contains(' ')) {
        true => ("satisfy", shell_word(&relations.join(", "))),
        false => ("install", relations.join(" ")),
    };
    format!("{sudo}apt-get {verb} --no-install-recommends {what}")
}
