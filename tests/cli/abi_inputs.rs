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
        echo 'format = 3' >newer.toml; echo 'format = 1\nlibraries = 3' >damaged.toml"
    ));
    for (input, cause) in [
        ("empty", "empty holds no shared library"),
        ("absent", "absent"),
        ("cut", "cut/libcase1.deb"),
        ("text", "libcase.so.1 is not an ELF file"),
        ("half", "damaged ELF file"),
        ("mixed", "mixes architectures"),
        ("foreign", "the architectures differ"),
        ("newer.toml", "has format 3"),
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
        .exits(3)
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

#[test]
fn a_variable_that_a_program_has_a_copy_of_counts() {
    let scratch = Scratch::new();
    let source = "int f(void){return 0;} int table[«2→4»];";
    install_pair(&scratch, [("lib.h", "int f(void);"), ("lib.c", source)]);
    scratch.sh(&format!(
        "{DEB} mkdir -p user/usr/bin; echo 'extern int table[]; int main() {{ return table[0]; }}' |
            cc -no-pie -fno-pic -xc - -xnone old/usr/lib/libcase.so.1 -o user/usr/bin/user
        readelf -r user/usr/bin/user | grep COPY; deb user user users"
    ));
    scratch.run(&["abi", "diff", "old", "new"]).exits(0);
    let outcome = scratch.run(&["abi", "diff", "old", "new", "--rdeps", "users"]);
    outcome
        .exits(1)
        .says("variable `table` changed")
        .says("user: imports table");
}

#[test]
fn a_soname_may_leave_only_with_its_package() {
    let scratch = Scratch::new();
    scratch.sh(&format!(
        "{DEB} for n in 1 2; do
            mkdir -p $n/usr/lib; echo 'int f(void){{return 0;}}' | cc -shared -xc - -Wl,-soname,libcase.so.$n -o $n/usr/lib/libcase.so.$n
        done
        deb 1 libcase1 old; deb 2 libcase1 kept; deb 2 libcase2 renamed
        ln -s libcase.so.2 2/usr/lib/libcase.so.1; deb 2 libcase1 linked"
    ));
    let diff = |new| scratch.run(&["abi", "diff", "old", new]);
    diff("kept")
        .exits(1)
        .says("libcase1 keeps its name, and no longer has libcase.so.1");
    diff("renamed").exits(0);
    diff("linked").exits(0);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_32_bit_library_is_read_with_the_widths_that_it_was_built_with() {
    const FILES: &str = "-D_FILE_OFFSET_BITS=64";
    const BOTH: &str = "-D_FILE_OFFSET_BITS=64 -D_TIME_BITS=64";
    for (declaration, old, new, code) in [
        ("struct s {time_t t;}; int f(struct s *);", "", BOTH, 1),
        ("int f(struct timespec *);", FILES, BOTH, 1),
        ("int f(off_t);", "", FILES, 1),
        ("int f(time_t);", "", FILES, 0),
        ("int f(time_t, off_t);", BOTH, BOTH, 0),
    ] {
        let scratch = Scratch::new();
        let includes = "#include <time.h>\n#include <unistd.h>\n";
        scratch
            .write("lib.h", format!("{includes}{declaration}\n"))
            .write("stub/gnu/stubs-32.h", "");
        scratch.write(
            "lib.c",
            format!("{includes}int f() {{ return time(0) + lseek(0, 0, 0); }}\n"),
        );
        // The host's C library serves both widths, but for one file.
        let folders = format!(
            "-idirafter /usr/include/x86_64-linux-gnu -idirafter {}",
            scratch.path("stub").display()
        );
        for (side, flags) in [("old", old), ("new", new)] {
            scratch.sh(&format!(
                "mkdir -p {side}/usr/lib {side}/usr/include; cp lib.h {side}/usr/include
                cc -m32 -shared -fPIC -nostdlib {flags} {folders} lib.c -Wl,-soname,libt.so.1 -o {side}/usr/lib/libt.so.1"
            ));
        }
        scratch
            .run(&["abi", "diff", "old", "new", "--cflags", &folders])
            .exits(code);
    }
}

/// The stored baseline and report are those of format 1, for good.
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
    scratch.write(
        "saved.toml",
        format!("\u{feff}{}", read("baseline.toml").replace('\n', "\r\n")),
    );
    scratch
        .run(&["abi", "diff", "saved.toml", "old"])
        .exits(0)
        .says("Verdict: same");
    let report = scratch
        .run(&["abi", "diff", "saved.toml", "new", "--json"])
        .exits(1)
        .json();
    let stored: serde_json::Value = serde_json::from_str(&read("report.json")).unwrap();
    // Fields may be added, and the order of the changes is not promised.
    for (field, value) in stored
        .as_object()
        .unwrap()
        .iter()
        .filter(|it| it.0 != "changes" && it.0 != "ignored")
    {
        assert_eq!(&report[field], value, "{field}");
    }
    for (kind, count) in stored["ignored"].as_object().unwrap() {
        assert_eq!(&report["ignored"][kind], count, "{kind}");
    }
    let [before, after] = [&stored, &report].map(|it| it["changes"].as_array().unwrap());
    assert_eq!(before.len(), after.len(), "{report:#}");
    for change in before {
        let fields = change
            .as_object()
            .unwrap()
            .iter()
            .filter(|it| it.0 != "details");
        let is_same =
            |other: &serde_json::Value| fields.clone().all(|(name, value)| other[name] == *value);
        assert!(after.iter().any(is_same), "{change:#}\n{report:#}");
    }
}
