//! The rules of one flavor that plain debhelper can build.

use super::{environment, flags, in_make};
use crate::buildsystem::{Lacks, recipe};
use crate::plan::{Build, Plan, Plans};
use crate::render::{by_architecture, dev_files, shipped_packages};

const STEPS: [&str; 4] = ["configure", "build", "test", "install"];
const CHECK: &str =
    "CHECK = $(if $(filter nocheck,$(DEB_BUILD_OPTIONS) $(DEB_BUILD_PROFILES)),OFF,ON)\n";

pub fn render(plans: &Plans, lacks: &Lacks) -> String {
    let (source, build) = (&plans.common().source, plans.typical(0));
    let has_independent = shipped_packages(plans).any(|it| it.1.is_independent());
    let (mut overrides, suffix) = (String::new(), if has_independent { "-arch" } else { "" });
    for step in STEPS {
        let commands = by_architecture(plans, 0, |plan, build| commands(plan, build, lacks, step));
        if commands != format!("\tdh_auto_{step}\n") {
            overrides += &format!("\noverride_dh_auto_{step}{suffix}:\n{commands}");
        }
    }
    if has_independent {
        let targets = STEPS.map(|it| format!("override_dh_auto_{it}-indep"));
        overrides += "\n# Packages of Architecture: all hold only source files.\n";
        overrides += &(targets.join(" ") + ":\n");
    }
    let completions = dev_files::commands(build, lacks).join("\n\t");
    if !completions.is_empty() {
        overrides += "\n# Complete the .pc files and the CMake config for their new place.\n";
        overrides += &format!("override_dh_install-arch:\n\tdh_install\n\t{completions}\n");
    }

    let export = |(name, flags)| format!("export DEB_{name}_MAINT_APPEND = {flags}\n");
    let exports = |_: &Plan, it: &Build| flags(&it.options).into_iter().map(export).collect();
    let mut rules = by_architecture(plans, 0, exports);
    rules.extend(overrides.contains("=$(CHECK)").then_some(CHECK));
    rules += "include $(addprefix /usr/share/dpkg/,architecture.mk buildopts.mk pkg-info.mk)\n";
    let (system, name) = (source.build_system.name(), &build.name);
    rules += &format!("\n%:\n\tdh $@ -S{system} -Bdebian/build/{name}");
    rules.extend(
        source
            .declared
            .directory
            .iter()
            .map(|it| format!(" -D{it}")),
    );
    rules + " --without autoreconf\n" + &overrides
}

fn commands(plan: &Plan, build: &Build, lacks: &Lacks, step: &str) -> String {
    let (system, Build { name, options, .. }) = (plan.system(), build);
    let plain = system.plain(&plan.request(build), lacks);
    let plain = plain.expect("only such a plan is plain");
    let before = String::from_iter(environment(options).into_iter().map(|it| it + " "));
    let auto = format!("\t{before}dh_auto_{step}");
    match step {
        "configure" => {
            let lines = [plain.options, system.arguments(options)].concat();
            format!("{auto} -- {}\n", lines.join(" \\\n\t\t"))
        }
        "test" if !options.check => String::new(),
        "test" => {
            let test = format!("{} {}", plain.test, recipe(&options.check_args));
            format!("\tcd debian/build/{name} && {before}{}\n", test.trim_end())
        }
        "install" => {
            let unwanted = plan.source.declared.not_installed.iter();
            let removals = unwanted.map(|it| format!("\trm -rf debian/tmp/{}\n", in_make(it)));
            auto + "\n" + &String::from_iter(removals)
        }
        _ => auto + "\n",
    }
}
