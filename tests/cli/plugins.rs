//! A core with a private library, a set of plugins, a plugin of another flavor, and a test program.

use crate::tiny::{self, DEBS, PROFILE};

const CMAKE: &str = r#"
option(TINY_TESTS "" OFF)
option(TINY_EXTRA "" OFF)
add_library(base SHARED parts/base.c)
set_target_properties(base PROPERTIES SOVERSION 0)
install(TARGETS base)
set(plugins cpu-old cpu-new)
if(TINY_EXTRA)
  list(APPEND plugins extra)
endif()
foreach(name ${plugins})
  add_library(tiny-${name} MODULE parts/plugin.c)
  target_compile_definitions(tiny-${name} PRIVATE "NAME=\"${name}\"")
  target_link_libraries(tiny-${name} base)
  install(TARGETS tiny-${name} DESTINATION ${TINY_DIR})
endforeach()
if(TINY_TESTS)
  add_executable(loads EXCLUDE_FROM_ALL parts/loads.c)
  set_target_properties(loads PROPERTIES OUTPUT_NAME other)
  target_link_libraries(loads tiny base)
  install(PROGRAMS $<TARGET_FILE:loads> TYPE BIN RENAME loads)
endif()
"#;

const LOADS: &str = r#"#include <dlfcn.h>
#include <stdio.h>
int base(void);
int main(int count, char **words) {
    char *(*name)(void) = dlsym(dlopen(words[1], RTLD_NOW), "name");
    return !fopen("parts/data", "r") || printf("%s %d\n", name(), base()) < 0;
}
"#;

const TABLES: &str = "
[[library]]
name = 'base'
soversion = '0'
kind = 'private'
[[library]]
name = 'tiny-cpu-*'
soversion = '0'
kind = 'plugin'
required = true
[[library]]
name = 'tiny-extra'
soversion = '0'
kind = 'plugin'
needs = ['extra']
[build]
cmake.TINY_DIR = '{plugin-dir}'
check-options = ['TINY_TESTS']
check = false
[[test]]
program = 'loads'
args = ['libtiny-cpu-new.so']
files = ['parts/data']
expect = 'cpu-new 7'
[[test]]
program = 'loads'
args = ['libtiny-extra.so']
needs = ['extra']
expect = 'extra 7'
";

#[test]
fn each_part_goes_to_its_package_and_the_tests_run_with_no_compiler() {
    let project = tiny::packaged();
    project
        .append("tiny/CMakeLists.txt", CMAKE)
        .write("tiny/parts/base.c", "int base(void) { return 7; }\n")
        .write(
            "tiny/parts/plugin.c",
            "int base(void);\nchar *name(void) { return base() ? NAME : 0; }\n",
        )
        .write("tiny/parts/loads.c", LOADS)
        .write("tiny/parts/data", "")
        .replace(PROFILE, "[[library]]", "coinstall = 'plugins'\n[[library]]")
        .append(PROFILE, TABLES)
        .write(
            "tiny/debian/profiles/extra.toml",
            "provides = ['extra']\ncmake.TINY_EXTRA = true\n",
        );
    project
        .tiny("build --no-lintian")
        .exits(0)
        .says(" 0 errors, 0 warnings");
    let plugins = |package: &str| {
        project.sh(&format!(
            "dpkg-deb -c {DEBS}/{package}_* | grep -o 'libtiny-.*so$' | xargs"
        ))
    };
    assert_eq!(
        plugins("libtiny1"),
        "libtiny-cpu-new.so libtiny-cpu-old.so\n"
    );
    assert_eq!(plugins("libtiny1-extra"), "libtiny-extra.so\n");
    project.sh(&format!(
        "dpkg-deb -f {DEBS}/libtiny1-extra_* Depends | grep -F 'libtiny1 (= 1.0-1)'"
    ));

    project
        .tiny("bundle --only *-cpu --status /var/lib/dpkg/status --out ../kit.tar.gz")
        .exits(0);
    let report = project.sh(
        "tar -xf kit.tar.gz; mkdir broken; for tool in cc gcc make; do ln -s /bin/false broken/$tool; done
         PATH=$PWD/broken:$PATH tiny-bundle/run",
    );
    assert!(
        report.contains("\n2 passed, 0 skipped, 0 failed"),
        "{report}"
    );

    project.tiny("set project test.0.program=lost").exits(0);
    project
        .tiny("build --no-lintian")
        .exits(2)
        .says("the build makes no program `lost`");
}

#[test]
fn the_recipe_of_ggml_is_short_and_generates_each_plugin() {
    let project = tiny::upstream();
    project.tiny("init --recipe ggml").exits(0);
    project.tiny("generate --suite sid").exits(0);
    let lines = project.sh("cat tiny/debian/profiles/* | wc -l");
    assert!(lines.trim().parse::<u32>().unwrap() <= 80);
    let listed = project.sh("cd tiny; DEB_BUILD_PROFILES='pkg.ggml.cuda pkg.ggml.hip' dh_listpackages -a | sort | xargs");
    let plugins = ["blas", "cuda", "hip", "vulkan"].map(|it| format!("libggml0-backend-{it}"));
    assert_eq!(
        listed,
        format!(
            "libggml-base0 libggml-dev libggml-tests libggml0 {}\n",
            plugins.join(" ")
        )
    );
}
