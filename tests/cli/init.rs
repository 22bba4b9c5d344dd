//! What `init` puts into an orig tarball, and what it leaves of upstream's build.

use crate::support::{Scratch, outcome};
use crate::tiny::{self, PROFILE};

const COMMIT: &str = "git init -q; git add -A; git commit -qm upstream";

fn orig(project: &Scratch) -> String {
    project.sh("tar --quoting-style=escape -tf tiny_1.0.orig.tar.gz | grep -v '/$' | cut -d/ -f2- | LC_ALL=C sort | paste -sd ' '")
}

#[test]
fn the_orig_tarball_holds_tracked_files_only() {
    // The tree is a subfolder of the checkout.
    let project = tiny::upstream();
    project.git(&format!(
        "touch \"$(printf 'caf\\351')\"; echo '*.key' >.gitignore; mkdir part; touch part/kept
         (cd part; {COMMIT}); (cd ..; {COMMIT}) 2>/dev/null
         mkdir notes; touch .env a.key notes/todo part/token; echo 'int tiny_new;' >new.c"
    ));
    (project.tiny("init").exits(0))
        .says("leaves out what git does not track: .env, a.key, new.c, notes/, part/token");
    assert_eq!(
        orig(&project),
        ".gitignore CMakeLists.txt caf\\351 one.c part/kept tiny.h two.c\n"
    );
    (project.tiny("build --no-lintian").exits(0))
        .says("would lack: .env, new.c, notes/, part/token");
    project.sh("dpkg-deb --fsys-tarfile tiny/target/debflavor/debs/libtiny1_* | grep -aq tiny_new");
}

#[test]
fn a_released_orig_tarball_is_never_invented() {
    let project = tiny::upstream();
    project.sh("mkdir released; tar -czf released/tiny_1.0.orig.tar.gz tiny");
    project.git(&format!(
        "{COMMIT}; git branch upstream; pristine-tar commit ../released/* upstream"
    ));
    project.tiny("init").exits(0);
    project.sh("cmp released/tiny_1.0.orig.tar.gz tiny_1.0.orig.tar.gz");

    let project = tiny::upstream();
    project.write(
        "tiny/debian/changelog",
        tiny::entry("1.0-2", "A") + &tiny::entry("1.0-1", "A"),
    );
    project
        .tiny("init")
        .exits(0)
        .says("1.0-1 was released with it");
    assert_eq!(project.sh("ls"), "tiny\n");
}

#[test]
fn an_upload_by_somebody_else_keeps_the_maintainer() {
    let (initialised, stored) = (tiny::upstream(), tiny::packaged());
    initialised.tiny("init").exits(0);
    for project in [initialised, stored] {
        project.tiny("generate").exits(0);
        project.release("1.0-1.1", "Test Uploader");
        for prepare in ["true", "rm tiny/debian/control"] {
            project.sh(prepare);
            project.tiny("generate").exits(0);
            assert!(
                project
                    .read("tiny/debian/control")
                    .contains("\nMaintainer: Test Maintainer <")
            );
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_cpu_baseline_is_never_raised() {
    let project = tiny::upstream();
    let code =
        "#include <immintrin.h>\nvoid tiny_add(__m256i *a) { *a = _mm256_add_epi32(*a, *a); }\n";
    project.write("tiny/wide.c", code);
    project
        .tiny("init")
        .exits(3)
        .says("target specific option mismatch");
}

#[test]
fn a_trial_has_the_options_and_flags_of_the_real_build() {
    let project = tiny::upstream();
    let demands = "if(NOT CMAKE_INSTALL_RUNSTATEDIR STREQUAL /run OR NOT CMAKE_SHARED_LINKER_FLAGS MATCHES -z,now)\n\
                   message(FATAL_ERROR \"Not hardened by debhelper\")\nendif()\n\
                   if(CMAKE_BUILD_TYPE STREQUAL None)\nmessage(FATAL_ERROR \"Bad build type\")\nendif()\n";
    project.append("tiny/CMakeLists.txt", demands);
    project.tiny("init").exits(0).says("so it gets Release");
}

#[test]
fn debhelpers_own_report_of_a_failure_leads_to_no_remedy() {
    let project = tiny::upstream();
    project.append(
        "tiny/CMakeLists.txt",
        "message(FATAL_ERROR \"Set a key\")\n",
    );
    let shown = project.tiny("init").exits(3).says("Set a key").stderr;
    assert_eq!(shown.matches("Configuring\n").count(), 1, "{shown}");
    assert!(!shown.contains("dh_auto_configure"), "{shown}");
}

#[test]
fn only_the_cmake_tests_that_fail_are_left_out() {
    let project = tiny::upstream();
    let tests = "option(TINY_TESTS \"\" ON)\nif(TINY_TESTS)\nenable_testing()\n\
                 foreach(n RANGE 30)\n add_test(bad.${n} false)\nendforeach()\nadd_test(bad_0 true)\n\
                 add_executable(test_broken tests/broken.c)\nadd_test(NAME broken COMMAND test_broken)\nendif()\n";
    project
        .append("tiny/CMakeLists.txt", tests)
        .write("tiny/tests/broken.c", "no C");
    project.tiny("init").exits(0);
    project
        .tiny("build --no-lintian")
        .exits(0)
        .says(r"bad\.30|broken");
    let log = project.read("tiny/target/debflavor/build.log");
    assert!(
        log.contains("bad_0 ..") && log.contains("0 tests failed out of 1"),
        "{log}"
    );
}

#[test]
fn only_the_cargo_tests_that_fail_are_left_out() {
    let library = "#[no_mangle] pub extern \"C\" fn tiny_one() -> i32 { 1 }\n#[test] fn bad() { panic!() }\n#[test] fn bad_not() {}\n";
    for (further, arguments) in [
        ("#[test] fn good() {}", r#"["--", "--exact", "--skip=bad"]"#),
        ("no Rust", r#"["--lib", "--", "--exact", "--skip=bad"]"#),
    ] {
        let project = Scratch::new();
        project
            .write("tiny/Cargo.toml", "[package]\nname = 'tiny'\nversion = '1.0.0'\nedition = '2021'\n[lib]\ncrate-type = ['cdylib', 'rlib']\n[workspace]\n")
            .write("tiny/tiny.h", "int tiny_one(void);\n")
            .write("tiny/src/lib.rs", library)
            .write("tiny/tests/further.rs", further);
        project.tiny("init").exits(0);
        let profile = project.read(PROFILE);
        assert!(
            profile.contains(&format!("\ncheck-args = {arguments}\n")),
            "{profile}"
        );
    }
}

#[test]
fn a_trial_does_as_deb_build_options_say() {
    let init = |options: &str| {
        let project = tiny::upstream();
        // It links only with the optimiser.
        let test = "inline int zero(void) { return 0; }\nint main(void) { return zero(); }\n";
        project.write("tiny/test/inlines.c", test).append(
            "tiny/CMakeLists.txt",
            r#"option(BUILD_TESTS "Build the tests" ON)
               if(BUILD_TESTS)
                 enable_testing()
                 add_executable(inlines test/inlines.c)
                 add_test(inlines inlines)
                 add_test(fails false)
               endif()
               add_custom_target(options ALL printenv DEB_BUILD_OPTIONS)"#,
        );
        let mut command = project.debflavor();
        command
            .current_dir(project.path("tiny"))
            .env("DEB_BUILD_OPTIONS", options);
        let said = outcome(command.args(["init", "--verbose"])).exits(0).stderr;
        (project.read(PROFILE), said)
    };
    let (profile, _) = init("");
    assert!(
        profile.contains("^(fails)$") && !profile.contains("leave-out"),
        "{profile}"
    );
    let (profile, said) = init("parallel=7 nocheck");
    assert!(
        said.contains("\nnocheck parallel=7\n") && !said.contains("inlines.c.o"),
        "{said}"
    );
    assert!(
        profile.contains("check-options = [\"BUILD_TESTS\"]") && profile.contains("were not tried"),
        "{profile}"
    );
}

/// Adds lines to upstream's CMakeLists.txt, and runs `init` in a checkout that is tagged 1.2.
fn initialised_with(lines: &str) -> Scratch {
    let (project, lists) = (tiny::upstream(), "tiny/CMakeLists.txt");
    project.write(
        lists,
        project.read(lists).replace("VERSION 1.0 ", "") + lines,
    );
    project.git(&format!("{COMMIT}; git tag v1.2"));
    project.tiny("init").exits(0);
    project
}

#[test]
#[cfg(target_arch = "x86_64")]
fn only_what_raises_the_whole_library_is_turned_off() {
    let project = initialised_with(
        r#"option(TINY_AVX2 "" ON)
        option(TINY_FAST "Use SSE4 instructions" ON)
        option(TINY_FMA "" ON)
        target_compile_options(tiny PRIVATE -mpopcnt $<IF:$<BOOL:${TINY_AVX2}>,-mavx2,$<$<BOOL:${TINY_FAST}>:-msse4.1>>)
        if(TINY_FMA)
          set_source_files_properties(two.c PROPERTIES COMPILE_OPTIONS -mfma)
        endif()"#,
    );
    let profile = project.read(PROFILE);
    for line in [
        "TINY_AVX2 = false",
        "TINY_FAST = false",
        "drop-flags = [\"-mpopcnt\"]",
    ] {
        assert!(profile.contains(line), "{profile}");
    }
    assert!(!profile.contains("TINY_FMA ="), "{profile}");
}

#[test]
fn a_build_that_asks_git_is_given_the_version() {
    let asks = r#"execute_process(COMMAND git --git-dir=${PROJECT_SOURCE_DIR}/.git describe OUTPUT_VARIABLE TAG ERROR_QUIET)
        set(TINY_VERSION 0.0.0)"#;
    let states = r#"
        file(WRITE ${PROJECT_BINARY_DIR}/tiny.pc "Name: tiny\nDescription: d\nVersion: ${TINY_VERSION}\nLibs: -ltiny\n")
        install(FILES ${PROJECT_BINARY_DIR}/tiny.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)"#;
    for (lines, way) in [
        (
            format!("if(NOT DEFINED TINY_VERSION)\n{asks}\nendif()"),
            "TINY_VERSION = \"{version}\"",
        ),
        (asks.to_owned(), "execute_after_dh_install"),
    ] {
        let project = initialised_with(&(lines + states));
        assert!(
            project.read(PROFILE).contains(way),
            "{}",
            project.read(PROFILE)
        );
        project.tiny("build --no-lintian").exits(0);
        project.sh("dpkg-deb --fsys-tarfile tiny/target/debflavor/debs/libtiny-dev_* | grep -ax 'Version: 1.2'");
    }
}
