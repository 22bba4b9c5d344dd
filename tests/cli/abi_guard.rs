//! The guard through a library's life: baselines, symbols files, a break and its new soname.

use crate::projects::{PROJECT, greet};
use crate::support::Scratch;
use crate::tiny;

const HEADER: &str = "include/greet.h";
const SYMBOLS: &str = "debian/libgreet1.symbols";

const CLIENT: &str = "#include <greet.h>
int main(void) { struct greet_box box = {.width = 3, .height = 5}; return greet_height(&box) != 5; }
";

/// Greet in one flavor and with a struct, built and accepted.
fn accepted() -> Scratch {
    let project = greet();
    project.sh("cd debian/profiles; mv quiet.toml default.toml; rm loud.toml");
    project.append(
        PROJECT,
        "\n[package.libgreet1]\ncontrol.Suggests = \"cowsay\"\n",
    );
    let api = "struct greet_box { int width, height; };\nint greet_height(const struct greet_box *);\n#endif";
    project.replace(HEADER, "#endif", api);
    let code = "int greet_height(const struct greet_box *box) { return box->height; }\nint leak;\n";
    project.append("greet.c", code);
    project.build(&[]).exits(0).says("default: not checked");
    let report = project.run(&["abi", "check", "--json"]).exits(0).json();
    assert_eq!(report["verdict"], "not-checked");
    project.run(&["abi", "accept"]).exits(0);
    project
}

fn release(project: &Scratch, version: &str) {
    let entry = format!(
        "greet ({version}) unstable; urgency=medium\n\n  * New release.\n\n \
         -- Test Maintainer <maintainer@example.org>  {}\n",
        project.sh("date -R")
    );
    project.write(
        "debian/changelog",
        entry + &project.read("debian/changelog"),
    );
}

fn lintian(project: &Scratch) {
    project.sh("lintian -C debian/shlibs --fail-on error,warning target/debflavor/debs/libgreet[12]*.deb >&2");
}

#[test]
fn a_changed_struct_ships_only_under_a_new_soname() {
    let project = accepted();
    project.sh("cp -R target/debflavor/debs target/old");
    project.write("target/client.c", CLIENT);
    project.replace(HEADER, "int width, height", "long depth; int width, height");
    release(&project, "1.1-1");
    let refused = project.build(&["--out", "target/out"]).exits(1);
    refused
        .says("type `greet_box` changed (greet.h:")
        .says("abi bump");
    assert!(!project.path("target/out").exists());
    project
        .run(&["abi", "check"])
        .exits(1)
        .says("reaches: greet_height");

    let bumped = project.run(&["abi", "bump"]).exits(0);
    bumped
        .says("libgreet.so.2")
        .says("CMakeLists.txt:11")
        .says("patch is needed");
    project.run(&["abi", "bump"]).exits(2).says("moved already");
    assert_ne!(
        project
            .build(&[])
            .says("upstream's source fixes the soname")
            .code,
        0
    );
    project.replace("CMakeLists.txt", "SOVERSION 1", "SOVERSION 2");
    project
        .build(&[])
        .exits(0)
        .says("break, under a new soname");
    assert_eq!(project.field("libgreet2", "Suggests"), "cowsay");
    project.run(&["abi", "accept"]).exits(0);
    assert!(!project.path(SYMBOLS).exists());
    let symbols = project.read("debian/libgreet2.symbols");
    assert!(symbols.starts_with("libgreet.so.2 libgreet2 #MINVER#\n"));
    assert!(symbols.contains("\n greet_height@Base 1.1\n"), "{symbols}");

    project.in_root(
        "apt-get install -qq ./target/old/libgreet1_*.deb ./target/old/libgreet-dev_*.deb >&2
         cc target/client.c -lgreet -o /tmp/old
         get libgreet2 libgreet-dev
         cc target/client.c -lgreet -o /tmp/new
         ldd /tmp/old | grep libgreet.so.1; ldd /tmp/new | grep libgreet.so.2
         /tmp/old; /tmp/new
         if LD_PRELOAD=libgreet.so.2 /tmp/old; then false; fi",
    );
}

#[test]
fn additions_get_their_version_and_breaks_need_a_reason() {
    let project = accepted();
    assert!(
        project
            .read(SYMBOLS)
            .contains("\n (optional=undeclared)leak@Base 1.0\n")
    );
    project.run(&["abi", "accept"]).exits(0).says("up to date");
    project
        .run(&["abi", "check"])
        .exits(0)
        .says("Verdict: same");

    project.replace(HEADER, "#endif", "int greet_count(void);\n#endif");
    project.replace(
        "greet.c",
        "int leak;",
        "int greet_count(void) { return 1; }",
    );
    project
        .run(&["abi", "check"])
        .exits(1)
        .says("greet.c has changed since the last build");
    release(&project, "1.1-1");
    project
        .build(&[])
        .exits(0)
        .says("function `greet_count` added");
    lintian(&project);
    project.run(&["abi", "accept"]).exits(0);
    let symbols = project.read(SYMBOLS);
    assert!(symbols.contains(" greet_count@Base 1.1\n greet_height@Base 1.0\n"));
    assert!(!symbols.contains("leak"));

    project.replace(HEADER, "int greet_count(void);", "");
    project.replace("greet.c", "int greet_count(void) { return 1; }", "");
    project
        .build(&[])
        .exits(1)
        .says("function `greet_count` removed");
    let baseline = project.sh("cat debian/abi/*");
    project
        .run(&["abi", "accept"])
        .exits(1)
        .says("nothing was recorded");
    project.run(&["abi", "accept", "--reason", " "]).exits(2);
    assert_eq!(
        (project.sh("cat debian/abi/*"), project.read(SYMBOLS)),
        (baseline, symbols)
    );
    project
        .run(&["abi", "accept", "--reason", "Nobody \"calls\" it"])
        .exits(0);
    project.run(&["abi", "accept"]).exits(0);
    let baseline = project.sh("cat debian/abi/*");
    assert!(baseline.contains("Nobody") && baseline.contains("`greet_count` removed"));
    project
        .run(&["abi", "check"])
        .exits(0)
        .says("Verdict: same");
    project.sh("mv debian/abi/* debian/abi/default.mipsel.toml");
    project
        .run(&["abi", "check"])
        .exits(0)
        .says("there is no baseline for");
}

#[test]
fn flavors_share_causes_and_move_together() {
    let project = greet();
    project.set(
        "project",
        &[
            "source.coinstall=alternatives",
            "library.0.exports=[\"greet_*\"]",
        ],
    );
    let feature = "\n[feature.plugins]\nexperimental = true\nsymbols = [\"greet_plugins\"]\n";
    project.append(PROJECT, feature);
    for flavor in ["loud", "quiet"] {
        project.set(flavor, &["features.plugins=The tests call it"]);
    }
    project
        .build(&[])
        .exits(0)
        .says("turns on the experimental `plugins`");
    project.run(&["abi", "accept"]).exits(0);

    project.sh("sed -i 's/void greet_plugins(void)/void greet_plugins(int unused)/' greet.c include/greet.h
                sed -i 's/greet_plugins()/greet_plugins(0)/' examples/hello.c");
    let report = project.build(&["--json"]).exits(1).json();
    let changes = report["abi"]["changes"].as_array().unwrap();
    assert_eq!(changes.len(), 1);
    assert_eq!(
        (&changes[0]["feature"], &changes[0]["experimental"]),
        (&"plugins".into(), &true.into())
    );
    lintian(&project);

    project
        .run(&["abi", "bump", "--force-soversion"])
        .exits(0)
        .says("GREET_2_PLUGINS");
    assert!(
        project
            .read("debian/libgreet2-quiet.symbols")
            .contains("greet_voice@GREET_2 1.0\n")
    );
    project.run(&["generate", "--check"]).exits(0);
    project.build(&[]).exits(0);
    assert_eq!(
        project.field("libgreet2-quiet", "Provides"),
        "libgreet.so.2"
    );
}

#[test]
fn bump_carries_or_names_every_file_of_the_old_package() {
    let project = tiny::packaged();
    project.replace(
        tiny::PROFILE,
        "[source]",
        "[source]\nhand-written = ['libtiny1.install']",
    );
    project.tiny("generate").exits(0);
    project.sh("cd tiny/debian; echo 'usr/lib/*/libtiny.so.1*' >libtiny1.install; echo 'libtiny1: a-tag' >libtiny1.lintian-overrides
                printf '\\377' >libtiny1.odd; echo old >libtiny1.docs; echo new >libtiny2.docs; echo 'See libtiny1.' >README.source");
    let steps = project.tiny("abi bump --json").exits(0);
    steps
        .says("debian/libtiny1.docs is unused from now on")
        .says("should: debian/README.source.");
    assert_eq!(
        project.sh("cd tiny/debian; ls libtiny[12].* | xargs; cat libtiny2.install libtiny2.lintian-overrides"),
        "libtiny1.docs libtiny2.docs libtiny2.install libtiny2.lintian-overrides libtiny2.odd\nusr/lib/*/libtiny.so.2*\nlibtiny2: a-tag\n"
    );
    project.tiny("generate --check").exits(0);
}
