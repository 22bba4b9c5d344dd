//! Probes a CMake upstream for `init`.

mod build;
mod cache;
mod cross;
mod ctest;
mod depends;
mod targets;
mod trace;

use std::path::{Path, PathBuf};

use self::build::{CmakeBuild, defines};
use self::targets::Target;
use crate::buildsystem::Options;
use crate::buildsystem::Step;
use crate::buildsystem::probe::about::{About, Surroundings, debian_version};
use crate::buildsystem::probe::findings::Findings;
use crate::buildsystem::probe::installed::{self, Shared};
use crate::buildsystem::probe::remedies::{self};
use crate::buildsystem::probe::switches::Purpose;
use crate::buildsystem::probe::trial::Trial;
use crate::buildsystem::probe::{
    Conventions, Probe, Standing, TestedProgram, file_name, pattern, text_of,
};
use crate::debian::build_options;
use crate::sys::error::Result;
use crate::sys::text::{distinct, some_of};

impl Probe for super::Cmake {
    fn conventions(&self) -> &'static Conventions {
        &Conventions {
            build_files: &["CMakeLists.txt"],
            command: r"(?i)\bcmake\b",
            built_mark: "CMakeCache.txt",
            key: "cmake",
            lister: "cmake -LH",
            packages: &["cmake"],
            remedies: &["any", "c", "cmake"],
        }
    }

    fn version_settings(&self) -> Option<[&'static str; 2]> {
        Some([
            r"CMakeLists\.txt$|\.cmake$",
            r"(?i)\bif\s*\(\s*(?:NOT\s+)?(?:DEFINED\s+)?(\w+)\s*\)",
        ])
    }

    fn standing(&self, build_file: &Path) -> Standing {
        let text = text_of(build_file).to_lowercase();
        let disowned = pattern(
            r"(?m)\A(?:.*\n){0,30}#.*(experimental|unofficial|not (yet )?(official|complete))",
        );
        match text.replace([' ', '\t'], "").contains("project(") && !disowned.is_match(&text) {
            true => Standing::Usual,
            false => Standing::Doubtful,
        }
    }

    fn drop_ignored_options(&self, trial: &mut Trial) -> Result<()> {
        let mut build = CmakeBuild::new(trial);
        let configured = build.configure(&[])?;
        if configured.is_success {
            build.drop_ignored_options(&configured.log);
        }
        Ok(())
    }

    fn probe(&self, trial: &mut Trial, around: &Surroundings) -> Result<()> {
        let lists = trial
            .sources
            .iter()
            .filter(|it| it.ends_with("CMakeLists.txt"));
        let lists = String::from_iter(lists.map(|it| text_of(trial.path("source").join(it))));
        for (name, value) in cross::native_only(&lists) {
            trial
                .found
                .settings
                .propose(&name, &value, "upstream has it only in a native build");
        }
        let mut build = CmakeBuild::new(trial);
        remedies::until_it_works(&mut build, self.conventions())?;
        while !ctest::run(build.trial, &build.trace, build.is_optimised)? {
            build.is_optimised = true;
            remedies::until_it_works(&mut build, self.conventions())?;
        }

        let dormant = build.trial.found.contrary(Purpose::Tests, true);
        let (hints, shared) = (read_about(&mut build), shared_libraries(&build));
        let installed = installed::describe(build.trial, &shared, hints, around)?;
        let (found, dormant) = (
            &mut build.trial.found,
            some_of(dormant.iter().map(|it| &it.0)),
        );
        let has_none = build.trace.tests().next().is_none();
        let were_wanted = found.settings.unchecked.is_none() && !build_options::is_nocheck();
        if has_none && were_wanted && !dormant.is_empty() {
            found.note(format!(
                "upstream leaves its tests off: to run them, add {dormant} to `check-options`"
            ));
        }
        depends::declare(&mut build, &installed)
    }

    /// CMake records the one in `project()` even if the rest fails.
    fn declared_version(&self, trial: &mut Trial) -> Result<Option<String>> {
        let mut build = CmakeBuild::new(trial);
        build.configure(&[])?;
        let hinted = hinted_version(
            &build,
            build.cache.get("CMAKE_PROJECT_NAME").unwrap_or_default(),
        );
        let version = build.cache.get("CMAKE_PROJECT_VERSION");
        Ok(version.or(hinted.as_deref()).and_then(debian_version))
    }

    /// It only configures, with upstream's tests and examples on if they can be.
    fn tested_programs(
        &self,
        trial: &mut Trial,
        options: &Options,
        depends: &[String],
    ) -> Result<Vec<TestedProgram>> {
        trial.sysroot.satisfy(depends)?;
        trial.found.settings.take_options(options);
        let mut build = CmakeBuild::new(trial);
        let outcome = build.configure_supplied(&[])?;
        if !outcome.is_success {
            let error = build.trial.failure(Step::Configure, &outcome.log);
            return Err(error.hint("correct the flavor's `cmake` options or `build-depends`"));
        }
        let (plain, mut more) = (tested_programs(&build), Findings::default());
        build.cache.tell(&mut more);
        more.turn(Purpose::Tests, true, "");
        more.turn(Purpose::Examples, true, "");
        let more = defines(&more.settings, "");
        match !more.is_empty() && build.configure_supplied(&more)?.is_success {
            true => Ok(tested_programs(&build)),
            false => Ok(plain),
        }
    }
}

/// Notes what `project()` says, and returns what upstream's variables hint at.
fn read_about(build: &mut CmakeBuild) -> About {
    let (about, trace) = (&mut build.trial.found.about, &build.trace);
    let declared = |name| {
        Some(
            build
                .cache
                .get(&format!("CMAKE_PROJECT_{name}"))?
                .to_owned(),
        )
    };
    about.version = declared("VERSION");
    about.summary = declared("DESCRIPTION");
    about.homepage = declared("HOMEPAGE_URL");
    About {
        summary: trace.variable("CPACK_PACKAGE_DESCRIPTION_SUMMARY"),
        version: hinted_version(build, &build.trial.found.about.name),
        ..About::default()
    }
}

/// What a variable of the project with this name says.
fn hinted_version(build: &CmakeBuild, name: &str) -> Option<String> {
    let owners = [name, "PROJECT", "PACKAGE", "CPACK_PACKAGE"];
    let versions = owners.map(|it| build.trace.variable(&format!("{it}_VERSION")));
    versions
        .into_iter()
        .flatten()
        .find(|it| installed::is_version(it))
}

fn shared_libraries(build: &CmakeBuild) -> Vec<Shared> {
    let shared = |target: &Target| {
        let includes = target.compile_groups.iter().flat_map(|it| &it.includes);
        let artifact = target.artifacts.first().filter(|_| target.is_shared())?;
        Some(Shared {
            target: target.name.clone(),
            file_name: target.name_on_disk.clone(),
            built: build.trial.path("build").join(&artifact.path),
            folder: target.paths.source.clone(),
            include_folders: includes.map(|it| PathBuf::from(&it.path)).collect(),
            is_incidental: target.is_incidental(),
        })
    };
    build.targets.iter().filter_map(shared).collect()
}

fn tested_programs(build: &CmakeBuild) -> Vec<TestedProgram> {
    let own = format!("{}/", build.trial.path("source").display());
    let tested = |words: Vec<&str>| {
        let [test, program, args @ ..] = &words[..] else {
            return None;
        };
        let program = program.trim_start_matches("$<TARGET_FILE:");
        let program = program.trim_end_matches('>');
        let target = build.targets.iter().find(|it| {
            it.kind == "EXECUTABLE" && (it.name == program || it.name_on_disk == file_name(program))
        })?;
        Some(TestedProgram {
            test: (*test).to_owned(),
            sources: target.sources.iter().map(|it| it.path.clone()).collect(),
            args: args.iter().map(|it| it.replace(&own, "")).collect(),
        })
    };
    let tests = distinct(build.trace.tests());
    tests.into_iter().filter_map(tested).collect()
}
