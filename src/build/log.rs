//! Reads the output of a generated debian/rules: how far it has come and, if it fails, why.

use std::collections::VecDeque;

use indexmap::IndexMap;

use crate::buildsystem::Request;
use crate::plan::Plan;
use crate::sys::cause::{self, is_complaint};
use crate::sys::error::{Error, Faults, Kind};

const QUOTED_LINES: usize = 20;

pub struct BuildLog<'a> {
    pub plan: &'a Plan,
    is_nocheck: bool,
    /// What each flavor printed as it was configured, until its options are checked.
    configured: IndexMap<String, String>,
    /// What each printed as it was compiled.
    pub compiled: IndexMap<String, String>,
    /// The latest step, such as `build`, and its flavor.
    step: Option<(String, String)>,
    /// What the helpers of debian/rules refused, and what debhelper found amiss in the profiles.
    refusals: Vec<Error>,
    unpackaged: Vec<String>,
    complaints: Vec<String>,
    /// How many lines still explain the latest complaint.
    context: usize,
    tail: VecDeque<String>,
    /// dwz or strip has stopped at a file.
    pub has_unreadable_objects: bool,
    /// What a person should look at, though the build went on.
    pub reviews: Vec<String>,
    /// Each flavor with tests of upstream's that did not run, and which.
    pub tests_off: Vec<(String, String)>,
}

impl<'a> BuildLog<'a> {
    pub fn new(plan: &'a Plan, is_nocheck: bool) -> Self {
        Self {
            plan,
            compiled: IndexMap::new(),
            is_nocheck,
            configured: IndexMap::new(),
            step: None,
            refusals: Vec::new(),
            unpackaged: Vec::new(),
            complaints: Vec::new(),
            context: 0,
            tail: VecDeque::new(),
            has_unreadable_objects: false,
            reviews: Vec::new(),
            tests_off: Vec::new(),
        }
    }

    /// The flavor, if the build is at this step.
    pub fn at(&self, step: &str) -> Option<&str> {
        self.step
            .as_ref()
            .filter(|it| it.0 == step)
            .map(|it| it.1.as_str())
    }

    /// Checks the options of the flavors that have been configured, and returns whether all is well so far.
    /// `configuration` gives the text of a file in a flavor's build folder.
    pub fn check_options(&mut self, configuration: impl Fn(&str, &str) -> String) -> bool {
        let (plan, system) = (self.plan, self.plan.system());
        // CMake itself may have failed, and then knows nothing of the options.
        let unfinished = self
            .at("configure")
            .filter(|_| self.refusals.is_empty())
            .map(str::to_owned);
        let finished = self
            .configured
            .extract_if(.., |flavor, _| Some(flavor) != unfinished.as_ref());
        let mut faults = Vec::new();
        for (flavor, log) in finished {
            if let Ok(build) = plan.named(&flavor) {
                let request = Request {
                    is_nocheck: self.is_nocheck,
                    ..plan.request(build)
                };
                let text = system
                    .facts()
                    .configuration
                    .map(|it| configuration(&flavor, it));
                faults.extend(system.check_options(&request, &log, &text.unwrap_or_default()));
            }
        }
        self.refusals.splice(..0, faults);
        self.refusals.is_empty()
    }

    /// The step that begins with a line, with its flavor.
    fn step_of<'b>(&self, line: &'b str) -> Option<(&'b str, String)> {
        if !self.plan.is_plain {
            let step = line.strip_prefix("== ")?;
            let (step, flavor) = step.split_once(' ').unwrap_or((step, ""));
            return Some((step, flavor.to_owned()));
        }
        let command = line
            .strip_prefix("   ")?
            .trim_start_matches("debian/rules override_");
        match command.split([' ', '-']).next()? {
            "dh_install" => Some(("package", String::new())),
            name => Some((
                name.strip_prefix("dh_auto_")?,
                self.plan.flavors[0].name.clone(),
            )),
        }
    }

    /// Takes the next line, and returns a message if a new step begins with it.
    pub fn read(&mut self, line: &str) -> Option<String> {
        if let Some(message) = self.step_of(line).and_then(|it| self.begin(it)) {
            return Some(message);
        }
        if let Some(flavor) = self.at("build").filter(|it| self.plan.named(it).is_ok()) {
            *self.compiled.entry(flavor.to_owned()).or_default() += &format!("{line}\n");
        }
        if let Some(flavor) = self.at("configure").map(str::to_owned) {
            let refused = self.plan.system().refused_option(&flavor, line);
            self.refusals
                .extend(refused.filter(|_| self.refusals.is_empty()));
            *self.configured.entry(flavor).or_default() += &format!("{line}\n");
        }
        self.reviews
            .extend(line.strip_prefix("review: ").map(str::to_owned));
        self.refusals.extend(refusal(line));
        if let Some((_, flavor)) = self.step.as_ref().filter(|(step, _)| step == "test") {
            self.tests_off
                .extend(test_off(line).map(|it| (flavor.clone(), it)));
        }
        if let Some(hint) = line.strip_prefix("hint: ")
            && let Some(error) = self.refusals.pop()
        {
            self.refusals.push(error.hint(hint));
        }
        if let Some((path, _)) = line
            .strip_prefix("dh_missing: warning: ")
            .and_then(|it| it.split_once(" exists in debian/tmp"))
        {
            let without_flavor = path.split_once('/').filter(|_| !self.plan.is_plain);
            self.unpackaged
                .push(without_flavor.map_or(path, |it| it.1).to_owned());
        }
        self.has_unreadable_objects |= ["dh_dwz: error: ", "dh_strip: error: "]
            .iter()
            .any(|it| line.starts_with(it));
        if let Some(program) = cause::blamed_program(line) {
            let own = self.tail.iter().filter(|it| cause::is_said_by(program, it));
            let own = Vec::from_iter(own.filter(|it| !self.complaints.contains(it)).cloned());
            self.complaints.splice(..0, own);
        }
        if is_complaint(line) {
            // CMake wraps its messages, and spaces them out.
            self.context = if line.starts_with("CMake Error") {
                10
            } else {
                4
            };
        }
        // After a failure, debhelper prints CMake's whole cache and the logs of its harmless probes.
        if line.contains("tail -v -n") || line.starts_with("==> ") {
            self.complaints.resize(QUOTED_LINES, String::new());
        }
        if self.context > 0 && self.complaints.len() < QUOTED_LINES {
            self.context -= 1;
            self.complaints.push(line.to_owned());
        }
        if self.tail.len() == QUOTED_LINES {
            self.tail.pop_front();
        }
        self.tail.push_back(line.to_owned());
        None
    }

    fn begin(&mut self, (step, flavor): (&str, String)) -> Option<String> {
        let message = match step {
            "configure" => format!("Configuring {flavor}"),
            "build" => format!("Compiling {flavor}"),
            "test" => format!("Running upstream's tests of {flavor}"),
            "install" => format!("Collecting the files of {flavor}"),
            "package" => "Making the packages".to_owned(),
            _ => return None,
        };
        self.step = Some((step.to_owned(), flavor));
        self.complaints.clear();
        self.tail.clear();
        Some(message)
    }

    /// Why the build failed.
    pub fn failure(mut self, log: &std::path::Path) -> Error {
        if !self.unpackaged.is_empty() {
            let files = crate::sys::text::distinct(&self.unpackaged).into_iter();
            let listed: String = files
                .take(QUOTED_LINES)
                .map(|it| format!("\n  /{it}"))
                .collect();
            self.refusals.push(
                Error::input(format!("upstream installs files that no package takes:{listed}"))
                    .hint("add them to `install` of a [package.NAME], or to `not-installed` under [source]"),
            );
        }
        if let Some(kind) = self.refusals.first().map(|it| it.kind) {
            let mut faults = Faults::default();
            self.refusals.into_iter().for_each(|it| faults.add(it));
            if let Err(error) = faults.finish(()) {
                return Error { kind, ..error };
            }
        }
        self.complaints.retain(|it| !it.trim().is_empty());
        // debhelper's last word names no cause.
        let is_vague = self
            .complaints
            .first()
            .is_none_or(|it| it.ends_with("Aborting due to earlier error"));
        let lines = if is_vague {
            self.tail.into()
        } else {
            self.complaints
        };
        let quoted: String = lines
            .iter()
            .map(|it| format!("\n  | {:.300}", it))
            .collect();
        let whole = format!("the whole log is {}", log.display());
        match self
            .step
            .as_ref()
            .map(|(step, flavor)| (step.as_str(), flavor))
        {
            Some(("test", flavor)) => {
                Error::judged(format!("upstream's tests of `{flavor}` failed{quoted}"))
                    .note(whole)
                    .hint("`check-args` picks tests, and `check = false` leaves them all out")
            }
            Some(("package", _)) | None => {
                Error::host(format!("the package build failed{quoted}")).hint(whole)
            }
            Some((step, flavor)) => {
                Error::host(format!("`{flavor}` failed to {step}{quoted}")).hint(whole)
            }
        }
    }
}

/// What the runner of the tests says that it does not run.
fn test_off(line: &str) -> Option<String> {
    if [
        "No tests were found",
        "No test configuration file found",
        "No tests defined.",
    ]
    .iter()
    .any(|it| line.contains(it))
    {
        return Some("all, since the build has none".to_owned());
    }
    if let Some((name, _)) = line
        .strip_prefix("test ")
        .and_then(|it| it.split_once(" ... ignored"))
    {
        return Some(format!("{name}, which upstream ignores"));
    }
    let of_meson = line
        .split_once(" SKIP ")
        .and_then(|it| it.0.trim().split_once(' '))
        .filter(|it| it.0.contains('/'));
    if let Some(name) = line.strip_prefix("SKIP: ").or(of_meson.map(|it| it.1)) {
        return Some(format!("{}, which upstream has skipped", name.trim()));
    }
    let (number, rest) = line.trim().split_once(" - ")?;
    let (name, state) = rest.strip_suffix(')')?.rsplit_once(" (")?;
    let is_off = number.parse::<u32>().is_ok() && ["Disabled", "Skipped"].contains(&state);
    is_off.then(|| format!("{name}, which upstream has {}", state.to_lowercase()))
}

fn refusal(line: &str) -> Option<Error> {
    if let Some(rest) = line.strip_prefix("dh_install: warning: Cannot find (any matches for) \"") {
        let path = rest.split('"').next()?.trim_start_matches("../");
        let error = Error::input(format!(
            "the build made no `{path}`, which a package is to hold"
        ));
        return Some(error.hint("if upstream has dropped it, take it out of the profiles"));
    }
    let (kind, message) = match line.split_once(" error: ")? {
        ("profile", message) => (Kind::Input, message),
        ("soname", message) => (Kind::Judged, message),
        _ => return None,
    };
    Some(Error {
        kind,
        ..Error::input(message)
    })
}
