//! What `abi diff` takes: packages, baselines, reverse dependencies, and input that is no release.

use crate::abi_cases::install_pair;
use crate::support::{Scratch, checkout};

const HEADER: &str = "struct p {int x; «→int y;»}; int f(struct p *); int g(void);";
const SOURCE: &str =
    "int f(struct p *p){return p->x;} int g(void){return 0;} «int leak(void){return 0;}→»";

/// `deb TREE NAME FOLDER [ARCHITECTURE]` packs a tree.
const DEB: &str = r#"deb() {
    mkdir -p $1/DEBIAN $3
    printf 'Package: %s\nVersion: 1.0-1\nArchitecture: %s\nMaintainer: T <t@example.org>\nDescription: test\n' \
        $2 ${4:-$(dpkg --print-architecture)} >$1/DEBIAN/control
    dpkg-deb -Zgzip -b $1 $3/$2.deb >&2
    rm -r $1/DEBIAN
}
"#;

fn pair() -> Scratch {
    let scratch = Scratch::new();
    install_pair(&scratch, [("lib.h", HEADER), ("lib.c", SOURCE)]);
    scratch
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let scratch = pair();
    scratch.sh(&format!(
        "{DEB} deb old libcase1 good; deb old libcase1 foreign s390x
        mkdir empty cut; head -c -40 good/libcase1.deb >cut/libcase1.deb
        cp -R good mixed; deb old libother1 mixed s390x
        cp -R old text; echo hello >text/usr/lib/libcase.so.1
        cp -R old half; truncate -s 200 half/usr/lib/libcase.so.1
        rm -r old/usr/include; deb old libcase1 foreign s390x
        echo 'format = 2' >newer.toml; echo 'format = 1\nlibraries = 3' >damaged.toml"
    ));
    for (input, cause) in [
        ("empty", "empty holds no shared library"),
        ("absent", "absent"),
        ("cut", "cut/libcase1.deb"),
        ("text", "libcase.so.1 is not an ELF file"),
        ("half", "damaged ELF file"),
        ("mixed", "mixes architectures"),
        ("foreign", "the architectures differ"),
        ("newer.toml", "has format 2"),
        ("damaged.toml", "is no valid baseline"),
    ] {
        let outcome = scratch
            .run(&["abi", "diff", input, "good"])
            .exits(2)
            .says(cause);
        assert_eq!(outcome.stdout, "");
    }
}

#[test]
fn without_headers_only_exports_are_judged() {
    let scratch = pair();
    let diff = |more: &[&str]| scratch.run(&[&["abi", "diff"], more].concat());
    diff(&["old", "new"])
        .exits(1)
        .says("type `p` changed (lib.h:1)");
    diff(&["old", "new", "--private-header", "lib.h"])
        .exits(0)
        .says("only the exports were judged");
    diff(&["old", "new", "--public-header", "lbi.h"])
        .exits(2)
        .says("did you mean `lib.h`");
    scratch.sh("rm -r old/usr/include new/usr/include");
    diff(&["old", "new"])
        .exits(1)
        .says("function `leak` removed");
    assert_eq!(
        diff(&["old", "old", "--json"]).exits(0).json()["verdict"],
        "compatible"
    );
}

#[test]
fn flags_open_a_header() {
    let scratch = Scratch::new();
    let header =
        "\u{feff}#ifndef WIDTH\r\n#error define WIDTH\r\n#endif\r\nint f(«int→double»);\r\n";
    install_pair(&scratch, [("lib.h", header)]);
    scratch
        .run(&["abi", "diff", "old", "new"])
        .exits(0)
        .says("lib.h:2: define WIDTH");
    scratch
        .run(&["abi", "diff", "old", "new", "--cflags", "-D WIDTH=8"])
        .exits(1);
}

#[test]
fn reverse_dependencies_that_import_a_break_are_named() {
    let scratch = pair();
    scratch.sh(&format!(
        "{DEB} for name in f g leak puts; do
            mkdir -p $name/usr/bin
            echo \"int $name(); int main() {{ return $name(0); }}\" |
                cc -w -xc - -xnone -Wl,--as-needed old/usr/lib/libcase.so.1 -o $name/usr/bin/$name
            deb $name uses-$name users
        done"
    ));
    let report = scratch.run(&["abi", "diff", "old", "new", "--rdeps", "users", "--json"]);
    let expected = serde_json::json!([
        {"package": "uses-f", "links": true, "imports": ["f"]},
        {"package": "uses-g", "links": true, "imports": []},
        {"package": "uses-leak", "links": true, "imports": ["leak"]},
        {"package": "uses-puts", "links": false, "imports": []},
    ]);
    assert_eq!(report.exits(1).json()["importers"], expected);
}

/// The stored baseline and report are those of format 1, for good. `UPDATE_FIXTURES` writes them.
#[test]
#[cfg(target_arch = "x86_64")]
fn format_1_keeps_its_meaning() {
    let (scratch, folder) = (
        Scratch::new(),
        checkout().join("tests/fixtures/format-1/abi"),
    );
    let read = |name: &str| std::fs::read_to_string(folder.join(name)).unwrap();
    let (header, source) = (read("lib.h.in"), read("lib.cpp.in"));
    install_pair(
        &scratch,
        [("lib.h", header.as_str()), ("lib.cpp", source.as_str())],
    );
    let profile = "format = 1\n[source]\nname = \"case\"\nversion = \"1.0\"\nbuild-system = \"cmake\"\n\
                   [[library]]\nname = \"case\"\nsoversion = \"1\"\n";
    scratch
        .write("profiles/project.toml", profile)
        .write("profiles/default.toml", "");
    scratch.sh(&format!(
        "{DEB} mkdir none; deb old libcase1 debs; deb none libcase-dev debs"
    ));
    scratch.run(&["abi", "accept", "--debs", "debs"]).exits(0);
    let (written, stored) = (
        "debian/abi/default.amd64.toml",
        folder.join("baseline.toml"),
    );
    let report = scratch
        .run(&["abi", "diff", written, "new", "--json"])
        .exits(1);
    if std::env::var_os("UPDATE_FIXTURES").is_some() {
        std::fs::copy(scratch.path(written), &stored).unwrap();
        std::fs::write(folder.join("report.json"), &report.stdout).unwrap();
    }
    assert_eq!(report.stdout, read("report.json"));
    scratch.write(
        "saved.toml",
        format!("\u{feff}{}", read("baseline.toml").replace('\n', "\r\n")),
    );
    scratch
        .run(&["abi", "diff", "saved.toml", "old"])
        .exits(0)
        .says("Verdict: same");
    assert_eq!(
        scratch
            .run(&["abi", "diff", "saved.toml", "new", "--json"])
            .stdout,
        report.stdout
    );
}
