//! Builds the TBB shim and generates the driver bindings, as the features ask.

#[cfg(feature = "level-zero")]
#[path = "kernels/spirv.rs"]
mod spirv;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(cpu, gpu)");
    if cfg!(any(feature = "seq", feature = "tbb")) {
        println!("cargo::rustc-cfg=cpu");
    }
    if cfg!(any(feature = "opencl", feature = "level-zero")) {
        println!("cargo::rustc-cfg=gpu");
    }
    #[cfg(feature = "tbb")]
    build_tbb_shim();
    #[cfg(feature = "level-zero")]
    spirv::compile_all();
    #[cfg(feature = "opencl")]
    bind("opencl", OPENCL_HEADERS, "src/hal/opencl", "cl", "CL_.*");
    #[cfg(feature = "level-zero")]
    bind(
        "level_zero",
        "#include <level_zero/ze_api.h>",
        "src/hal/level_zero",
        "ze",
        "ZE_.*",
    );
}

#[cfg(feature = "tbb")]
fn build_tbb_shim() {
    println!("cargo::rerun-if-changed=shim");
    let prefix = cmake::Config::new("shim").profile("RelWithDebInfo").build();
    println!("cargo::rustc-link-search=native={}/lib", prefix.display());
    println!("cargo::rustc-link-lib=static=primula_tbb_shim");
    println!("cargo::rustc-link-lib=tbb");
    println!("cargo::rustc-link-lib=stdc++");
}

/// Without the headers of intrinsics, which fail when `clang` and libclang differ in version.
#[cfg(feature = "opencl")]
const OPENCL_HEADERS: &str = "
#undef __MMX__
#undef __SSE__
#undef __SSE2__
#undef __AVX__
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_ext.h>";

/// Binds the functions and types that the code in `folder` names. A loader must have every
/// function that is bound, so binding no others keeps old loaders working.
#[cfg(any(feature = "opencl", feature = "level-zero"))]
fn bind(name: &str, headers: &str, folder: &str, prefix: &str, constants: &str) {
    println!("cargo::rerun-if-changed={folder}");
    let files = std::fs::read_dir(folder).expect("the back end's sources are there");
    let code: String = files
        .flatten()
        .flat_map(|file| std::fs::read_to_string(file.path()))
        .collect();
    let words = code.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let words: std::collections::BTreeSet<_> =
        words.filter(|word| word.starts_with(prefix)).collect();
    let named = Vec::from_iter(words).join("|");
    let out = std::env::var("OUT_DIR").expect("cargo sets OUT_DIR");
    bindgen::builder()
        .header_contents("headers.h", headers)
        .allowlist_function(&named)
        .blocklist_function(".*(INTEL|KHR)")
        .allowlist_type(&named)
        .allowlist_type(format!("{prefix}_.*_flag_t"))
        .allowlist_var(constants)
        .dynamic_library_name("Api")
        .dynamic_link_require_all(true)
        .prepend_enum_name(false)
        .derive_default(true)
        .generate_comments(false)
        .layout_tests(false)
        .formatter(bindgen::Formatter::None)
        .generate()
        .unwrap_or_else(|error| {
            panic!("{error}; install opencl-c-headers, libze-dev and libclang-dev")
        })
        .write_to_file(format!("{out}/{name}.rs"))
        .expect("OUT_DIR is writable");
}
