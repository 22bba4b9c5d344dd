//! `check`: each fault is planted and named, and its harmless look-alikes pass.

use crate::audit_support::{check, errors, found, is_sound, packages};

#[test]
fn sound_packages_pass_and_the_report_keeps_its_shape() {
    let outcome = errors("config", &[]);
    let expected = serde_json::json!({
        "format": 1,
        "packages": ["libfoo-dev", "libfoo1"],
        "errors": 0,
        "findings": [],
        "not_checked": [],
    });
    assert_eq!(outcome.json(), expected);
}

#[test]
fn declared_functions_must_be_exported() {
    let hidden = "echo 'int foo_hidden(void);' >>$header
        echo '__attribute__((visibility(\"hidden\"))) int foo_hidden(void) { return 0; }' >>foo.c
        compile $file libfoo.so.1; cc -c foo.c; ar rcs libfoo-dev/$lib/libfoo.a foo.o";
    errors(hidden, &["declared-not-exported foo_hidden"]).says("foo/foo.h:4 declares");
    let cxx = "echo 'namespace foo { struct A { int kept(); int lost(int); private: A(const A&); void own(); }; }' >${header}pp
        printf '#include \"%s\"\\nint foo::A::kept() { return 0; }' ${header}pp >a.cc; compile $file libfoo.so.1 a.cc";
    errors(cxx, &["declared-not-exported foo::A::lost(int)"]);
    let class = cxx.replace("int lost(int);", "}; struct B { B(int); ~B(); }; class C {");
    let class = class.replace("private: A(const A&);", "\nprivate:");
    let members = [
        "declared-not-exported foo::B::B(int)",
        "declared-not-exported foo::B::~B()",
    ];
    errors(&class, &members);
    errors(
        "echo 'int foo_a(void), foo_b(void);' >${header%/*}/forgotten.h",
        &["declared-not-exported foo_a", "declared-not-exported foo_b"],
    );
}

#[test]
fn declarations_for_other_platforms_and_builds_are_no_errors() {
    let plant = r#"printf '%s\n' '#ifdef _WIN32' '#include <windows.h>' 'int foo_a(void);' '#endif' \
        'static inline int foo_b(void) { return 0; }' 'int foo_win32_c(void);' 'int foo_static(void);' \
        'int foo_g(int);' '#define /* int */ foo_g(x) (x)' \
        '#ifndef FOO_OMIT_D' 'int foo_d(void);' '#endif' '' '/* Only available with FOO_E. */' 'int foo_e(void);' >>$header
        echo 'int foo_f(foo_unknown_t);' >${header%/*}/part.h
        echo 'int foo_static(void) { return 0; }' >s.c; cc -c s.c; ar rcs libfoo-dev/$lib/libfoo_extra.a s.o"#;
    let outcome = errors(plant, &[]);
    let warned = ["foo_d", "foo_e", "foo_win32_c"].map(|it| format!("declared-not-exported {it}"));
    assert_eq!(found(&outcome, "warning"), warned);
    assert!(
        found(&outcome, "not-checked").contains(&"declared-not-exported foo/part.h".to_owned())
    );
}

#[test]
fn a_function_that_the_program_is_to_define_is_no_error() {
    let plant = "printf '\\n/* Must be supplied by application. */\\nint foo_hook(void);\\n' >>$header
        echo 'int foo_hook(void); int foo_call(void) { return foo_hook(); }' >>foo.c; compile $file libfoo.so.1";
    let both = [
        "declared-not-exported foo_hook",
        "undefined-symbol foo_hook",
    ];
    assert_eq!(found(&errors(plant, &[]), "warning"), both);
    errors(
        &plant.replace("Must be supplied by application", "It runs first"),
        &both,
    );
}

#[test]
fn main_and_what_plugins_export_are_not_the_librarys() {
    is_sound(
        r#"printf '%s\n' '#define main foo_start' 'int foo_start(int, char **);' 'int foo_describe(void), foo_maybe(void);' >>$header
        echo 'void *dlsym(void *, const char *); __attribute__((weak)) int foo_maybe(void);
            void *foo_find(void *plugin) { return plugin ? dlsym(plugin, "foo_describe") : foo_maybe; }' >>foo.c; compile $file libfoo.so.1"#,
    );
}

#[test]
fn a_header_that_does_not_compile_passes_only_if_its_text_is_proof() {
    let part = |text: &str| {
        format!("printf '{text}' >${{header%/*}}/part.h; echo 'int foo_gone(Id);' >${{header%/*}}/all.def
            echo 'int foo_part(int id) {{ return id; }}' >>foo.c; compile $file libfoo.so.1")
    };
    is_sound(&part("/* Gone. */\\n#error It is obsolete\\n"));
    is_sound(&part("int foo_part(Id);\\n"));
    for doubtful in [
        "int foo_part(Id), foo_gone(Id);\\n",
        "#include \"all.def\"\\n",
    ] {
        let unchecked = found(&errors(&part(doubtful), &[]), "not-checked");
        assert_eq!(unchecked, ["declared-not-exported foo/part.h"]);
    }
}

#[test]
fn like_warnings_are_one() {
    let plant = "for n in $(seq 12); do echo \"int foo_$n(void);\" >>$header; echo \"int foo_$n(void) { return 0; }\" >>foo.c
        echo \"int foo_cuda_$n(void);\" >>${header%/*}/cuda.h; done; compile $file libfoo.so.1";
    let outcome = errors(plant, &[]);
    assert_eq!(
        found(&outcome, "warning"),
        ["declared-not-exported foo/cuda.h"]
    );
    assert_eq!(
        outcome.json()["findings"][0]["subjects"]
            .as_array()
            .unwrap()
            .len(),
        12
    );
}

#[test]
fn the_preprocessor_says_what_a_macro_turns_off() {
    let plant = r#"printf '%s\n' '#if !defined(FOO_NO_A) && \' '  !defined(FOO_NO_B)' 'int foo_a(void);' '#endif' \
        '#if 1 || !defined(FOO_NO_C)' 'int foo_c(void);' '#endif' \
        '#if 0' '#elif !FOO_OMIT_D' 'int foo_d(void);' '#endif' \
        '/*' '#ifndef FOO_NO_E' '*/' 'int foo_e(void);' \
        'int foo_f(int);' '#ifdef _WIN32' '#define foo_f(x) (x)' '#endif' >>$header"#;
    let named = |it: &str| format!("declared-not-exported foo_{it}");
    let missing = ["c", "e", "f"].map(named);
    let outcome = errors(plant, &missing.each_ref().map(String::as_str));
    assert_eq!(found(&outcome, "warning"), ["a", "d"].map(named));
    outcome
        .says("built with FOO_NO_A\"")
        .says("built with FOO_OMIT_D\"");
}

const CALLS_COS: &str =
    "echo 'double cos(double); double foo_cos(double x) { return cos(x); }' >>foo.c\n";

#[test]
fn imports_must_come_from_needed_libraries() {
    errors(
        &format!("{CALLS_COS} compile $file libfoo.so.1"),
        &["undefined-symbol cos"],
    );
    errors(&format!("{CALLS_COS} compile $file libfoo.so.1 -lm"), &[]);
    let plugin = errors(
        &format!("{CALLS_COS} mkdir libfoo1/$lib/foo; compile libfoo1/$lib/foo/plugin.so ''"),
        &[],
    );
    assert!(found(&plugin, "not-checked").contains(&"undefined-symbol plugin.so".to_owned()));
}

#[test]
fn an_absent_dependency_is_not_judged_and_an_undeclared_one_is() {
    let plant = "echo 'int bar(void) { return 0; }' | cc -shared -o bar.so -Wl,-soname,libbar.so.7 -xc -
        echo 'int bar(void); int foo_bar(void) { return bar(); }' >>foo.c; compile $file libfoo.so.1 bar.so";
    errors(plant, &["needed-library-missing libbar.so.7"]);
    errors(&format!("{plant}; DEPENDS=libbar7 pack libfoo1"), &[]).says("this host lacks libbar7");
}

#[test]
fn sonames_are_well_formed_and_agree_with_their_names() {
    let alone = |plant: &str, expected| errors(&format!("rm -r libfoo-dev; {plant}"), expected);
    for soname in [
        "'libfoo.so.${VERSION}'",
        "libfoo.so.@SOVERSION@",
        "libfoo.so.",
        "libfoo.so",
        "''",
    ] {
        alone(
            &format!("compile $file {soname}"),
            &["soname-malformed libfoo.so.1.0"],
        );
    }
    alone(
        "compile $file libfoo.so.2",
        &[
            "soname-file-mismatch libfoo.so.1.0",
            "soname-package-mismatch libfoo.so.2",
        ],
    );
    alone(
        "mv libfoo1 libfoo2",
        &["soname-package-mismatch libfoo.so.1"],
    )
    .says("name the package libfoo1");
}

#[test]
fn other_names_of_a_library_are_links_that_lead_to_it() {
    let copies = "for link in libfoo1/$lib/libfoo.so.1 libfoo-dev/$lib/libfoo.so; do cp --remove-destination $file $link; done";
    errors(
        copies,
        &[
            "copy-instead-of-symlink libfoo.so",
            "copy-instead-of-symlink libfoo.so.1",
        ],
    );
    errors(
        "ln -sf libfoo.so.0 libfoo-dev/$lib/libfoo.so; rm $pc",
        &["broken-symlink libfoo.so"],
    );
}

#[test]
fn run_paths_stay_out_of_build_folders() {
    let with = |flags: &str| format!("rm -r libfoo-dev; compile $file libfoo.so.1 -Wl,{flags}");
    for flags in [
        "-rpath,/build/foo-1.0/obj",
        "--disable-new-dtags,-rpath,/usr/src/foo",
        "-rpath,lib",
    ] {
        errors(&with(flags), &["build-runpath libfoo.so.1.0"]);
    }
    errors(&with("-rpath,'$ORIGIN/../foo:/usr/lib/foo'"), &[]);
}

#[test]
fn included_files_are_installed() {
    errors(
        "echo '#include \"config.h\"' >>$header",
        &["missing-include config.h"],
    )
    .says("foo/foo.h:4 includes it");
    errors(
        "echo '#include <bar/bar.h>' >>$header",
        &["missing-include bar/bar.h"],
    );
    let optional = errors(
        "printf '#include <bar.h>\\n#include \"foo.h\"\\n' >${header%/*}/bar_glue.h",
        &[],
    );
    assert_eq!(found(&optional, "warning"), ["missing-include bar.h"]);
    let absent = "echo '#include <bar.h>' >>$header; DEPENDS='libfoo1, libbar-dev' pack libfoo-dev";
    assert!(
        found(&errors(absent, &[]), "not-checked").contains(&"missing-include bar.h".to_owned())
    );
}

#[test]
fn pc_files_are_proved_by_linking() {
    for (edit, cause) in [
        ("s/-lfoo/-lfooo/", "libfooo.so"),
        ("s/-lfoo/-lm/", "does not get libfoo.so.1"),
        ("s,=/usr$,=/usr/local,", "/usr/local"),
        ("s/-lfoo/-lfoo @LIBS@/", "@LIBS@"),
        ("$aRequires: no-such-module", "no-such-module"),
    ] {
        errors(
            &format!("sed -i '{edit}' $pc"),
            &["broken-pkg-config foo.pc"],
        )
        .says(cause);
    }
}

#[test]
fn a_missing_include_folder_is_a_fault_only_if_headers_need_it() {
    let plant = "sed -i s,include/foo,include/bar, $pc";
    is_sound(plant);
    is_sound("sed -i 's,^Cflags:.*,& -I/usr/kerberos/include,' $pc");
    errors(
        "sed -i 's,^Cflags:.*,Cflags: -I/usr/local/include/foo,' $pc",
        &["broken-pkg-config foo.pc"],
    );
    let needed =
        format!("{plant}; touch ${{header%/*}}/part.h; echo '#include <part.h>' >>$header");
    errors(&needed, &["broken-pkg-config foo.pc"]).says("do not find part.h");
}

#[test]
fn a_cmake_target_may_be_only_headers() {
    is_sound("config; echo 'add_library(foo::headers INTERFACE IMPORTED)' >$cmake");
    errors(
        "config; sed -i s/libfoo.so.1.0/libm.so.6/ $cmake",
        &["broken-cmake-config foo-config.cmake"],
    )
    .says("does not get libfoo.so.1");
}

#[test]
fn cmake_configs_are_proved_by_linking() {
    for (edit, cause) in [
        ("s/so.1.0/so.9/", "libfoo.so.9"),
        (
            "s,/usr/include/foo,/build/foo/include,",
            "/build/foo/include",
        ),
        (
            "$atarget_link_libraries(foo::foo INTERFACE Bar::bar)",
            "Bar::bar",
        ),
    ] {
        errors(
            &format!("config; sed -i '{edit}' $cmake"),
            &["broken-cmake-config foo-config.cmake"],
        )
        .says(cause);
    }
    let device = "config; mkdir libfoo-dev/$lib/gpu
        echo 'add_library(gpu::device INTERFACE IMPORTED)
              target_link_options(gpu::device INTERFACE --gpu-link)' >libfoo-dev/$lib/gpu/targets.cmake
        echo \"include(/$lib/gpu/targets.cmake)\" >>$cmake";
    errors(device, &[]);
    let passed_on = "echo 'target_link_libraries(foo::foo INTERFACE gpu::device)' >>$cmake";
    errors(
        &format!("{device}\n{passed_on}"),
        &["broken-cmake-config foo-config.cmake"],
    );
}

#[test]
fn a_shared_path_needs_a_declared_conflict() {
    let plant = "rm -r libfoo-dev; mkdir -p libfoo1/bin libdata/usr/bin; touch libfoo1/bin/x libdata/usr/bin/x";
    errors(plant, &["file-conflict /usr/bin/x"]);
    errors(
        &format!("{plant}; pack libfoo1 'Provides: foo'; pack libdata 'Conflicts: foo'"),
        &[],
    );
    errors(
        &format!("{plant}; pack libdata 'Replaces: libfoo1 (<< 0.9)'"),
        &["file-conflict /usr/bin/x"],
    );
}

#[test]
fn flavors_do_not_call_into_each_other() {
    let two = |a: &str, b: &str, more: &str| {
        format!(
            "echo 'A {{ *; }};' >a; echo 'B {{ *; }};' >b; library foo {a}; library foo-omp {b}; rm -r *-dev; {more}"
        )
    };
    errors(
        &two("", "", ""),
        &["flavor-symbol-clash libfoo-omp.so.1 and libfoo.so.1"],
    )
    .says("foo_step");
    errors(
        &two("-Wl,--version-script=a", "-Wl,--version-script=b", ""),
        &[],
    );
    errors(
        &two("-Wl,-Bsymbolic-functions", "-Wl,-Bsymbolic-functions", ""),
        &[],
    );
    errors(&two("", "", "pack libfoo1 'Conflicts: libfoo-omp1'"), &[]);
}

#[test]
fn a_library_may_come_whole_and_in_parts() {
    is_sound(
        "for part in a b; do
            echo \"int ${part}_step(void) { return 1; } int ${part}_run(void) { return ${part}_step(); }\" | tee $part.c >foo.c; library $part
        done; cat a.c b.c >foo.c; library foo; rm -r *-dev",
    );
}

#[test]
fn a_flavor_gets_no_header_of_another() {
    let two = r#"mkdir -p libfoo-common-dev/usr/include libfoo-wide-dev/usr/include/wide
        cp -R libfoo-dev/usr/lib libfoo-wide-dev/usr; rm -r libfoo-dev/usr/*; mkdir libfoo-dev/usr/include
        cd libfoo-wide-dev; rm -r $lib/*; mkdir -p $lib/cmake/wide $lib/pkgconfig; cd ..
        own=libfoo-wide-dev/usr/include/wide common=libfoo-common-dev/usr/include/foo.h
        echo '#include "config.h"' >$common; cp $common $own
        echo 'typedef int foo_t;' >libfoo-dev/usr/include/config.h; echo 'typedef long foo_t;' >$own/config.h
        pc=libfoo-wide-dev/$lib/pkgconfig/wide.pc
        printf '%s\n' 'Name: w' 'Description: w' 'Version: 1' 'Cflags: -I/usr/include/wide' >$pc
        printf '%s\n' 'add_library(wide INTERFACE IMPORTED)' 'target_include_directories(wide INTERFACE /usr/include/wide)' \
            >libfoo-wide-dev/$lib/cmake/wide/wide-config.cmake"#;
    let planted = |fault: &str| {
        format!(
            "{two}; {fault}; DEPENDS=libc6 pack libfoo-common-dev; export DEPENDS=libfoo-common-dev; pack libfoo-dev; pack libfoo-wide-dev; unset DEPENDS"
        )
    };
    errors(&planted("true"), &[]);
    errors(
        &planted("ln -sf ../foo.h $own"),
        &["flavor-header-mixup wide-config.cmake"],
    )
    .says("against that package's /usr/include/config.h");
    errors(
        &planted("sed -i /Cflags/d $pc"),
        &["flavor-header-mixup wide.pc"],
    );
}

#[test]
fn native_flags_show_in_debug_information_and_cflags() {
    errors(
        "sed -i 's/^Cflags:/& -march=native/' $pc",
        &["native-cpu-flags -march=native"],
    );
    if cfg!(target_arch = "x86_64") {
        errors(
            "compile $file libfoo.so.1 -g -gz -march=native",
            &["native-cpu-flags -march=native"],
        );
    }
    assert!(found(&errors("compile $file libfoo.so.1 -g", &[]), "not-checked").is_empty());
}

const PROFILES: &str = r#"
mkdir profiles
cat >profiles/project.toml <<END
format = 1
[source]
name = "foo"
version = "1.0"
build-system = "cmake"
[[library]]
name = "foo"
soversion = "1"
[axis.math.libm]
links = ["libm.so.6"]
[axis.math.own]
[feature.step]
experimental = true
symbols = ["foo_next_*"]
END
echo 'math = "own"' >profiles/default.toml
"#;

#[test]
fn a_plan_adds_sonames_runtimes_and_features() {
    let planned = |plant: &str, expected| errors(&format!("{PROFILES}{plant}"), expected);
    planned("", &[]);
    planned(
        "sed -i s/own/libm/ profiles/default.toml",
        &["runtime-missing libm.so.6"],
    );
    planned(
        &format!("{CALLS_COS} compile $file libfoo.so.1 -lm"),
        &["runtime-unwanted libm.so.6"],
    );
    planned(
        "echo 'void foo_next_a(void) {}' >>foo.c; compile $file libfoo.so.1",
        &["experimental-symbol foo_next_a"],
    );
    let renamed =
        "rm -r libfoo-dev libfoo1/$lib/*; compile libfoo1/$lib/libfoo-x.so.1 libfoo-x.so.1";
    planned(renamed, &["soname-profile-mismatch libfoo.so.1"]);
}

#[test]
fn a_waiver_covers_only_what_it_names() {
    let scratch = packages(&format!(
        "{PROFILES} echo 'int foo_old(void), foo_new(void);' >>$header"
    ));
    let waiver =
        "[[waiver]]\nfinding = 'declared-not-exported'\nsubject = '*_old'\nreason = 'gone'\n";
    scratch.write(
        "profiles/project.toml",
        scratch.read("profiles/project.toml") + waiver,
    );
    let outcome = check(&scratch, &[]).exits(1);
    assert_eq!(found(&outcome, "error"), ["declared-not-exported foo_new"]);
    assert_eq!(found(&outcome, "waived"), ["declared-not-exported foo_old"]);
    check(&scratch, &["--waive", "declared-not-exported:foo_new=soon"]).exits(0);
    check(&scratch, &["--waive", "declared-not-exportd=x"])
        .exits(2)
        .says("did you mean");
    check(&scratch, &["--waive", "lintian= "])
        .exits(2)
        .says("no reason");
}

#[test]
fn lintian_runs_unless_told_not_to() {
    let scratch = packages("rm -r libfoo-dev; pack libfoo1; mv debs 'mon café'");
    let outcome = scratch.run(&["check", "mon café/libfoo1.deb"]);
    outcome
        .exits(1)
        .says("error: lintian: libfoo1: no-copyright-file");
}

/// Makes `debs/bad.deb` of a data part that Python's tarfile fills through `add`.
fn hostile(members: &str) -> crate::support::Scratch {
    let script = format!(
        "pack libfoo1; ar x debs/libfoo1.deb; rm -r debs/* libfoo-dev; mkdir outside; echo safe >outside/kept
python3 - <<'END'
import io, os, tarfile
out, outside = open('data.tar', 'wb'), os.path.abspath('outside')
def add(name, kind=tarfile.REGTYPE, link='', size=0):
    info = tarfile.TarInfo(name); info.type, info.linkname, info.size = kind, link, size
    out.write(info.tobuf(tarfile.GNU_FORMAT))
{members}
out.write(bytes(10240))
END
ar rc debs/bad.deb debian-binary control.tar data.tar"
    );
    packages(&script)
}

#[test]
fn no_path_in_a_package_leaves_its_tree() {
    for members in [
        "add('../' * 9 + outside + '/new')",
        "add(outside + '/new')",
        "add('usr/include', tarfile.SYMTYPE, outside); add('usr/include/new'); add('usr/include/kept')",
        "add('usr', tarfile.SYMTYPE, '../' * 9 + outside); add('usr/kept')",
        "add('a', tarfile.LNKTYPE, outside + '/kept'); add('a')",
        "add('usr/lib/liba.so', tarfile.SYMTYPE, 'liba.so'); add('usr/include/a.h', tarfile.FIFOTYPE)",
    ] {
        let scratch = hostile(members);
        let outcome = check(&scratch, &[]);
        assert!(
            (0..=2).contains(&outcome.code),
            "{members}: {}",
            outcome.stderr
        );
        assert_eq!(
            scratch.sh("ls outside; cat outside/kept"),
            "kept\nsafe\n",
            "{members}"
        );
    }
}

#[test]
fn oversized_and_damaged_packages_are_refused() {
    check(&hostile("add('big', size=9 << 30)"), &[])
        .exits(2)
        .says("limit of 8192 MiB");
    check(
        &packages("pack libfoo1; truncate -s 9000 debs/libfoo1.deb"),
        &[],
    )
    .exits(2)
    .says("is damaged");
    check(&packages("truncate -s 500 $file"), &[])
        .exits(2)
        .says("damaged ELF");
    check(&packages("mkdir debs; echo text >debs/a.deb"), &[])
        .exits(2)
        .says("not a Debian package");
}

#[test]
fn a_module_of_d_hands_its_flags_through_to_the_linker() {
    is_sound("sed -i 's/^Libs:.*/Libs: -L-lfoo/' $pc");
    errors(
        "sed -i 's/^Libs:.*/Libs: -L-lbar/' $pc",
        &["broken-pkg-config foo.pc"],
    );
}

#[test]
fn what_the_suites_users_define_for_a_library_is_no_error() {
    let plant = r#"rm -r libfoo*; mkdir -p libcvm1/$lib
        echo 'extern int sql_query_var, lost; int run(void) { return sql_query_var + lost; }' >foo.c
        compile libcvm1/$lib/libcvm-sql.so.1 libcvm-sql.so.1"#;
    let outcome = errors(plant, &["undefined-symbol lost"]).says("uses the library and defines it");
    assert_eq!(
        found(&outcome, "warning"),
        ["undefined-symbol sql_query_var"]
    );
}
