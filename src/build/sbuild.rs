//! Building a source package with the real sbuild, in a clean chroot without a network.

use std::collections::BTreeMap;
use std::path::Path;

use super::job::Job;
use super::log::BuildLog;
use crate::audit::compiler_notes::RECORDS_FOLDER;
use crate::debian::archive::kit::{self, Kit};
use crate::debian::{roots, suite, supply};
use crate::sys::error::Result;
use crate::sys::process::{self, Run, tool};
use crate::sys::{files, system, ui};
use crate::workspace::listing::{self, Listing};
use crate::workspace::{build_folder, read_changelog};

pub const PACKAGES: &[&str] = &["dpkg-dev", "sbuild", "mmdebstrap", "uidmap", "iproute2"];

/// Begins each line of a flavor's configuration in the log.
const CONFIGURED: &str = "configured/";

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

/// Builds every package of `dsc` in a chroot of the job's suite, and puts them in `out` with the
/// source, the .buildinfo, a .changes for everything and one for a source-only upload.
/// The paths are absolute. It gives nothing if the build has shown that debian/ must be otherwise.
pub(super) fn build<'a>(
    job: &Job<'a>,
    root: &Path,
    kit: Option<&Kit>,
    dsc: &Path,
    out: &Path,
) -> Result<Option<BuildLog<'a>>> {
    let (suite, profiles) = (&job.plan.suite, &job.selection.profiles);
    let (entry, log) = (read_changelog()?, &job.workspace.work("build.log")?);
    // Only the changelog may decide where the .changes sends an upload.
    let distribution = entry.as_ref().map_or(suite, |it| &it.distribution);
    files::create_dir(out)?;
    let mut command = match system::is_root() {
        true => roots::isolated(),
        false => tool("env"),
    };
    command.env("PATH", process::SYSTEM_PATH);
    command
        .args(["sh", "-c", include_str!("sbuild.sh"), "sbuild"])
        .args([root, dsc, out])
        .args([
            kit.map_or(Path::new(""), |it| it.folder.path()),
            Path::new(kit::IN_ROOT),
        ]);
    command.args(kit.map(|_| format!("--chroot-setup-commands=sh {}/enable", kit::IN_ROOT)));
    // As on Debian's build daemons, a package comes from a pocket only where the release's will not do.
    if !suite::named(suite).pockets.is_empty() {
        command.arg("--build-dep-resolver=aptitude");
    }
    command.args(FLAGS).args([
        format!("--dist={distribution}"),
        format!("--jobs={}", crate::debian::build_options::jobs()),
    ]);
    // The chroot goes, so what tells the fate of the options is printed.
    if let Some(name) = job.plan.system().facts().configuration {
        for build in &job.selection.builds {
            let (folder, flavor) = (build_folder(job.plan, &build.name)?, &build.name);
            command.arg(format!("--finished-build-commands=cd %SBUILD_PKGBUILD_DIR && grep -saH --label={CONFIGURED}{flavor}/{name} : <{folder}/{name} || true"));
        }
    }
    if job.plans.plain().is_some() {
        command.arg(format!(
            "--finished-build-commands=cd %SBUILD_PKGBUILD_DIR/debian/tmp && {} || true",
            listing::COMMAND
        ));
    }
    if job.workspace.target.is_cross() {
        command.arg(format!("--host={}", job.plan.architecture));
        command.env(
            "DEB_BUILD_OPTIONS",
            crate::debian::build_options::with_nocheck(),
        );
    }
    if !profiles.is_empty() {
        command.arg(format!("--profiles={}", profiles.join(",")));
    }

    let activity = ui::Activity::start(format!(
        "Building in a clean {suite} chroot (log: {})",
        log.display()
    ));
    let mut watch = Watch {
        rules: job.log(),
        has_rules_failed: false,
        complaints: Vec::new(),
        configurations: BTreeMap::new(),
        installed: Listing::default(),
    };
    let status = command.stream(log, &mut |line| {
        activity.line(line);
        if let Some(step) = watch.read(line) {
            activity.step(step);
        }
    })?;
    let printed = |flavor: &str, name: &str| watch.configurations.get(&format!("{flavor}/{name}"));
    let configuration =
        |flavor: &str, name: &str| printed(flavor, name).cloned().unwrap_or_default();
    let is_refused = !watch.rules.check_options(configuration);
    if job.shows_other_lacks(&watch.rules, &watch.installed)? {
        return Ok(None);
    }
    if status.success() && !is_refused {
        for (flavor, lines) in &watch.rules.compiled {
            files::write(&out.join(RECORDS_FOLDER).join(flavor), lines)?;
        }
        return Ok(Some(watch.rules));
    }
    if watch.has_rules_failed || is_refused {
        return Err(watch.rules.failure(log));
    }
    let mut error = process::failed(&tool("sbuild"), status, &watch.complaints);
    if watch
        .complaints
        .iter()
        .any(|it| it == "Fail-Stage: install-deps")
    {
        error = error.note(supply::ADVICE);
    }
    Err(error.hint(format!("the whole log is {}", log.display())))
}

struct Watch<'a> {
    rules: BuildLog<'a>,
    has_rules_failed: bool,
    /// sbuild's own, since its log ends with statistics that are far from the cause.
    complaints: Vec<String>,
    /// The text of files in the build folders, by their paths there.
    configurations: BTreeMap<String, String>,
    installed: Listing,
}

impl Watch<'_> {
    fn read(&mut self, line: &str) -> Option<String> {
        let starts = [
            "E: ",
            "mount: ",
            "cp: ",
            "tar: ",
            "dpkg-source: error",
            "Fail-Stage: ",
        ];
        let parts = [
            " but it is not ",
            " which is a virtual package",
            " is to be installed",
            "No space left",
        ];
        let is_complaint = starts.iter().any(|it| line.starts_with(it))
            || parts.iter().any(|it| line.contains(it));
        if is_complaint && self.complaints.len() < 15 {
            self.complaints.push(line.to_owned());
        }
        let printed = line.strip_prefix(CONFIGURED);
        if let Some((path, text)) = printed.and_then(|it| it.split_once(':')) {
            *self.configurations.entry(path.to_owned()).or_default() += &format!("{text}\n");
        }
        self.installed.read(line);
        if self.has_rules_failed {
            return None;
        }
        self.has_rules_failed = line.starts_with("dpkg-buildpackage: error: debian/rules");
        self.rules.read(line).or_else(|| {
            line.contains("| Install package build dependencies")
                .then(|| "Installing the build dependencies".to_owned())
        })
    }
}
