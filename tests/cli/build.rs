//! `build`, with the real dpkg-buildpackage.

use crate::projects::{PROJECT, greet};
use crate::support::{Scratch, debflavor, outcome};

fn with_one_flavor() -> Scratch {
    let project = greet();
    project.sh(
        "mv debian/profiles/quiet.toml debian/profiles/default.toml; rm debian/profiles/loud.toml",
    );
    project
}

fn new_entry(project: &Scratch, version: &str) {
    let trailer = "Test Maintainer <maintainer@example.org>  Mon, 01 Jan 2035 00:00:00 +0000";
    let entry =
        format!("greet ({version}) unstable; urgency=medium\n\n  * More.\n\n -- {trailer}\n\n");
    project.write(
        "debian/changelog",
        entry + &project.read("debian/changelog"),
    );
}

#[test]
fn rebuilds_are_reported_and_ship_nothing_stale() {
    let project = with_one_flavor();
    project
        .freeze_packages()
        .write("include/extra.h", "#define EXTRA 1\n")
        .append(
            "CMakeLists.txt",
            "install(DIRECTORY include/ TYPE INCLUDE)\n",
        );
    let first = project
        .build(&["--json", "--quiet", "--out", "out"])
        .exits(0);
    assert_eq!(first.stderr, "");
    let first = first.json();
    assert_eq!(
        (&first["format"], &first["reused"], &first["folder"]),
        (&1.into(), &false.into(), &"out".into())
    );
    assert!(
        project
            .path("out")
            .join(first["packages"][0].as_str().unwrap())
            .exists()
    );
    let second = project.build(&["--json"]).exits(0).json();
    assert_eq!(second["reused"], true);
    assert_eq!(second["audit"]["errors"], 0);
    assert_eq!(second["abi"], first["abi"]);

    // Neither an old date nor an equal size hides an edit.
    project.sh(
        "sed -i 's/plugin %s/PLUGIN %s/' greet.c; touch -d 2001-01-01 greet.c; rm include/extra.h",
    );
    project
        .build(&[])
        .exits(0)
        .says("file went: usr/include/extra.h (libgreet-dev)");
    project
        .sh("dpkg-deb --fsys-tarfile target/debflavor/debs/libgreet1_*.deb | grep -aq 'PLUGIN %s'");
}

#[test]
fn failures_say_what_matters_and_whose_fault_it_is() {
    let project = with_one_flavor();
    project
        .run(&["build", "nope"])
        .exits(2)
        .says("there is no flavor `nope`");
    project.set("default", &["build-depends=no-such-package (>= 2)"]);
    project
        .build(&[])
        .exits(3)
        .says("apt-get satisfy --no-install-recommends 'no-such-package (>= 2)");
    project.set(
        "default",
        &["--unset=build-depends", "cmake.LIBGREET_PLUGIN=false"],
    );
    project
        .build(&[])
        .exits(2)
        .says("ignored the option `LIBGREET_PLUGIN`")
        .says("did you mean `GREET_PLUGIN`?");
    project
        .set("default", &["--unset=cmake.LIBGREET_PLUGIN"])
        .set("project", &["library.0.soversion=2"]);
    project
        .build(&[])
        .exits(1)
        .says("fixes the soname libgreet.so.1");
    project
        .set("project", &["library.0.soversion=1"])
        .append("greet.c", "int broken = nowhere;\n");
    project
        .build(&[])
        .exits(3)
        .says("`default` failed to build")
        .says("nowhere")
        .says("build.log");
    project
        .replace("greet.c", "nowhere", "0")
        .append("CMakeLists.txt", "add_test(NAME bad COMMAND false)\n");
    project
        .build(&[])
        .exits(1)
        .says("upstream's tests of `default` failed");
    project.append("CMakeLists.txt", "install(TARGETS hello)\n");
    let mut unchecked = debflavor();
    unchecked
        .current_dir(project.path(""))
        .env("DEB_BUILD_OPTIONS", "nocheck");
    outcome(unchecked.args(["build", "--no-lintian"]))
        .exits(2)
        .says("no package takes")
        .says("/usr/bin/hello");
}

#[test]
fn a_static_library_ships_with_the_development_files() {
    let project = with_one_flavor();
    project.append("CMakeLists.txt", "install(TARGETS unused)\n");
    project.build(&[]).exits(0);
    let files = project.sh("dpkg-deb --contents target/debflavor/debs/libgreet-dev_*.deb");
    assert!(files.contains("/libunused.a"), "{files}");
}

#[test]
fn a_file_that_moves_gets_breaks_and_replaces() {
    let project = with_one_flavor();
    project.append(
        "CMakeLists.txt",
        "install(FILES voice.c DESTINATION share/greet)\n",
    );
    project.append(
        PROJECT,
        "\n[package.libgreet-dev]\ninstall = [\"usr/share/greet\"]\n",
    );
    project.build(&["--out", "old"]).exits(0);
    project.replace(
        PROJECT,
        "[package.libgreet-dev]",
        "[package.greet-doc]\nrole = \"doc\"",
    );
    project.append("CMakeLists.txt", "option(GREET_NEW \"\" OFF)\n");
    new_entry(&project, "1.1-1");
    project
        .build(&[])
        .exits(0)
        .says("option came: GREET_NEW")
        .says("file went: usr/share/greet/voice.c");
    assert_eq!(
        project.field("greet-doc", "Breaks"),
        "libgreet-dev (<< 1.1-1~)"
    );
    assert_eq!(
        project.field("greet-doc", "Replaces"),
        "libgreet-dev (<< 1.1-1~)"
    );
    project.in_root("apt-get install -qq ./old/libgreet1_* ./old/libgreet-dev_*; get greet-doc libgreet1 libgreet-dev");
}

#[test]
fn plain_dpkg_buildpackage_builds_each_half_and_a_profile_changes_no_package() {
    let project = greet();
    project.run(&["generate"]).exits(0);
    project.sh("mkdir -p w/greet; mv [!w]* w/greet");
    let build = |arguments: &str| {
        project.sh(&format!(
            "cd w; rm -f *.deb; (cd greet; dpkg-buildpackage -uc {arguments} >&2); sha256sum *.deb"
        ))
    };
    let (independent, both, one) = (build("-A"), build("-B"), build("-B -Ppkg.greet.noloud"));
    assert!(
        independent.lines().count() == 1 && independent.contains("libgreet-examples"),
        "{independent}"
    );
    assert_eq!(
        (both.lines().count(), one.lines().count()),
        (7, 4),
        "{both}{one}"
    );
    assert!(one.lines().all(|line| both.contains(line)), "{both}{one}");
}

#[test]
fn text_stays_text_in_a_folder_with_spaces_and_accents() {
    let project = with_one_flavor();
    let text = "-a 'b' $(touch x) `touch x` ${HOME} $$ # ; & % {c}";
    project.set(
        "project",
        &[
            &format!("source.summary={text}"),
            &format!("source.description={text}\nPackage: evil\n\n.\n"),
        ],
    );
    project.set(
        "project",
        &[
            &format!("example.0.expect={text}"),
            &format!("example.0.args=[\"cpu\", \"{text}\"]"),
        ],
    );
    project.set(
        "default",
        &[&format!("cmake.NOTE={text}"), &format!("env.NOTE={text}")],
    );
    project.append(
        "CMakeLists.txt",
        "file(WRITE ${CMAKE_BINARY_DIR}/note \"${NOTE}\\n$ENV{NOTE}\")\n",
    );
    project.replace(
        "examples/hello.c",
        "    greet_plugins();",
        "    puts(argv[argc - 1]);",
    );
    project.sh("mkdir 'é b'; mv [A-Za-z]* 'é b'");
    let mut command = debflavor();
    command
        .current_dir(project.path("é b"))
        .env("XDG_CACHE_HOME", project.path("cache"));
    outcome(command.args(["build", "--no-lintian", "--out", "../target/debflavor/debs"])).exits(0);
    assert_eq!(
        project.sh("cat cache/debflavor/stages/*/source/debian/build/default/note"),
        format!("{text}\n{text}")
    );
    assert!(project.field("libgreet1", "Description").starts_with(text));
    project.in_root("apt-get install -qq pkgconf; get libgreet1 libgreet-dev libgreet-examples; AUTOPKGTEST_TMP=$PWD */debian/tests/default-cpu");
    assert_eq!(project.sh("find . -name x"), "");
}

#[test]
fn a_cached_stage_lasts_as_long_as_its_tree() {
    let project = with_one_flavor();
    project.sh("mkdir 'é 1'; mv [A-Za-z]* 'é 1'; cp -R 'é 1' 'é 2'; cp -R 'é 1' 'é 3'");
    let stages_after_building = |tree: &str| {
        let mut command = debflavor();
        command
            .current_dir(project.path(tree))
            .env("XDG_CACHE_HOME", project.path("cache"));
        outcome(command.args(["build", "--no-lintian"])).exits(0);
        project
            .sh("ls -d cache/debflavor/stages/*/source")
            .lines()
            .count()
    };
    assert_eq!(stages_after_building("é 1"), 1);
    assert_eq!(stages_after_building("é 2"), 2);
    project.sh("rm -r 'é 1'");
    assert_eq!(stages_after_building("é 3"), 2);
}

#[test]
fn a_flavors_tools_reach_the_build_and_the_autopkgtest() {
    let project = with_one_flavor();
    // The tools are in the tree for the build, and come with a package for the test.
    for tool in ["cc", "ar"] {
        project.write(
            &format!("bin/odd-{tool}"),
            format!("#!/bin/sh\necho \"odd {tool} ran, AR=$AR\" >&2\nexec {tool} \"$@\"\n"),
        );
    }
    project.sh("chmod +x bin/*");
    project.append(
        PROJECT,
        "\n[package.odd-tools]\ninstall = [\"bin/* usr/bin\"]\n",
    );
    project.set(
        "default",
        &[
            "cc=odd-cc",
            "ar=odd-ar",
            "example-flags=-DEXAMPLE_FLAG",
            "test-depends=odd-tools",
        ],
    );
    project.set("project", &["example.0.expect=with the example flag"]);
    let path = format!("{}:{}", project.path("bin").display(), env!("PATH"));
    outcome(
        debflavor()
            .current_dir(project.path(""))
            .env("PATH", path)
            .args(["build", "--no-lintian", "--test"]),
    )
    .exits(0);
    let log = project.read("target/debflavor/build.log");
    assert!(log.contains("odd cc ran") && log.contains("odd ar ran"));
    project.sh("grep -rq 'odd cc ran, AR=odd-ar' target/debflavor/tests");
}

#[test]
fn a_gpu_test_needs_a_gpu_and_then_proof() {
    let project = with_one_flavor();
    project.append(
        PROJECT,
        "\n[backend.mock]\nprobe-command = [\"printenv\", \"MOCK_GPU\"]\n",
    );
    project.set("default", &["provides=[\"cpu\", \"mock\"]"]);
    project
        .build(&["--test"])
        .exits(0)
        .says("printenv finds no GPU");
    (project
        .run(&["test", "--only=*-gpu", "--env=MOCK_GPU=a mock"])
        .exits(1))
    .says("exited 0, but did not print \"passed on GPU\"");
}
