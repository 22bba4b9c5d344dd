//! Building a source package with the real sbuild, in a clean chroot without a network.

use std::collections::BTreeMap;
use std::path::Path;

use super::log::BuildLog;
use crate::audit::compiler_notes::RECORDS_FOLDER;
use crate::debian::roots;
use crate::sys::error::Result;
use crate::sys::process::{self, Run, tool};
use crate::sys::{files, system, ui};

pub const PACKAGES: &[&str] = &["dpkg-dev", "sbuild", "mmdebstrap", "uidmap", "iproute2"];

const FLAGS: [&str; 12] = [
    "--bd-uninstallable-explainer=none",
    "--arch-all",
    "--arch-any",
    "--source",
    "--force-orig-source",
    "--source-only-changes",
    "--build-path=/build/reproducible-path",
    "--no-run-lintian",
    "--no-run-piuparts",
    "--no-run-autopkgtest",
    "--nolog",
    "--verbose",
];

pub struct Destination<'a> {
    /// The chroot's release.
    pub suite: &'a str,
    /// Where the .changes sends an upload, which only the changelog may decide.
    pub distribution: &'a str,
}

/// Builds every package of `dsc` in the chroot of the tarball `root`, and puts them in `out` with the
/// source, the .buildinfo, a .changes for everything and one for a source-only upload.
/// The paths are absolute.
pub fn build(
    root: &Path,
    dsc: &Path,
    Destination {
        suite,
        distribution,
    }: Destination,
    profiles: &[String],
    out: &Path,
    log: &Path,
) -> Result<BuildLog> {
    files::create_dir(out)?;
    let mut command = match system::is_root() {
        true => roots::isolated(),
        false => tool("env"),
    };
    command.env("PATH", process::SYSTEM_PATH);
    command
        .args(["sh", "-c", include_str!("sbuild.sh"), "sbuild"])
        .args([root, dsc, out]);
    command.args(FLAGS).args([
        format!("--dist={distribution}"),
        format!("--jobs={}", system::cores()),
    ]);
    if !profiles.is_empty() {
        command.arg(format!("--profiles={}", profiles.join(",")));
    }

    let activity = ui::Activity::start(format!(
        "Building in a clean {suite} chroot (log: {})",
        log.display()
    ));
    let mut watch = Watch::default();
    let status = command.stream(log, &mut |line| {
        activity.line(line);
        watch
            .read(line)
            .into_iter()
            .for_each(|step| activity.step(step));
    })?;
    if status.success() {
        for (flavor, lines) in &watch.compiled {
            files::write(&out.join(RECORDS_FOLDER).join(flavor), lines)?;
        }
        return Ok(watch.rules);
    }
    if watch.has_rules_failed {
        return Err(watch.rules.failure(log));
    }
    let error = process::failed(&tool("sbuild"), status, &watch.complaints);
    Err(error.hint(format!("the whole log is {}", log.display())))
}

#[derive(Default)]
struct Watch {
    rules: BuildLog,
    has_rules_failed: bool,
    /// sbuild's own, since its log ends with statistics that are far from the cause.
    complaints: Vec<String>,
    flavor: Option<String>,
    /// What each flavor's compilation printed.
    compiled: BTreeMap<String, String>,
}

impl Watch {
    fn read(&mut self, line: &str) -> Option<String> {
        let starts = [
            "E: ",
            "mount: ",
            "cp: ",
            "tar: ",
            "dpkg-source: error",
            "Fail-Stage: ",
        ];
        let parts = [" but it is not ", " is to be installed", "No space left"];
        let is_complaint = starts.iter().any(|it| line.starts_with(it))
            || parts.iter().any(|it| line.contains(it));
        if is_complaint && self.complaints.len() < 15 {
            self.complaints.push(line.to_owned());
        }
        if self.has_rules_failed {
            return None;
        }
        self.has_rules_failed = line.starts_with("dpkg-buildpackage: error: debian/rules");
        let step = self.rules.read(line);
        if step.is_some() {
            let is_name = |it: &&str| crate::debian::is_package_name(&format!("x{it}"));
            self.flavor = line
                .strip_prefix("== build ")
                .filter(is_name)
                .map(str::to_owned);
        } else if let Some(flavor) = &self.flavor {
            *self.compiled.entry(flavor.clone()).or_default() += &format!("{line}\n");
        }
        step.or_else(|| {
            line.contains("| Install package build dependencies")
                .then(|| "Installing the build dependencies".to_owned())
        })
    }
}
