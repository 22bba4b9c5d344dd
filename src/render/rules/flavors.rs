//! The rules of a source that uses the add-on: the variables of `dh/flavors.mk` that set its builds apart.

use super::{environment, flags};
use crate::buildsystem::Step;
use crate::plan::{Build, Plan, Plans, gpu_targets};
use crate::render::{add_on, by_architecture, shipped_builds};
use crate::sys::text::recipe_words;

/// Each variable, with its words.
type Variables = [(&'static str, Vec<String>); 10];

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
    for part in add_on::further_rules(plans) {
        rules += &format!("include {folder}/{part}\n");
    }
    for line in plan.system().variables(&plan.source.declared) {
        rules += &(line + "\n");
    }

    let common = common_variables(plans);
    let mut blocks = vec![String::from_iter(
        common.iter().map(|it| assignment(it, 0, "")),
    )];
    for (index, build) in shipped_builds(plans) {
        let suffix = format!(".{}", build.name);
        let of_one = |at: usize| {
            by_architecture(plans, index, |plan, it| {
                assignment(&variables(plan, it)[at], common[at].1.len(), &suffix)
            })
        };
        blocks.push((0..common.len()).map(of_one).collect());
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
    let unchecked = (!options.check).then(|| "yes".to_owned());
    let memory = options.memory_per_job_mib.map(|it| it.to_string());
    let command = &options.gpu_targets_command;
    let naming_targets = plan.packages.iter().filter(|it| {
        it.flavor.as_ref().unwrap_or(&plan.main_flavor) == &build.name
            && it
                .control
                .values()
                .any(|it| it.contains(gpu_targets::SUBSTVAR))
    });
    let witnesses = plan.witnesses(build).into_iter().map(|it| it.join("+"));
    let test_tools = options.tests_folder.iter().cloned().chain(witnesses);
    // Each of these is one word, so that no build shares a part of it.
    let whole = |words: Vec<String>| Vec::from_iter((!words.is_empty()).then(|| words.join(" ")));
    [
        ("OPTIONS", system.arguments(Step::Configure, options)),
        ("BUILD_ARGS", system.arguments(Step::Build, options)),
        ("INSTALL_ARGS", system.arguments(Step::Install, options)),
        ("ENVIRONMENT", assigned),
        ("CHECK_ARGS", system.arguments(Step::Test, options)),
        ("UNCHECKED", Vec::from_iter(unchecked)),
        ("MEMORY", Vec::from_iter(memory)),
        (
            "TARGETS_COMMAND",
            whole(command.iter().map(|it| recipe_words([it])).collect()),
        ),
        (
            "TARGETS_PACKAGES",
            whole(naming_targets.map(|it| it.name.clone()).collect()),
        ),
        ("TEST_TOOLS", whole(test_tools.collect())),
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
fn assignment((name, words): &(&str, Vec<String>), common: usize, suffix: &str) -> String {
    let words = &words[common..];
    let is_short = words.join(" ").len() < 80;
    let value = words.join(if is_short { " " } else { " \\\n\t" });
    match words.is_empty() {
        true => String::new(),
        // In a variable, `#` would begin a comment.
        false => format!("{name}{suffix} = {}\n", value.replace('#', "$(hash)")),
    }
}
