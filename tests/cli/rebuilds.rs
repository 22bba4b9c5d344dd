//! A rebuild gives the bytes of a clean build.

use crate::support::{FROZEN, Scratch};
use crate::tiny::{self, PROFILE};

const BUILD: &str = "build --no-lintian";

/// Whatever lies in `templates` is generated and shipped, and hides a namesake in `config`.
const GENERATING: &str = r#"
set(TINY_LEVEL 1 CACHE STRING "")
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/made)
file(GLOB templates RELATIVE ${PROJECT_SOURCE_DIR}/templates templates/*)
foreach(name IN LISTS templates)
  configure_file(templates/${name} made/${name})
endforeach()
target_include_directories(tiny PRIVATE ${PROJECT_BINARY_DIR}/made config)
target_compile_definitions(tiny PRIVATE LEVEL=${TINY_LEVEL})
install(DIRECTORY ${PROJECT_BINARY_DIR}/made/ DESTINATION include/tiny)
"#;

/// Shell commands in the tree. `$n` is a number that was drawn, and `any FILE...` draws with it.
const EDITS: [&str; 8] = [
    "echo \"int tiny_extra_$n(void) { return $n; }\" >extra_$n.c",
    "rm $(any extra_*.c)",
    "mv $(any extra_*.c) extra_renamed_$n.c",
    "if [ -e templates/value.h ]; then rm templates/value.h; else echo \"#define VALUE $n\" >templates/value.h; fi",
    "mv $(any templates/other*.h) templates/other_$n.h",
    "echo \"cmake.TINY_LEVEL = '$n'\" >debian/profiles/default.toml",
    "sed -i 's/return /return   /' two.c; touch -d 2001-01-01 two.c",
    "echo \"#define FAR $n\" >../far/far.h",
];

fn generating() -> Scratch {
    let project = tiny::packaged();
    project
        .freeze_packages()
        .append("tiny/CMakeLists.txt", GENERATING)
        .write("tiny/config/value.h", "#define VALUE 0\n")
        .write("tiny/templates/other.h", "#define OTHER @TINY_LEVEL@\n")
        .write("tiny/extra_a.c", "int tiny_a;\n")
        .write("tiny/extra_b.c", "int tiny_b;\n")
        .write("tiny/extra_c.c", "int tiny_c;\n")
        .write("far/far.h", "#define FAR 0\n")
        .write("tiny/one.c", "#include <value.h>\n#include \"far/far.h\"\nint tiny_one(void) { return VALUE + LEVEL + FAR; }\n")
        .sh("ln -s ../far tiny/far");
    project
}

/// `DEBFLAVOR_TEST_SEED` draws other edits.
#[test]
fn after_random_edits() {
    let seed = std::env::var("DEBFLAVOR_TEST_SEED").map_or(1, |it| it.parse().unwrap());
    let mut state: u64 = seed;
    let mut draw = |limit: usize| {
        state = state
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        (state >> 33) as usize % limit
    };
    let project = generating();
    project.tiny(BUILD).exits(0);
    // Each edit once, and the generated header both comes and goes.
    let mut edits = [&EDITS[..], &EDITS[3..4]].concat();
    while !edits.is_empty() {
        let (edit, n) = (edits.remove(draw(edits.len())), 2 + draw(1000));
        project.sh(&format!(
            "cd tiny; n={n}; any() {{ shift $((n % $#)); echo $1; }}; {edit}"
        ));
        let report = project.tiny("build --no-lintian --json").exits(0).json();
        assert_eq!(report["reused"], false, "{edit}");
        project.equals_a_clean_build(&format!("{edit}, with seed {seed}"));
    }
    assert_eq!(
        project.tiny("build --no-lintian --json").exits(0).json()["reused"],
        true
    );
    let library = "Package: libnew-dev\nStatus: install ok installed\nArchitecture: all\nVersion: 1\nMaintainer: T\nDescription: new\n";
    project.append(&format!("{FROZEN}/status"), library);
    project.tiny(BUILD).exits(0).says("Configuring default");
    let statistics =
        project.sh("CCACHE_DIR=tiny/target/debflavor/stage/ccache ccache --print-stats");
    assert!(!statistics.contains("direct_cache_hit\t0"), "{statistics}");
}

#[test]
fn after_a_change_to_a_header_outside_the_tree() {
    let project = tiny::packaged();
    let flags = format!("cflags = ['-I{}']", project.path("far").display());
    project
        .write("tiny/debian/profiles/default.toml", flags)
        .write("far/far.h", "#define FAR 1\n")
        .write(
            "tiny/one.c",
            "#include <far.h>\nint tiny_one(void) { return FAR; }\n",
        );
    project.tiny(BUILD).exits(0);
    project.write("far/far.h", "#define FAR 2\n");
    project.tiny("check").exits(1).says("far/far.h has changed");
    project.tiny(BUILD).exits(0);
    project.equals_a_clean_build("a header's change");
}

#[test]
fn after_a_build_script_stops_writing_a_file() {
    let project = tiny::packaged();
    project.sh("cd tiny; rm CMakeLists.txt *.c");
    let script = |first: &str| {
        format!(
            r#"fn main() {{
                let made = std::path::Path::new(&std::env::var("OUT_DIR").unwrap()).join("made");
                {first}
                println!("cargo:rustc-env=MADE={{}}", made.exists());
            }}"#
        )
    };
    let library = "#[no_mangle] pub extern \"C\" fn tiny_one() -> i32 { env!(\"MADE\").len() as i32 }
                   #[no_mangle] pub extern \"C\" fn tiny_two() -> i32 { itoa::Buffer::new().format(10).len() as i32 }";
    project
        .freeze_packages()
        .replace(PROFILE, "'cmake'", "'cargo'")
        .append(PROFILE, "headers = ['tiny.h']\n[build]\ncheck = false\n")
        .write("tiny/Cargo.toml", "[package]\nname = 'tiny'\nversion = '1.0.0'\nedition = '2021'\n[workspace]\n[dependencies]\nitoa = '1'\n")
        .write("tiny/src/lib.rs", library)
        .write("tiny/build.rs", script("std::fs::write(&made, \"\").unwrap();"));
    project.tiny(BUILD).exits(0);
    project.write("tiny/build.rs", script(""));
    project.tiny(BUILD).exits(0);
    let log = project.read("tiny/target/debflavor/build.log");
    assert!(
        log.contains("Compiling tiny") && !log.contains("Compiling itoa"),
        "{log}"
    );
    project.equals_a_clean_build("a build script's change");
}
