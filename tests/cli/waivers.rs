//! Only a person's written reason waives a finding.

use crate::tiny::{self, DEBS, PROFILE};

#[test]
fn the_first_build_waives_nothing_and_its_commands_do() {
    let project = tiny::packaged();
    let stored = "[[waiver]]\nfinding = 'undefined-symbol'\nsubject = 'nowhere'\nreason = 'Review: the first build found this.'\n\
                  [package.libtiny-dev]\ninstall = ['var/odd']\nlintian.non-standard-dir-in-var = 'Review: the first build found this.'\n";
    project
        .replace(PROFILE, "[source]", "[source]\nwaive-first-build = true")
        .append(PROFILE, stored)
        .append(
            "tiny/CMakeLists.txt",
            "install(FILES tiny.h DESTINATION /var/odd)\n",
        )
        .write(
            "tiny/one.c",
            "int nowhere(void);\nint tiny_one(void) { return nowhere(); }\n",
        );
    let before = project.read(PROFILE);
    let first = project.tiny("build --out ../out").exits(1);
    let first = first
        .says("its waiver does not count")
        .says("fix: link the library");
    assert_eq!(project.read(PROFILE), before);
    assert!(!project.path("out").exists());
    project.publish().exits(1).says("the audit failed");

    let commands = first
        .stdout
        .lines()
        .filter_map(|it| it.strip_prefix("  or waive it: debflavor "));
    let commands: Vec<&str> = commands.collect();
    let expected = [
        "waive undefined-symbol:nowhere --reason TEXT",
        "waive 'lintian:non-standard-dir-in-var [var/odd/]' --reason TEXT",
    ];
    assert_eq!(commands, expected);
    for command in commands {
        project
            .tiny(&command.replace("TEXT", "'It is \"meant\".'"))
            .exits(0);
    }
    assert_eq!(project.read(PROFILE).matches("[[waiver]]").count(), 1);
    project
        .publish()
        .exits(0)
        .says("Packing the last build again");
    let overrides = project.sh(&format!(
        "dpkg-deb --fsys-tarfile {DEBS}/libtiny-dev_* | tar -xO --wildcards '*/overrides/*'"
    ));
    assert!(
        overrides
            .ends_with("\n\n# It is \"meant\".\nlibtiny-dev: non-standard-dir-in-var [var/odd/]\n"),
        "{overrides}"
    );
}

#[test]
fn waive_takes_a_finding_or_a_tag_and_a_real_reason() {
    let project = tiny::packaged();
    project
        .tiny("waive undefined-symbl --reason why")
        .exits(2)
        .says("did you mean `undefined-symbol`");
    project
        .tiny("waive undefined-symbol --reason ' '")
        .exits(2)
        .says("no reason");
    project
        .tiny("waive undefined-symbol --reason 'Review: later'")
        .exits(2)
        .says("waives nothing");
    project
        .tiny("waive 'declared-not-exported:a::b(int)' --reason why")
        .exits(0);
    project.tiny("waive no-manual-page --reason why").exits(0);
    project
        .tiny("waive lintian:no-manual-page --reason why")
        .exits(0)
        .says("unchanged");
    project.tiny("generate").exits(0);
    assert!(project.read(PROFILE).contains("subject = \"a::b(int)\""));
    assert!(
        project
            .read("tiny/debian/libtiny1.lintian-overrides")
            .ends_with("libtiny1: no-manual-page\n")
    );
}
