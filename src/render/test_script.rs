//! The script of one autopkgtest.

use std::fmt::Write;

use crate::debian::{MULTIARCH, cpu_baseline};
use crate::gpu;
use crate::plan::{Build, ExampleRun, Plan, Probe, Test, TestKind};
use crate::profile::schema::{Coinstall, LibraryKind};
use crate::sys::text::{distinct, shell_word};

/// Where a bundle has unpacked the packages, or else nothing.
const ROOT: &str = "${DEBFLAVOR_ROOT:-}";

fn words<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let quoted = words.into_iter().map(|word| shell_word(word.as_ref()));
    // The placeholder's braces put its word in quotes, which are left for the triplet.
    Vec::from_iter(quoted)
        .join(" ")
        .replace(MULTIARCH, "'\"$multiarch\"'")
}

pub(super) fn render(plan: &Plan, build: &Build, test: &Test) -> String {
    let mut sh = "#!/bin/sh\n".to_owned();
    let examples = plan.examples_package.iter();
    for package in examples.filter(|_| test.kind != TestKind::Link && test.compiles()) {
        let _ = writeln!(
            sh,
            "FLAVOR={}\nEXAMPLES={ROOT}/usr/share/{package}",
            build.name
        );
    }
    for package in build.tests_package.iter().filter(|_| test.runs_programs()) {
        let _ = writeln!(
            sh,
            "PROGRAMS={ROOT}/usr/libexec/{package}\nDATA={ROOT}/usr/share/{package}"
        );
    }
    for baseline in &build.cpu_baselines {
        let oldest = cpu_baseline::named(&baseline.architecture).and_then(|it| it.qemu.as_deref());
        let instead = match &baseline.qemu {
            Some(model) => format!("QEMU_CPU={model}"),
            None => format!("exec echo 'SKIP: qemu does not emulate {}'", baseline.name),
        };
        let _ = writeln!(
            sh,
            "[ \"${{QEMU_CPU:-}}\" != {} ] || {instead}",
            oldest.unwrap_or_default()
        );
    }
    sh += ". \"$(dirname \"$0\")/common.sh\"\n\n";
    let body = environment(plan, build, test) + &commands(plan, build, test);
    if body.contains("\"$multiarch\"") {
        sh += match test.compiles() {
            true => "multiarch=$(gcc -print-multiarch)\n",
            // dpkg is there wherever a test runs, and names the folder of its own C library.
            false => {
                "multiarch=$(ldd /usr/bin/dpkg | sed -n 's,.*/\\([^/]*\\)/libc\\.so\\..*,\\1,p')\n"
            }
        };
    }
    sh + &body
}

fn environment(plan: &Plan, build: &Build, test: &Test) -> String {
    let mut sh = String::new();
    for (name, value) in &test.env {
        let _ = writeln!(sh, "export {name}={}", words([value]));
    }
    for folder in build.options.tool_folders() {
        let _ = writeln!(sh, "export PATH=\"{ROOT}{folder}:$PATH\"");
    }
    // A bundle unpacks the packages where no RUNPATH leads, and where no core looks for its plugins.
    let core = plan
        .flavors
        .iter()
        .filter(|it| it.name == plan.main_flavor && !build.unshipped.is_empty());
    let libraries = Vec::from_iter(core.chain([build]).flat_map(|it| &it.libraries));
    let hidden = libraries.iter().filter(|it| it.kind != LibraryKind::Public);
    let folders = hidden.map(|it| format!("/{}", it.folder));
    for folder in distinct(build.options.library_folders().cloned().chain(folders)) {
        let path = format!(
            "\"$DEBFLAVOR_ROOT\"{}\":$LD_LIBRARY_PATH\"",
            words([folder])
        );
        let _ = writeln!(sh, "[ -z \"{ROOT}\" ] || export LD_LIBRARY_PATH={path}");
    }
    let plugin = libraries.iter().find(|it| it.kind == LibraryKind::Plugin);
    if let Some(plugin) = plugin.filter(|_| test.kind != TestKind::Link) {
        let _ = writeln!(
            sh,
            "[ -z \"{ROOT}\" ] || plugins=\"$DEBFLAVOR_ROOT\"/{}",
            words([&plugin.folder])
        );
    }
    let is_alternative = plan.source.coinstall == Coinstall::Alternatives;
    if let Some(library) = build.public_libraries().next().filter(|_| is_alternative) {
        let folder = words([format!("/{}", library.folder)]);
        let _ = writeln!(
            sh,
            "export LD_LIBRARY_PATH=\"{ROOT}\"{folder}\"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}\""
        );
    }
    sh
}

fn commands(plan: &Plan, build: &Build, test: &Test) -> String {
    let mut sh = String::new();
    if test.kind == TestKind::Import {
        let path = format!("PYTHONPATH=\"{ROOT}/usr/lib/python3/dist-packages\"");
        return format!(
            "name_cpu\n{path} ${{emulator:+\"$emulator\"}} /usr/bin/python3 -c 'import {}'\n",
            test.imports.join(", ")
        );
    } else if test.kind == TestKind::Link {
        let compiler = build.options.cc.as_deref().unwrap_or("cc");
        // An adopted library may have no .pc file, and none is written for it.
        let is_as_adopted = plan.source.declared.dh_args.is_some() && plan.flavors.len() == 1;
        for library in build.linked_libraries() {
            let module = match is_as_adopted && library.declared.pkg_config.is_none() {
                true => format!("-l:{}", library.soname),
                false => library.pkg_config.clone(),
            };
            let _ = writeln!(sh, "links {}", words([&library.soname, &module, compiler]));
        }
        return sh;
    }
    let mut api = gpu::built_in()[0];
    match &test.probe {
        Some(Probe::BuiltIn(own)) => {
            let (advice, asked) = (
                words([&test.driver_advice]),
                words([own].into_iter().chain(&test.vendor)),
            );
            let _ = writeln!(
                sh,
                "export GPU_DRIVERS={advice}\nbuild_probe\nrequire_gpu ./gpu-probe {asked}"
            );
            api = own;
        }
        Some(Probe::Command(command)) => {
            let _ = writeln!(sh, "require_gpu {}", words(command));
            api = test
                .backend
                .as_deref()
                .filter(|it| gpu::with_drivers().contains(it))
                .unwrap_or(api);
        }
        None => {}
    }
    let (vendor, watched) = (
        words([test.vendor.as_deref().unwrap_or_default()]),
        words(&test.watched),
    );
    let (posing, others): (Vec<_>, Vec<_>) = test.runs.iter().partition(|it| it.poses);
    let _ = match test.kind {
        TestKind::Gpu => writeln!(sh, "watch {vendor} {watched}"),
        TestKind::CpuDriver if !others.is_empty() => writeln!(sh, "watch_cpu {watched}"),
        _ => Ok(()),
    };
    sh.extend(others.iter().map(|it| run(it, api)));
    if !posing.is_empty() {
        let _ = writeln!(sh, "watch_cpu {watched}\nexport GPU_WITNESS_POSE=1");
    }
    sh.extend(posing.iter().map(|it| run(it, api)));
    sh + "finish\n"
}

/// `api` is asked for the GPU of a run's own vendor.
fn run(run: &ExampleRun, api: &str) -> String {
    let expected = run.expect.clone().unwrap_or_default();
    let function = if run.built { "program" } else { "example" };
    let arguments = words([&run.example, &expected].into_iter().chain(&run.args));
    match &run.vendor {
        Some(vendor) => format!(
            "if has_vendor {}; then {function} {arguments}; fi\n",
            words([&run.example, api, vendor])
        ),
        None => format!("{function} {arguments}\n"),
    }
}
