//! The part of the build script that compiles the portable kernels to SPIR-V, for Level Zero.

mod modules;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use modules::{Arithmetic, Family, MAX_OPERANDS, Module, Tile, define};

/// Writes each module as `spirv/NAME.spv` in `OUT_DIR`, and their list as `spirv_modules.rs`.
pub fn compile_all() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let (folder, version) = (out.join("spirv"), llvm_version());
    fs::create_dir_all(&folder).expect("OUT_DIR is writable");
    let source = |module: Module| define("SUB_GROUPS", 1) + &module.source(MAX_OPERANDS);
    let primitives = shipped().into_iter().map(|it| (it.name(), source(it)));
    let mut list = String::new();
    for (name, source) in primitives.chain([("fill".into(), include_str!("fill.cl").into())]) {
        compile(&folder, &name, &source, version);
        list += &format!("({name:?}, include_bytes!(\"spirv/{name}.spv\")),\n");
    }
    fs::write(out.join("spirv_modules.rs"), format!("&[{list}]")).expect("OUT_DIR is writable");
}

/// Every module that a planner can ask for on a device without a compiler.
fn shipped() -> Vec<Module> {
    use {Arithmetic::*, Family::*};
    let mut modules = Vec::new();
    for arithmetic in [Float, Double, Integer, Whole] {
        let mut families = match arithmetic {
            Float => vec![
                Skinny,
                Contraction,
                Map,
                Lines,
                Spatial,
                Sparse,
                Indexed,
                Rotary,
                Attention,
                Rows,
                Probe,
            ],
            Double => vec![
                Skinny,
                Contraction,
                Map,
                Lines,
                Spatial,
                Sparse,
                Indexed,
                Rotary,
                Attention,
            ],
            Integer => vec![Skinny, Contraction],
            Whole => vec![Contraction, Map, Lines, Spatial, Indexed],
        };
        families.extend(Tile::shipped(arithmetic).iter().copied().map(Gemm));
        modules.extend(
            families
                .into_iter()
                .map(|family| Module { family, arithmetic }),
        );
    }
    modules
}

/// The newest LLVM that has both of the tools.
fn llvm_version() -> u32 {
    let path = env::var_os("PATH").unwrap_or_default();
    let exists = |tool: String| env::split_paths(&path).any(|folder| folder.join(&tool).is_file());
    (14..=40).rev().find(|version| exists(format!("clang-{version}")) && exists(format!("llvm-spirv-{version}"))).expect(
        "the level-zero feature needs clang-N and llvm-spirv-N of one version: \
         install clang-15 and llvm-spirv-15 on Debian 12, or clang-19 and llvm-spirv-19 on Debian 13",
    )
}

/// The driver optimises, so clang does not: the translator cannot express all that clang's optimiser makes.
fn compile(folder: &Path, name: &str, source: &str, version: u32) {
    let [text, bitcode, spirv] = ["cl", "bc", "spv"].map(|extension| format!("{name}.{extension}"));
    if folder.join(&spirv).exists()
        && fs::read_to_string(folder.join(&text)).is_ok_and(|old| old == source)
    {
        return;
    }
    _ = fs::remove_file(folder.join(&spirv));
    fs::write(folder.join(&text), source).expect("OUT_DIR is writable");
    let run = |tool: &str, flags: &str, input: &str, output: &str| {
        let mut command = Command::new(format!("{tool}-{version}"));
        let status = command
            .current_dir(folder)
            .args(flags.split(' '))
            .args([input, "-o", output])
            .status();
        assert!(
            status.as_ref().is_ok_and(|status| status.success()),
            "{command:?} failed: {status:?}"
        );
    };
    run(
        "clang",
        "-c -target spir64 -cl-std=CL2.0 -O2 -Xclang -disable-llvm-passes -emit-llvm",
        &text,
        &bitcode,
    );
    run("llvm-spirv", "--spirv-max-version=1.2", &bitcode, &spirv);
}
