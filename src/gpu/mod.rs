//! How a test finds a GPU, and proves that work ran on it. The C sources become part of debian/tests.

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

/// Each API that the witness can watch, with its part of the witness.
const WATCHED: [(&str, &str); 5] = [
    ("opencl", include_str!("c/gpu-witness-opencl.c")),
    ("level-zero", include_str!("c/gpu-witness-level-zero.c")),
    ("cuda", include_str!("c/gpu-witness-cuda.c")),
    ("hip", include_str!("c/gpu-witness-hip.c")),
    ("vulkan", include_str!("c/gpu-witness-vulkan.c")),
];

pub fn is_software(device: &str) -> bool {
    let device = device.to_lowercase();
    SOFTWARE.iter().any(|it| device.contains(it))
}

/// The APIs under which a back end's work counts: its own if it is named after one, or else any.
pub fn watched_apis(backend: &str) -> Vec<&'static str> {
    let all = WATCHED.map(|(name, _)| name);
    match all.into_iter().find(|it| *it == backend) {
        Some(own) => vec![own],
        None => all.into(),
    }
}

/// The name and text of each file of the probe.
pub fn probe_sources() -> Vec<(String, String)> {
    let marks = SOFTWARE.join("\",\n        \"");
    let devices = include_str!("c/gpu-devices.h").replace("@SOFTWARE@", &marks);
    vec![
        ("gpu-devices.h".to_owned(), devices),
        (
            "gpu-probe.c".to_owned(),
            include_str!("c/gpu-probe.c").to_owned(),
        ),
    ]
}

/// The files of the probe, and of a witness for the APIs that `is_wanted`.
pub fn test_sources(is_wanted: impl Fn(&str) -> bool) -> Vec<(String, String)> {
    let parts = WATCHED.iter().filter(|(api, _)| is_wanted(api));
    let parts = parts.map(|(api, text)| (format!("gpu-witness-{api}.c"), *text));
    let core = ("gpu-witness.c".to_owned(), include_str!("c/gpu-witness.c"));
    let witness = [core].into_iter().chain(parts);
    let witness = witness.map(|(name, text)| (name, text.to_owned()));
    probe_sources().into_iter().chain(witness).collect()
}
