//! How a test finds a GPU, and proves that work ran on it. The C sources become part of debian/tests.

mod apis;
pub mod device_code;
pub mod drivers;
pub mod host;
pub mod targets;

use include_dir::{Dir, include_dir};

pub use self::apis::{
    APIS, Api, Toolchain, built_in, drivers_of, language_of, probe_argument, toolchain_among,
    toolchains, with_drivers,
};

/// Words in the names of devices and drivers that compute on the CPU.
pub const SOFTWARE: [&str; 13] = [
    "llvmpipe",
    "lavapipe",
    "softpipe",
    "swiftshader",
    "basic render",
    "pocl",
    "portable computing language",
    "oclgrind",
    "emulat",
    "simulat",
    "software",
    "null driver",
    "test driver",
];

/// The API whose toolchain a profile chooses.
pub const SYCL: &str = "sycl";

static SOURCES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/gpu/c");

pub fn is_software(device: &str) -> bool {
    let device = device.to_lowercase();
    SOFTWARE.iter().any(|it| device.contains(it))
}

fn source(name: &str) -> (String, String) {
    let text = SOURCES.get_file(name).and_then(|it| it.contents_utf8());
    let text = text.expect("each API has its part of the witness");
    (
        name.to_owned(),
        text.replace("@SOFTWARE@", &SOFTWARE.join("\",\n        \"")),
    )
}

/// The name and text of each file of the probe.
pub fn probe_sources() -> [(String, String); 2] {
    ["gpu-devices.h", "gpu-probe.c"].map(source)
}

/// The files of the probe, and of a witness for the APIs that `is_wanted`.
pub fn test_sources(is_wanted: impl Fn(&str) -> bool) -> Vec<(String, String)> {
    let parts = with_drivers().into_iter().filter(|it| is_wanted(it));
    let parts = parts.map(|api| source(&format!("gpu-witness-{api}.c")));
    let shared = probe_sources().into_iter().chain([source("gpu-witness.c")]);
    shared.chain(parts).collect()
}
