//! The autopkgtests of a build: one for each device, with what runs there.

use super::examples::{Runnable, is_cxx};
use super::requirements::is_runtime;
use super::{Build, ExampleRun, Package, Probe, Test, TestKind, backends};
use crate::gpu::{self, APIS, SYCL};
use crate::profile::resolve::{Conditions, Resolved};
use crate::profile::schema::{Backend, Example, Restriction};
use crate::sys::text::distinct;

/// The API of PoCL, and of the CPU drivers of SYCL.
const OPENCL: &str = "opencl";

/// They lack the flavor's own packages, which `packages` adds.
pub(super) fn of(
    build: &Build,
    resolved: &Resolved,
    target: Conditions,
    included: Vec<Runnable>,
) -> Vec<Test> {
    let own = Tests {
        build,
        resolved,
        target,
        included,
    };
    let mut tests = vec![own.test("link", TestKind::Link, None)];
    let mut emulated = Vec::new();
    if build.provides.iter().any(|it| it == "cpu") {
        tests.push(own.test("cpu", TestKind::Cpu, Some("cpu")));
    }
    let provided = build.provides.iter();
    for name in provided.filter(|it| *it != "cpu" && is_runtime(target.project, it)) {
        let backend = target
            .project
            .backend
            .get(name)
            .cloned()
            .unwrap_or_default();
        tests.push(own.on_gpu(name, &backend));
        emulated.extend(own.on_cpu_driver(name, &backend));
    }
    // CPU drivers come last, so that a shared testbed lacks them until then.
    tests.extend(emulated);
    tests.retain(|test| test.kind == TestKind::Link || !test.runs.is_empty());
    tests
}

pub(super) fn of_imports(package: &Package) -> Test {
    Test {
        name: format!("{}-import", package.name),
        kind: TestKind::Import,
        depends: vec![package.name.clone(), "python3".to_owned()],
        imports: package.imports.clone(),
        ..Test::default()
    }
}

struct Tests<'a> {
    build: &'a Build,
    resolved: &'a Resolved<'a>,
    target: Conditions<'a>,
    included: Vec<Runnable<'a>>,
}

impl Tests<'_> {
    fn on_gpu(&self, name: &str, backend: &Backend) -> Test {
        let Conditions { project, suite, .. } = self.target;
        let mut test = self.test(&format!("{name}-gpu"), TestKind::Gpu, Some(name));
        test.watched = backends::apis(project, name);
        test.env.extend(self.selector(name, &test.watched));
        test.env.extend(backend.env.clone());
        test.depends.extend(backend.test_depends.clone());
        test.restrictions.extend(names(&backend.test_restrictions));
        test.vendor.clone_from(&backend.vendor);
        let drivers = backends::drivers(project, name);
        (test.drivers, test.driver_advice) = (drivers.relations(suite), drivers.for_probe(suite));
        let probed = backend.probe.as_deref().unwrap_or(name);
        test.probe = Some(match backend.probe_command.is_empty() {
            true => Probe::BuiltIn(gpu::probe_argument(probed, &test.watched)),
            false => Probe::Command(backend.probe_command.clone()),
        });
        test
    }

    fn on_cpu_driver(&self, name: &str, backend: &Backend) -> Option<Test> {
        let (name, api) = APIS.get_key_value(name)?;
        let is_for_any = backend.vendor.is_none() && backend.apis.is_empty();
        let (kind, is_on, driver, watched) = match name.as_str() {
            SYCL => {
                let mut toolchains = self.build.options.toolchains.iter();
                let driver = toolchains.find_map(|it| it.cpu_driver.as_ref())?;
                let is_usual = is_for_any && !self.target.project.replaces(name);
                (
                    TestKind::CpuDriver,
                    backend.cpu_driver.unwrap_or(is_usual),
                    driver,
                    OPENCL,
                )
            }
            OPENCL => (
                TestKind::Pocl,
                backend.pocl.unwrap_or(is_for_any),
                api.cpu_driver.as_ref()?,
                OPENCL,
            ),
            own => (
                TestKind::CpuDriver,
                backend.cpu_driver.unwrap_or(is_for_any),
                api.cpu_driver.as_ref()?,
                own,
            ),
        };
        let mut test = is_on.then(|| self.test(&driver.test, kind, Some(name)))?;
        if kind == TestKind::CpuDriver || test.runs.iter().any(|it| it.poses) {
            test.watched = vec![watched];
            test.env.extend(self.selector(name, &test.watched));
            test.depends.extend(APIS[watched].loader.clone());
        }
        test.depends.extend(backend.test_depends.clone());
        test.depends.push(driver.package.clone());
        test.env.extend(driver.env.clone());
        test.env.extend(backend.pocl_env.clone());
        Some(test)
    }

    /// The variable that keeps a back end to these APIs. A GPU is often listed under several.
    fn selector(&self, name: &str, apis: &[&str]) -> Option<(String, String)> {
        let api = APIS
            .get(name)
            .filter(|_| !self.target.project.replaces(name))?;
        let routes = api
            .through
            .iter()
            .filter(|it| apis.contains(&it.0.as_str()));
        let words = Vec::from_iter(routes.map(|it| it.1.selector.as_str()));
        Some((api.selector.clone()?, words.join(";")))
    }

    fn test(&self, suffix: &str, kind: TestKind, runtime: Option<&str>) -> Test {
        let planned = self.included.iter().filter_map(|it| {
            let runtime = runtime.filter(|name| it.runs_on(self.target.project, name))?;
            Some((it, run_of(it, kind, runtime)?))
        });
        let (chosen, runs): (Vec<_>, Vec<_>) = planned.unzip();
        let examples = Vec::from_iter(chosen.iter().filter_map(|it| it.example));
        let mut depends = match kind == TestKind::Link || !examples.is_empty() {
            true => self.compilers(&examples),
            false => Vec::new(),
        };
        depends.extend(self.resolved.all(|it| &it.test_depends));
        depends.extend(chosen.iter().flat_map(|it| it.run.depends.clone()));
        let settings = self.resolved.settings().map(|it| &it.test_restrictions);
        let restrictions = settings.chain(chosen.iter().map(|it| &it.run.restrictions));
        Test {
            name: format!("{}-{suffix}", self.build.name),
            kind,
            backend: runtime.filter(|it| *it != "cpu").map(str::to_owned),
            depends: distinct(depends),
            restrictions: distinct(restrictions.flat_map(|it| names(it))),
            runs,
            env: self.build.options.example_env(),
            ..Test::default()
        }
    }

    /// What compiles these examples or, with none, a program that only links.
    fn compilers(&self, examples: &[&Example]) -> Vec<String> {
        let sources = || examples.iter().flat_map(|it| it.sources());
        let tools = ["gcc", "libc6-dev", "pkgconf | pkg-config"];
        let mut depends = Vec::from(tools.map(str::to_owned));
        depends.extend((!examples.is_empty()).then(|| "make".to_owned()));
        let has_cxx = sources().any(|it| is_cxx(it));
        depends.extend(has_cxx.then(|| "g++".to_owned()));
        for toolchain in &self.build.options.toolchains {
            let mut languages = toolchain.language.iter();
            let has_own = languages.any(|own| sources().any(|it| it.ends_with(&own.extension)));
            let is_cxx_compiler =
                toolchain.cxx.is_some() && toolchain.cxx == self.build.options.cxx;
            if has_own || has_cxx && is_cxx_compiler {
                let packages = toolchain.packages.iter().cloned();
                depends.extend(packages.filter(|it| !toolchain.dev.contains(it)));
            }
        }
        let settings = self.resolved.settings();
        let compilers = settings.filter(|it| it.cc.is_some() || it.cxx.is_some());
        depends.extend(compilers.flat_map(|it| it.build_depends.clone()));
        depends
    }
}

fn names(restrictions: &[Restriction]) -> impl Iterator<Item = String> {
    restrictions.iter().map(|it| it.name())
}

/// How it runs in a test of this kind, if it does.
fn run_of(runnable: &Runnable, kind: TestKind, runtime: &str) -> Option<ExampleRun> {
    let run = &runnable.run;
    let is_emulated = matches!(kind, TestKind::Pocl | TestKind::CpuDriver);
    let poses = is_emulated && run.cpu_driver == Some(true) && runtime != SYCL;
    // Told `cpu`, a Vulkan program would leave Vulkan alone.
    let takes_cpu = runnable.fixed_device().is_none()
        && run.vendor.is_none()
        && run.cpu_driver != Some(false)
        && [OPENCL, SYCL].contains(&runtime);
    let device = if kind == TestKind::Gpu || poses {
        "gpu"
    } else {
        "cpu"
    };
    let fill = |text: &String| {
        text.replace("{device}", device)
            .replace("{DEVICE}", &device.to_uppercase())
    };
    (!is_emulated || poses || takes_cpu).then(|| ExampleRun {
        example: runnable.name.to_owned(),
        args: run.args.iter().map(fill).collect(),
        expect: run.expect.as_ref().map(fill),
        vendor: run.vendor.clone().filter(|_| kind == TestKind::Gpu),
        built: runnable.example.is_none(),
        poses,
    })
}
