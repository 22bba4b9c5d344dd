//! Which examples suit a flavor, and the tests that run them.

use indexmap::IndexMap;

use super::requirements::{describe, is_backend, is_runtime, teach};
use super::{Build, ExampleChoice, ExampleRun, Probe, Test, TestKind, backends};
use crate::gpu;
use crate::profile::Profiles;
use crate::profile::resolve::Resolved;
use crate::profile::schema::{Backend, Device, Example, Project};
use crate::sys::error::{Faults, suggest};
use crate::sys::text::distinct;

const CPU_DRIVERS_API: &str = "opencl";

pub fn is_cxx(file: &str) -> bool {
    let extensions = [".cpp", ".cc", ".cxx", ".C"];
    extensions.iter().any(|it| file.ends_with(it))
}

/// The device that it always runs on, unless it takes that as an argument.
fn fixed_device(example: &Example) -> Option<Device> {
    let mut args = example.args.iter();
    if args.any(|it| it.contains("{device}") || it.contains("{DEVICE}")) {
        return None;
    }
    let is_spelt_out = example.args.iter().any(|it| it == "gpu");
    let spelt_out = is_spelt_out.then_some(Device::Gpu);
    Some(example.device.or(spelt_out).unwrap_or_default())
}

/// Whether it runs on `runtime`, which is `cpu` or a back end.
fn runs_on(project: &Project, example: &Example, runtime: &str) -> bool {
    let named = || example.needs.iter().filter(|it| is_runtime(project, it));
    fixed_device(example).is_none_or(|fixed| (fixed == Device::Cpu) == (runtime == "cpu"))
        && (named().next().is_none() || named().any(|it| it == runtime))
}

/// The faults of examples that no flavor could mend.
pub(super) fn check(profiles: &Profiles, faults: &mut Faults) {
    let project = &profiles.project;
    let mut seen = IndexMap::new();
    for (index, example) in project.example.iter().enumerate() {
        let (name, source) = (example.name(), &example.source);
        let key = profiles.document.key(["example"]).join(index);
        if let Some(first) = seen.insert(name, key.place()) {
            let error = key.error(format!("two examples are named `{name}`"));
            let error = error.note(format!("the other is at {first}"));
            faults.add(error.hint("give one a `name`"));
        }
        if !source.ends_with(".c") && !is_cxx(source) {
            let message = format!("`{source}` is not a C or C++ file");
            let hint =
                "examples are compiled against the installed library: name a .c or .cpp file";
            faults.add(key.join("source").error(message).hint(hint));
        }
        let backend = example.needs.iter().find(|it| is_backend(project, it));
        if let Some(backend) = backend
            && fixed_device(example) == Some(Device::Cpu)
            && example.device.is_none()
        {
            faults.add(
                key.join("args")
                    .error(format!("example `{name}` needs `{backend}`, but is not told to run on the GPU"))
                    .note("without a device argument an example looks for a CPU, which a GPU-only flavor lacks")
                    .hint("add `args = [\"{device}\"]` or, if it always takes the GPU, `device = \"gpu\"`"),
            );
        }
    }
}

pub(super) fn choose(
    profiles: &Profiles,
    build: &mut Build,
    resolved: &Resolved,
    faults: &mut Faults,
) {
    let project = &profiles.project;
    let runtimes = build.provides.iter().filter(|it| is_runtime(project, it));
    let runtimes: Vec<String> = runtimes.cloned().collect();
    let picked = resolved.inherited(|it| &it.examples);
    let pick = |name: &str| {
        let (names, file) = picked.as_ref()?;
        let position = names.iter().position(|it| it == name)?;
        Some(file.join("examples").join(position))
    };
    for name in picked.iter().flat_map(|(names, _)| names) {
        let known = project.example.iter().map(Example::name);
        if let Some(key) = pick(name).filter(|_| !known.clone().any(|it| it == name)) {
            let error = key.error(format!("unknown example `{name}`"));
            faults.add(error.hint(suggest(name, known)));
        }
    }

    let mut included = Vec::new();
    for (index, example) in project.example.iter().enumerate() {
        let name = example.name();
        let on = runtimes.iter().filter(|it| runs_on(project, example, it));
        let on: Vec<&str> = on.map(String::as_str).collect();
        let no_device = match fixed_device(example) {
            Some(Device::Gpu) => "a GPU",
            _ => "cpu",
        };
        let lacking = example.needs.iter().find(|it| !build.provides.contains(it));
        let lacking = lacking.map(String::as_str);
        let lacking = lacking.or(on.is_empty().then_some(no_device));
        let reason = match (lacking, pick(name)) {
            (Some(lacking), Some(key)) => {
                let (flavor, needs) = (&build.name, describe(lacking));
                let mut error = key.error(format!(
                    "flavor `{flavor}` picks the example `{name}`, which works only with {needs}"
                ));
                if lacking == "cpu" && !example.needs.iter().any(|it| it == "cpu") {
                    error =
                        error.note("it takes no `{device}` in its `args`, so it looks for a CPU");
                }
                let undo = format!("remove `{name}`");
                faults.add(teach(error, project, resolved, lacking, &undo));
                continue;
            }
            (Some(lacking), None) => {
                let needs = describe(lacking);
                Err(format!("it needs {needs}, which this flavor lacks"))
            }
            (None, None) if picked.is_some() => {
                Err("the flavor's `examples` leaves it out".to_owned())
            }
            (None, _) => Ok(format!("it runs on {}", on.join(" and "))),
        };
        if reason.is_ok() {
            included.push(example);
            let expected = example.expect.as_deref().unwrap_or_default();
            if expected.trim().is_empty() && on.iter().any(|it| *it != "cpu") {
                faults.add(
                    (profiles.document.key(["example"]).join(index))
                        .error(format!("example `{name}` runs on a GPU, and has no `expect`"))
                        .note("exit 0 proves nothing: many examples apologise and exit 0 when they fail")
                        .hint("add the text that it prints only on success, as in `expect = \"passed on {DEVICE}\"`"),
                );
            }
        }
        build.examples.push(ExampleChoice {
            name: name.to_owned(),
            included: reason.is_ok(),
            reason: reason.unwrap_or_else(|why| why),
        });
    }
    let tests = Tests {
        project,
        build,
        resolved,
        included,
    };
    build.tests = tests.all(&runtimes);
}

/// The tests of a library that is built apart from the flavors, and so has no examples.
pub(super) fn standalone_tests(project: &Project, build: &Build, resolved: &Resolved) -> Vec<Test> {
    let tests = Tests {
        project,
        build,
        resolved,
        included: Vec::new(),
    };
    tests.all(&[])
}

struct Tests<'a> {
    project: &'a Project,
    build: &'a Build,
    resolved: &'a Resolved<'a>,
    included: Vec<&'a Example>,
}

impl Tests<'_> {
    fn all(&self, runtimes: &[String]) -> Vec<Test> {
        let mut tests = vec![self.test("link", TestKind::Link, None)];
        let mut emulated = Vec::new();
        if runtimes.iter().any(|it| it == "cpu") {
            tests.push(self.test("cpu", TestKind::Cpu, Some("cpu")));
        }
        for name in runtimes.iter().filter(|it| *it != "cpu") {
            let backend = self.project.backend.get(name).cloned().unwrap_or_default();
            tests.push(self.on_gpu(name, &backend));
            emulated.extend(self.on_cpu_driver(name, &backend));
        }
        // CPU drivers come last, so that a shared testbed lacks them until then.
        tests.extend(emulated);
        tests.retain(|test| test.kind == TestKind::Link || !test.runs.is_empty());
        tests
    }

    fn on_gpu(&self, name: &str, backend: &Backend) -> Test {
        let mut test = self.test(&format!("{name}-gpu"), TestKind::Gpu, Some(name));
        test.watched = backends::drivers(self.project, name);
        test.env.extend(self.selector(name, &test.watched));
        test.env.extend(backend.env.clone());
        test.depends.extend(backend.test_depends.clone());
        test.vendor.clone_from(&backend.vendor);
        let probed = backend.probe.as_deref().unwrap_or(name);
        test.probe = Some(match backend.probe_command.is_empty() {
            true => Probe::BuiltIn(gpu::probe_argument(probed, &test.watched)),
            false => Probe::Command(backend.probe_command.clone()),
        });
        test
    }

    fn on_cpu_driver(&self, name: &str, backend: &Backend) -> Option<Test> {
        let is_for_any = backend.vendor.is_none() && backend.apis.is_empty();
        let (mut test, driver) = if name == gpu::SYCL {
            let driver = self.build.options.toolchain?.cpu_driver.as_ref()?;
            let is_built_in = !backends::is_replaced(self.project, name);
            backend
                .cpu_driver
                .unwrap_or(is_for_any && is_built_in)
                .then_some(())?;
            let mut test = self.test(&format!("{name}-cpu"), TestKind::CpuDriver, Some(name));
            test.watched = vec![CPU_DRIVERS_API];
            test.env.extend(self.selector(name, &test.watched));
            test.depends
                .extend(gpu::APIS[CPU_DRIVERS_API].loader.clone());
            (test, driver)
        } else {
            let driver = gpu::APIS.get(name)?.pocl.as_ref()?;
            backend.pocl.unwrap_or(is_for_any).then_some(())?;
            (self.test("pocl", TestKind::Pocl, Some(name)), driver)
        };
        test.depends.extend(backend.test_depends.clone());
        test.depends.push(driver.package.clone());
        test.env.extend(driver.env.clone());
        test.env.extend(backend.pocl_env.clone());
        Some(test)
    }

    /// The variable that keeps a back end to these drivers. A GPU is often listed under several.
    fn selector(&self, name: &str, drivers: &[&str]) -> Option<(String, String)> {
        let api = gpu::APIS
            .get(name)
            .filter(|_| !backends::is_replaced(self.project, name))?;
        let routes = api
            .through
            .iter()
            .filter(|it| drivers.contains(&it.0.as_str()));
        let words = Vec::from_iter(routes.map(|it| it.1.selector.as_str()));
        Some((api.selector.clone()?, words.join(";")))
    }

    /// A test without the flavor's own packages, which `packages` adds.
    fn test(&self, suffix: &str, kind: TestKind, runtime: Option<&str>) -> Test {
        let suits = |example: &&&Example| {
            let is_emulable = fixed_device(example).is_none() && example.vendor.is_none();
            runtime.is_some_and(|it| runs_on(self.project, example, it))
                && (!matches!(kind, TestKind::Pocl | TestKind::CpuDriver) || is_emulable)
        };
        let examples: Vec<&Example> = self.included.iter().filter(suits).copied().collect();
        let device = if kind == TestKind::Gpu { "gpu" } else { "cpu" };
        let fill = |text: &String| {
            text.replace("{device}", device)
                .replace("{DEVICE}", &device.to_uppercase())
        };
        let runs = examples.iter().map(|example| ExampleRun {
            example: example.name().to_owned(),
            args: example.args.iter().map(fill).collect(),
            expect: example.expect.as_ref().map(fill),
            vendor: example.vendor.clone().filter(|_| kind == TestKind::Gpu),
        });

        let tools = ["gcc", "libc6-dev", "pkgconf | pkg-config"];
        let mut depends = Vec::from(tools.map(str::to_owned));
        depends.extend(runtime.map(|_| "make".to_owned()));
        let has_cxx = examples.iter().any(|it| is_cxx(&it.source));
        depends.extend(has_cxx.then(|| "g++".to_owned()));
        let settings = self.resolved.settings();
        let compilers = settings.filter(|it| it.cc.is_some() || it.cxx.is_some());
        depends.extend(compilers.flat_map(|it| it.build_depends.clone()));
        depends.extend(self.resolved.all(|it| &it.test_depends));
        depends.extend(examples.iter().flat_map(|it| it.depends.clone()));
        Test {
            name: format!("{}-{suffix}", self.build.name),
            kind,
            backend: runtime.filter(|it| *it != "cpu").map(str::to_owned),
            depends: distinct(depends),
            runs: runs.collect(),
            env: self.build.options.env.clone(),
            probe: None,
            watched: Vec::new(),
            vendor: None,
        }
    }
}
