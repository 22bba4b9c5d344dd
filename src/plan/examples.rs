//! Which examples and test programs suit a flavor.

use indexmap::IndexMap;

use super::requirements::{describe, is_backend, is_runtime, teach};
use super::{Build, ExampleChoice};
use crate::gpu;
use crate::profile::resolve::Resolved;
use crate::profile::schema::{Device, Example, Project, Run};
use crate::profile::{Key, Profiles};
use crate::sys::error::{Faults, suggest};

pub fn is_cxx(file: &str) -> bool {
    let extensions = [".cpp", ".cc", ".cxx", ".C"];
    extensions.iter().any(|it| file.ends_with(it))
}

pub fn is_source(file: &str) -> bool {
    file.ends_with(".c") || is_cxx(file) || gpu::language_of(file).is_some()
}

/// An example, or a test program.
pub(super) struct Runnable<'a> {
    pub name: &'a str,
    /// None for a test program.
    pub example: Option<&'a Example>,
    /// With what its language implies.
    pub run: Run,
    key: Key<'a>,
}

impl<'a> Runnable<'a> {
    fn examples(profiles: &'a Profiles) -> impl Iterator<Item = Self> {
        let examples = profiles.project.example.iter().enumerate();
        examples.map(|(index, example)| {
            let mut run = example.run.clone();
            if let Some((api, _)) = example.sources().find_map(|it| gpu::language_of(it)) {
                run.needs.push(api.to_owned());
                run.device.get_or_insert(Device::Gpu);
            }
            Self {
                name: example.name(),
                example: Some(example),
                run,
                key: profiles.document.key(["example"]).join(index),
            }
        })
    }

    fn programs(profiles: &'a Profiles) -> impl Iterator<Item = Self> {
        let tests = profiles.project.test.iter().enumerate();
        tests.map(|(index, test)| Self {
            name: &test.program,
            example: None,
            run: test.run.clone(),
            key: profiles.document.key(["test"]).join(index),
        })
    }

    fn title(&self) -> String {
        let kind = self.example.map_or("test", |_| "example");
        format!("{kind} `{}`", self.name)
    }

    /// The device that it always runs on, unless it takes that as an argument.
    pub fn fixed_device(&self) -> Option<Device> {
        let args = &self.run.args;
        if args
            .iter()
            .any(|it| it.contains("{device}") || it.contains("{DEVICE}"))
        {
            return None;
        }
        let spelt_out = args.iter().any(|it| it == "gpu").then_some(Device::Gpu);
        Some(self.run.device.or(spelt_out).unwrap_or_default())
    }

    /// Whether it runs on `runtime`, which is `cpu` or a back end.
    pub fn runs_on(&self, project: &Project, runtime: &str) -> bool {
        let named = || self.run.needs.iter().filter(|it| is_runtime(project, it));
        (self.fixed_device()).is_none_or(|fixed| (fixed == Device::Cpu) == (runtime == "cpu"))
            && (named().next().is_none() || named().any(|it| it == runtime))
    }

    /// The runtimes of a build that it runs on, or what the build lacks for it.
    fn runtimes<'b>(
        &'b self,
        project: &Project,
        build: &'b Build,
    ) -> Result<Vec<&'b str>, &'b str> {
        if let Some(lacking) = self
            .run
            .needs
            .iter()
            .find(|it| !build.provides.contains(it))
        {
            return Err(lacking);
        }
        let provided = build.provides.iter().map(String::as_str);
        let on = Vec::from_iter(
            provided.filter(|it| is_runtime(project, it) && self.runs_on(project, it)),
        );
        match (on.is_empty(), self.fixed_device()) {
            (false, _) => Ok(on),
            (true, Some(Device::Gpu)) => Err("a GPU"),
            (true, _) => Err("cpu"),
        }
    }

    fn check_expect(&self, runtimes: &[&str], faults: &mut Faults) {
        let expected = self.run.expect.as_deref().unwrap_or_default();
        if expected.trim().is_empty() && runtimes.iter().any(|it| *it != "cpu") {
            faults.add(
                (self.key)
                    .error(format!("{} runs on a GPU, and has no `expect`", self.title()))
                    .note("exit 0 proves nothing: many examples apologise and exit 0 when they fail")
                    .hint("add the text that it prints only on success, as in `expect = \"passed on {DEVICE}\"`"),
            );
        }
    }
}

/// The faults of examples and test programs that no flavor could mend.
pub(super) fn check(profiles: &Profiles, faults: &mut Faults) {
    let project = &profiles.project;
    let mut seen = IndexMap::new();
    for (own, example) in Runnable::examples(profiles).zip(&project.example) {
        let (name, source) = (own.name, &example.source);
        if let Some(first) = seen.insert(name, own.key.place()) {
            let error = own.key.error(format!("two examples are named `{name}`"));
            let error = error.note(format!("the other is at {first}"));
            faults.add(error.hint("give one a `name`"));
        }
        if !is_source(source) {
            let message = format!("`{source}` is not a C or C++ file");
            let hint = "examples are compiled against the installed library: name a .c, .cpp, .cu or .hip file";
            faults.add(own.key.join("source").error(message).hint(hint));
        }
    }
    for own in Runnable::examples(profiles).chain(Runnable::programs(profiles)) {
        let (title, is_on_cpu) = (own.title(), own.fixed_device() == Some(Device::Cpu));
        let backend = own.run.needs.iter().find(|it| is_backend(project, it));
        if let Some(backend) = backend.filter(|_| is_on_cpu && own.run.device.is_none()) {
            faults.add(
                (own.key.join("args"))
                    .error(format!("{title} needs `{backend}`, but is not told to run on the GPU"))
                    .note("without a device argument an example looks for a CPU, which a GPU-only flavor lacks")
                    .hint("add `args = [\"{device}\"]` or, if it always takes the GPU, `device = \"gpu\"`"),
            );
        } else if is_on_cpu && own.run.cpu_driver == Some(true) {
            let message = format!("`cpu-driver` would be ignored: {title} runs on no GPU");
            let hint = "remove it, or add `device = \"gpu\"`";
            faults.add(own.key.join("cpu-driver").error(message).hint(hint));
        }
    }
}

/// Notes the choices in the build, and returns all that its tests run.
pub(super) fn choose<'a>(
    profiles: &'a Profiles,
    build: &mut Build,
    resolved: &Resolved,
    faults: &mut Faults,
) -> Vec<Runnable<'a>> {
    let project = &profiles.project;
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
    for example in Runnable::examples(profiles) {
        let name = example.name;
        let reason = match (example.runtimes(project, build), pick(name)) {
            (Err(lacking), Some(key)) => {
                let (flavor, needs) = (&build.name, describe(lacking));
                let mut error = key.error(format!(
                    "flavor `{flavor}` picks the example `{name}`, which works only with {needs}"
                ));
                if lacking == "cpu" && !example.run.needs.iter().any(|it| it == "cpu") {
                    error =
                        error.note("it takes no `{device}` in its `args`, so it looks for a CPU");
                }
                let undo = format!("remove `{name}`");
                faults.add(teach(error, project, resolved, lacking, &undo));
                continue;
            }
            (Err(lacking), None) => {
                let needs = describe(lacking);
                Err(format!("it needs {needs}, which this flavor lacks"))
            }
            (Ok(_), None) if picked.is_some() => {
                Err("the flavor's `examples` leaves it out".to_owned())
            }
            (Ok(on), _) => {
                example.check_expect(&on, faults);
                Ok(format!("it runs on {}", on.join(" and ")))
            }
        };
        included.extend(reason.is_ok().then_some(example));
        build.examples.push(ExampleChoice {
            name: name.to_owned(),
            included: reason.is_ok(),
            reason: reason.unwrap_or_else(|why| why),
        });
    }
    for (program, declared) in Runnable::programs(profiles).zip(&project.test) {
        if let Ok(on) = program.runtimes(project, build) {
            program.check_expect(&on, faults);
            build.test_programs.push(declared.clone());
            included.push(program);
        }
    }
    included
}
