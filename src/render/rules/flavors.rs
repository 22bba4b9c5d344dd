//! The rules of a source that uses the add-on: the variables of `dh/flavors.mk` that set its builds apart.

use super::{environment, flags};
use crate::buildsystem::recipe;
use crate::plan::{Build, Plan, Plans};
use crate::render::{add_on, by_architecture, shipped_builds};

/// Each variable, with its words.
type Variables = [(&'static str, Vec<String>); 5];

pub fn render(plans: &Plans) -> String {
    let (plan, folder, mut rules) = (plans.common(), add_on::folder(plans), String::new());
    let mut with = "";
    if !add_on::is_packaged(plans) {
        let package = add_on::PACKAGE;
        rules += &format!("\n# A copy of {package}, until the suite has that package.\n");
        rules += &format!("export PATH := $(CURDIR)/{folder}:$(PATH)\n");
        rules += &format!("export PERL5LIB := $(CURDIR)/{folder}$(PERL5LIB:%=:%)\n");
        with = " --with debflavor";
    }
    let system = plan.source.build_system.name();
    rules += &format!("include {folder}/flavors.mk {folder}/{system}.mk\n");
    for line in plan.system().variables(&plan.source.declared) {
        rules += &(line + "\n");
    }

    let common = common_variables(plans);
    let mut blocks = vec![assignments(&common, &Default::default(), "")];
    for (index, build) in shipped_builds(plans) {
        let suffix = format!(".{}", build.name);
        let own = |plan: &Plan, it: &Build| assignments(&variables(plan, it), &common, &suffix);
        blocks.push(by_architecture(plans, index, own));
    }
    blocks.retain(|it| !it.is_empty());
    blocks.push(format!("%:\n\tdh $@{with}\n"));
    rules + "\n" + &blocks.join("\n")
}

fn variables(plan: &Plan, build: &Build) -> Variables {
    let (system, options) = (plan.system(), &build.options);
    let mut assigned = environment(options);
    for (name, flags) in flags(options) {
        assigned.push(format!("{name}=\"$${name} {flags}\""));
    }
    assigned.extend(system.environment(options));
    let check_args = options.check_args.iter().filter(|_| options.check);
    let unchecked = (!options.check).then(|| "yes".to_owned());
    let memory = options.memory_per_job_mib.map(|it| it.to_string());
    [
        ("OPTIONS", system.arguments(options)),
        ("ENVIRONMENT", assigned),
        ("CHECK_ARGS", check_args.map(|it| recipe([it])).collect()),
        ("UNCHECKED", Vec::from_iter(unchecked)),
        ("MEMORY", Vec::from_iter(memory)),
    ]
}

/// The words that every build begins with, on every architecture.
fn common_variables(plans: &Plans) -> Variables {
    let mut all = Vec::new();
    for (index, _) in shipped_builds(plans) {
        let own = |it: &Plan| {
            it.build(index)
                .available
                .then(|| variables(it, it.build(index)))
        };
        all.extend(plans.group(own).into_iter().map(|it| it.1));
    }
    let mut common = all.pop().unwrap_or_default();
    for own in all {
        for ((_, common), (_, own)) in common.iter_mut().zip(&own) {
            common.truncate(common.iter().zip(own).take_while(|it| it.0 == it.1).count());
        }
    }
    common
}

/// Of the words that follow the common ones.
fn assignments(own: &Variables, common: &Variables, suffix: &str) -> String {
    let mut make = String::new();
    for ((name, words), (_, common)) in own.iter().zip(common) {
        let words = &words[common.len()..];
        let is_short = words.join(" ").len() < 80;
        let value = words.join(if is_short { " " } else { " \\\n\t" });
        if !words.is_empty() {
            // In a variable, `#` would begin a comment.
            make += &format!("{name}{suffix} = {}\n", value.replace('#', "$(hash)"));
        }
    }
    make
}
