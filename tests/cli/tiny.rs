//! The smallest library that is worth packaging, in the folder `tiny` of a scratch folder.

use crate::support::{Outcome, Scratch, debflavor, outcome};

pub const PROFILE: &str = "tiny/debian/profiles/project.toml";
pub const DEBS: &str = "tiny/target/debflavor/debs";

const CMAKE: &str = "cmake_minimum_required(VERSION 3.19)
project(tiny VERSION 1.0 LANGUAGES C)
include(GNUInstallDirs)
file(GLOB sources *.c)
add_library(tiny SHARED ${sources})
set_target_properties(tiny PROPERTIES VERSION 1.0.0 SOVERSION 1)
install(TARGETS tiny EXPORT tiny)
install(FILES tiny.h TYPE INCLUDE)
";

const PROJECT: &str = "format = 1
[source]
name = 'tiny'
build-system = 'cmake'
summary = 'small numbers'
description = 'Tiny knows two numbers. It stands in for a real upstream in tests.'
license = 'Apache-2.0'
[[library]]
name = 'tiny'
soversion = '1'
";

/// Upstream's files alone.
pub fn upstream() -> Scratch {
    let scratch = Scratch::new();
    scratch
        .write("tiny/CMakeLists.txt", CMAKE)
        .write("tiny/tiny.h", "int tiny_one(void);\nint tiny_two(void);\n")
        .write("tiny/one.c", "int tiny_one(void) { return 1; }\n")
        .write("tiny/two.c", "int tiny_two(void) { return 2; }\n");
    scratch
}

pub fn packaged() -> Scratch {
    let scratch = upstream();
    scratch
        .write(PROFILE, PROJECT)
        .write("tiny/debian/profiles/default.toml", "")
        .write("tiny/debian/changelog", entry("1.0-1", "Test Maintainer"));
    scratch
}

/// It is dated in the past, which then is the date of every file in a package.
pub fn entry(version: &str, signer: &str) -> String {
    format!(
        "tiny ({version}) unstable; urgency=medium\n\n  * Change.\n\n \
         -- {signer} <maintainer@debflavor.test>  Wed, 01 Jan 2020 00:00:00 +0000\n\n"
    )
}

impl Scratch {
    /// Runs debflavor in the tree, with the words of a shell command.
    pub fn tiny(&self, arguments: &str) -> Outcome {
        let mut command = self.debflavor();
        command
            .current_dir(self.path("tiny"))
            .env("GNUPGHOME", self.path("gnupg"));
        outcome(command.args(shlex::split(arguments).unwrap()))
    }

    pub fn release(&self, version: &str, signer: &str) -> &Self {
        let path = "tiny/debian/changelog";
        self.write(path, entry(version, signer) + &self.read(path))
    }

    /// Publishes to the folder `tiny/repo`, with a key whose agent does not outlive the call.
    pub fn publish(&self) -> Outcome {
        self.sh("[ -d gnupg ] || { mkdir -m 700 gnupg
                 gpg --homedir gnupg -q --batch --passphrase '' --quick-generate-key t@example.org ed25519 sign never; }");
        let outcome = self.tiny("publish --out repo");
        self.sh("gpgconf --homedir gnupg --kill all");
        outcome
    }

    /// The last build's packages are those of a copy that is built from nothing, without a compiler cache.
    #[track_caller]
    pub fn equals_a_clean_build(&self, after: &str) {
        self.sh("rm -rf clean; mkdir clean; tar -C tiny --exclude=./target --exclude=./repo -c . | tar -C clean -x");
        let mut clean = debflavor();
        clean
            .current_dir(self.path("clean"))
            .env("CCACHE_DISABLE", "1");
        outcome(clean.args(["build", "--no-lintian"])).exits(0);
        let sums = |tree| self.sh(&format!("cd {tree}/target/debflavor/debs; sha256sum *.deb"));
        assert_eq!(sums("tiny"), sums("clean"), "after {after}");
    }

    /// Runs a script in the tree, where git knows who commits.
    pub fn git(&self, script: &str) -> String {
        self.sh(&format!(
            "export GIT_AUTHOR_NAME=T GIT_AUTHOR_EMAIL=t@example.org GIT_COMMITTER_NAME=T GIT_COMMITTER_EMAIL=t@example.org
             cd tiny; {script}"
        ))
    }
}
