//! Code for GPUs: it is packaged as it was made, and the audit reads its targets.

use crate::audit_support::{errors, found};
use crate::tiny::{self, DEBS, PROFILE};

const BUILD: &str = "build --no-lintian";

/// `kernels FILE TARGET` has LLVM make a code object for one of AMD's processors.
const KERNELS: &str = "kernels() { echo 'kernel void k(global int *x) { *x = 1; }' |
    clang-15 -xcl -nogpulib --target=amdgcn-amd-amdhsa -mcpu=$2 -c -o $1 -
    printf '\\3' | dd of=$1 bs=1 seek=16 conv=notrunc status=none; }";

#[test]
fn code_objects_and_llvm_objects_pass_strip_and_dwz() {
    let project = tiny::packaged();
    project.sh(&format!(
        "{KERNELS}; cd tiny; kernels gfx900.bin gfx900; kernels gfx90a.bin gfx90a:xnack-
         echo 'int tiny_three(void) {{ return 3; }}' | clang-15 -xc -g -fPIC -c -o llvm.o -"
    ));
    project
        .append(
            "tiny/CMakeLists.txt",
            "target_sources(tiny PRIVATE llvm.o)
             install(FILES gfx900.bin gfx90a.bin DESTINATION ${CMAKE_INSTALL_LIBDIR}/tiny1)\n",
        )
        .append(
            PROFILE,
            "[package.libtiny1]\ninstall = ['usr/lib/*/tiny1']\n",
        );
    (project.tiny("build").exits(0))
        .says("Building again")
        .says("libtiny1 has device code for gfx900, gfx90a:xnack-");
    project.sh(&format!(
        "dpkg-deb -x {DEBS}/libtiny1_* root; cmp tiny/gfx900.bin root/usr/lib/*/tiny1/gfx900.bin
         ls {DEBS}/libtiny1-dbgsym_*"
    ));

    let from_command = |command: &str| {
        let flavor =
            format!("gpu-targets-command = {command}\ncmake.TARGETS = '{{gpu-targets}}'\n");
        project
            .write("tiny/debian/profiles/default.toml", flavor)
            .tiny(BUILD)
    };
    project.append(
        "tiny/CMakeLists.txt",
        "message(STATUS \"For ${TARGETS}.\")\n",
    );
    (from_command("['echo', 'gfx90a, gfx1030']").exits(1))
        .says("gpu-target-missing: libtiny1: gfx1030")
        .says("gpu-target-undeclared: libtiny1: gfx900");
    project.sh("grep -F 'For gfx90a;gfx1030.' tiny/target/debflavor/build.log");
    assert_eq!(
        project.sh(&format!("dpkg-deb -f {DEBS}/libtiny1_* Gpu-Targets")),
        "gfx90a gfx1030\n"
    );
    (from_command("['echo', '$(touch x)']").exits(2))
        .says("printed no list of targets: $(touch x)");
}

#[test]
fn a_tool_that_stops_the_build_is_quoted() {
    let project = tiny::packaged();
    let rules = "rules = \"execute_before_dh_strip:\\n\\tprintf zz | dd of=$$(find debian/libtiny1 -name '*.0.0') bs=1 seek=18 conv=notrunc\"\n";
    project.replace(PROFILE, "[[library]]", &format!("{rules}[[library]]"));
    project.write(
        "tiny/debian/profiles/default.toml",
        "memory-per-job = '1MiB'",
    );
    project.tiny(BUILD).exits(3).says("Unable to recognise the");
}

#[test]
fn a_package_is_held_to_the_targets_in_its_field() {
    let plant = |field: &str| {
        format!(
            r#"{KERNELS}; kernels own.o gfx1030
            echo '__asm__(".section .rodata; .incbin \"own.o\"; .text");' >>foo.c; library foo
            pack libfoo1 '{field}'"#
        )
    };
    let sound = errors(&plant("Gpu-Targets: gfx1030"), &[]);
    assert_eq!(
        sound.json()["gpu_targets"],
        serde_json::json!({"libfoo1": ["gfx1030"]})
    );
    errors(
        &plant("X-ROCm-GPU-Architecture: gfx900"),
        &["gpu-target-missing gfx900", "gpu-target-undeclared gfx1030"],
    );
    errors("pack libfoo1 'Gpu-Targets: 90'", &["gpu-target-missing 90"]);
    let unknown = errors(&plant("Gpu-Targets: intel_gpu_pvc"), &[]);
    assert!(
        found(&unknown, "not-checked").contains(&"gpu-target-missing intel_gpu_pvc".to_owned())
    );
}
