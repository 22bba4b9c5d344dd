//! Building a source package with the real sbuild, in a clean chroot without a network.

use std::path::{Path, absolute};

use super::files::{self, IoContext};
use super::process::{self, Run, tool};
use super::{roots, system};
use crate::error::Result;
use crate::ui;

pub const PACKAGES: &[&str] = &["sbuild", "mmdebstrap", "uidmap", "iproute2"];

/// Builds every package of `dsc`, and puts them in `out` with the source, the .buildinfo, a
/// .changes for everything and one for a source-only upload.
pub fn build(
    dsc: &Path,
    suite: &str,
    build_profiles: &[String],
    out: &Path,
    log: &Path,
) -> Result<()> {
    let tarball = roots::tarball(suite)?;
    files::create_dir(out)?;
    let mut command = match system::is_root() {
        true => roots::isolated(),
        false => tool("env"),
    };
    command
        .env("PATH", roots::SYSTEM_PATH)
        .args(["sh", "-c", include_str!("scripts/sbuild.sh"), "sbuild"])
        .arg(tarball)
        .arg(absolute(dsc).doing("find", dsc)?)
        .arg(absolute(out).doing("find", out)?)
        .arg(format!("--dist={suite}"))
        .args([
            "--arch-all",
            "--arch-any",
            "--source",
            "--force-orig-source",
        ])
        .args([
            "--source-only-changes",
            "--build-path=/build/reproducible-path",
        ])
        .args([
            "--no-run-lintian",
            "--no-run-piuparts",
            "--no-run-autopkgtest",
        ])
        .args(["--nolog", "--verbose"])
        .arg(format!("--jobs={}", system::cores()));
    if !build_profiles.is_empty() {
        command.arg(format!("--profiles={}", build_profiles.join(",")));
    }

    let activity = ui::Activity::start(format!("Building in a clean {suite} chroot"));
    let mut complaints = Vec::new();
    let status = command.stream(log, &mut |line| {
        activity.line(line);
        if complaints.len() < 15 && is_complaint(line) {
            complaints.push(line.to_owned());
        }
    })?;
    if status.success() {
        return Ok(());
    }
    // The log ends with sbuild's statistics, far from the cause.
    Err(process::failed(&tool("sbuild"), status, &complaints)
        .hint(format!("the whole log is {}", log.display())))
}

fn is_complaint(line: &str) -> bool {
    let starts = [
        "E: ",
        "error",
        "CMake Error",
        "mount: ",
        "cp: ",
        "Fail-Stage: ",
    ];
    let parts = [
        ": error",
        ": *** ",
        "undefined reference",
        " but it is not ",
        "No space left",
    ];
    starts.iter().any(|it| line.starts_with(it)) || parts.iter().any(|it| line.contains(it))
}
