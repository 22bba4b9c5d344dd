//! What this host has and lacks, and the command that mends each lack.

use std::fmt;

use rustix::fs::Access;
use serde::Serialize;

use crate::build::sbuild;
use crate::debian::suite::Suite;
use crate::debian::{apt, roots, suite};
use crate::gpu::drivers::Drivers;
use crate::gpu::host::{self, Probe};
use crate::gpu::{self};
use crate::publish::{self, signing};
use crate::sys::error::Result;
use crate::sys::text::distinct;
use crate::sys::{system, ui};
use crate::testbed::run;

#[derive(Serialize)]
struct Check {
    area: &'static str,
    name: String,
    ok: bool,
    detail: String,
    fix: Option<String>,
}

#[derive(Default, Serialize)]
pub struct Report {
    format: u32,
    checks: Vec<Check>,
}

/// What was found, or what is wrong and what mends it.
type Finding = Result<String, (String, Option<String>)>;

impl Report {
    fn add(&mut self, area: &'static str, name: impl Into<String>, finding: Finding) {
        let ok = finding.is_ok();
        let (detail, fix) = finding.map_or_else(|lack| lack, |detail| (detail, None));
        self.checks.push(Check {
            area,
            name: name.into(),
            ok,
            detail,
            fix,
        });
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for area in self.checks.chunk_by(|a, b| a.area == b.area) {
            let mut rows = Vec::new();
            for check in area {
                let mark = if check.ok { "  ok" } else { "  lacks" };
                rows.push([
                    format!("{mark:7}"),
                    check.name.clone(),
                    check.detail.clone(),
                ]);
                let fix = check.fix.iter();
                rows.extend(fix.map(|fix| [String::new(), String::new(), format!("fix: {fix}")]));
            }
            write!(f, "{}\n{}", area[0].area, ui::table(&rows))?;
        }
        Ok(())
    }
}

pub fn examine() -> Result<Report> {
    let mut report = Report {
        format: 1,
        ..Report::default()
    };
    tools(&mut report)?;
    testbeds(&mut report)?;
    gpus(&mut report)?;
    Ok(report)
}

fn installed(packages: &[&str]) -> Result<Finding> {
    let lacking = apt::missing(packages)?;
    Ok(match lacking.is_empty() {
        true => Ok(packages.join(", ")),
        false => Err((lacking.join(", "), Some(apt::install_command(&lacking)))),
    })
}

fn passes(check: Result<()>, detail: &str) -> Finding {
    let fault = check
        .err()
        .and_then(|error| error.faults.into_iter().next());
    fault.map_or(Ok(detail.to_owned()), |it| Err((it.message, it.hint)))
}

fn tools(report: &mut Report) -> Result<()> {
    for (command, packages) in [
        ("build", &["build-essential", "debhelper", "fakeroot"][..]),
        ("build --suite", sbuild::PACKAGES),
        ("test", run::PACKAGES),
        ("publish", publish::PACKAGES),
    ] {
        report.add("tools", command, installed(packages)?);
    }
    for (name, api) in gpu::APIS.iter().filter(|it| !it.1.toolchain.is_empty()) {
        report.add("tools", format!("{name} toolchain"), toolchain(api)?);
    }
    // Asking would make GnuPG create its folder.
    let home = std::env::home_dir().map(|home| home.join(".gnupg"));
    let home = std::env::var_os("GNUPGHOME").map(Into::into).or(home);
    let keys = home.filter(|home| home.exists());
    let keys = keys.and_then(|_| signing::secret_keys(None).ok());
    let owners: Vec<String> = keys.into_iter().flatten().map(|key| key.owner).collect();
    let finding = match owners.is_empty() {
        false => Ok(owners.join(", ")),
        true => Err(("none".into(), Some(signing::NEW_KEY_COMMAND.into()))),
    };
    report.add("tools", "signing key", finding);
    Ok(())
}

fn toolchain(api: &gpu::Api) -> Result<Finding> {
    let mut commands = Vec::new();
    for (name, toolchain) in &api.toolchain {
        let packages = toolchain.packages.iter().chain(&toolchain.runtime);
        match installed(&Vec::from_iter(packages.map(String::as_str)))? {
            Ok(_) => return Ok(Ok(name.clone())),
            Err((_, command)) => commands.extend(command),
        }
    }
    let names = Vec::from_iter(api.toolchain.keys().map(String::as_str)).join(" or ");
    if let Some(own) = api.toolchain.values().find(|it| it.tool_folder.is_none()) {
        let components = String::from_iter(
            own.components
                .iter()
                .map(|it| format!("with {it} in apt's sources: ")),
        );
        return Ok(Err((names, Some(components + &commands.join(", or ")))));
    }
    let fix = format!(
        "name its repository in the profile's `apt-repository`, or with that in apt: {}",
        commands.join(", or ")
    );
    Ok(Err((
        format!("{names}, which Debian does not ship"),
        Some(fix),
    )))
}

fn testbeds(report: &mut Report) -> Result<()> {
    let ids = match system::is_root() {
        true => Ok("root needs none".to_owned()),
        false => passes(roots::require_subordinate_ids(), "assigned"),
    };
    let can_try = ids.is_ok() && (system::is_root() || apt::missing(&["uidmap"])?.is_empty());
    report.add("testbeds", "subuids", ids);
    if can_try {
        let namespaces = passes(roots::require_namespaces(), "allowed");
        report.add("testbeds", "namespaces", namespaces);
    }
    report.add("testbeds", "suites", installed(&[suite::PACKAGE])?);
    let calendar = suite::Calendar::of_host();
    let released = ["oldstable", "stable"]
        .map(|it| calendar.find(it))
        .into_iter()
        .flatten();
    for suite in distinct(
        released
            .map(|it| it.series)
            .chain([suite::of_this_machine()]),
    ) {
        let path = roots::tarball_path(&suite, &crate::debian::target::Target::native()?.build)?;
        let fix = format!("debflavor test --suite {suite} --install-deps");
        let finding = match path.exists() {
            true => Ok(path.display().to_string()),
            false => Err(("made on first use".to_owned(), Some(fix))),
        };
        report.add("testbeds", suite, finding);
    }
    Ok(())
}

/// A back end's loaders, and its drivers for the GPUs of this host.
fn driver_packages(
    apis: &[&str],
    drivers: &Drivers,
    vendors: &[&str],
    suite: &Suite,
) -> Result<Finding> {
    let loaders = apis.iter().flat_map(|it| &gpu::APIS[*it].loader);
    let mut packages = Vec::from_iter(loaders.filter_map(|it| it.split(' ').next()));
    let (mut elsewhere, mut components) = (Vec::new(), "");
    for vendor in vendors {
        let own = Vec::from_iter(drivers.0.iter().filter(|it| it.0 == *vendor).map(|it| it.1));
        let at_hand = Vec::from_iter(own.iter().filter(|it| it.is_in(suite)));
        packages.extend(at_hand.iter().map(|it| it.package.as_str()));
        if at_hand.iter().any(|it| it.non_free) {
            components = "with non-free in apt's sources: ";
        }
        if let Some(other) = own.first().filter(|_| at_hand.is_empty()) {
            let (series, package, suites) =
                (&suite.series, &other.package, other.suites.join(" and "));
            elsewhere.push(format!(
                "{series} has no driver for {vendor}; {package} is in {suites}"
            ));
        }
    }
    Ok(match installed(&distinct(packages))? {
        Err((lacking, fix)) => {
            let detail = [vec![lacking], elsewhere].concat().join("; ");
            Err((detail, fix.map(|it| format!("{components}{it}"))))
        }
        Ok(_) if !elsewhere.is_empty() => Err((elsewhere.join("; "), None)),
        Ok(none) if none.is_empty() => Ok("none is needed without its GPU".to_owned()),
        found => found,
    })
}

fn gpus(report: &mut Report) -> Result<()> {
    let devices = host::device_files();
    if devices.is_empty() {
        let detail = "/dev has no GPU; GPU tests will skip";
        let elsewhere = "test on a GPU host: debflavor bundle, or debflavor test -- ssh -H HOST";
        let finding = Err((detail.to_owned(), Some(elsewhere.to_owned())));
        report.add("devices", "GPU", finding);
    }
    for device in &devices {
        let finding = match rustix::fs::access(device, Access::READ_OK | Access::WRITE_OK) {
            Ok(()) => Ok("readable and writable".to_owned()),
            Err(cause) => Err((cause.to_string(), Some(host::access_command(device)))),
        };
        report.add("devices", device.display().to_string(), finding);
    }

    let (vendors, suite) = (host::vendors(), suite::named(&suite::of_this_machine()));
    let probe = Probe::compile();
    for backend in gpu::built_in() {
        let apis = gpu::drivers_of(backend);
        let drivers = Drivers::of(backend, &apis, None);
        let packages = driver_packages(&apis, &drivers, &vendors, &suite)?;
        let fix = packages.clone().err().and_then(|(_, fix)| fix);
        let finding = match &probe {
            Ok(probe) => probe
                .ask(
                    &gpu::probe_argument(backend, &apis),
                    &drivers.for_probe(&suite),
                )?
                .map_err(|why| (why, fix)),
            Err(_) => Err((
                "unknown: the probe needs a C compiler".to_owned(),
                Some(apt::install_command(&["gcc", "libc6-dev"])),
            )),
        };
        report.add("drivers", backend, packages);
        report.add("gpus", backend, finding);
    }
    let order = ["tools", "testbeds", "devices", "drivers", "gpus"];
    let rank = |check: &Check| order.iter().position(|area| *area == check.area);
    report.checks.sort_by_key(rank);
    Ok(())
}
