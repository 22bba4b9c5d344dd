//! `check`: a library loads into any process, finds what it opens, and changes nothing there.

use crate::audit_support::{errors, found, is_sound, packages};

#[test]
fn dlopen_must_take_the_library() {
    let plant = |bytes: u32, model: &str| {
        format!(
            "echo 'static __thread char scratch[{bytes}]; char *foo_scratch(void) {{ return scratch; }}' >>foo.c; compile $file libfoo.so.1 -ftls-model={model}"
        )
    };
    // The real loader must agree.
    let opens = |plant: &str| {
        let scratch = packages(&format!("{plant}; cp $file foo.so"));
        scratch.sh("python3 -c 'import ctypes; ctypes.CDLL(\"./foo.so\"); print(1)' || true")
            == "1\n"
    };
    let (large, small) = (plant(2048, "initial-exec"), plant(1600, "initial-exec"));
    assert!(!opens(&large) && opens(&small));
    errors(&large, &["static-tls libfoo.so.1.0"]).says("scratch (2048 bytes)");
    is_sound(&small);
    is_sound(&plant(65536, "global-dynamic"));
    let assembly =
        "printf 'foo_nothing: ret\\n' >nothing.s; compile $file libfoo.so.1 -g nothing.s";
    errors(
        &format!("{assembly} -Wa,--execstack"),
        &["executable-stack libfoo.so.1.0"],
    )
    .says("nothing.s");
    is_sound(&format!("{assembly} -Wa,--noexecstack"));
}

fn opening(body: &str) -> String {
    format!(
        r#"printf '%s\n' '#include <dlfcn.h>' '#include <stdio.h>' \
            '__attribute__((noipa)) static void *load(const char *name) {{ return dlopen(name, RTLD_NOW); }}' \
            'void *foo_open(void) {{ {body} }}' >>foo.c; compile $file libfoo.so.1 -O2 -g"#
    )
}

#[test]
fn what_is_opened_is_depended_on() {
    let with_zlib = "DEPENDS='libc6, zlib1g' pack libfoo1";
    errors(
        &format!("{}; {with_zlib}", opening(r#"return load("libz.so");"#)),
        &["opens-dev-name libz.so"],
    )
    .says("`foo_open` in foo.c opens libz.so, which only zlib1g-dev holds");
    let both = r#"static const char *volatile names[] = { "libz.so", "libz.so.1", 0 }; void *it = 0;
        for (int i = 0; !it && names[i]; i++) it = dlopen(names[i], 2); return it;"#;
    is_sound(&format!("{}; {with_zlib}", opening(both)));
    errors(&opening(both), &["opens-undeclared-library libz.so"]).says("neither depends on zlib1g");
    is_sound(&format!(
        "{}; pack libfoo1 'Suggests: zlib1g'",
        opening(both)
    ));
    is_sound(&opening(r#"puts("libz.so"); return load("libm.so.6");"#));
    let vendors = errors(&opening(r#"return load("libvendor.so.3");"#), &[]);
    assert_eq!(
        found(&vendors, "warning"),
        ["opens-undeclared-library libvendor.so.3"]
    );
}

#[test]
fn fast_math_may_compile_and_not_link() {
    let object = "cc -c -fPIC -Ofast foo.c; cc -shared -Wl,-soname,libfoo.so.1 -o $file foo.o";
    errors(
        &format!("{object} $(cc -print-file-name=crtfastmath.o)"),
        &["changes-float-mode libfoo.so.1.0"],
    )
    .says("set_fast_math");
    is_sound(object);
}

#[test]
fn one_process_has_one_openmp_runtime() {
    let plant = |own: &str| {
        format!(
            "mkdir libfoo1/$lib/foo; cd libfoo1/$lib/foo
            echo 'void omp_get_num_threads(void) {{}} void __kmpc_fork_call(void) {{}}' | cc -shared -xc - -o libiomp5.so -Wl,-soname,libiomp5.so
            echo 'void bar(void) {{}}' | cc -shared -xc - -o libbar.so -Wl,-soname,libbar.so,--no-as-needed -lgomp; cd - >/dev/null
            compile $file libfoo.so.1 -Wl,--no-as-needed,-rpath,/$lib/foo -Llibfoo1/$lib/foo -lbar {own}; DEPENDS='libc6, libgomp1' pack libfoo1"
        )
    };
    errors(&plant("-liomp5"), &["two-openmp-runtimes libfoo.so.1.0"])
        .says("libgomp.so.1 through libbar.so, libiomp5.so");
    is_sound(&plant("-lgomp"));
}

#[test]
fn a_bundled_library_stays_hidden() {
    let plant = "for name in adler32 crc32 compress uncompress; do echo \"int $name(void) { return 7; }\"; done >zlib.c";
    errors(
        &format!("{plant}; compile $file libfoo.so.1 -g zlib.c"),
        &["bundled-library-exported libz.so.1 in libfoo.so.1"],
    )
    .says("compiled from zlib.c");
    is_sound(&format!(
        "{plant}; cc -c -fPIC -fvisibility=hidden zlib.c; compile $file libfoo.so.1 zlib.o"
    ));
    // libfakeroot wraps these too, and is not their origin.
    is_sound(
        r#"for name in chmod chown lchown fchown fchmod mkdir rename remove rmdir unlink getuid setuid; do
        echo "int $name(void) { return 7; }"; done >wrap.c; compile $file libfoo.so.1 -w wrap.c -Wl,--no-as-needed -lc"#,
    );
    // Another implementation of the same interface.
    is_sound(&format!(
        "{plant}; compile $file libfoo.so.1 zlib.c; sed 's/ {{.*/;/' zlib.c >>$header"
    ));
}
