//! Suites, and the keys of further repositories. tests/slow/sources.sh builds with them.

use crate::projects::{greet, sample};

#[test]
fn a_suite_must_exist() {
    let project = sample();
    for command in ["generate", "plan", "build", "test"] {
        let outcome = project.run(&[command, "--suite", "nosuch"]);
        outcome.exits(2).says("there is no suite `nosuch`");
    }
    let outcome = project.run(&["generate", "--suite", "Trixi"]);
    outcome.exits(2).says("did you mean `trixie`?");
    assert!(!project.path("debian").exists());
    for suite in ["testing", "unstable", "trixie-backports", "noble"] {
        let plan = project.run(&["plan", "--json", "--suite", suite]);
        assert_eq!(plan.exits(0).json()["suite"], suite);
    }
}

#[test]
fn a_misspelt_suite_in_a_profile_is_named() {
    let project = greet();
    project.set("loud", &["suite.stable-backports.cflags=-DA"]);
    let outcome = project.run(&["generate"]);
    assert!(!outcome.exits(0).stderr.contains("knows no suite"));
    project.set("loud", &["suite.Trixie.cflags=-DA"]).append(
        "debian/profiles/project.toml",
        "[feature.extra]\nunavailable.bookwrom = 'too old'\n",
    );
    for command in ["generate", "plan"] {
        project
            .run(&[command])
            .exits(0)
            .says("loud.toml:")
            .says("project.toml:")
            .says("no suite `Trixie`, so this applies to none; did you mean `trixie`?")
            .says("no suite `bookwrom`, so this applies to none; did you mean `bookworm`?");
    }
}

#[test]
fn nothing_is_installed_from_a_repository_that_its_key_does_not_sign() {
    let project = greet();
    project.sh(
        "mkdir -m 700 gnupg; mkdir flat; export GNUPGHOME=$PWD/gnupg
        for name in signer other; do
            gpg -q --batch --passphrase '' --quick-generate-key $name@example.org ed25519 sign never
            gpg --armor --export $name@example.org >debian/$name.asc
        done
        touch flat/Packages; apt-ftparchive release flat >Release
        gpg -u signer@example.org --clearsign -o flat/InRelease Release; gpgconf --kill all; rm -r gnupg",
    );
    project.write(
        "apt.conf",
        r#"Dir::Etc { SourceList "/dev/null"; SourceParts "/dev/null"; };"#,
    );
    let build = |key: &str| {
        let repository =
            format!("apt-repository.flat={{uri = './flat', suite = './', key = '{key}'}}");
        project.set("loud", &["build-depends=libgreet-absent-dev", &repository]);
        let mut command = project.debflavor();
        command
            .current_dir(project.path(""))
            .args(["build", "--install-deps"]);
        command.env("APT_CONFIG", project.path("apt.conf"));
        crate::support::outcome(command.env("XDG_CACHE_HOME", project.path("target/my cache")))
    };
    let refusal = "the repository `flat` is not signed by debian/other.asc";
    build("debian/other.asc")
        .exits(2)
        .says(refusal)
        .says("loud.toml:");
    build("greet.c").exits(2).says("greet.c is no public key");
    build("debian/gone.asc").exits(2).says("debian/gone.asc");
    // The right key gets as far as the dependency, which is nowhere.
    project.sh("gpg --homedir . --dearmor <debian/signer.asc >debian/signer.gpg");
    for key in ["debian/signer.asc", "debian/signer.gpg"] {
        build(key).exits(3).says("name `apt-components`");
    }
    project.sh("mv flat/InRelease flat/unsigned; mv Release flat");
    build("debian/signer.asc").exits(2).says("is not signed by");
}
