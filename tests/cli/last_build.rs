//! Commands take the last build only while it is current, and `publish` only while it passes.

use crate::tiny::{self, DEBS, PROFILE};

const BUILD: &str = "build --no-lintian";
const SYMBOLS: &str = "tiny/debian/libtiny1.symbols";

#[test]
fn a_stale_or_failed_build_is_refused() {
    let project = tiny::packaged();
    project.sh(r"sed -i '1s/^/\xef\xbb\xbf/' tiny/debian/changelog");
    project.tiny(BUILD).exits(0);
    project.sh("cp -a tiny saved");
    for (edit, cause) in [
        ("echo >>one.c", "one.c has changed"),
        ("touch three.c", "three.c has been added"),
        ("rm two.c", "two.c has gone"),
        (
            "sed -i s/1.0-1/1.0-2/ debian/changelog",
            "debian/changelog has changed",
        ),
        (
            "echo \"cflags = ['-O1']\" >debian/profiles/default.toml",
            "debian/rules has changed",
        ),
        ("rm target/debflavor/debs/libtiny-dev_*", ".deb has gone"),
    ] {
        project.sh(&format!("cd tiny; {edit}"));
        for command in [
            "publish",
            "bundle",
            "test",
            "check",
            "abi accept",
            "abi check",
        ] {
            project.tiny(command).exits(1).says(cause);
        }
        project.sh("rm -r tiny; cp -a saved tiny");
    }

    // What a run of ours leaves in the tree is no source.
    project.sh(&format!(
        "cd tiny; {} check --no-lintian >report.txt",
        env!("CARGO_BIN_EXE_debflavor")
    ));
    project.publish().exits(0);
    project.publish().exits(0).says("3 unchanged");

    project.write("tiny/three.c", "this does not compile");
    project.tiny(BUILD).exits(3);
    project.sh("rm tiny/three.c");
    project.publish().exits(1).says("the last build failed");
    project
        .tiny("abi check --debs target/debflavor/debs")
        .exits(0);
}

#[test]
fn new_symbols_files_and_baselines_are_judged_without_compiling() {
    let project = tiny::packaged();
    let count = format!(
        "execute_process(COMMAND sh -c \"echo >>{}\")\n",
        project.path("configured").display()
    );
    project.append("tiny/CMakeLists.txt", &count);
    project.tiny(BUILD).exits(0);
    project.sh(&format!(
        "cp -R {DEBS} first; rm tiny/two.c; sed -i /two/d tiny/tiny.h"
    ));
    project.tiny(BUILD).exits(0);

    project.tiny("abi accept --debs ../first").exits(0);
    project
        .publish()
        .exits(1)
        .says("the ABI of libtiny.so.1 breaks");
    assert!(!project.path("tiny/repo").exists());
    project
        .tiny("abi accept --reason 'Nobody calls it.'")
        .exits(0);
    project.publish().exits(0);
    assert_eq!(project.read("configured"), "\n\n");
    assert!(
        !project
            .read("tiny/target/debflavor/pack.log")
            .contains("Building C")
    );
    let symbols = project.sh("dpkg-deb --info $(find tiny/repo -name 'libtiny1_*') symbols");
    assert!(symbols.contains("tiny_one@Base 1.0") && !symbols.contains("tiny_two"));
    project.equals_a_clean_build("abi accept");
}

#[test]
fn a_failed_test_holds_back_the_packages_until_it_passes() {
    let project = tiny::packaged();
    project
        .write(
            "tiny/examples/moody.c",
            "#include <stdlib.h>\nint main(void) { return !getenv(\"GOOD\"); }\n",
        )
        .append(PROFILE, "[[example]]\nsource = 'examples/moody.c'\n");
    project
        .tiny("build --no-lintian --test --out ../out")
        .exits(1);
    project
        .tiny("test --only default-link --junit junit.xml")
        .exits(0);
    project
        .tiny("build --no-lintian --out ../out")
        .exits(1)
        .says("failed its tests: default-cpu");
    assert!(!project.path("out").exists());
    project
        .publish()
        .exits(1)
        .says("failed its tests: default-cpu");
    project
        .tiny("test --debs target/debflavor/debs --only default-cpu --env GOOD=1")
        .exits(0);
    project.publish().exits(0);
}

#[test]
fn a_symbols_file_guards_a_library_that_has_no_baseline() {
    let project = tiny::packaged();
    let listed = "libtiny.so.1 libtiny1 #MINVER#\n tiny_one@Base 0.9\n (optional)spare@Base 0.9\n tiny_gone@Base 0.9\n";
    project
        .write(SYMBOLS, listed)
        .write("tiny/debian/profiles/other.toml", "");
    project.tiny("build --no-lintian other").exits(0);
    project.tiny("abi accept").exits(0);
    let report = project
        .tiny("build --no-lintian --json default")
        .exits(1)
        .json();
    let changes = report["abi"]["changes"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(changes.iter().map(|it| &it["name"])),
        ["tiny_gone"]
    );
    project
        .tiny("abi accept")
        .exits(1)
        .says("symbol `tiny_gone` removed");
    assert_eq!(project.read(SYMBOLS), listed);

    project.sh("ln -s nowhere tiny/debian/abi/default.$(dpkg --print-architecture).toml");
    project
        .tiny("abi check")
        .exits(2)
        .says("a link whose target is gone");
}

#[test]
fn every_report_says_which_tests_are_off() {
    let project = tiny::packaged();
    let tests = "enable_testing()\nadd_test(good true)\nadd_test(bad false)\nadd_test(idle true)\nset_tests_properties(idle PROPERTIES DISABLED ON)\n";
    project
        .append("tiny/CMakeLists.txt", tests)
        .write(
            "tiny/debian/profiles/default.toml",
            "check-args = ['-E', 'bad']",
        )
        .write("tiny/debian/profiles/other.toml", "check = false");
    for _ in ["built", "reused"] {
        (project.tiny(BUILD).exits(0))
            .says("default: those that `check-args` does not pick: -E bad")
            .says("default: idle, which upstream has disabled")
            .says("other: all, by `check = false`");
    }
}
