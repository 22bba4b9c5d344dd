//! One try at configuring, building and installing a CMake upstream.

use super::cache::Cache;
use super::targets::{self, Target};
use super::trace::{Lookup, Trace};
use crate::buildsystem::Step;
use crate::buildsystem::cmake::hook;
use crate::buildsystem::probe::about::are_akin;
use crate::buildsystem::probe::cpu_flags;
use crate::buildsystem::probe::findings::{List, Settings};
use crate::buildsystem::probe::remedies::{Attempt, Build, needs};
use crate::buildsystem::probe::switches::switch;
use crate::buildsystem::probe::text_of;
use crate::buildsystem::probe::trial::{Outcome, Trial};
use crate::debian::MULTIARCH;
use crate::debian::contents::Need;
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::text::some_of;

const SHARED_OPTION: &str = "BUILD_SHARED_LIBS";

/// A trial, with what the last run of CMake told.
pub struct CmakeBuild<'a> {
    pub trial: &'a mut Trial,
    pub cache: Cache,
    pub trace: Trace,
    pub targets: Vec<Target>,
    /// It has Debian's flags. Until something calls for them, it is optimised less, and compiles in a fraction of the time.
    pub is_optimised: bool,
    /// Each search is given two packages at most.
    blamed: Vec<String>,
}

impl Build for CmakeBuild<'_> {
    fn trial(&mut self) -> &mut Trial {
        self.trial
    }

    fn attempt(&mut self) -> Result<Attempt> {
        let configured = self.configure(&[])?;
        self.cache.tell(&mut self.trial.found);
        if self.trial.found.apply_policy() {
            return Ok(Attempt::Changed);
        }
        if !configured.is_success {
            return Ok(Attempt::Failed(Step::Configure, configured.log));
        }
        let is_changed = self.ask_for_shared()? | self.anchor_library_folder();
        let words = self.targets.iter().flat_map(Target::compile_words);
        if is_changed || self.trial.found.drop_machine_flags(words) || self.keep_to_baseline() {
            return Ok(Attempt::Changed);
        }
        // Some warnings come only from the optimiser.
        let is_strict = |target: &Target| target.compile_words().any(|it| it == "-Werror");
        if !self.is_optimised && self.targets.iter().any(is_strict) {
            return self.attempt_optimised();
        }
        let attempt = self.trial.build_and_install(&["-k".to_owned()])?;
        // Code may compile or link only with it.
        if !self.is_optimised
            && matches!(&attempt, Attempt::Failed(Step::Build, log) if needs(log).is_empty())
        {
            return self.attempt_optimised();
        }
        if matches!(attempt, Attempt::Worked) {
            self.drop_ignored_options(&configured.log);
        }
        Ok(attempt)
    }

    fn supply(&mut self, step: Step, log: &str) -> Result<bool> {
        let errors = log.split_once("CMake Error").map_or("", |it| it.1);
        let (lowered, is_configuring) = (errors.to_lowercase(), step == Step::Configure);
        let has_had_its_share = |name| self.blamed.iter().filter(|it| **it == name).count() >= 2;
        let mut suspects = self.trace.lookups(&self.cache);
        suspects.retain(|it| !it.missing.is_empty() && !has_had_its_share(it.name.clone()));
        // Searches fail all the time. The error names the one that matters, or comes right after it.
        let is_named = |it: &&Lookup| lowered.contains(&it.name.to_lowercase());
        let last = suspects.last().filter(|it| is_configuring && it.is_unmet());
        for lookup in suspects.iter().rev().filter(is_named).chain(last) {
            let suppliers = self.trial.sysroot.suppliers(&lookup.missing)?;
            let modules = suppliers
                .iter()
                .filter(|it| matches!(it.0, Need::Module(_)));
            let modules = modules.map(|it| it.1.clone()).collect();
            let singles = suppliers.into_iter().map(|it| vec![it.1]);
            for packages in [modules].into_iter().chain(singles) {
                if let Ok(true) = self.trial.call_for(packages, lookup.is_for_tests) {
                    self.blamed.push(lookup.name.clone());
                    return Ok(true);
                }
            }
        }
        let named = needs(if is_configuring { errors } else { log });
        self.trial.supply(&named, false)
    }

    fn supply_downloads(&mut self) -> Result<bool> {
        let needs = Vec::from_iter(self.trace.downloads().cloned().map(Need::Config));
        let suppliers = self.trial.sysroot.suppliers(&needs)?;
        self.trial.supply(&needs, false)?;
        // Those that the host has already are build dependencies too.
        let packages = suppliers.iter().map(|it| (it.1.clone(), false));
        self.trial.called_for.extend(packages);
        Ok(!suppliers.is_empty())
    }

    fn culprits(&self, log: &str) -> Vec<String> {
        targets::spare_culprits(log, &self.targets)
    }
}

impl<'a> CmakeBuild<'a> {
    pub fn new(trial: &'a mut Trial) -> Self {
        Self {
            trial,
            cache: Cache::default(),
            trace: Trace::default(),
            targets: Vec::new(),
            is_optimised: false,
            blamed: Vec::new(),
        }
    }

    fn attempt_optimised(&mut self) -> Result<Attempt> {
        self.is_optimised = true;
        self.attempt()
    }

    /// Tells whether something had to change. A library's objects may all come from other targets.
    fn keep_to_baseline(&mut self) -> bool {
        let own = Vec::from_iter(self.targets.iter().filter(|it| !it.is_incidental()));
        let mut flags = cpu_flags::common(own.iter().flat_map(|it| it.commands()));
        let libraries = own
            .iter()
            .filter(|it| it.is_shared() && !cpu_flags::is_variant(&it.name));
        flags.extend(libraries.flat_map(|it| cpu_flags::common(it.commands())));
        cpu_flags::lower(self.trial, &crate::sys::text::distinct(flags))
    }

    /// Where upstream declares debhelper's relative folder as a PATH, CMake puts it under the build folder.
    fn anchor_library_folder(&mut self) -> bool {
        const NAME: &str = "CMAKE_INSTALL_LIBDIR";
        let (place, reason) = (
            format!("/usr/lib/{MULTIARCH}"),
            "upstream takes a relative one to be in the build folder",
        );
        self.cache.get(NAME).is_some_and(|it| self.trial.is_own(it))
            && self.trial.found.settings.propose(NAME, &place, reason)
    }

    /// Configures again for as long as another package may help.
    pub fn configure_supplied(&mut self, further: &[String]) -> Result<Outcome> {
        loop {
            let outcome = self.configure(further)?;
            if outcome.is_success || !self.supply(Step::Configure, &outcome.log)? {
                return Ok(outcome);
            }
        }
    }

    pub fn configure(&mut self, further: &[String]) -> Result<Outcome> {
        let trial = &mut *self.trial;
        trial.sysroot.satisfy(&["cmake".to_owned()])?;
        let [build, trace, include] = ["build", "trace", "hook.cmake"].map(|it| trial.path(it));
        let (cache, api) = (build.join("CMakeCache.txt"), build.join(".cmake/api/v1"));
        files::remove(&cache).and(files::remove(&api))?;
        files::write(&api.join("query/codemodel-v2"), "")?;
        let settings = &trial.found.settings;
        let [dropped, left_out] = [List::DropFlags, List::LeaveOut].map(|it| settings.list(it));
        files::write(
            &include,
            hook::for_trial(&trial.forced, dropped, left_out, self.is_optimised),
        )?;

        let mut arguments = vec![
            format!("-DCMAKE_PROJECT_INCLUDE={}", include.display()),
            format!("--trace-redirect={}", trace.display()),
            "--trace-expand".to_owned(),
            "--trace-format=json-v1".to_owned(),
        ];
        arguments.extend(defines(settings, &trial.sysroot.multiarch));
        arguments.extend_from_slice(further);
        let outcome = trial.debhelper(Step::Configure, &arguments)?;
        self.trace = Trace::parse(&text_of(trace), &trial.path("source"));
        self.cache = Cache::parse(&text_of(cache));
        self.targets = targets::read(&api.join("reply"))?;
        Ok(outcome)
    }

    /// Changes something if no shared library would come out, and tells whether it did.
    fn ask_for_shared(&mut self) -> Result<bool> {
        let mut shipped = Vec::from_iter(self.targets.iter().filter(|it| it.is_library()));
        let mut prefer = |is_better: &dyn Fn(&&Target) -> bool| {
            if shipped.iter().any(is_better) {
                shipped.retain(is_better);
            }
            shipped.clone()
        };
        prefer(&|it| !it.is_incidental());
        let found = &mut self.trial.found;
        if prefer(&|it| it.install.is_some())
            .iter()
            .any(|it| it.is_shared())
        {
            return Ok(false);
        }
        if found.ask_for_shared(SHARED_OPTION, "ON") {
            return Ok(true);
        }
        let main = prefer(&|it| it.install.is_some() || are_akin(&it.name, &found.about.name));
        let wanted = Vec::from_iter(main.iter().map(|it| it.name.clone()));
        if wanted.is_empty() || wanted == self.trial.forced {
            return Err(crate::buildsystem::probe::installed::no_library());
        }
        found.settings.options.shift_remove(SHARED_OPTION);
        found.note(format!("upstream builds {} only as a static library, and so promises no ABI: `force-shared` makes it shared", some_of(&wanted)));
        self.trial.forced = wanted;
        Ok(true)
    }

    /// The real build refuses an option that upstream ignores or overrides.
    pub fn drop_ignored_options(&mut self, log: &str) {
        let (ignored, multiarch) = (ignored_options(log), &self.trial.sysroot.multiarch);
        let holds = |name: &str, value: &str| {
            let kept = self.cache.get(name).unwrap_or_default();
            let is_same = kept.eq_ignore_ascii_case(&value.replace(MULTIARCH, multiarch))
                || value == crate::buildsystem::VERSION
                || (switch(value).is_some() && switch(kept) == switch(value));
            !ignored.contains(&name)
                && (is_same || name.starts_with("CMAKE_") || kept.starts_with('/'))
        };
        self.trial.found.keep_options(holds);
    }
}

pub fn defines(settings: &Settings, multiarch: &str) -> Vec<String> {
    let define = |name, value: &str| format!("-D{name}={}", value.replace(MULTIARCH, multiarch));
    let checks = (settings.check_options.iter()).map(|it| define(it, settings.check_value()));
    let options = settings.options.iter().map(|it| define(it.0, &it.1.value));
    checks.chain(options).collect()
}

/// The options that CMake says nothing read.
fn ignored_options(log: &str) -> Vec<&str> {
    let heading = "Manually-specified variables were not used by the project:";
    let rest = log.split_once(heading).map_or("", |it| it.1);
    let lines = rest.trim_start_matches('\n').lines();
    Vec::from_iter(lines.take_while(|it| it.starts_with(' ')).map(str::trim))
}

#[cfg(test)]
mod tests {
    #[test]
    fn ignored_options_are_read() {
        let log = "CMake Warning:\n  Manually-specified variables were not used by the project:\n\n    A\n    B\n\n\n-- Done";
        assert_eq!(super::ignored_options(log), ["A", "B"]);
    }
}
