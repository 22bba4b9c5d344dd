//! `generate`, and the generated files that this repository holds.

use crate::projects::sample;
use crate::support::{checkout, debflavor, outcome};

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
