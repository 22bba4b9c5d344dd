//! Trial builds of an upstream in a scratch folder. They change neither the tree nor the host.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::findings::{BUILD_FLAGS, Findings, List};
use super::remedies::{self, Attempt};
use super::sysroot::Sysroot;
use super::witness;
use crate::buildsystem::{DESTDIR, Step, VERSION};
use crate::debian::MULTIARCH;
use crate::debian::build_options;
use crate::debian::contents::Need;
use crate::debian::target::{self, Target};
use crate::sys::error::{Error, Result};
use crate::sys::files::{self, IoContext};
use crate::sys::process::{Run, cmd};
use crate::sys::text::distinct;
use crate::sys::{system, ui};

/// debhelper works only beside a control file.
const CONTROL: &str = "Source: trial\nBuild-Depends: debhelper-compat (= 13)\nRules-Requires-Root: no\n\n\
                       Package: trial\nArchitecture: any\n";

/// How long one run of upstream's tests may take.
pub const TEST_SECONDS: u64 = 300;

/// The folders `source`, `build` and `installed`, the packages for them, and what is known so far.
pub struct Trial {
    _scratch: tempfile::TempDir,
    root: PathBuf,
    /// The files in `source`, relative to it.
    pub sources: Vec<String>,
    pub sysroot: Sysroot,
    pub found: Findings,
    /// Static targets that are built as shared ones.
    pub forced: Vec<String>,
    /// Packages that a failure called for, and whether only tests did.
    pub called_for: Vec<(String, bool)>,
    /// Variables for the build, beyond Debian's.
    pub environment: Vec<(String, String)>,
    /// The switches that were turned off in the hope of losing some flags, each with those.
    pub guesses: Vec<(String, Vec<String>)>,
    /// The version that the tree tells without its build system. With it, a build that knows none is given it.
    pub version: Option<String>,
}

/// What a child printed, and whether it succeeded.
#[derive(Default)]
pub struct Outcome {
    pub is_success: bool,
    /// `timeout` has ended it.
    pub is_late: bool,
    pub log: String,
}

impl Trial {
    pub fn new() -> Result<Self> {
        let scratch = files::plain_temporary_dir()?;
        // Build systems report paths with their links resolved.
        let root = std::fs::canonicalize(&scratch).doing("find", scratch.path())?;
        files::write(&root.join("debian/control"), CONTROL)?;
        Ok(Self {
            _scratch: scratch,
            sysroot: Sysroot::new(root.join("root"))?,
            root,
            sources: Vec::new(),
            found: Findings::default(),
            forced: Vec::new(),
            called_for: Vec::new(),
            environment: Vec::new(),
            guesses: Vec::new(),
            version: None,
        })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// What `{version}` stands for.
    pub fn release(&self) -> &str {
        let version = self.version.as_deref().unwrap_or_default();
        version.split(['+', '~']).next().unwrap_or_default()
    }

    /// The folder of the top build file, relative to the source.
    pub fn directory(&self) -> &Path {
        Path::new(self.found.directory.as_deref().unwrap_or_default())
    }

    pub fn run(&self, title: &str, command: &mut Command) -> Result<Outcome> {
        let (activity, mut log) = (ui::Activity::start(title), String::new());
        let status = command.stream(&self.path("log"), &mut |line| {
            activity.line(line);
            log.extend([line, "\n"]);
        })?;
        let (is_success, is_late) = (status.success(), status.code() == Some(124));
        Ok(Outcome {
            is_success,
            is_late,
            log,
        })
    }

    /// Where the top Makefile is in the folder `build`.
    pub fn built_directory(&self) -> PathBuf {
        self.path("build").join(self.directory())
    }

    pub fn is_own(&self, path: &str) -> bool {
        let path = Path::new(path);
        path.starts_with(&self.root) && !path.starts_with(self.path("root"))
    }

    /// A command with the environment that debian/rules would give it, and with its placeholders filled.
    pub fn command(&mut self, words: &[String]) -> Result<Command> {
        let tools = ["debhelper (>= 13)", "make", "g++", "pkgconf | pkg-config"];
        self.sysroot.satisfy(&tools.map(str::to_owned))?;
        let is_watched = crate::buildsystem::of(self.found.build_system)
            .facts()
            .is_watched();
        let mut line = Vec::new();
        if is_watched {
            let export = r#"eval "$(dpkg-buildflags --export=sh)" && exec "$@""#;
            line.extend(["sh", "-c", export, "sh"].map(str::to_owned));
            line.extend(witness::prefix(
                self,
                self.found.settings.list(List::DropFlags),
            )?);
        }
        let destdir = self.path("installed").display().to_string();
        line.extend(words.iter().map(|it| {
            it.replace(MULTIARCH, &self.sysroot.multiarch)
                .replace(VERSION, self.release())
                .replace(DESTDIR, &destdir)
        }));
        let (program, arguments) = (&line[0], &line[1..]);
        let command = cmd!("{program} {arguments...}");
        let mut command = match is_watched {
            true => self.sysroot.enter_confined(command),
            false => self.sysroot.enter(command),
        };
        command.current_dir(&self.root).envs([
            ("DEB_BUILD_MAINT_OPTIONS", "hardening=+all"),
            ("DEB_BUILD_OPTIONS", &build_options::with_jobs()),
            // There is no changelog to give a date.
            ("SOURCE_DATE_EPOCH", "1000000000"),
            ("CCACHE_DISABLE", "1"),
        ]);
        // Echoed commands would drown the errors. Without them, make names no folder either.
        command.envs((!is_watched).then_some(("DH_QUIET", "1")));
        for (list, name) in BUILD_FLAGS {
            let flags = self.found.settings.list(list).join(" ");
            command.env(format!("DEB_{name}_MAINT_APPEND"), flags);
            // Debug information costs time, and nothing reads it here.
            command.env(format!("DEB_{name}_MAINT_STRIP"), "-g");
        }
        let own = Target::native()?.host;
        command
            .envs(target::variables(&own, &own)?)
            .envs(self.environment.clone());
        Ok(command)
    }

    /// Runs a step as debian/rules would.
    pub fn debhelper(&mut self, step: Step, arguments: &[String]) -> Result<Outcome> {
        self.debhelper_as(step, step, arguments)
    }

    /// The same with the command of another step.
    pub fn debhelper_as(
        &mut self,
        step: Step,
        like: Step,
        arguments: &[String],
    ) -> Result<Outcome> {
        let facts = crate::buildsystem::of(self.found.build_system).facts();
        let top = if facts.builds_in_source {
            "build"
        } else {
            "source"
        };
        let source = Path::new(top).join(self.directory());
        let limit = ["timeout".to_owned(), TEST_SECONDS.to_string()];
        let mut words = Vec::from_iter(limit.into_iter().filter(|_| step == Step::Test));
        words.extend([
            format!("dh_auto_{}", like.verb()),
            format!("--buildsystem={}", facts.debhelper),
            format!("--sourcedirectory={}", source.display()),
        ]);
        words.extend((!facts.builds_in_source).then(|| "--builddirectory=build".to_owned()));
        words.extend((step == Step::Install).then(|| format!("--destdir={DESTDIR}")));
        let mut command = self.command(&[&words, &["--".to_owned()][..], arguments].concat())?;
        let title = match step {
            Step::Configure => "Configuring",
            Step::Build => "Building",
            Step::Test => "Running upstream's tests",
            Step::Install => "Installing into a scratch folder",
        };
        let mut outcome = self.run(title, &mut command)?;
        outcome.log = without_debhelper(&outcome.log, step);
        Ok(outcome)
    }

    /// `keep_going` are the arguments with which one build shows all its errors.
    pub fn build_and_install(&mut self, keep_going: &[String]) -> Result<Attempt> {
        files::remove(&self.path("installed"))?;
        for (step, arguments) in [(Step::Build, keep_going), (Step::Install, &[])] {
            let outcome = self.debhelper(step, arguments)?;
            if !outcome.is_success {
                return Ok(Attempt::Failed(step, outcome.log));
            }
        }
        Ok(Attempt::Worked)
    }

    /// Whether upstream's tests are to be run. If the user has asked for none, it notes what that leaves unknown.
    pub fn runs_tests(&mut self) -> bool {
        let is_nocheck = build_options::is_nocheck();
        if is_nocheck {
            self.found.note("upstream's tests were not tried, as DEB_BUILD_OPTIONS has `nocheck`: they may need `check-depends` or `check-args`");
        }
        !is_nocheck
    }

    /// Unpacks the packages that meet these needs, and tells whether any was new.
    pub fn supply(&mut self, needs: &[Need], for_tests: bool) -> Result<bool> {
        let packages = distinct(self.sysroot.suppliers(needs)?.into_iter().map(|it| it.1));
        self.call_for(packages, for_tests)
    }

    pub fn call_for(&mut self, packages: Vec<String>, for_tests: bool) -> Result<bool> {
        let is_new = self.sysroot.satisfy(&packages)?;
        let new = packages.into_iter().filter(|_| is_new);
        self.called_for.extend(new.map(|it| (it, for_tests)));
        Ok(is_new)
    }

    /// The error for a build that nothing mends. Its log outlives the scratch folder.
    pub fn failure(&self, step: Step, log: &str) -> Error {
        let (verb, own) = (step.verb(), format!("{}/", self.path("source").display()));
        let lines = remedies::telling_lines(log).join("\n  | ");
        let mut error = Error::host(format!(
            "upstream's source does not {verb}, and no package or flag that was tried mends it\n  | {}",
            lines
                .replace(&own, "")
                .replace(&own.replace("/source/", "/build/"), "")
        ));
        if let Ok(kept) = system::cache_dir().map(|it| it.join("init.log"))
            && files::write(&kept, log).is_ok()
        {
            error = error.note(format!("the whole log is {}", kept.display()));
        }
        error.hint("give it options with `-D NAME=VALUE`, or a patch in debian/patches, and run `init` again")
    }
}

/// After a failure debhelper quotes its command and configure's files, which name every option and error there is.
fn without_debhelper(log: &str, step: Step) -> String {
    let is_quote = |it: &str| it.starts_with("==> ") && it.ends_with(" <==");
    let own = (log.lines()).take_while(|it| step != Step::Configure || !is_quote(it));
    let is_echo = |it: &&str| {
        it.starts_with("dh_auto_") && it.contains(" returned exit code ")
            || it.contains(" tail -v -n ")
    };
    String::from_iter(own.filter(|it| !is_echo(it)).flat_map(|it| [it, "\n"]))
}
