//! `generate`, and the generated files that this repository holds.

use std::collections::BTreeSet;

use crate::projects::{greet, sample};
use crate::support::{Scratch, checkout, debflavor, outcome};
use crate::tiny;

#[test]
fn our_own_debian_folder_is_fresh() {
    outcome(
        debflavor()
            .arg("-C")
            .arg(checkout())
            .args(["generate", "--check"]),
    )
    .exits(0);
}

#[test]
fn the_reference_of_keys_is_fresh() {
    let reference = outcome(debflavor().args(["schema", "reference"]))
        .exits(0)
        .stdout;
    let committed = std::fs::read_to_string(checkout().join("docs/keys.md")).unwrap();
    assert!(
        committed == reference,
        "run: debflavor schema reference > docs/keys.md"
    );
}

#[test]
fn the_schema_of_a_flavor_knows_the_axes() {
    let schema = sample().run(&["schema", "flavor"]).exits(0).json();
    assert_eq!(
        schema["properties"]["cpu-runtime"]["anyOf"][0]["enum"][2],
        "tbb"
    );
}

#[test]
fn check_prints_a_diff_and_writes_nothing() {
    let project = sample();
    project
        .run(&["generate", "--check"])
        .exits(1)
        .says("+++ b/debian/control");
    assert!(!project.path("debian").exists());
    let report = project.run(&["generate", "--json"]).exits(0).json();
    assert_eq!(
        (&report["format"], &report["written"]),
        (&1.into(), &true.into())
    );
    assert_eq!(
        report["changes"][0],
        serde_json::json!({"path": "debian/control", "action": "create", "by_hand": false})
    );
    project.run(&["generate", "--check"]).exits(0);
    project.set("default", &["cpu-runtime=seq"]);
    project
        .run(&["generate", "--check"])
        .exits(1)
        .says("- libtbb-dev");
}

#[test]
fn the_maintainers_work_is_never_lost() {
    let project = sample();
    project.run(&["generate"]).exits(0);
    project
        .append("debian/changelog", "# mine\n")
        .append("debian/copyright", "# mine\n");
    project
        .write("debian/watch", "version=4\n")
        .write("debian/tests/mine", "#!/bin/sh\n");
    project.sh("rm profiles/opencl.toml");
    project
        .run(&["generate"])
        .exits(0)
        .says("removed debian/libsolver-ocl2.install");
    assert!(
        project.read("debian/changelog").ends_with("# mine\n")
            && project.read("debian/copyright").ends_with("# mine\n")
    );
    assert!(project.path("debian/watch").exists() && project.path("debian/tests/mine").exists());

    project.append("debian/rules", "# mine\n");
    for command in ["generate", "build"] {
        project
            .run(&[command])
            .exits(2)
            .says("debian/rules has been edited by hand");
    }
    project.run(&["generate", "--force"]).exits(0);
    assert!(project.read("debian/rules.by-hand").ends_with("# mine\n"));
    project
        .append("debian/rules", "# mine again\n")
        .set("project", &["source.hand-written=rules"]);
    project.run(&["generate"]).exits(0);
    assert!(project.read("debian/rules").ends_with("# mine again\n"));
}

#[test]
fn control_follows_architectures_and_build_profiles() {
    let project = sample();
    project.set(
        "opencl",
        &[
            "architectures=[\"amd64\", \"arm64\"]",
            "arch.arm64.build-depends=libsimde-dev",
        ],
    );
    project.run(&["generate", "--suite=trixie"]).exits(0);
    let listed = |arguments: &str| project.sh(&format!("{arguments} dh_listpackages | xargs"));
    assert!(listed("DEB_HOST_ARCH=arm64").contains("libsolver-ocl2"));
    assert!(!listed("DEB_HOST_ARCH=s390x DEB_HOST_ARCH_CPU=s390x").contains("libsolver-ocl2"));
    assert!(!listed("DEB_BUILD_PROFILES=pkg.solver.noopencl").contains("libsolver-ocl2"));
    assert!(
        !listed("").contains("cuda")
            && listed("DEB_BUILD_PROFILES=pkg.solver.cuda").contains("libsolver-cuda2")
    );
    let control = project.read("debian/control");
    assert!(
        control.contains(" libsimde-dev [arm64] <!pkg.solver.noopencl>,\n"),
        "{control}"
    );
    assert!(
        control.contains(" ocl-icd-libopencl1 | libopencl1,\n"),
        "{control}"
    );
}

#[test]
fn only_gpu_tests_may_skip_and_none_depends_on_everything() {
    let project = sample();
    project.run(&["generate", "--suite=trixie"]).exits(0);
    let control = project.read("debian/tests/control");
    assert_eq!(control.matches("-gpu\n").count(), 2, "{control}");
    for stanza in control.split("\n\n") {
        assert_eq!(
            stanza.contains("-gpu\n"),
            stanza.contains("skippable"),
            "{stanza}"
        );
        assert!(!stanza.contains('@'), "{stanza}");
    }
    project
        .sh("cd debian/tests; shellcheck -x -e SC1091,SC2034 common.sh $(grep -l '^#!/bin/sh' *)");
}

#[test]
fn only_what_an_earlier_run_wrote_is_removed() {
    let ours = Scratch::new();
    ours.sh(&format!(
        "cd '{}'; cp -R profiles debian \"$OLDPWD\"",
        checkout().display()
    ));
    for project in [sample(), greet(), ours] {
        project.run(&["generate", "--suite=trixie"]).exits(0);
        let marked = "grep -rl 'Generated by debflavor' debian | sort";
        project.sh(&format!("for file in $({marked}); do cp $file $file.old; done; cp debian/rules debian/mine.install"));
        let copies = project.sh(&format!("{marked} | grep -e old$ -e mine"));

        let smallest = tiny::packaged();
        smallest.sh("cd tiny; sed -i s/cmake/cargo/ debian/profiles/project.toml");
        project.sh(&format!(
            "rm -rf profiles debian/profiles; cp -R '{}' .",
            smallest.path("tiny/debian").display()
        ));
        project.run(&["generate"]).exits(0);
        smallest.tiny("generate").exits(0);
        let wanted = smallest.sh(&format!("cd tiny; {marked}")) + &copies;
        assert_eq!(
            BTreeSet::from_iter(project.sh(marked).lines()),
            BTreeSet::from_iter(wanted.lines())
        );
    }
}

#[test]
fn a_profile_that_is_a_dangling_link_is_an_error() {
    for name in ["fast", "project"] {
        let project = tiny::packaged();
        project.sh(&format!("ln -sf nowhere tiny/debian/profiles/{name}.toml"));
        project
            .tiny("generate")
            .exits(2)
            .says(&format!("{name}.toml"))
            .says("a link whose target is gone");
    }
}

#[test]
fn a_changelog_is_read_as_dpkg_reads_it() {
    let new = tiny::entry("1.1-1", "Test Maintainer");
    let variants = [
        [new.as_bytes(), b"tiny (1.0-1) unstable; urgency=low\n\n  * Caf\xe9.\n"].concat(),
        format!("# A comment (first)\n/* and another */\n$Id: changelog $\n\n{new}Old Changelog:\nanything\n").into(),
        new.replace(">  ", "> ").into(),
        new.replace('\n', "\r\n").into(),
        new.replace("unstable;", "unstable  experimental;").into(),
        new.replace(" urgency=medium", "").into(),
        new.lines().take(3).collect::<Vec<_>>().join("\n").into(),
    ];
    for text in variants {
        let project = tiny::packaged();
        project.write("tiny/debian/changelog", text);
        project.tiny("generate").exits(0);
        let version = project.sh("cd tiny; dpkg-parsechangelog -SVersion");
        assert_eq!(
            project.tiny("plan --json").json()["source"]["version"],
            version.trim()
        );
    }
}
