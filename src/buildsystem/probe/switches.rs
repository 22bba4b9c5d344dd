//! Which of upstream's options a Debian build changes, to judge by their names.

use serde::Deserialize;

use self::Purpose::*;
use super::findings::{Findings, List};
use super::is_among;
use crate::debian::build_options;
use crate::sys::text::some_of;

const STATIC_BY_DEFAULT: &str = "upstream's default is static";

/// One of upstream's options.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    pub name: String,
    pub value: String,
    pub help: String,
    /// Only a switch has one.
    pub state: Option<bool>,
    /// Its values for off and on, if it is more than a switch.
    pub words: Option<[&'static str; 2]>,
    /// The build system hides it from ordinary users.
    pub is_advanced: bool,
}

impl Choice {
    #[cfg(test)]
    pub fn switch(name: &str, on: bool) -> Self {
        let mut choice = Self::default();
        (choice.name, choice.state) = (name.to_owned(), Some(on));
        choice
    }
}

/// The meaning of a word for true or false.
pub fn switch(value: &str) -> Option<bool> {
    match value.to_uppercase().as_str() {
        "ON" | "YES" | "TRUE" | "Y" | "1" => Some(true),
        "OFF" | "NO" | "FALSE" | "N" | "0" => Some(false),
        _ => None,
    }
}

pub fn spelled(on: bool) -> &'static str {
    if on { "ON" } else { "OFF" }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    Shared,
    Static,
    Tests,
    Examples,
    Docs,
    Tools,
    Bindings,
    /// It takes the system's libraries for bundled ones.
    System,
    Werror,
    Native,
    Downloads,
    /// It does what debhelper does.
    Packaging,
    Install,
    /// It installs a bundled test framework.
    Framework,
}

/// Whether every Debian build wants it on or off, and why.
fn policy(purpose: Purpose) -> Option<(bool, &'static str)> {
    Some(match purpose {
        Shared => (true, STATIC_BY_DEFAULT),
        Examples => (false, "examples ship as source: see `debflavor examples`"),
        Werror => (false, "a new compiler's warning must not stop the build"),
        Native => (false, "the packages must run on other processors"),
        Downloads => (false, "a Debian build has no network"),
        Packaging => (false, "that is debhelper's business"),
        Framework => (false, "its test framework is no part of it"),
        Install => (true, "the packages hold what it installs"),
        _ => return None,
    })
}

/// The words of a name such as `FOO_BUILD_TESTS` or `BuildTests`, in capitals.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (previous, c) in " ".chars().chain(name.chars()).zip(name.chars()) {
        spaced.extend((previous.is_lowercase() && c.is_uppercase()).then_some('_'));
        spaced.push(c.to_ascii_uppercase());
    }
    spaced.split(['_', '-']).map(str::to_owned).collect()
}

/// A switch's purpose, and whether its name says the opposite, as `NO_TESTS` does.
fn purpose(name: &str, project: &str) -> Option<(Purpose, bool)> {
    let own = words(project);
    let mut words = words(name);
    if words.len() > own.len() && words.starts_with(&own) {
        words.drain(..own.len());
    }
    let has = |list: &str| words.iter().any(|it| is_among(it, list));
    let plain =
        "BUILD ENABLE WITH LIB LIBS LIBRARY LIBRARIES ONLY AS MAKE COMPILE NO DISABLE WITHOUT SKIP";
    // `USE_SHARED_ZLIB` and `STATIC_RUNTIME` are about other things.
    let is_about_itself = |kind: &str| {
        let mut rest = words.iter().skip_while(|it| !is_among(it, kind)).skip(1);
        has(kind) && !has("USE LINK") && rest.all(|it| is_among(it, plain) || own.contains(it))
    };
    let examples = "EXAMPLE EXAMPLES SAMPLES DEMO DEMOS BENCH BENCHMARK BENCHMARKS FUZZ FUZZER FUZZERS FUZZING";
    let purpose = match () {
        () if has("WERROR") || (has("WARNING WARNINGS") && has("ERROR ERRORS FATAL")) => Werror,
        () if has("NATIVE") && !has("API FILE THREADS") => Native,
        () if has("INSTALL") && has("GTEST GMOCK GOOGLETEST CATCH DOCTEST") => Framework,
        () if has("DOWNLOAD FETCH") => Downloads,
        () if has("CCACHE STRIP") => Packaging,
        () if has("SYSTEM EXTERNAL") && has("USE WITH") => System,
        () if has("BUNDLED VENDORED") => return Some((System, true)),
        () if has("TEST TESTS TESTING UNITTEST UNITTESTS") => Tests,
        () if has(examples) => Examples,
        () if is_about_itself("SHARED DYNAMIC DLL") => Shared,
        () if is_about_itself("STATIC") => Static,
        () if has("DOC DOCS DOCUMENTATION DOXYGEN MAN MANPAGES") => Docs,
        () if has("PYTHON JAVA BINDINGS CSHARP") => Bindings,
        () if has("TOOL TOOLS APP APPS PROGRAMS UTILS UTILITIES CLI EXECUTABLES GUI") => Tools,
        () if words.last().is_some_and(|it| it == "INSTALL") && words.len() <= 2 => Install,
        () => return None,
    };
    Some((purpose, has("NO DISABLE WITHOUT SKIP")))
}

/// These go by `choices`, and by the project's name in `about`.
impl Findings {
    /// The switches of a purpose that are not as wanted, each with the state that would make it so.
    pub fn contrary(&self, wanted: Purpose, on: bool) -> Vec<(String, bool)> {
        let differing = self.choices.iter().filter_map(|it| {
            let (purpose, is_negated) = purpose(&it.name, &self.about.name)?;
            let state = on != is_negated;
            (purpose == wanted && it.state? != state).then(|| (it.name.clone(), state))
        });
        differing.collect()
    }

    fn words_of(&self, name: &str) -> Option<[&'static str; 2]> {
        self.choices.iter().find(|it| it.name == name)?.words
    }

    /// Turns all of a purpose on or off, and tells whether that changed anything.
    pub fn turn(&mut self, purpose: Purpose, on: bool, reason: &str) -> bool {
        let mut is_changed = false;
        for (name, state) in self.contrary(purpose, on) {
            let value = self
                .words_of(&name)
                .map_or(spelled(state), |it| it[usize::from(state)]);
            is_changed |= self.settings.propose(&name, value, reason);
        }
        is_changed
    }

    /// Makes the changes that every Debian build wants, and tells whether an option changed.
    pub fn apply_policy(&mut self) -> bool {
        let before = self.settings.clone();
        let names = self.choices.iter().filter(|it| it.state.is_some());
        let purposes = names.filter_map(|it| Some(purpose(&it.name, &self.about.name)?.0));
        for purpose in Vec::from_iter([Shared, Examples].into_iter().chain(purposes)) {
            if let Some((on, reason)) = policy(purpose) {
                self.turn(purpose, on, reason);
            }
        }
        for (name, state) in self.contrary(Tests, false) {
            let is_switch = self.words_of(&name).is_none();
            let settings = &mut self.settings;
            if !state && is_switch && settings.unchecked.is_none() {
                settings.options.shift_remove(&name);
                let is_new = !settings.has(&name);
                settings.check_options.extend(is_new.then_some(name));
            }
        }
        // Tests that are on by default go off under `nocheck`.
        self.settings.options != before.options
            || build_options::is_nocheck() && self.settings.check_options != before.check_options
    }

    /// Leaves upstream's tests out of the build.
    pub fn drop_tests(&mut self, reason: &str) -> bool {
        let is_on = self.settings.unchecked.is_none() && !self.settings.check_options.is_empty();
        let is_changed = self.turn(Tests, false, reason) || is_on;
        if is_changed {
            self.settings.unchecked = Some(reason.to_owned());
        }
        is_changed
    }

    /// Leaves the tests built as they are, since switching them off now might change the rest, and runs none.
    pub fn skip_tests(&mut self, reason: &str) {
        self.settings.unchecked = Some(reason.to_owned());
        self.settings.check_args.clear();
        self.settings.check_options.clear();
        self.note(format!(
            "`check = false` skips upstream's tests, since {reason}"
        ));
    }

    /// The next thing to try when a build makes no shared library. The last is the build system's `own` option.
    pub fn ask_for_shared(&mut self, own: &str, value: &str) -> bool {
        let mut has_type = false;
        for choice in self.choices.iter().filter(|it| it.state.is_none()) {
            let shared = match choice.value.as_str() {
                "STATIC" => "SHARED",
                "Static" => "Shared",
                other if other.eq_ignore_ascii_case("static") => "shared",
                _ => continue,
            };
            has_type |= (self.settings).propose(&choice.name, shared, STATIC_BY_DEFAULT);
        }
        has_type
            || self.turn(Static, false, STATIC_BY_DEFAULT)
            || self.settings.propose(own, value, STATIC_BY_DEFAULT)
    }

    /// Tells whether the compilers' arguments bind the code to this machine in a way that was not known yet.
    pub fn drop_machine_flags<'a>(&mut self, words: impl Iterator<Item = &'a str>) -> bool {
        let bound = words.filter(|it| {
            it.starts_with("-m") && (it.ends_with("=native") || is_among(it, "-m64 -m32"))
        });
        let new = self.settings.add(List::DropFlags, bound.map(str::to_owned));
        if !new.is_empty() {
            self.note(format!("upstream compiles with {}, which suits only machines like this one: `drop-flags` takes that out", some_of(&new)));
        }
        !new.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn switches_are_known_by_their_words() {
        let judged = |name| purpose(name, "test-kit");
        assert_eq!(judged("BUILD_SHARED_LIBS"), Some((Shared, false)));
        assert_eq!(judged("TEST_KIT_SHARED"), Some((Shared, false)));
        assert_eq!(judged("DISABLE_STATIC"), Some((Static, true)));
        assert_eq!(judged("INSTALL_GTEST"), Some((Framework, false)));
        assert_eq!(judged("BuildTests"), Some((Tests, false)));
        for other in [
            "USE_SHARED_ZLIB",
            "STATIC_RUNTIME",
            "BUILD_SHARED_AND_STATIC_LIBS_X",
            "TEST_KIT_SIMD",
            "LATEST",
        ] {
            assert_eq!(judged(other), None, "{other}");
        }
    }
}
