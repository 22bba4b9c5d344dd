//! What the guard will not pass, and how a person overrides its rules.

use crate::abi_cases::install_pair;
use crate::support::Scratch;
use crate::tiny::{self, PROFILE};

#[test]
fn a_flag_overrides_a_rule_either_way() {
    let scratch = Scratch::new();
    let header = "#define FOO_VERSION «1→2»\n#define FOO_DEV_MAJOR «10→12»\nint f(int);";
    install_pair(&scratch, [("lib.h", header)]);
    let diff = |flags: &str| {
        let flags = shlex::split(flags).unwrap();
        let flags = flags.iter().map(String::as_str);
        scratch.run(&Vec::from_iter(
            ["abi", "diff", "old", "new"].into_iter().chain(flags),
        ))
    };
    diff("")
        .exits(1)
        .says("--set-aside no-harm:FOO_DEV_MAJOR")
        .says("release-label: FOO_VERSION");
    for rule in ["release-label", "no-harm"] {
        let report = diff(&format!(
            "--json --set-aside '{rule}:FOO_DEV_*' --reason 'It is ours.'"
        ))
        .exits(0)
        .json();
        let mut entries = report["set_aside"].as_array().unwrap().iter();
        let entry = entries.find(|it| it["name"] == "FOO_DEV_MAJOR").unwrap();
        assert_eq!(
            (&entry["rule"], &entry["reason"]),
            (&rule.into(), &"It is ours.".into())
        );
    }
    diff("--keep release-label:FOO_VERSION --reason 'Programs pass it.'")
        .exits(1)
        .says("constant `FOO_VERSION` changed")
        .says("Programs pass it.");
    diff("--set-aside placeholder:FOO_DEV_MAJOR --reason Unrelated").exits(1);
    diff("--set-aside no-harm:FOO_DEV_MAJOR")
        .exits(2)
        .says("--reason");
    diff("--set-aside no-harm:X --reason ' '")
        .exits(2)
        .says("has no reason");
    diff("--set-aside no-harm --reason Why")
        .exits(2)
        .says("has no subject");
    diff("--keep release-lable:X --reason Why")
        .exits(2)
        .says("did you mean `release-label`");
}

#[test]
fn certain_breaks_come_first_and_no_harm_does_not_cover_them() {
    let scratch = Scratch::new();
    let files = [
        ("lib.h", "#define A «1→2»\n«int g(void);→»"),
        ("lib.c", "«int g(void){return 0;}→int leak;»"),
    ];
    install_pair(&scratch, files);
    let report = scratch
        .run(&["abi", "diff", "old", "new", "--json"])
        .exits(1)
        .json();
    let certain = [0, 1].map(|it| report["changes"][it]["certain"].as_bool());
    assert_eq!(certain, [Some(true), Some(false)]);
    let all = [
        "abi",
        "diff",
        "old",
        "new",
        "--set-aside",
        "no-harm:*",
        "--reason",
        "Why",
    ];
    scratch
        .run(&all)
        .exits(1)
        .says("function `g` removed")
        .says("no-harm: A (Why)");
}

#[test]
fn a_header_that_a_rule_leaves_out_can_be_kept() {
    let scratch = Scratch::new();
    install_pair(
        &scratch,
        [
            ("lib.h", "int f(void *);"),
            ("private/s.h", "struct s {«int→long» a;};"),
        ],
    );
    scratch
        .run(&["abi", "diff", "old", "new"])
        .exits(0)
        .says("private-header: private/s.h");
    let kept = [
        "abi",
        "diff",
        "old",
        "new",
        "--keep",
        "private-header:*",
        "--reason",
        "Plugins use it",
    ];
    scratch.run(&kept).exits(1).says("type `s` changed");
}

#[test]
fn an_unread_header_stops_the_build_and_stays_in_the_baseline() {
    let project = tiny::packaged();
    project.replace(
        "tiny/CMakeLists.txt",
        "FILES tiny.h",
        "FILES tiny.h point.h",
    );
    let header = "struct tiny_point { int x, y; };\n#define TINY_SLOTS 4\n";
    let unreadable =
        format!("#if __clang__ && !defined TINY_WIDTH\n#error needs a width\n#endif\n{header}");
    let build = || project.tiny("build --no-lintian");
    project.write("tiny/point.h", &unreadable);
    build()
        .exits(3)
        .says("Verdict: incomplete")
        .says("point.h:2: needs a width")
        .says("abi.flags");
    project.write("tiny/point.h", header);
    build().exits(0);
    project.tiny("abi accept").exits(0);
    let baseline = project.sh("cat tiny/debian/abi/*");
    assert!(baseline.contains("tiny_point"));

    project.write("tiny/point.h", unreadable.replace("SLOTS 4", "SLOTS 8"));
    build().exits(3);
    assert_eq!(
        project.tiny("abi check --json").exits(3).json()["verdict"],
        "incomplete"
    );
    project
        .tiny("abi accept --reason Anyway")
        .exits(3)
        .says("nothing was recorded");
    assert_eq!(project.sh("cat tiny/debian/abi/*"), baseline);

    project.append(PROFILE, "[abi]\nflags = ['-DTINY_WIDTH']\n");
    build().exits(1).says("constant `TINY_SLOTS` changed");
    let table = "[[abi.override]]\nrule = 'no-harm'\nsubject = 'TINY_SLOTS'\nset-aside = true\nreason = 'Only a hint.'\n";
    project.append(PROFILE, table);
    build().exits(0).says("no-harm: TINY_SLOTS (Only a hint.)");
    project.replace(PROFILE, "no-harm", "no-hram");
    project
        .tiny("plan")
        .exits(2)
        .says("project.toml:")
        .says("did you mean `no-harm`");
}

#[test]
fn a_shared_dev_package_is_read_for_one_library() {
    let scratch = Scratch::new();
    let files = [
        ("case/lib.h", "int f(void);"),
        ("other/o.h", "#define O «1→2»\nint o(void);"),
    ];
    install_pair(&scratch, files);
    scratch.run(&["abi", "diff", "old", "new"]).exits(1);
    scratch.sh("for side in old new; do ln -s libother.so.1 $side/usr/lib/libother.so; done");
    scratch
        .run(&["abi", "diff", "old", "new"])
        .exits(0)
        .says("other-library: other/o.h");
    // No folder can be told from another if a macro makes the library's names.
    scratch.sh(
        "for side in old new; do echo '#define NAME(a) a ## 2' >$side/usr/include/case/lib.h; done",
    );
    scratch
        .run(&["abi", "diff", "old", "new"])
        .exits(0)
        .says("other-library: O");
}
