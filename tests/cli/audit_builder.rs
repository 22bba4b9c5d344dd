//! `check`: nothing of the builder's machine leaks into the packages, and nothing of the suite's is in their way.

use crate::audit_support::{check, errors, found, is_sound, packages};

#[test]
fn a_build_path_is_a_fault_only_if_it_is_opened() {
    let plant = |lines: &str| {
        format!(
            r#"cat >paths.cc <<'END'
#include <cassert>
#include <cstdio>
#include <fstream>
#include <string>
#define SOURCE "/build/foo-1.0/source"
__attribute__((noipa)) static void log(const char *file) {{ if (FILE *it = fopen("/var/log/foo", "a")) fputs(file, it); }}
{lines}
END
            c++ -O2 -g -shared -fPIC -o $file -Wl,-soname,libfoo.so.1 paths.cc -xc foo.c; DEPENDS='libc6, libstdc++6' pack libfoo1"#
        )
    };
    let opened = r#"void *a(const char *name) { char path[99]; snprintf(path, 99, "%s/%s", SOURCE "/a", name); return fopen(path, "r"); }
        __attribute__((noipa)) static const char *folder() { return SOURCE "/b"; }
        bool b(const std::string &name) { return std::ifstream(folder() + name).good(); }
        void *c() { return fopen(SOURCE "/c.h", "r"); }"#;
    let expected = ["a", "b", "c.h"].map(|it| format!("build-path /build/foo-1.0/source/{it}"));
    errors(&plant(opened), &expected.each_ref().map(String::as_str))
        .says("`c()` in paths.cc opens");
    is_sound(&plant(
        r#"void *a(const char *name) { printf("built in %s\n", SOURCE); log(SOURCE "/paths.cc"); return fopen(name, "r"); }
        const char *b() { return SOURCE "/b"; }"#,
    ));
}

#[test]
fn configs_name_no_build_folder() {
    let plant =
        |pc: &str, cmake: &str| format!("config; echo '{pc}' >>$pc; echo '{cmake}' >>$cmake");
    errors(
        &plant(
            "Libs.private: /build/foo-1.0/obj/libbar.a",
            "set(FOO_DATA \"/home/ann/foo-1.0/data\")",
        ),
        &["build-path foo-config.cmake", "build-path foo.pc"],
    )
    .says("foo.pc:8 names /build/foo-1.0/obj/libbar.a");
    is_sound(&plant(
        "# Made in /build/foo-1.0",
        "message(DEBUG \"built in /build/foo-1.0\")",
    ));
}

#[test]
fn versions_are_known() {
    let plant = |version: &str| {
        format!(
            "config; sed -i 's/^Version:.*/Version: {version}/' $pc; echo 'set(PACKAGE_VERSION \"{version}\")' >${{cmake%.cmake}}-version.cmake"
        )
    };
    errors(
        &plant("0.0.0"),
        &[
            "unknown-version foo-config-version.cmake",
            "unknown-version foo.pc",
        ],
    );
    is_sound(&plant("0.0.1"));
    let unstated = check(&packages("sed -i /^Version:/d $pc"), &[]).exits(1);
    assert!(found(&unstated, "error").contains(&"unknown-version foo.pc".to_owned()));
}

#[test]
fn debug_information_shows_a_layout_that_users_do_not_get() {
    let plant = r#"printf '%s\n' 'typedef struct {' '#ifndef NDEBUG' 'long checks;' '#endif' 'int used;' '} foo_pool;' >>$header
        printf '#include "%s"\nint foo_used(foo_pool *pool) { return pool->used; }\n' $header >>foo.c; compile $file libfoo.so.1 -g"#;
    errors(
        &format!("{plant} -DNDEBUG"),
        &["layout-depends-on-macro NDEBUG"],
    )
    .says("has 16 bytes in programs and 4 in the library");
    let stripped = errors(&format!("{plant} -DNDEBUG; strip $file"), &[]);
    assert_eq!(
        found(&stripped, "not-checked"),
        ["layout-depends-on-macro NDEBUG"]
    );
    is_sound(plant);
    is_sound(&format!(
        "{plant} -DNDEBUG; sed -i 's/^Cflags:/& -DNDEBUG/' $pc"
    ));
}

#[test]
fn a_path_of_another_package_needs_a_conflict() {
    // One package is on every host, and only Contents know of the other.
    let plant = "rm -r libfoo-dev; mkdir -p libfoo1/usr/bin libfoo1/usr/games; touch libfoo1/usr/bin/sed libfoo1/usr/games/cowsay";
    errors(
        plant,
        &[
            "file-conflict /usr/bin/sed",
            "file-conflict /usr/games/cowsay",
        ],
    )
    .says("cowsay 3.");
    is_sound(&format!(
        "{plant}; pack libfoo1 'Conflicts: cowsay' 'Replaces: sed'"
    ));
}

#[test]
fn dependencies_that_the_host_lacks_are_fetched() {
    let plant = "echo '#include <cmark.h>' >>$header; echo 'Requires: libcmark' >>$pc";
    let with =
        |more: &str| format!("{plant}; {more}; DEPENDS='libfoo1, libcmark-dev' pack libfoo-dev");
    is_sound(&with("true"));
    let outcome = errors(
        &with("echo 'cmark_node *foo_parse(void);' >>$header"),
        &["declared-not-exported foo_parse"],
    );
    assert!(found(&outcome, "not-checked").is_empty());
}

#[test]
fn the_builds_own_commands_show_a_macro_that_users_lack() {
    let project = crate::tiny::packaged();
    let header = "struct pool {\n#ifdef TINY_WIDE\n  long first;\n#endif\n  int used;\n#ifdef TINY_INTERNAL\n  long own;\n#endif\n};\n";
    let (lists, profile) = ("tiny/CMakeLists.txt", crate::tiny::PROFILE);
    let defines = "target_compile_definitions(tiny PRIVATE TINY_WIDE TINY_INTERNAL)\n";
    project
        .write("tiny/tiny.h", project.read("tiny/tiny.h") + header)
        .write(lists, project.read(lists) + defines);
    project
        .tiny("build --no-lintian")
        .exits(1)
        .says("error: layout-depends-on-macro: libtiny-dev: TINY_WIDE")
        .says("warning: layout-depends-on-macro: libtiny-dev: TINY_INTERNAL");
    project.write(
        profile,
        project.read(profile) + "public-flags = ['-DTINY_WIDE']\n",
    );
    project.tiny("build --no-lintian").exits(0);
}
