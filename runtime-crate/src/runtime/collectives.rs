//! Gives OpenCL C the header `primula/collectives.cl`, with no file on disk.

use crate::{Aspect, Device, DeviceType};

/// The text of `primula/collectives.cl`, which gives kernels collectives on every device.
/// [`KernelBundle::from_source`] finds it by itself.
pub const COLLECTIVES_HEADER: &str = include_str!("../../include/primula/collectives.cl");

fn includes_header(line: &str) -> bool {
    let directive = line.trim_start().strip_prefix('#').map(str::trim_start);
    let file = directive
        .and_then(|rest| rest.strip_prefix("include"))
        .map(str::trim_start);
    let names = ["<primula/collectives.cl>", "\"primula/collectives.cl\""];
    file.is_some_and(|file| names.iter().any(|name| file.starts_with(name)))
}

/// Marks the lines that begin inside a block comment.
fn lines(source: &str) -> impl Iterator<Item = (&str, bool)> {
    let mut in_comment = false;
    source.split_inclusive('\n').map(move |line| {
        let began_inside = in_comment;
        let (mut rest, mut in_text) = (line.as_bytes(), false);
        loop {
            rest = match rest {
                [b'*', b'/', after @ ..] if in_comment => {
                    in_comment = false;
                    after
                }
                [_, after @ ..] if in_comment => after,
                [b'\\', _, after @ ..] | [b'\'', b'"', b'\'', after @ ..] => after,
                [b'"', after @ ..] => {
                    in_text = !in_text;
                    after
                }
                [b'/', b'*', after @ ..] if !in_text => {
                    in_comment = true;
                    after
                }
                [b'/', b'/', ..] if !in_text => break,
                [_, after @ ..] => after,
                [] => break,
            };
        }
        (line, began_inside)
    })
}

/// `source` with the header in place of the lines that include it and its line numbers kept, and
/// the options that it needs on `device`.
pub(super) fn with_collectives(source: &str, options: &str, device: &Device) -> (String, String) {
    let (info, native) = (device.info(), device.has(Aspect::SubGroups));
    let mut settings = format!(
        "#ifndef PRIM_NATIVE_SUB_GROUPS\n#define PRIM_NATIVE_SUB_GROUPS {}\n#endif\n",
        u8::from(native)
    );
    // On a CPU a shuffle is itself a pair of barriers.
    if info.device_type == DeviceType::Gpu
        && info
            .extensions
            .iter()
            .any(|name| name == "cl_khr_subgroup_shuffle")
    {
        settings += "#ifdef cl_khr_subgroup_shuffle\n#define PRIM_USE_SUB_GROUP_SHUFFLE\n#endif\n";
    }
    let (mut text, mut options) = (String::with_capacity(source.len()), options.to_owned());
    for (index, (line, in_comment)) in lines(source.trim_start_matches('\u{feff}')).enumerate() {
        if in_comment || !includes_header(line) {
            text += line;
            continue;
        }
        // What follows the name may open a comment.
        let rest = line.split_once(".cl").map_or("", |(_, rest)| &rest[1..]);
        text += &format!(
            "{settings}{COLLECTIVES_HEADER}\n#line {}\n{rest}",
            index + 1
        );
        // Drivers default to OpenCL C 1.2, where most hide their sub-groups.
        if native && !options.contains("-cl-std=") {
            options += if info.version.starts_with("OpenCL 2") {
                " -cl-std=CL2.0"
            } else {
                " -cl-std=CL3.0"
            };
        }
    }
    // Drivers take an empty source for a missing one.
    (text + "\n", options)
}
