//! Projects to test with, and ways to look at what was built from them.

use crate::support::{Outcome, Scratch, checkout, outcome};

pub const PROJECT: &str = "debian/profiles/project.toml";

fn copy_of(folder: &str, to: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.sh(&format!(
        "cp -R '{}' {to}",
        checkout().join(folder).display()
    ));
    scratch
}

/// A small CMake library in the flavors `loud` and `quiet`.
pub fn greet() -> Scratch {
    copy_of("tests/fixtures/greet/.", ".")
}

/// Profiles alone, which use every kind of table.
pub fn sample() -> Scratch {
    copy_of("tests/fixtures/format-1/profiles", "profiles")
}

impl Scratch {
    pub fn append(&self, relative: &str, text: &str) -> &Self {
        self.write(relative, self.read(relative) + text)
    }

    #[track_caller]
    pub fn replace(&self, relative: &str, old: &str, new: &str) -> &Self {
        let text = self.read(relative);
        assert!(text.contains(old), "no {old:?} in {relative}");
        self.write(relative, text.replace(old, new))
    }

    #[track_caller]
    pub fn set(&self, flavor: &str, assignments: &[&str]) -> &Self {
        self.run(&[&["set", flavor], assignments].concat()).exits(0);
        self
    }

    pub fn build(&self, arguments: &[&str]) -> Outcome {
        self.run(&[&["build", "--no-lintian"], arguments].concat())
    }

    /// A control field of a package of the last build.
    pub fn field(&self, package: &str, field: &str) -> String {
        self.sh(&format!(
            "dpkg-deb -f target/debflavor/debs/{package}_*.deb {field}"
        ))
        .trim()
        .to_owned()
    }

    /// Runs a script as root in a throwaway Debian root, where `get PACKAGE...` installs our packages with apt.
    #[track_caller]
    pub fn in_root(&self, script: &str) -> Outcome {
        let get = "get() { apt-get install -qq --no-install-recommends \
                   $(for p; do echo ./target/debflavor/debs/${p}_*.deb; done) >&2; }";
        let mut command = std::process::Command::new(checkout().join("tests/in-root"));
        command
            .arg("--bind")
            .arg(self.path(""))
            .args(["bookworm", "sh", "-exc"]);
        outcome(command.arg(format!("{get}\n{script}"))).exits(0)
    }
}
