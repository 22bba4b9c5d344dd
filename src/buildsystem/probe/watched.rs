//! Probes a build system from outside: by what its steps run, read and leave behind.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::about::{About, Surroundings, are_akin};
use super::cpu_flags;
use super::depends::{self, Names};
use super::findings::List;
use super::incidental::{is_incidental, spare_folder};
use super::installed::{self, Shared, split_file};
use super::remedies::{self, Attempt, Build, needs, sought};
use super::trial::{Outcome, Trial};
use super::witness::Seen;
use super::{Probe, TestedProgram, file_name, matches, pattern};
use crate::buildsystem::{Options, Step};
use crate::debian::contents::Need;
use crate::debian::elf;
use crate::profile::resolve::check_text;
use crate::sys::error::{Error, Result};
use crate::sys::process::{Run, cmd};
use crate::sys::text::distinct;
use crate::sys::{files, tree};

const SOURCES: &str = "c cc cpp cxx C c++";

/// What sets one such build system apart. Each step runs in the trial's folder `build`.
pub trait Driver {
    /// Empties that folder, notes upstream's name and options, and configures.
    fn configure(&mut self, trial: &mut Trial) -> Result<Outcome>;

    /// It goes on after errors, to show them all.
    fn build(&mut self, trial: &mut Trial) -> Result<Outcome>;

    fn install(&mut self, trial: &mut Trial) -> Result<Outcome>;

    /// Runs upstream's tests, and leaves out those that would stop a build.
    fn test(&mut self, trial: &mut Trial) -> Result<()>;

    /// Changes a setting that may bring a shared library, and tells whether there was one.
    fn ask_for_shared(&mut self, trial: &mut Trial) -> bool;

    /// What a failed configure step has written beside its log.
    fn further_log(&self, _: &Trial) -> String {
        String::new()
    }

    /// What the build files say of the project, once it is configured.
    fn about(&self, trial: &Trial) -> About;
}

struct Watched<'a> {
    trial: &'a mut Trial,
    driver: &'a mut dyn Driver,
    /// Of the configure step, and of the build.
    seen: [Seen; 2],
    /// How often a package was unpacked for something that upstream merely looked for.
    guesses: usize,
    /// The programs that write source code, of those that the configure step did without.
    absent_generators: Vec<Need>,
    /// The error that the last of those was to mend.
    guessed_for: Option<String>,
}

impl Build for Watched<'_> {
    fn trial(&mut self) -> &mut Trial {
        self.trial
    }

    fn attempt(&mut self) -> Result<Attempt> {
        let configured = self.driver.configure(self.trial)?;
        self.seen[0] = Seen::take(self.trial)?;
        if !configured.is_success {
            return Ok(Attempt::Failed(Step::Configure, configured.log));
        }
        let absent = matches(
            &configured.log,
            r"checking for (flex|bison|gperf|ragel|re2c|xsltproc)\.\.\. no",
        );
        self.absent_generators = absent.into_iter().map(Need::Program).collect();
        let built = self.driver.build(self.trial)?;
        self.seen[1] = Seen::take(self.trial)?;
        if !built.is_success {
            return Ok(Attempt::Failed(Step::Build, built.log));
        }
        let compiles = self.seen[1]
            .compilations()
            .filter(|it| it.has("-fPIC") && it.files(SOURCES).next().is_some());
        let flags = cpu_flags::common(compiles.map(|it| it.words.iter().map(String::as_str)));
        if cpu_flags::lower(self.trial, &flags) || !self.make_shared()? {
            return Ok(Attempt::Changed);
        }
        let installed = self.install()?;
        Ok(match installed.is_success {
            true => Attempt::Worked,
            false => Attempt::Failed(Step::Install, installed.log),
        })
    }

    fn supply(&mut self, step: Step, log: &str) -> Result<bool> {
        const MAX_GUESSES: usize = 12;
        if step != Step::Configure {
            return Ok(self.trial.supply(&needs(log), false)?
                || self.trial.supply(&self.absent_generators, false)?);
        }
        // Searches fail all the time. The one that matters is named in the error, or comes right before it.
        let errors = &log[remedies::first_error(log)..];
        // A guess that changed nothing is no build dependency.
        if self.guessed_for.take().is_some_and(|it| it == errors) {
            self.trial.called_for.pop();
        }
        if self.trial.supply(&needs(errors), false)? {
            return Ok(true);
        }
        let mut suspects = sought(log);
        suspects.extend(self.missed());
        suspects.sort_by_key(|it| !errors.to_lowercase().contains(&it.stem()));
        let suppliers = self.trial.sysroot.suppliers(&suspects)?;
        for (_, package) in suppliers.into_iter().take(MAX_GUESSES - self.guesses) {
            if let Ok(true) = self.trial.call_for(vec![package], false) {
                self.guesses += 1;
                self.guessed_for = Some(errors.to_owned());
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn missed(&self) -> Vec<Need> {
        needs(&self.driver.further_log(self.trial))
    }

    fn culprits(&self, log: &str) -> Vec<String> {
        let top = self.trial.built_directory();
        let failed = matches(
            log,
            r"(?m)\] Error \d+\n(?:make\[\d+\]: Target .*\n)*make\[\d+\]: Leaving directory '(.*)'",
        );
        let inside = failed
            .iter()
            .filter_map(|it| Path::new(it).strip_prefix(&top).ok()?.to_str());
        let spare = inside.filter_map(spare_folder);
        distinct(
            spare.filter(|it| {
                check_text("path", it).is_ok() && top.join(it).join("Makefile").exists()
            }),
        )
    }
}

impl Watched<'_> {
    fn install(&mut self) -> Result<Outcome> {
        files::remove(&self.trial.path("installed"))?;
        self.driver.install(self.trial)
    }

    /// The real files in the build folder whose names match.
    fn built(&self, regex: &str) -> Result<Vec<PathBuf>> {
        let (root, name) = (self.trial.path("build"), pattern(regex));
        let is_apart = |it: &Path| it == "debian" || it.ends_with("meson-private");
        let mut paths = Vec::from_iter(tree::walk(&root, &is_apart)?);
        paths.retain(|it| {
            name.is_match(file_name(&it.to_string_lossy())) && !root.join(it).is_symlink()
        });
        paths.sort_by_key(|it| it.components().count());
        Ok(paths)
    }

    fn shared_libraries(&self) -> Result<Vec<Shared>> {
        let includes = self.seen[1].compilations().flat_map(|call| {
            call.words
                .iter()
                .filter_map(|it| Some(call.path(it.strip_prefix("-I")?)))
        });
        let (includes, mut found) = (distinct(includes), BTreeMap::new());
        for path in self.built(r"^lib.+\.so(\.[\d.]*)?$")? {
            let (built, text) = (self.trial.path("build").join(&path), path.to_string_lossy());
            let (name, folder) = (
                split_file(file_name(&text)).0,
                path.parent().unwrap_or(&path),
            );
            let folder = folder
                .strip_prefix(self.trial.directory())
                .unwrap_or(folder)
                .to_string_lossy();
            let folder = folder.trim_end_matches(".libs").trim_end_matches('/');
            if elf::read(&built).is_ok_and(|it| it.is_some()) {
                found.entry(name.to_owned()).or_insert(Shared {
                    target: name.to_owned(),
                    file_name: format!("lib{name}.so"),
                    is_incidental: is_incidental(folder, name),
                    folder: folder.to_owned(),
                    include_folders: includes.clone(),
                    built,
                });
            }
        }
        Ok(found.into_values().collect())
    }

    /// Tells whether there is a shared library. If not, it has changed a setting.
    fn make_shared(&mut self) -> Result<bool> {
        let shared = self.shared_libraries()?;
        let archives = self.built(r"^lib.+\.a$")?;
        let name_of = |path: &PathBuf| split_file(file_name(&path.to_string_lossy())).0.to_owned();
        let mut archives = Vec::from_iter(archives.iter().map(|it| (name_of(it), it)));
        archives.retain(|(name, path)| !is_incidental(&path.to_string_lossy(), name));
        if shared
            .iter()
            .any(|it| !it.is_incidental || archives.is_empty())
        {
            return Ok(true);
        }
        if self.trial.forced.is_empty() && self.driver.ask_for_shared(self.trial) {
            return Ok(false);
        }
        let found = &mut self.trial.found;
        archives.sort_by_key(|it| !are_akin(&it.0, &found.about.name));
        let Some((name, archive)) = archives.first() else {
            let has_sources = self
                .trial
                .sources
                .iter()
                .any(|it| it.ends_with(".c") || it.ends_with(".cpp"));
            return Err(
                match has_sources && self.seen[1].compilations().next().is_none() {
                    true => Error::input(
                        "upstream's build compiles nothing unless it is told what to make",
                    )
                    .hint("give it options with `-D NAME=VALUE`, or a patch in debian/patches"),
                    false => installed::no_library(),
                },
            );
        };
        if self.trial.forced.is_empty() {
            found.note(format!("upstream builds lib{name} only as a static library, and so promises no ABI: `force-shared` makes it shared"));
            for list in [List::Cflags, List::Cxxflags] {
                found.settings.add(list, ["-fPIC".to_owned()]);
            }
            self.trial.forced.push(name.clone());
            return Ok(false);
        }
        let (archive, output) = (
            self.trial.path("build").join(archive),
            self.trial.path(&format!("build/lib{name}.so")),
        );
        let link = cmd!(
            "g++ -shared -o {output} -Wl,--as-needed,--whole-archive {archive} -Wl,--no-whole-archive"
        );
        self.trial.sysroot.enter(link).run().map(|()| true)
    }

    /// The trial has forced Debian's flags on each call. The real build does so only if it must.
    fn note_flags(&mut self) {
        let (seen, found) = (&self.seen[1], &mut self.trial.found);
        found.drop_machine_flags(
            seen.compilations()
                .flat_map(|it| it.words.iter().map(String::as_str)),
        );
        let own = [List::Cflags, List::Cxxflags].map(|it| found.settings.list(it));
        let lacks_flags = |call: &super::witness::Call| {
            let has = |start: &str| call.words.iter().any(|it| it.contains(start));
            let compiles = call.files(SOURCES).next().is_some();
            let has_own = own.iter().any(|flags| flags.iter().all(|it| call.has(it)));
            compiles && !(has("-D_FORTIFY_SOURCE") && has("-fstack-protector") && has_own)
                || call.has("-shared") && !has("relro")
        };
        found.settings.force_flags = seen.compilations().any(lacks_flags);
    }

    fn declare_depends(&mut self, tested: &Seen, installed: &installed::Installed) -> Result<()> {
        let trial = &mut *self.trial;
        let [configured, built, tested] =
            [&self.seen[0], &self.seen[1], tested].map(|it| it.used(trial));
        let both = |at: usize| depends::without_own(&configured[at] | &built[at], installed);
        let (used, tools) = (
            [both(0), depends::without_own(tested[0].clone(), installed)],
            [both(1), tested[1].clone()],
        );
        let mut needed = depends::of_build_and_tests(trial, &used)?;
        let mut known = Names::new();
        for (needed, tools) in needed.iter_mut().zip(&tools) {
            known.extend(needed.iter().cloned());
            needed.extend(depends::of_tools(trial, tools, &known)?);
            known.extend(needed.iter().cloned());
        }
        trial.found.settings.dev_depends = depends::of_users(trial, installed)?;
        depends::declare(trial, needed, &used);
        Ok(())
    }
}

fn work<'a>(
    system: &dyn Probe,
    driver: &'a mut dyn Driver,
    trial: &'a mut Trial,
) -> Result<Watched<'a>> {
    let mut build = Watched {
        trial,
        driver,
        seen: Default::default(),
        guesses: 0,
        absent_generators: Vec::new(),
        guessed_for: None,
    };
    remedies::until_it_works(&mut build, system.conventions())?;
    Seen::take(build.trial)?;
    Ok(build)
}

pub fn probe(
    system: &dyn Probe,
    driver: &mut dyn Driver,
    trial: &mut Trial,
    around: &Surroundings,
) -> Result<()> {
    let mut build = work(system, driver, trial)?;
    build.note_flags();
    if build.trial.found.settings.unchecked.is_none() && build.trial.runs_tests() {
        build.driver.test(build.trial)?;
    }
    let tested = match build.trial.found.settings.unchecked {
        Some(_) => Seen::default(),
        None => Seen::take(build.trial)?,
    };
    let (about, shared) = (build.driver.about(build.trial), build.shared_libraries()?);
    let found = &mut build.trial.found;
    (found.about.version, found.about.homepage) = (about.version, about.homepage);
    let installed = installed::describe(build.trial, &shared, About::default(), around)?;
    installed::name_modules(&mut build.trial.found.libraries, &installed);
    build.declare_depends(&tested, &installed)
}

/// It builds the flavor, and sees which of its programs upstream's tests start.
pub fn tested_programs(
    system: &dyn Probe,
    driver: &mut dyn Driver,
    trial: &mut Trial,
    options: &Options,
    depends: &[String],
) -> Result<Vec<TestedProgram>> {
    trial.sysroot.satisfy(depends)?;
    trial.found.settings.take_options(options);
    let build = work(system, driver, trial)?;
    build.driver.test(build.trial)?;
    let (trial, tested) = (&*build.trial, Seen::take(build.trial)?);
    let mut made_from: BTreeMap<PathBuf, Vec<PathBuf>> = BTreeMap::new();
    for call in build.seen[1].compilations().chain(tested.compilations()) {
        let sources = Vec::from_iter(call.files(SOURCES));
        let output = call.value_of("-o").map(|it| call.path(it));
        let beside = || {
            Some(
                call.folder
                    .join(sources.first()?.with_extension("o").file_name()?),
            )
        };
        if let Some(output) = output.or_else(beside) {
            let objects = call
                .files("o")
                .filter(|it| *it != output)
                .filter_map(|it| made_from.get(&it));
            let all = Vec::from_iter(sources.iter().chain(objects.flatten()).cloned());
            made_from.insert(output, all);
        }
    }
    let tops = [
        trial.built_directory(),
        trial.path("source").join(trial.directory()),
    ];
    let inside = |path: &PathBuf| {
        Some(
            tops.iter()
                .find_map(|it| path.strip_prefix(it).ok())?
                .display()
                .to_string(),
        )
    };
    let runs = tested.calls.iter().filter_map(|call| {
        // libtool runs a program from a copy under another name.
        let sources = made_from.get(Path::new(&call.program.replace("/.libs/lt-", "/.libs/")))?;
        let name = file_name(&call.program)
            .trim_start_matches("lt-")
            .to_owned();
        Some((
            name,
            Vec::from_iter(sources.iter().filter_map(inside)),
            call.words[1..].to_vec(),
        ))
    });
    let programs = distinct(runs).into_iter();
    Ok(programs
        .map(|(test, sources, args)| TestedProgram {
            test,
            sources,
            args,
        })
        .collect())
}
