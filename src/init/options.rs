//! Which of upstream's CMake options a Debian build changes, to judge by their names.

use super::Settings;
use super::cmake::{Cache, CacheEntry};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// It must be off, for this reason.
    Harmful(&'static str),
    /// It must be on, for this reason.
    Wanted(&'static str),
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
fn purpose(entry: &CacheEntry, project: &str) -> Option<(Purpose, bool)> {
    entry.state()?;
    let own = words(project);
    let mut words = words(&entry.name);
    if words.len() > own.len() && words.starts_with(&own) {
        words.drain(..own.len());
    }
    let has = |list: &str| {
        words
            .iter()
            .any(|word| list.split(' ').any(|it| it == word))
    };
    let plain =
        "BUILD ENABLE WITH LIB LIBS LIBRARY LIBRARIES ONLY AS MAKE COMPILE NO DISABLE WITHOUT SKIP";
    // `USE_SHARED_ZLIB` and `STATIC_RUNTIME` are about other things.
    let is_about_itself = |kind: &str| {
        let rest = words
            .iter()
            .skip_while(|word| !kind.split(' ').any(|it| it == *word));
        has(kind)
            && !has("USE LINK")
            && rest
                .skip(1)
                .all(|word| plain.split(' ').any(|it| it == word) || own.contains(word))
    };
    let purpose = match () {
        () if has("WERROR") || (has("WARNING WARNINGS") && has("ERROR ERRORS FATAL")) => {
            Purpose::Harmful("a new compiler's warning must not stop the build")
        }
        () if has("NATIVE") && !has("API FILE THREADS") => {
            Purpose::Harmful("the packages must run on other processors")
        }
        () if has("DOWNLOAD FETCH") => Purpose::Harmful("a Debian build has no network"),
        () if has("CCACHE STRIP") => Purpose::Harmful("that is debhelper's business"),
        () if has("SYSTEM EXTERNAL") && has("USE WITH") => Purpose::System,
        () if has("BUNDLED VENDORED") => return Some((Purpose::System, true)),
        () if has("TEST TESTS TESTING UNITTEST UNITTESTS") => Purpose::Tests,
        () if has(
            "EXAMPLE EXAMPLES SAMPLES DEMO DEMOS BENCH BENCHMARK BENCHMARKS FUZZ FUZZER FUZZERS FUZZING",
        ) =>
        {
            Purpose::Examples
        }
        () if is_about_itself("SHARED DYNAMIC DLL") => Purpose::Shared,
        () if is_about_itself("STATIC") => Purpose::Static,
        () if has("DOC DOCS DOCUMENTATION DOXYGEN MAN MANPAGES") => Purpose::Docs,
        () if has("PYTHON JAVA BINDINGS CSHARP") => Purpose::Bindings,
        () if has("TOOL TOOLS APP APPS PROGRAMS UTILS UTILITIES CLI EXECUTABLES GUI") => {
            Purpose::Tools
        }
        () if words.last().is_some_and(|it| it == "INSTALL") && words.len() <= 2 => {
            Purpose::Wanted("the packages hold what it installs")
        }
        () => return None,
    };
    Some((purpose, has("NO DISABLE WITHOUT SKIP")))
}

/// Upstream's switches, by their purpose.
pub struct Switches<'a>(Vec<(&'a CacheEntry, Purpose, bool)>);

impl<'a> Switches<'a> {
    pub fn new(cache: &'a Cache) -> Self {
        let project = cache.get("CMAKE_PROJECT_NAME").unwrap_or_default();
        Self(
            cache
                .options()
                .filter_map(|it| {
                    purpose(it, project).map(|(purpose, negated)| (it, purpose, negated))
                })
                .collect(),
        )
    }

    /// Those of a purpose that are not as wanted, each with the value that would make it so.
    fn contrary(&self, wanted: Purpose, on: bool) -> impl Iterator<Item = (&'a str, &'static str)> {
        let differing = self.0.iter().filter(move |(entry, purpose, negated)| {
            *purpose == wanted && entry.state() != Some(on != *negated)
        });
        differing.map(move |(entry, _, negated)| {
            (
                entry.name.as_str(),
                if on != *negated { "ON" } else { "OFF" },
            )
        })
    }

    /// Turns all of a purpose on or off, and tells whether that changed anything.
    pub fn turn(&self, purpose: Purpose, on: bool, reason: &str, settings: &mut Settings) -> bool {
        self.contrary(purpose, on)
            .filter(|(name, value)| settings.propose(name, value, reason))
            .count()
            > 0
    }

    /// Makes the changes that every Debian build wants.
    pub fn apply_policy(&self, settings: &mut Settings) {
        self.turn(
            Purpose::Shared,
            true,
            "upstream's default is static",
            settings,
        );
        self.turn(
            Purpose::Examples,
            false,
            "examples ship as source: see `debflavor examples`",
            settings,
        );
        for (_, purpose, _) in &self.0 {
            match *purpose {
                Purpose::Harmful(reason) => self.turn(*purpose, false, reason, settings),
                Purpose::Wanted(reason) => self.turn(*purpose, true, reason, settings),
                _ => false,
            };
        }
        let is_checked = settings.unchecked.is_none();
        for (name, _) in self
            .contrary(Purpose::Tests, false)
            .filter(|(_, value)| *value == "OFF" && is_checked)
        {
            settings.cmake.shift_remove(name);
            if !settings.check_options.iter().any(|it| it == name) {
                settings.check_options.push(name.to_owned());
            }
        }
    }

    /// The switches of tests that upstream leaves off.
    pub fn dormant_tests(&self) -> Vec<&str> {
        self.contrary(Purpose::Tests, true)
            .map(|(name, _)| name)
            .collect()
    }

    /// Leaves upstream's tests out of the build.
    pub fn drop_tests(&self, reason: &str, settings: &mut Settings) -> bool {
        let is_changed = settings.unchecked.is_none() && !settings.check_options.is_empty();
        let is_changed = self.turn(Purpose::Tests, false, reason, settings) || is_changed;
        if is_changed {
            settings.unchecked = Some(reason.to_owned());
        }
        is_changed
    }
}

/// The next thing to try when a build makes no shared library.
pub fn ask_for_shared(cache: &Cache, settings: &mut Settings) -> bool {
    let reason = "upstream's default is static";
    let types = cache
        .options()
        .filter(|it| it.kind == "STRING" && it.value.eq_ignore_ascii_case("static"));
    let shared = |it: &CacheEntry| {
        if it.value == "STATIC" {
            "SHARED"
        } else if it.value == "Static" {
            "Shared"
        } else {
            "shared"
        }
    };
    let has_type = types
        .filter(|it| settings.propose(&it.name, shared(it), reason))
        .count()
        > 0;
    has_type
        || Switches::new(cache).turn(Purpose::Static, false, reason, settings)
        || settings.propose("BUILD_SHARED_LIBS", "ON", reason)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(name: &str) -> Option<(Purpose, bool)> {
        let entry = CacheEntry {
            name: name.to_owned(),
            kind: "BOOL".to_owned(),
            ..CacheEntry::default()
        };
        purpose(&entry, "test-kit")
    }

    #[test]
    fn switches_are_known_by_their_words() {
        assert_eq!(judged("BUILD_SHARED_LIBS"), Some((Purpose::Shared, false)));
        assert_eq!(judged("TEST_KIT_SHARED"), Some((Purpose::Shared, false)));
        assert_eq!(judged("DISABLE_STATIC"), Some((Purpose::Static, true)));
        assert_eq!(judged("BuildTests"), Some((Purpose::Tests, false)));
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
