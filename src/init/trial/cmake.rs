//! Configures, builds and tests a CMake upstream until it works, mending what fails.

use std::path::Path;

use super::{Outcome, Trial, ctest, harvest, read_lossy};
use crate::debian::MULTIARCH;
use crate::debian::contents::Need;
use crate::init::about::{Surroundings, are_akin};
use crate::init::cmake::{self, Cache, Target};
use crate::init::options::{self, Purpose, Switches};
use crate::init::trace::{Lookup, Trace};
use crate::init::{Settings, Survey, diagnosis};
use crate::sys::error::{Error, Result};
use crate::sys::text::{distinct, some_of};
use crate::sys::{files, system};

pub use harvest::Files;

const MAX_ATTEMPTS: usize = 40;

/// What a library does without: the switches' purpose, a word of its errors, and its name.
const PARTS: [(Purpose, &str, &str); 4] = [
    (Purpose::Tests, "test", "tests"),
    (Purpose::Docs, "doc", "documents"),
    (Purpose::Bindings, "python", "bindings"),
    (Purpose::Tools, "tool", "programs"),
];
const TOOLS: [&str; 4] = ["cmake", "make", "g++", "pkgconf | pkg-config"];

/// What debhelper passes, so that the trial meets the faults that the real build would.
const DEBHELPER_OPTIONS: [&str; 8] = [
    "-DCMAKE_INSTALL_PREFIX=/usr",
    "-DCMAKE_BUILD_TYPE=None",
    "-DCMAKE_INSTALL_SYSCONFDIR=/etc",
    "-DCMAKE_INSTALL_LOCALSTATEDIR=/var",
    "-DCMAKE_EXPORT_NO_PACKAGE_REGISTRY=ON",
    "-DCMAKE_FIND_USE_PACKAGE_REGISTRY=OFF",
    "-DFETCHCONTENT_FULLY_DISCONNECTED=ON",
    "-GUnix Makefiles",
];
const DEBIAN_FLAGS: &str =
    "-O2 -fstack-protector-strong -Wformat -Werror=format-security -Wdate-time -D_FORTIFY_SOURCE=2";

/// What one run of CMake told.
#[derive(Default)]
pub struct Configured {
    pub cache: Cache,
    pub trace: Trace,
    pub targets: Vec<Target>,
    /// What begins the path of each source file.
    pub source_prefix: String,
}

/// A trial in progress.
pub struct Build<'a> {
    pub(super) trial: &'a mut Trial,
    pub(super) survey: Survey,
    pub(super) last: Configured,
    /// Static targets that are built as shared ones.
    pub(super) forced: Vec<String>,
    /// Packages that a failure called for, and whether only tests did.
    pub(super) called_for: Vec<(String, bool)>,
    /// Each search is given two packages at most.
    blamed: Vec<String>,
    /// Variables for the compilers, beyond Debian's.
    pub environment: Vec<(String, String)>,
}

/// Builds the source, and completes the survey, which holds what is known beforehand.
pub fn survey(trial: &mut Trial, survey: Survey, around: &Surroundings) -> Result<(Survey, Files)> {
    let mut build = Build::new(trial, survey)?;
    for _ in 0..MAX_ATTEMPTS {
        if build.attempt()? {
            return harvest::all(build, around);
        }
    }
    Err(Error::host(format!(
        "upstream's source still fails after {MAX_ATTEMPTS} mendings"
    ))
    .hint("run `init --verbose` to see them"))
}

impl<'a> Build<'a> {
    pub fn new(trial: &'a mut Trial, survey: Survey) -> Result<Self> {
        trial.borrow(&TOOLS.map(str::to_owned))?;
        let (last, forced, called_for, blamed, environment) = Default::default();
        Ok(Self {
            trial,
            survey,
            last,
            forced,
            called_for,
            blamed,
            environment,
        })
    }

    /// Tells whether all worked. If not, something has been changed for the next attempt.
    fn attempt(&mut self) -> Result<bool> {
        let before = self.survey.settings.clone();
        let configured = self.configure(&[])?;
        Switches::new(&self.last.cache).apply_policy(&mut self.survey.settings);
        // Tests that are merely noted as such are built as before.
        if self.survey.settings.cmake != before.cmake {
            return Ok(false);
        }
        if !configured.is_success {
            return self.mend("configure", &configured.log);
        }
        if self.ask_for_shared()? || self.drop_machine_flags() {
            return Ok(false);
        }
        let jobs = system::cores().to_string();
        let mut make = self.trial.sysroot.command("cmake");
        make.arg("--build").arg(self.trial.path("build")).args([
            "--parallel",
            &jobs,
            "--",
            "--keep-going",
        ]);
        let built = self.trial.run("Building", &mut make)?;
        if !built.is_success {
            return self.mend("build", &built.log);
        }
        files::remove(&self.trial.path("installed"))?;
        let mut install = self.trial.sysroot.command("cmake");
        install
            .env("DESTDIR", self.trial.path("installed"))
            .arg("--install")
            .arg(self.trial.path("build"));
        let installed = self
            .trial
            .run("Installing into a scratch folder", &mut install)?;
        if !installed.is_success {
            return self.mend("install", &installed.log);
        }
        self.drop_ignored_options(&configured.log);
        ctest::run(self, &jobs).map(|()| true)
    }

    /// Only configures, with upstream's tests and examples on if they can be.
    pub fn inspect(mut self) -> Result<Configured> {
        let outcome = self.configure_supplied(&[])?;
        if !outcome.is_success {
            return Err(self
                .trial
                .failure("configure", &outcome.log)
                .hint("correct the flavor's `cmake` options or `build-depends`"));
        }
        let plain = std::mem::take(&mut self.last);
        let mut more = Settings::default();
        for purpose in [Purpose::Tests, Purpose::Examples] {
            Switches::new(&plain.cache).turn(purpose, true, "", &mut more);
        }
        let is_fuller =
            !more.cmake.is_empty() && self.configure_supplied(&defines(&more, ""))?.is_success;
        Ok(if is_fuller { self.last } else { plain })
    }

    /// The version in `project()`, which CMake records even if the rest fails.
    pub fn declared_version(mut self) -> Result<Option<String>> {
        self.configure(&[])?;
        Ok(self
            .last
            .cache
            .get("CMAKE_PROJECT_VERSION")
            .and_then(crate::init::about::debian_version))
    }

    fn configure_supplied(&mut self, further: &[String]) -> Result<Outcome> {
        loop {
            let outcome = self.configure(further)?;
            if outcome.is_success || !self.supply(&outcome.log, true)? {
                return Ok(outcome);
            }
        }
    }

    pub(super) fn configure(&mut self, further: &[String]) -> Result<Outcome> {
        let (trial, settings) = (&*self.trial, &self.survey.settings);
        let (source, build, trace_file, hook) = (
            trial.path("source"),
            trial.path("build"),
            trial.path("trace"),
            trial.path("hook.cmake"),
        );
        for stale in ["CMakeCache.txt", ".cmake"] {
            files::remove(&build.join(stale))?;
        }
        files::write(&build.join(".cmake/api/v1/query/codemodel-v2"), "")?;
        let text = crate::buildsystem::cmake::hook::for_trial(
            &self.forced,
            &settings.drop_flags,
            &settings.leave_out,
        );
        files::write(&hook, text)?;

        let mut command = trial.sysroot.command("cmake");
        command
            .arg("-S")
            .arg(source.join(self.survey.directory.as_deref().unwrap_or_default()))
            .arg("-B")
            .arg(&build);
        command.args(DEBHELPER_OPTIONS).arg(format!(
            "-DCMAKE_INSTALL_LIBDIR=lib/{}",
            trial.sysroot.multiarch
        ));
        command
            .arg(format!("-DCMAKE_PROJECT_INCLUDE={}", hook.display()))
            .args(defines(settings, &trial.sysroot.multiarch))
            .args(further);
        command
            .args(["--trace-expand", "--trace-format=json-v1"])
            .arg(format!("--trace-redirect={}", trace_file.display()));
        for (name, flags) in [
            ("CFLAGS", &settings.cflags),
            ("CXXFLAGS", &settings.cxxflags),
        ] {
            command.env(name, format!("{DEBIAN_FLAGS} {}", flags.join(" ")));
        }
        command
            .env(
                "LDFLAGS",
                format!("-Wl,-z,relro -Wl,-z,now {}", settings.ldflags.join(" ")),
            )
            .envs(self.environment.clone());
        let outcome = trial.run("Configuring", &mut command)?;

        let mut trace = Trace::default();
        let own = format!("{}/", source.display());
        read_lossy(&trace_file)
            .unwrap_or_default()
            .lines()
            .for_each(|line| trace.add(line, &own));
        let cache = Cache::parse(&read_lossy(&build.join("CMakeCache.txt")).unwrap_or_default());
        self.last = Configured {
            cache,
            trace,
            targets: read_targets(&build)?,
            source_prefix: own,
        };
        Ok(outcome)
    }

    /// Changes something if no shared library would come out, and tells whether it did.
    fn ask_for_shared(&mut self) -> Result<bool> {
        let Configured { cache, targets, .. } = &self.last;
        let libraries = || targets.iter().filter(|it| it.is_shared() || it.is_static());
        let is_any_proper = libraries().any(|it| !it.is_incidental());
        let proper = || libraries().filter(|it| !it.is_incidental() || !is_any_proper);
        let is_any_installed = proper().any(|it| it.install.is_some());
        let shipped = || proper().filter(|it| it.install.is_some() || !is_any_installed);
        if shipped().any(Target::is_shared) {
            return Ok(false);
        }
        if options::ask_for_shared(cache, &mut self.survey.settings) {
            return Ok(true);
        }
        let project = cache.get("CMAKE_PROJECT_NAME").unwrap_or_default();
        let is_main = |it: &&Target| {
            is_any_installed
                || are_akin(&it.name, project)
                || !shipped().any(|other| are_akin(&other.name, project))
        };
        let wanted: Vec<String> = shipped()
            .filter(is_main)
            .map(|it| it.name.clone())
            .collect();
        if wanted.is_empty() || wanted == self.forced {
            return Err(Error::input("this project builds no library that could be shared")
                .note("it has only programs, or only headers")
                .hint("debflavor packages shared libraries; dh_make starts other kinds of package"));
        }
        self.survey.settings.cmake.shift_remove("BUILD_SHARED_LIBS");
        self.survey.review.push(format!("upstream builds {} only as a static library, and so promises no ABI: `force-shared` makes it shared", some_of(&wanted)));
        self.forced = wanted;
        Ok(true)
    }

    /// Tells whether upstream compiles for this machine alone in a way that was not known yet.
    fn drop_machine_flags(&mut self) -> bool {
        let dropped = &mut self.survey.settings.drop_flags;
        let words = self.last.targets.iter().flat_map(Target::compile_words);
        let bound = words.filter(|it| {
            it.starts_with("-m") && (it.ends_with("=native") || ["-m64", "-m32"].contains(it))
        });
        let new = distinct(
            bound
                .filter(|it| !dropped.iter().any(|old| old == it))
                .map(str::to_owned),
        );
        dropped.extend(new.iter().cloned());
        self.survey.review.extend((!new.is_empty()).then(|| format!("upstream compiles with {}, which suits only machines like this one: `drop-flags` takes that out", some_of(&new))));
        !new.is_empty()
    }

    /// Tries the remedies from the mildest on. Returns `false`, for another attempt.
    fn mend(&mut self, step: &str, log: &str) -> Result<bool> {
        let mended = diagnosis::mend(log, &mut self.survey.settings);
        let is_changed = !mended.is_empty();
        self.survey.review.extend(mended);
        if is_changed || self.supply(log, step == "configure")? {
            return Ok(false);
        }
        let errors = diagnosis::telling_lines(log).join("\n").to_lowercase();
        let (named, others): (Vec<_>, Vec<_>) = PARTS
            .into_iter()
            .partition(|(_, mark, _)| errors.contains(mark));
        // One test that does not compile is no reason to do without the others.
        let is_about_tests = step == "build" && named.iter().any(|it| it.0 == Purpose::Tests);
        let is_mended = (is_about_tests && self.leave_out(step, log))
            || self.turn_off(&named, step)
            || self.unbundle(&errors)
            || self.leave_out(step, log)
            || self.replace_downloads()?
            || self.turn_off(&others, step);
        is_mended
            .then_some(false)
            .ok_or_else(|| self.trial.failure(step, log))
    }

    /// Turns off the first of these parts that has a switch and is still on.
    fn turn_off(&mut self, parts: &[(Purpose, &str, &str)], step: &str) -> bool {
        let switches = Switches::new(&self.last.cache);
        let reason = format!("with these, upstream's source does not {step}");
        let Survey {
            settings, review, ..
        } = &mut self.survey;
        let dropped = parts.iter().find(|(purpose, ..)| match purpose {
            Purpose::Tests => switches.drop_tests(&reason, settings),
            _ => switches.turn(*purpose, false, &reason, settings),
        });
        review.extend(dropped.map(|(.., what)| {
            format!("upstream's {what} are turned off, since its source did not {step} with them")
        }));
        dropped.is_some()
    }

    /// Takes the system's libraries if the errors are about bundled ones, which tarballs often lack.
    fn unbundle(&mut self, errors: &str) -> bool {
        let marks = [
            "third",
            "3rd",
            "extern",
            "deps",
            "vendor",
            "download",
            "submodule",
            "bundled",
        ];
        let reason = "the source lacks its own copy";
        marks.iter().any(|it| errors.contains(it))
            && Switches::new(&self.last.cache).turn(
                Purpose::System,
                true,
                reason,
                &mut self.survey.settings,
            )
    }

    fn leave_out(&mut self, step: &str, log: &str) -> bool {
        let Survey {
            settings, review, ..
        } = &mut self.survey;
        let mut culprits = cmake::spare_culprits(log, &self.last.targets);
        culprits.retain(|it| !settings.leave_out.contains(it));
        if culprits.is_empty() {
            return false;
        }
        review.push(format!(
            "`leave-out` skips {}, which did not {step}",
            some_of(&culprits)
        ));
        settings.leave_out.extend(culprits);
        true
    }

    /// Has CMake take the distribution's packages for what upstream would download.
    fn replace_downloads(&mut self) -> Result<bool> {
        let needs: Vec<Need> = self
            .last
            .trace
            .downloads()
            .cloned()
            .map(Need::Config)
            .collect();
        let packages: Vec<String> = self
            .trial
            .sysroot
            .suppliers(&needs)?
            .into_iter()
            .flatten()
            .collect();
        let reason = "a Debian build has no network";
        if packages.is_empty()
            || !self
                .survey
                .settings
                .propose("FETCHCONTENT_TRY_FIND_PACKAGE_MODE", "ALWAYS", reason)
        {
            return Ok(false);
        }
        self.trial.borrow(&packages)?;
        self.called_for
            .extend(packages.into_iter().map(|it| (it, false)));
        Ok(true)
    }

    /// Borrows a package that holds what the failure says is missing.
    fn supply(&mut self, log: &str, is_configuring: bool) -> Result<bool> {
        let errors = log
            .split_once("CMake Error")
            .map_or("", |it| it.1)
            .to_lowercase();
        let mut suspects = self.last.trace.lookups(&self.last.cache);
        suspects.retain(|it| {
            !it.missing.is_empty()
                && self.blamed.iter().filter(|name| **name == it.name).count() < 2
        });
        suspects.reverse();
        let is_named = |it: &Lookup| errors.contains(&it.name.to_lowercase());
        // Searches fail all the time. The error names the one that matters, or comes right after it.
        let named = suspects.iter().filter(|it| is_named(it));
        let suspects: Vec<&Lookup> = named
            .chain(
                suspects
                    .first()
                    .filter(|it| is_configuring && it.is_unmet()),
            )
            .collect();
        for lookup in suspects {
            let suppliers = self.trial.sysroot.suppliers(&lookup.missing)?;
            let is_exact = |need: &Need| matches!(need, Need::Module(_));
            let known = || {
                lookup
                    .missing
                    .iter()
                    .zip(&suppliers)
                    .filter_map(|(need, package)| Some((need, package.clone()?)))
            };
            let modules: Vec<String> = known()
                .filter(|(need, _)| is_exact(need))
                .map(|it| it.1)
                .collect();
            let others = known().map(|it| vec![it.1]);
            for packages in [modules].into_iter().chain(others) {
                if self.trial.sysroot.borrow(&packages).unwrap_or(false) {
                    self.called_for
                        .extend(packages.into_iter().map(|it| (it, lookup.is_for_tests)));
                    self.blamed.push(lookup.name.clone());
                    return Ok(true);
                }
            }
        }
        self.supply_named(
            if is_configuring {
                log.split_once("CMake Error").map_or("", |it| it.1)
            } else {
                log
            },
            false,
        )
    }

    pub(super) fn supply_named(&mut self, log: &str, for_tests: bool) -> Result<bool> {
        let packages = distinct(
            self.trial
                .sysroot
                .suppliers(&diagnosis::needs(log))?
                .into_iter()
                .flatten(),
        );
        let is_new = self.trial.sysroot.borrow(&packages)?;
        self.called_for.extend(
            packages
                .into_iter()
                .filter(|_| is_new)
                .map(|it| (it, for_tests)),
        );
        Ok(is_new)
    }

    /// The real build refuses an option that upstream ignores or overrides.
    fn drop_ignored_options(&mut self, log: &str) {
        let ignored = cmake::ignored_options(log);
        let (cache, multiarch) = (&self.last.cache, &self.trial.sysroot.multiarch);
        let holds = |name: &str, value: &str| {
            let kept = cache.get(name).unwrap_or_default();
            let is_same = kept.eq_ignore_ascii_case(&value.replace(MULTIARCH, multiarch))
                || (cmake::switch(value).is_some() && cmake::switch(kept) == cmake::switch(value));
            !ignored.iter().any(|it| it == name)
                && (is_same || name.starts_with("CMAKE_") || kept.starts_with('/'))
        };
        let settings = &mut self.survey.settings;
        settings.check_options.retain(|name| {
            holds(
                name,
                if settings.unchecked.is_some() {
                    "OFF"
                } else {
                    "ON"
                },
            )
        });
        for (name, option) in std::mem::take(&mut settings.cmake) {
            if holds(&name, &option.value) {
                settings.cmake.insert(name, option);
            } else if option.reason.is_empty() {
                self.survey.review.push(format!(
                    "upstream's build ignores the option {name}, so it is dropped"
                ));
            }
        }
    }
}

fn defines(settings: &Settings, multiarch: &str) -> Vec<String> {
    let check = if settings.unchecked.is_some() {
        "OFF"
    } else {
        "ON"
    };
    let options = settings
        .cmake
        .iter()
        .map(|(name, it)| format!("-D{name}={}", it.value.replace(MULTIARCH, multiarch)));
    settings
        .check_options
        .iter()
        .map(|it| format!("-D{it}={check}"))
        .chain(options)
        .collect()
}

fn read_targets(build: &Path) -> Result<Vec<Target>> {
    let replies = files::list(&build.join(".cmake/api/v1/reply")).unwrap_or_default();
    let of_targets = replies.iter().filter(|it| {
        it.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"target-"))
    });
    let read = |path: &std::path::PathBuf| {
        serde_json::from_str(&read_lossy(path)?).map_err(|cause| {
            Error::host(format!(
                "cannot read CMake's reply {}: {cause}",
                path.display()
            ))
        })
    };
    of_targets.map(read).collect()
}
