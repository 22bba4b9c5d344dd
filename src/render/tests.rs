//! debian/tests: one stanza and one script for each flavor and device.

use std::fmt::Write;

use super::{Tree, architecture_field, shipped_builds};
use crate::debian::MULTIARCH;
use crate::debian::control::Stanza;
use crate::gpu;
use crate::plan::{Build, Plan, Plans, Probe, Test, TestKind};
use crate::profile::schema::Coinstall;
use crate::sys::text::{distinct, shell_word};

pub(super) fn add(plans: &Plans, tree: &mut Tree) {
    let mut stanzas = Vec::new();
    let mut watched: Vec<&str> = Vec::new();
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
                Some((test.clone(), script(plan, build, test)))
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
                stanzas.push(stanza(&name, &architectures, build, &test).text());
                tree.add(&format!("tests/{name}"), script);
            }
        }
    }
    tree.add("tests/control", stanzas.join("\n"));
    tree.add(
        "tests/common.sh",
        common_script(
            plans.common().examples_package.is_some(),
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
    stanza.set_list("Depends", test.depends.clone());
    let mut restrictions = vec!["allow-stderr"];
    restrictions.extend((test.kind == TestKind::Link).then_some("superficial"));
    restrictions.extend((test.kind == TestKind::Gpu).then_some("skippable"));
    restrictions.extend(build.opt_in.then_some("skip-not-installable"));
    stanza.set("Restrictions", restrictions.join(", "));
    match (test.kind, &test.backend) {
        (TestKind::Gpu, Some(backend)) => stanza.set("Classes", format!("gpu, gpu-{backend}")),
        (TestKind::Pocl, _) => stanza.set("Classes", "pocl"),
        (TestKind::CpuDriver, _) => stanza.set("Classes", "cpu-driver"),
        _ => {}
    }
    stanza
}

fn words<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let quoted = words.into_iter().map(|word| shell_word(word.as_ref()));
    // The placeholder's braces put its word in quotes, which are left for the triplet.
    quoted
        .collect::<Vec<_>>()
        .join(" ")
        .replace(MULTIARCH, "'\"$(gcc -print-multiarch)\"'")
}

fn script(plan: &Plan, build: &Build, test: &Test) -> String {
    let mut sh = "#!/bin/sh\n".to_owned();
    if let Some(package) = plan
        .examples_package
        .as_ref()
        .filter(|_| test.kind != TestKind::Link)
    {
        let _ = writeln!(
            sh,
            "FLAVOR={}\nEXAMPLES=${{DEBFLAVOR_ROOT:-}}/usr/share/{package}",
            build.name
        );
    }
    sh += ". \"$(dirname \"$0\")/common.sh\"\n\n";
    sh.extend(
        test.env
            .iter()
            .map(|(name, value)| format!("export {name}={}\n", words([value]))),
    );
    if let Some(toolchain) = build.options.toolchain {
        let folder = &toolchain.tool_folder;
        let _ = writeln!(sh, "export PATH=\"${{DEBFLAVOR_ROOT:-}}{folder}:$PATH\"");
        // A bundle unpacks the packages where no RUNPATH leads.
        sh.extend(toolchain.library_folder.iter().map(|it| {
            format!("[ -z \"${{DEBFLAVOR_ROOT:-}}\" ] || export LD_LIBRARY_PATH=\"$DEBFLAVOR_ROOT{it}:$LD_LIBRARY_PATH\"\n")
        }));
    }
    if plan.source.coinstall == Coinstall::Alternatives {
        let folders = build
            .public_libraries()
            .take(1)
            .map(|it| words([format!("/{}", it.folder)]));
        sh.extend(folders.map(|it| format!("export LD_LIBRARY_PATH=\"${{DEBFLAVOR_ROOT:-}}\"{it}\"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}\"\n")));
    }
    let api = match &test.probe {
        Some(Probe::BuiltIn(api)) => {
            let _ = writeln!(
                sh,
                "build_probe\nrequire_gpu ./gpu-probe {}",
                words([api].into_iter().chain(&test.vendor))
            );
            api
        }
        Some(Probe::Command(command)) => {
            let _ = writeln!(sh, "require_gpu {}", words(command));
            gpu::built_in()[0]
        }
        None => "",
    };
    let vendor = test.vendor.as_deref().unwrap_or_default();
    let _ = match test.kind {
        TestKind::Gpu => writeln!(sh, "watch {}", words([vendor].iter().chain(&test.watched))),
        TestKind::CpuDriver => writeln!(sh, "watch_cpu {}", words(&test.watched)),
        _ => Ok(()),
    };
    for library in build
        .linked_libraries()
        .filter(|_| test.kind == TestKind::Link)
    {
        let compiler = build.options.cc.as_deref().unwrap_or("cc");
        let _ = writeln!(
            sh,
            "links {}",
            words([&library.soname, &library.pkg_config, compiler])
        );
    }
    for run in &test.runs {
        let expected = run.expect.clone().unwrap_or_default();
        let command = format!(
            "example {}",
            words([&run.example, &expected].into_iter().chain(&run.args))
        );
        let _ = match &run.vendor {
            Some(vendor) => writeln!(
                sh,
                "if has_vendor {}; then {command}; fi",
                words([&run.example, api, vendor])
            ),
            None => writeln!(sh, "{command}"),
        };
    }
    sh + if test.kind == TestKind::Link {
        ""
    } else {
        "finish\n"
    }
}
