//! The rules of one flavor that plain debhelper can build.

use super::{environment, flags, in_make, unless_overridden};
use crate::buildsystem::{Lacks, Plain, Step};
use crate::plan::{Build, Plan, Plans};
use crate::render::{by_architecture, dev_files, shipped_packages};

/// The variables that rules get only if they use them.
const VARIABLES: [(&str, &str); 2] = [
    (
        "CHECK",
        "$(if $(filter nocheck,$(DEB_BUILD_OPTIONS) $(DEB_BUILD_PROFILES)),OFF,ON)",
    ),
    ("DESTINATION", "$(CURDIR)/debian/tmp"),
];

fn plain_of(plan: &Plan, build: &Build, lacks: &Lacks) -> Plain {
    let plain = plan.system().plain(&plan.request(build), lacks);
    plain.expect("only such a plan is plain")
}

pub fn render(plans: &Plans, lacks: &Lacks) -> String {
    let (plan, build) = (plans.common(), plans.typical(0));
    let plain = plain_of(plan, build, lacks);
    let builds_for_all = plan.source.declared.dh_args.is_some();
    let has_independent =
        !builds_for_all && shipped_packages(plans).any(|it| it.1.is_independent());
    let (mut overrides, suffix) = (
        plain.rules.clone(),
        if has_independent { "-arch" } else { "" },
    );
    for step in Step::ALL {
        let commands = by_architecture(plans, 0, |plan, build| commands(plan, build, lacks, step));
        let name = format!("dh_auto_{}", step.verb());
        if commands != format!("\t{name}\n") {
            overrides += &unless_overridden(
                plan,
                &name,
                format!("\noverride_{name}{suffix}:\n{commands}"),
            );
        }
    }
    if has_independent {
        let targets = Step::ALL.map(|it| format!("override_dh_auto_{}-indep", it.verb()));
        overrides += "\n# Packages of Architecture: all hold only source files.\n";
        overrides += &(targets.join(" ") + ":\n");
    }
    let completions = dev_files::commands(plans, lacks).join("\n\t");
    if !completions.is_empty() {
        overrides += "\n# Complete the .pc files and the CMake config for their new place.\n";
        overrides += &format!("override_dh_install-arch:\n\tdh_install\n\t{completions}\n");
    }

    let export = |(name, flags)| format!("export DEB_{name}_MAINT_APPEND = {flags}\n");
    let exports = |_: &Plan, it: &Build| flags(&it.options).into_iter().map(export).collect();
    let exports = by_architecture(plans, 0, exports);
    let mut rules = String::new();
    for (name, value) in VARIABLES
        .iter()
        .filter(|it| overrides.contains(&format!("$({})", it.0)))
    {
        rules += &format!("{name} = {value}\n");
    }
    rules += "include $(addprefix /usr/share/dpkg/,architecture.mk buildopts.mk pkg-info.mk)\n";
    // Conditions need the architecture, which only dpkg-buildpackage has set already.
    rules = if exports.starts_with("if") {
        rules + &exports
    } else {
        exports + &rules
    };
    let arguments = String::from_iter(
        dh_arguments(plan, build, &plain)
            .iter()
            .map(|it| format!(" {it}")),
    );
    rules + &format!("\n%:\n\tdh $@{arguments}\n") + &overrides
}

fn dh_arguments(plan: &Plan, build: &Build, plain: &Plain) -> Vec<String> {
    let (declared, facts) = (&plan.source.declared, plan.system().facts());
    let directory = declared.directory.iter().map(|it| format!("-D{it}"));
    if let Some(given) = &declared.dh_args {
        let given = given.iter().map(|it| in_make(it));
        return directory.chain(given).collect();
    }
    let mut words = vec![format!("-S{}", facts.debhelper)];
    words.extend(
        (!facts.builds_in_source).then(|| format!("-B{}", plan.request(build).plain_folder())),
    );
    words.extend(directory);
    words.extend((!plain.uses_autoreconf).then(|| "--without autoreconf".to_owned()));
    words
}

fn commands(plan: &Plan, build: &Build, lacks: &Lacks, step: Step) -> String {
    let (plain, options) = (plain_of(plan, build, lacks), &build.options);
    if step == Step::Test && !options.check {
        return String::new();
    }
    let mut words = plan.system().arguments(step, options);
    if step == Step::Configure {
        words.splice(..0, plain.options);
    }
    let own = plain.commands.into_iter().find(|it| it.0 == step);
    let dashes = if words.is_empty() { "" } else { " --" };
    let (command, folder) = own.map_or((format!("dh_auto_{}{dashes}", step.verb()), None), |it| {
        (it.1, it.2)
    });
    let folder = String::from_iter(folder.map(|it| format!("cd {it} && ")));
    let before = String::from_iter(environment(options).into_iter().map(|it| it + " "));
    let words = words.join(if step == Step::Configure {
        " \\\n\t\t"
    } else {
        " "
    });
    let mut text = format!("\t{folder}{before}{command} {words}")
        .trim_end()
        .to_owned()
        + "\n";
    if step == Step::Install {
        let unwanted = plan.source.declared.not_installed.iter();
        text.extend(unwanted.map(|it| format!("\trm -rf debian/tmp/{}\n", in_make(it))));
        text.extend(plain.after_install.map(|it| format!("\t{it}\n")));
    }
    text
}
