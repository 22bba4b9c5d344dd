//! A small sound library in two packages, for planting faults in.

use crate::support::{Outcome, Scratch};

/// `library NAME SONAME-VERSION [FLAG...]` fills the trees `libNAME1` and `libNAME-dev`, and
/// `pack TREE [FIELD...]` makes a package of one.
const FUNCTIONS: &str = r#"
lib=usr/lib/$(cc -print-multiarch)
compile() { out=$1 soname=$2; shift 2; cc -shared -fPIC -o "$out" ${soname:+"-Wl,-soname,$soname"} foo.c "$@"; }
library() {
    name=$1; shift
    mkdir -p lib${name}1/$lib lib$name-dev/$lib/pkgconfig lib$name-dev/usr/include/$name
    compile lib${name}1/$lib/lib$name.so.1.0 lib$name.so.1 "$@"
    ln -sf lib$name.so.1.0 lib${name}1/$lib/lib$name.so.1
    ln -sf lib$name.so.1 lib$name-dev/$lib/lib$name.so
    printf '#include <stddef.h>\nint foo_run(void);\nint foo_step(void);\n' >lib$name-dev/usr/include/$name/foo.h
    printf '%s\n' prefix=/usr "libdir=\${prefix}/${lib#usr/}" "Name: $name" 'Description: d' 'Version: 1' \
        "Libs: -L\${libdir} -l$name" "Cflags: -I\${prefix}/include/$name" >lib$name-dev/$lib/pkgconfig/$name.pc
}
config() {
    mkdir -p libfoo-dev/$lib/cmake/foo
    printf '%s\n' 'add_library(foo::foo SHARED IMPORTED)' \
        "set_target_properties(foo::foo PROPERTIES IMPORTED_LOCATION /$lib/libfoo.so.1.0" \
        '  INTERFACE_INCLUDE_DIRECTORIES "/usr/include/foo")' >$cmake
}
pack() {
    tree=$1; shift
    case $tree in *-dev) set -- "Depends: ${DEPENDS:-${tree%-dev}1 (= 1.0-1)}" "$@" ;; *) set -- "Depends: ${DEPENDS:-libc6}" "$@" ;; esac
    mkdir -p $tree/DEBIAN debs
    printf '%s\n' "Package: $tree" 'Version: 1.0-1' 'Source: foo' "Architecture: $(dpkg --print-architecture)" \
        'Maintainer: Test Maintainer <maintainer@example.org>' "$@" 'Description: a test package' >$tree/DEBIAN/control
    dpkg-deb --root-owner-group -Znone --build $tree debs/$tree.deb >/dev/null
    rm -r $tree
}
echo 'int foo_step(void) { return 1; } int foo_run(void) { return foo_step(); }' >foo.c
file=libfoo1/$lib/libfoo.so.1.0 header=libfoo-dev/usr/include/foo/foo.h
pc=libfoo-dev/$lib/pkgconfig/foo.pc cmake=libfoo-dev/$lib/cmake/foo/foo-config.cmake
library foo
"#;

/// Runs `plant` on the sound trees, and packs those that it left into `debs/`.
#[track_caller]
pub fn packages(plant: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.sh(&format!(
        "{FUNCTIONS}\n{plant}\nfor tree in lib*; do [ ! -d $tree ] || pack $tree; done"
    ));
    scratch
}

pub fn check(scratch: &Scratch, more: &[&str]) -> Outcome {
    scratch.run(&[&["check", "--no-lintian", "--json", "debs"], more].concat())
}

/// Each finding of this severity, as `NAME SUBJECT`.
pub fn found(outcome: &Outcome, severity: &str) -> Vec<String> {
    let report = outcome.json();
    let all = ["findings", "not_checked"]
        .map(|list| report[list].as_array().unwrap().clone())
        .concat();
    let chosen = all.iter().filter(|it| it["severity"] == severity);
    chosen
        .map(|it| {
            format!(
                "{} {}",
                it["name"].as_str().unwrap(),
                it["subject"].as_str().unwrap()
            )
        })
        .collect()
}

/// The planted packages have just these errors.
#[track_caller]
pub fn errors(plant: &str, expected: &[&str]) -> Outcome {
    let outcome = check(&packages(plant), &[]).exits(i32::from(!expected.is_empty()));
    assert_eq!(found(&outcome, "error"), expected, "{}", outcome.stdout);
    outcome
}

/// The planted packages are wholly checked, and nothing is found.
#[track_caller]
pub fn is_sound(plant: &str) {
    let outcome = errors(plant, &[]);
    let remarks = [found(&outcome, "warning"), found(&outcome, "not-checked")].concat();
    assert!(remarks.is_empty(), "{}", outcome.stdout);
}
