//! `check`: code for later processors is a fault just where nothing has checked for them.

use crate::audit_support::{check, errors, found, packages};
use crate::support::Outcome;

/// `later FILE FLAG...` compiles a file for them. `declare` adds to the header, and `link` makes the library.
const TOOLS: &str = r#"
export CC=${CROSS:-}gcc CXX=${CROSS:-}g++
later() { source=$1; shift; $CC -O2 -g -fPIC -c "$@" $source; }
declare() { printf '%s\n' "$@" >>$header; }
link() { $CXX -shared -fPIC -O2 -g -o $file -Wl,-soname,libfoo.so.1,--as-needed "$@" -xc foo.c; }
kernel() { echo "$2 void $1(float *y, const float *x, int n) { for (int i = 0; i < n; i++) y[i] += 3 * x[i] * x[i]; }"; }
HIDDEN='__attribute__((visibility("hidden")))' ARGUMENTS='(float *y, const float *x, int n)'
"#;

#[track_caller]
fn culprits(plant: &str, names: &[&str]) -> Outcome {
    let expected = Vec::from_iter(names.iter().map(|it| format!("cpu-above-baseline {it}")));
    errors(
        &format!("{TOOLS}{plant}"),
        &Vec::from_iter(expected.iter().map(String::as_str)),
    )
}

#[track_caller]
fn is_sound(plant: &str) {
    crate::audit_support::is_sound(&format!("{TOOLS}{plant}"));
}

const WHOLE: &str =
    r#"kernel foo_axpy >a.c; declare "void foo_axpy$ARGUMENTS;"; later a.c -mavx2 -mfma; link a.o"#;

#[test]
fn a_library_for_later_processors_says_so() {
    culprits(WHOLE, &["foo_axpy"])
        .says("uses FMA, AVX with no check")
        .says("compiled from a.c")
        .says("x86-64-v3-support");
    culprits(
        &format!(
            "{WHOLE}; strip $file; rm -r libfoo-dev; DEPENDS='libc6, sse4.2-support' pack libfoo1"
        ),
        &["foo_axpy"],
    );
    is_sound(&format!(
        "{WHOLE}; DEPENDS='libc6, x86-64-v3-support | sse4.2-support' pack libfoo1"
    ));
    let many = r#"for n in 1 2 3 4 5; do kernel foo_$n; declare "void foo_$n$ARGUMENTS;"; done >a.c; later a.c -mavx; link a.o"#;
    culprits(many, &["libfoo.so.1.0"]).says("so do foo_2, foo_3");
}

#[test]
fn with_no_check_at_all_pointers_lead_there_too() {
    let plant = r#"{ kernel fast "$HIDDEN"; kernel unused "$HIDDEN"; kernel foo_axpy_avx2; kernel foo_wide '__attribute__((target("avx2")))'; } >a.c
        later a.c -mavx2
        echo "void fast$ARGUMENTS; static void *const table[] = { 0, fast }; void *foo_pick(int i) { return table[i]; }" >>foo.c
        declare 'void *foo_pick(int);' "void foo_axpy_avx2$ARGUMENTS;" "__attribute__((target(\"avx2\"))) void foo_wide$ARGUMENTS;"; link a.o"#;
    culprits(plant, &["fast"]).says("`foo_pick`, which a public header declares, reaches `fast`");
}

/// Each public function chooses `fast` in another way.
const DISPATCH: &str = r#"kernel fast "$HIDDEN" >a.c; later a.c -mavx2
    { kernel slow static; echo "void fast$ARGUMENTS;"; cat; } >>foo.c <<END
#include <cpuid.h>
#include <stdlib.h>
struct context { int has_avx2; };
static int level = -1;
__attribute__((noinline)) static int ask(void) { unsigned a, b = 0, c, d; __get_cpuid_count(7, 0, &a, &b, &c, &d); return b & 32; }
__attribute__((noinline)) static void require(void) { if (!__builtin_cpu_supports("avx2")) abort(); }
__attribute__((noipa)) static void by_argument(float *y, const float *x, int n, int has) { (has ? fast : slow)(y, x, n); }
void foo_builtin$ARGUMENTS { if (n > 8 && __builtin_cpu_supports("avx2")) fast(y, x, n); else slow(y, x, n); }
void foo_cached$ARGUMENTS { if (level < 0) level = ask(); if (level) fast(y, x, n); else slow(y, x, n); }
void foo_handed$ARGUMENTS { by_argument(y, x, n, ask()); }
void foo_required$ARGUMENTS { require(); fast(y, x, n); }
void foo_context(struct context *c, float *y) { if (c->has_avx2) fast(y, y, 9); }
static void *resolve(void) { return ask() ? fast : slow; }
void foo_indirect$ARGUMENTS __attribute__((ifunc("resolve")));
END
    kernel foo_cloned '__attribute__((target_clones("avx2", "default")))' >>foo.c
    for name in builtin cached handed required indirect cloned; do declare "void foo_$name$ARGUMENTS;"; done
    declare 'struct context; void foo_context(struct context *, float *);'
"#;

#[test]
fn dispatch_passes_and_hides_no_fault() {
    is_sound(&format!("{DISPATCH} link a.o"));
    is_sound(&format!("{DISPATCH} link a.o -O0; strip $file"));
    let faults = r#"{ kernel large "$HIDDEN"
        echo 'struct vector { int n; float *v; }; void foo_twice(struct vector *a) { for (int i = 0; i < a->n; i++) a->v[i] *= 3; }'
        echo 'volatile float seed, square; __attribute__((constructor)) static void fill(void) { square = seed * seed; }'
        echo 'void foo_threads(float *y, int n) { _Pragma("omp parallel for") for (int i = 0; i < n; i++) y[i] *= 3; }'
        } >b.c; later b.c -mavx2 -fopenmp
        echo "void large$ARGUMENTS; void foo_by_size$ARGUMENTS { if (n > 99) large(y, x, n); else slow(y, x, n); }" >>foo.c
        declare "void foo_by_size$ARGUMENTS;" 'struct vector; void foo_twice(struct vector *), foo_threads(float *, int);'
        link a.o b.o -fopenmp"#;
    culprits(
        &format!("{DISPATCH}{faults}"),
        &["fill", "foo_threads._omp_fn.0", "foo_twice", "large"],
    )
    .says("`fill`, which runs as the file is loaded");
}

#[test]
fn a_guard_variable_is_no_check() {
    let plant = "echo 'struct table { float v; table() { volatile float x = 2; v = x * x; } }; inline table squares;' >b.cc
        later b.cc -mavx2 -std=c++17; link a.o b.o";
    culprits(&format!("{DISPATCH}{plant}"), &["_GLOBAL__sub_I_b.cc"]);
}

const INLINE: &str = r#"
    echo '__attribute__((noinline)) inline float square(float x) { return x * x + 1; }
        struct vector { int n; float *v; };
        #define BODY (vector *a) { for (int i = 0; i < a->n; i++) a->v[i] = square(a->v[i]) * 3; }' >shared.h
    printf '#include "shared.h"\nvoid fast BODY\n' >fast.cc
    printf '%s\n' '#include "shared.h"' 'void fast(vector *); static void slow BODY' \
        'static void (*const chosen)(vector *) = __builtin_cpu_supports("avx2") ? fast : slow;' \
        'extern "C" void foo_squares(vector *a) { chosen(a); }' >slow.cc
    declare 'struct vector; void foo_squares(struct vector *);'
"#;

#[test]
fn an_inline_function_leaks_by_the_order_of_linking() {
    for flags in ["", "-fvisibility-inlines-hidden"] {
        let compiled = format!("{INLINE} later fast.cc -mavx2 {flags}; later slow.cc {flags}");
        culprits(
            &format!("{compiled}; link fast.o slow.o"),
            &["square(float)"],
        )
        .says("compiled from fast.cc")
        .says("the linker took an inline function");
        is_sound(&format!("{compiled}; link slow.o fast.o"));
    }
}

#[test]
fn a_group_with_a_check_of_its_own_is_a_warning() {
    let plant = r#"kernel foo_wide_axpy >a.c; later a.c -mavx2; declare "void foo_wide_axpy$ARGUMENTS; int foo_wide_is_available(void);"
        echo 'int foo_wide_is_available(void) { return __builtin_cpu_supports("avx2"); }' >>foo.c; link a.o"#;
    assert_eq!(
        found(&culprits(plant, &[]), "warning"),
        ["cpu-above-baseline foo_wide_axpy"]
    );
    culprits(&plant.replace("foo_wide_is", "foo_is"), &["foo_wide_axpy"]);
}

#[test]
fn files_that_are_chosen_by_the_cpu_pass() {
    let variants = r#"kernel foo_axpy >a.c; later a.c -mavx2; mkdir -p libfoo1/$lib/foo libfoo1/$lib/glibc-hwcaps/x86-64-v3
        (file=libfoo1/$lib/glibc-hwcaps/x86-64-v3/libfoo.so.1; link a.o); cc -shared -o libfoo1/$lib/foo/haswell.so a.o
        cc -shared -o libfoo1/$lib/foo/fast.so a.o"#;
    let loader = r#"echo 'void *dlopen(const char *, int); void *foo_load(void) { return __builtin_cpu_supports("avx2") ? dlopen("fast.so", 1) : 0; }' >>foo.c; link"#;
    is_sound(&format!("{variants}; {loader}"));
    let unchosen = culprits(variants, &[]);
    assert_eq!(found(&unchosen, "warning"), ["cpu-above-baseline foo_axpy"]);
}

#[test]
fn programs_and_private_libraries_are_followed() {
    let plant = r#"kernel inner >a.c; later a.c -mavx2; mkdir -p libfoo1/$lib/foo libfoo1/usr/bin
        cc -shared -o libfoo1/$lib/foo/libinner.so -Wl,-soname,libinner.so a.o
        echo "void inner$ARGUMENTS; void foo_outer$ARGUMENTS { inner(y, x, n); }" >>foo.c; declare "void foo_outer$ARGUMENTS;"
        link -Wl,--no-as-needed,-rpath,/$lib/foo libfoo1/$lib/foo/libinner.so
        echo 'int main(int count) { return __builtin_popcount(count); }' | cc -mpopcnt -xc -o libfoo1/usr/bin/foo -"#;
    culprits(plant, &["inner", "main"]).says("POPCNT");
}

#[test]
fn arm64_is_read_too() {
    let plant = |flags: &str| {
        format!(
            r#"CROSS=aarch64-linux-gnu-; {TOOLS} rm -r libfoo-dev; dpkg() {{ echo arm64; }}
            echo 'int foo_count(int *n) {{ return __atomic_add_fetch(n, 1, __ATOMIC_SEQ_CST); }}' >>foo.c
            kernel foo_axpy >>foo.c; link -O3 {flags}"#
        )
    };
    errors(&plant("-mbranch-protection=standard"), &[]);
    let above = [
        "cpu-above-baseline foo_axpy",
        "cpu-above-baseline foo_count",
    ];
    errors(&plant("-march=armv8.2-a+sve"), &above)
        .says("uses LSE")
        .says("uses SVE");
    let dispatch = r#"kernel fast "$HIDDEN" >a.c; later a.c -O3 -march=armv8.2-a+sve
        echo "unsigned long getauxval(unsigned long); void fast$ARGUMENTS;
            void foo_checked$ARGUMENTS { if (getauxval(16) >> 22 & 1) fast(y, x, n); }" >>foo.c; link a.o"#;
    let outcome = errors(&format!("{}; {dispatch}", plant("")), &[]);
    assert!(
        !outcome.stdout.contains("cpu-above-baseline"),
        "{}",
        outcome.stdout
    );
    let constructor = r#"echo '__attribute__((constructor)) static void fill(void) { static int n; __atomic_add_fetch(&n, 1, 5); }' >>a.c
        later a.c -O3 -march=armv8.2-a+sve; link a.o"#;
    errors(
        &format!("{}; {dispatch}; {constructor}", plant("")),
        &["cpu-above-baseline fill"],
    );
}

#[test]
fn without_headers_the_exports_of_a_dispatching_library_are_not_judged() {
    let scratch = packages(&format!(
        "{TOOLS}{DISPATCH} kernel other >b.c; later b.c -mavx2; link a.o b.o; rm -r libfoo-dev"
    ));
    assert_eq!(
        found(&check(&scratch, &[]).exits(0), "not-checked"),
        ["cpu-above-baseline exports of libfoo.so.1.0"]
    );
}

#[test]
fn damaged_code_and_debug_information_end_in_no_panic() {
    let damage = r#"echo 'void *dlopen(const char *, int); void *foo_open(void) { return dlopen("libz.so", 1); }' >>foo.c
        kernel foo_axpy >b.c; later b.c -mavx2; link a.o b.o; rm -r libfoo-dev; mkdir libfoo1/$lib/foo
        python3 - $file libfoo1/$lib/foo <<'END'
import random, sys
whole, chance = open(sys.argv[1], "rb").read(), random.Random(1)
for number in range(200):
    data = bytearray(whole)
    for _ in range(chance.choice([3, 30, 300])):
        at = chance.randrange(chance.choice([64, len(data) - 2400]), len(data) - 8)
        data[at:at + 8] = chance.choice([b"\xff" * 8, bytes(8), chance.randbytes(1) + data[at + 1:at + 8]])
    open(f"{sys.argv[2]}/{number}.so", "wb").write(data)
END"#;
    // With no loader among them, each is examined.
    for plant in [damage.to_owned(), damage.replace("dlopen(", "fopen(")] {
        let outcome = check(&packages(&format!("{TOOLS}{DISPATCH}{plant}")), &[]);
        assert!(outcome.code <= 1, "{}", outcome.stderr);
        assert_ne!(outcome.json()["findings"], serde_json::json!([]));
    }
}

#[test]
fn a_name_offers_no_wider_vectors_than_it_says() {
    let plant = |name: &str, flag: &str| {
        format!(
            r#"kernel {name} >a.c; later a.c -O3 {flag}; declare "void {name}$ARGUMENTS;"; link a.o"#
        )
    };
    culprits(&plant("foo_axpy_sse4", "-mavx"), &["foo_axpy_sse4"]).says("named after an older");
    culprits(&plant("foo_axpy_avx2", "-mavx512f"), &["foo_axpy_avx2"]);
    is_sound(&plant("foo_axpy_avx2", "-mavx2 -mfma"));
    is_sound(&plant("foo_axpy_avx512", "-mavx512f"));
}
