//! Builds the TBB shim and generates the driver bindings, as the features ask.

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
