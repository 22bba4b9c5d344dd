//! debian/tests: a stanza for each flavor and device, and the files that the tests share.

use super::{Tree, architecture_field, shipped_builds, test_script};
use crate::debian::control::Stanza;
use crate::gpu;
use crate::plan::{Build, Plans, Test, TestKind};
use crate::sys::text::distinct;

pub(super) fn add(plans: &Plans, tree: &mut Tree) {
    let mut stanzas = Vec::new();
    let (mut watched, mut runs_any): (Vec<&str>, _) = (Vec::new(), false);
    for (index, build) in shipped_builds(plans) {
        let names = plans.group(|it| {
            Some(
                it.build(index)
                    .tests
                    .iter()
                    .map(|it| it.name.clone())
                    .collect::<Vec<_>>(),
            )
        });
        for name in distinct(names.into_iter().rev().flat_map(|(_, names)| names)) {
            let variants = plans.group(|plan| {
                let build = Some(plan.build(index)).filter(|it| it.available)?;
                let test = build.tests.iter().find(|it| it.name == name)?;
                Some((test.clone(), test_script::render(plan, build, test)))
            });
            for (position, (architectures, (test, script))) in
                variants.into_iter().rev().enumerate()
            {
                let name = if position == 0 {
                    name.clone()
                } else {
                    format!("{name}-{}", architectures[0])
                };
                watched.extend(&test.watched);
                runs_any |= !test.runs.is_empty();
                stanzas.push(stanza(&name, &architectures, build, &test).text());
                tree.add(&format!("tests/{name}"), script);
            }
        }
    }
    tree.add("tests/control", stanzas.join("\n"));
    tree.add(
        "tests/common.sh",
        common_script(
            plans.common().examples_package.is_some() || runs_any,
            !watched.is_empty(),
        ),
    );
    if !watched.is_empty() {
        for (name, text) in gpu::test_sources(|api| watched.contains(&api)) {
            tree.add(&format!("tests/{name}"), text);
        }
    }
}

/// The shell functions that the tests use.
pub(super) fn common_script(has_examples: bool, has_gpu: bool) -> String {
    let mut script = include_str!("templates/tests-common.sh").to_owned();
    if has_gpu {
        script = script.replacen(
            "\ncd ",
            "\nTESTS=$(cd \"$(dirname \"$0\")\" && pwd)\ncd ",
            1,
        );
    }
    let parts = [
        (has_examples, include_str!("templates/tests-examples.sh")),
        (has_gpu, include_str!("templates/tests-gpu.sh")),
    ];
    // The first line of each is for shellcheck.
    let parts = parts
        .into_iter()
        .filter(|it| it.0)
        .filter_map(|it| it.1.split_once('\n'));
    script.extend(parts.map(|it| format!("\n{}", it.1)));
    script.replace("@SOFTWARE@", &gpu::SOFTWARE.join("|"))
}

fn stanza(name: &str, architectures: &[&str], build: &Build, test: &Test) -> Stanza {
    let mut stanza = Stanza::default();
    stanza.set("Tests", name);
    stanza.set(
        "Architecture",
        Some(architecture_field(architectures))
            .filter(|it| it != "any")
            .unwrap_or_default(),
    );
    stanza.set_list("Depends", [&test.depends[..], &test.drivers].concat());
    let mut restrictions = vec!["allow-stderr"];
    restrictions
        .extend(matches!(test.kind, TestKind::Link | TestKind::Import).then_some("superficial"));
    restrictions.extend((test.kind == TestKind::Gpu).then_some("skippable"));
    // The archive has no packages of an opt-in flavor, and nothing else keeps that from being a failure.
    restrictions.extend(build.opt_in.then_some("skip-not-installable"));
    restrictions.extend(test.restrictions.iter().map(String::as_str));
    stanza.set("Restrictions", distinct(restrictions).join(", "));
    match (test.kind, &test.backend) {
        (TestKind::Gpu, Some(backend)) => stanza.set("Classes", format!("gpu, gpu-{backend}")),
        (TestKind::Pocl, _) => stanza.set("Classes", "pocl"),
        (TestKind::CpuDriver, _) => stanza.set("Classes", "cpu-driver"),
        _ => {}
    }
    stanza
}
