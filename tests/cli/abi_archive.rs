//! The guard against an archive: a signed one in the scratch folder, which is all that apt is told of.

use crate::abi_cases::install_pair;
use crate::support::{Outcome, Scratch, outcome};
use crate::tiny;

/// `deb TREE NAME VERSION SUITE [FIELDS]` adds a package to a suite, and `sign SUITE [FIELDS]` lists and signs it.
const TOOLS: &str = r#"top=$PWD; arch=$(dpkg --print-architecture)
deb() {
    mkdir -p $1/DEBIAN $top/archive/pool/$4
    printf "Package: $2\nVersion: $3\nArchitecture: $arch\nMaintainer: T <t@example.org>\nSection: libs\n${5:-}Description: test\n" >$1/DEBIAN/control
    dpkg-deb -Zgzip -b $1 $top/archive/pool/$4/$2.deb >&2
}
sign() (
    cd $top/archive; main=dists/$1/main; mkdir -p $main/binary-$arch pool/$1; rm -f dists/$1/*Release
    apt-ftparchive packages pool/$1 >$main/binary-$arch/Packages
    apt-ftparchive contents pool/$1 >$main/Contents-$arch
    { printf "Suite: $1\nArchitectures: $arch\nComponents: main\n${2:-}"; apt-ftparchive release dists/$1; } >release
    gpg --homedir $top/gnupg --clearsign -o dists/$1/InRelease release
    gpgconf --homedir $top/gnupg --kill all
    echo "deb [signed-by=$top/key.gpg] file:$top/archive $1 main" >$top/apt/sources/$1.list
)
"#;

impl Scratch {
    fn with_archive(self, script: &str) -> Self {
        self.sh(&format!(
            r#"{TOOLS} mkdir -p apt/sources apt/parts; mkdir -m 700 gnupg
            echo "Dir::Etc {{ SourceList \"/dev/null\"; SourceParts \"$top/apt/sources\"; Parts \"$top/apt/parts\"; }};" >apt/conf
            gpg --homedir gnupg -q --batch --passphrase '' --quick-generate-key t@example.org ed25519 sign never
            gpg --homedir gnupg --export >key.gpg; gpgconf --homedir gnupg --kill all
            {script}"#
        ));
        self
    }

    fn against_archive(&self, folder: &str, arguments: &str) -> Outcome {
        let mut command = self.debflavor();
        command
            .current_dir(self.path(folder))
            .env_remove("DEBFLAVOR_MIRROR");
        command
            .env("APT_CONFIG", self.path("apt/conf"))
            .env("XDG_CACHE_HOME", self.path("cache"));
        outcome(command.args(shlex::split(arguments).unwrap()))
    }
}

/// In the suites `one` and `two`, libcase-dev depends on a package whose type grows, and includes a
/// header of a package that it does not depend on. A program uses the library.
fn two_suites() -> Scratch {
    let scratch = Scratch::new();
    let header =
        "#if __clang__\n#include <word.h>\n#include <far/away.h>\nint f(word, away);\n#endif\n";
    install_pair(&scratch, [("lib.h", header)]);
    scratch.with_archive(
        r#"for step in 'old one 1.0 int' 'new two 1.1 double'; do
            set -- $step; mkdir -p $1-dev/usr word/usr/include/word-1 word/usr/lib/pkgconfig far/usr/include/far user/usr/bin
            mv $1/usr/include $1-dev/usr/
            echo "typedef $4 word;" >word/usr/include/word-1/word.h
            echo 'typedef int away;' >far/usr/include/far/away.h
            echo 'int f(); int main() { return f(); }' | cc -w -xc - -xnone $1/usr/lib/libcase.so.1 -o user/usr/bin/user
            deb $1 libcase1 $3 $2 'Source: case\n'
            deb $1-dev libcase-dev $3 $2 'Source: case\nDepends: libcase1, libword-dev\n'
            deb word libword-dev $3 $2; deb far libfar-dev $3 $2; deb user user $3 $2 'Depends: libcase1\n'
            sign $2
        done"#,
    )
}

#[test]
fn each_release_is_read_with_the_headers_of_its_suite() {
    let scratch = two_suites();
    let run = |arguments: &str| scratch.against_archive("", arguments);
    let report = run("--json abi diff libcase1/one libcase1/two --rdeps")
        .exits(1)
        .json();
    assert_eq!(
        report["changes"][0]["details"][0],
        "parameter 1 went from i32 to f64"
    );
    assert_eq!(report["not_checked"], serde_json::json!([]));
    let importers = serde_json::json!([{"package": "user", "links": true, "imports": ["f"]}]);
    assert_eq!(report["importers"], importers);
    run("abi diff libcase1/two libcase1/two --rdeps user/one")
        .exits(0)
        .says("user: imports nothing that broke");
    run("abi diff libcase2/one libcase1/two")
        .exits(2)
        .says("one has no package libcase2")
        .says("`libcase1`");

    // The cache is enough from now on.
    scratch.sh("rm -r archive");
    run("abi diff libcase1/one libcase1/two").exits(1);
}

#[test]
fn a_library_may_move_to_a_package_that_its_own_depends_on() {
    let scratch = Scratch::new().with_archive(
        r#"for name in a b; do
            mkdir -p $name/usr/lib $name/DEBIAN; echo "lib$name 1 lib${name}1" >$name/DEBIAN/shlibs
            echo "int $name(void) { return 0; }" | cc -shared -xc - -Wl,-soname,lib$name.so.1 -o $name/usr/lib/lib$name.so.1
        done
        cp -r a both; cp b/usr/lib/* both/usr/lib; deb both liba1 1.0 one; sign one
        deb a liba1 1.1 two 'Source: a\nDepends: libb1\n'; deb b libb1 1.1 two 'Source: a\n'; sign two
        deb a liba1 1.2 three; sign three"#,
    );
    scratch
        .against_archive("", "abi diff liba1/one liba1/two")
        .exits(0);
    scratch
        .against_archive("", "abi diff liba1/one liba1/three")
        .exits(1)
        .says("library `libb.so.1` removed");
}

#[test]
fn a_header_is_unusable_only_if_the_archive_shows_it() {
    let scratch = Scratch::new();
    install_pair(
        &scratch,
        [
            ("lib.h", "int f(void);"),
            ("extra.h", "#include \"forgotten.h\""),
        ],
    );
    let scratch = scratch.with_archive("deb old libcase1 1.0 one; sign one");
    let published = scratch.against_archive("", "abi diff libcase1/one libcase1/one");
    published.exits(0).says("unusable-header: extra.h");
    scratch
        .against_archive("", "abi diff old new")
        .exits(3)
        .says("'forgotten.h' file not found");
}

#[test]
fn signatures_and_dates_are_checked_as_the_host_checks_them() {
    let scratch = two_suites();
    let diff = || scratch.against_archive("", "abi diff libcase1/two libcase1/two");
    scratch.sh(&format!(
        "{TOOLS} sign two 'Valid-Until: Wed, 01 Jan 2020 00:00:00 UTC\\n'"
    ));
    diff().exits(3).says("expired");
    scratch.write("apt/parts/dates", "Acquire::Check-Valid-Until \"false\";\n");
    diff().exits(0);
    // What was fetched under laxer settings does not serve stricter ones.
    scratch.sh("rm apt/parts/dates");
    diff().exits(3).says("expired");

    scratch.sh(&format!(
        "{TOOLS} sign two; sed -i 's/^Suite: two/&\\nLabel: forged/' archive/dists/two/InRelease"
    ));
    diff().exits(3).says("not signed");
    scratch.sh(&format!(
        "{TOOLS} sign two; echo >>archive/pool/two/libcase1.deb"
    ));
    diff().exits(3).says("Failed to fetch");
}

#[test]
fn a_package_in_the_archive_is_guarded_from_its_first_build() {
    let project = tiny::packaged().with_archive("");
    let run = |arguments: &str| project.against_archive("tiny", arguments);
    run("build --no-lintian")
        .exits(0)
        .says("the archive could not be asked");
    project.sh(&format!(
        "{TOOLS} . /etc/os-release; suite=${{VERSION_CODENAME:-sid}}
        mkdir -p archive/pool/$suite; cp {}/*.deb archive/pool/$suite; sign $suite",
        tiny::DEBS
    ));
    run("build --no-lintian")
        .exits(0)
        .says("default: same, against libtiny1/");

    project.replace("tiny/tiny.h", "tiny_two(void)", "tiny_two(int)");
    project.replace("tiny/two.c", "tiny_two(void)", "tiny_two(int n)");
    project.release("1.1-1", "Test Maintainer");
    run("build --no-lintian")
        .exits(1)
        .says("function `tiny_two` changed");
    run("abi accept").exits(1).says("nothing was recorded");

    // Another project's package of the same name is not ours to keep.
    project.write(
        "tiny/debian/changelog",
        tiny::entry("1.1-1", "Test Maintainer"),
    );
    run("build --no-lintian")
        .exits(0)
        .says("default: not checked");
}
