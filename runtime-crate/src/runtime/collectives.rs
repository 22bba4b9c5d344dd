//! Gives OpenCL C the header `primula/collectives.cl`, with no file on disk.

use std::ops::Range;

use crate::{Aspect, Device, DeviceType};

/// What a compiler that follows `#line` calls the source in its log.
const SOURCE_NAME: &str = "source";

/// The text of `primula/collectives.cl`, which gives kernels collectives on every device.
/// [`KernelBundle::from_source`](crate::KernelBundle::from_source) finds it by itself.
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

/// What the header must be told about `device`.
fn settings(device: &Device) -> String {
    let (info, native) = (device.info(), u8::from(device.has(Aspect::SubGroups)));
    let mut text = format!(
        "#ifndef PRIM_NATIVE_SUB_GROUPS\n#define PRIM_NATIVE_SUB_GROUPS {native}\n#endif\n"
    );
    if !device.has(Aspect::Fp16) {
        text += "#ifndef PRIM_F16_AS_BITS\n#define PRIM_F16_AS_BITS\n#endif\n";
    }
    // On a CPU a shuffle is itself a pair of barriers.
    let has_shuffle = |name: &String| name == "cl_khr_subgroup_shuffle";
    if info.device_type == DeviceType::Gpu && info.extensions.iter().any(has_shuffle) {
        text += "#ifdef cl_khr_subgroup_shuffle\n#define PRIM_USE_SUB_GROUP_SHUFFLE\n#endif\n";
    }
    text
}

/// A source with the header in place of the lines that include it.
pub(super) struct Expansion {
    pub(super) source: String,
    /// For each place of the header, the lines that were added there.
    added: Vec<Range<usize>>,
}

impl Expansion {
    pub(super) fn new(source: &str, device: &Device) -> Self {
        Self::with_header(source, &(settings(device) + COLLECTIVES_HEADER))
    }

    fn with_header(source: &str, header: &str) -> Self {
        let (mut text, mut added) = (String::with_capacity(source.len()), Vec::new());
        let source = source.trim_start_matches('\u{feff}');
        for (number, (line, in_comment)) in (1..).zip(lines(source)) {
            if in_comment || !includes_header(line) {
                text += line;
                continue;
            }
            let first = text.lines().count() + 1;
            text += &format!("{header}\n#line {number} \"{SOURCE_NAME}\"\n");
            added.push(first..text.lines().count() + 1);
            // What follows the name may open a comment.
            text += line.split_once(".cl").map_or("", |(_, rest)| &rest[1..]);
        }
        // Drivers take an empty source for a missing one.
        text.push('\n');
        Self {
            source: text,
            added,
        }
    }

    /// `options`, and what the header needs on `device`.
    pub(super) fn options(&self, options: &str, device: &Device) -> String {
        let needs_version = !self.added.is_empty() && device.has(Aspect::SubGroups);
        // Drivers default to OpenCL C 1.2, where most hide their sub-groups.
        match device.info().version.starts_with("OpenCL 2") {
            _ if !needs_version || options.contains("-cl-std=") => options.into(),
            true => format!("{options} -cl-std=CL2.0"),
            false => format!("{options} -cl-std=CL3.0"),
        }
    }

    /// `log` with the caller's own line numbers. NVIDIA's compiler ignores `#line`.
    pub(super) fn restore_lines(&self, log: &str) -> String {
        let restore = |line: &str| {
            let (number, rest) = line.strip_prefix("<kernel>:")?.split_once(':')?;
            let number: usize = number.parse().ok()?;
            let before = |lines: &Range<usize>| number.clamp(lines.start, lines.end) - lines.start;
            let own = number - self.added.iter().map(before).sum::<usize>();
            Some(format!("<kernel>:{own}:{rest}"))
        };
        let lines = log.split_inclusive('\n');
        lines
            .map(|line| restore(line).unwrap_or_else(|| line.into()))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logs_have_the_callers_line_numbers() {
        let include = "#include <primula/collectives.cl>";
        let source = format!("one\n{include}\nthree\n/*\n{include}*/\n{include}\r\nseven");
        let expansion = Expansion::with_header(&source, "header\nheader\n");
        for (word, own) in [("one", 1), ("header", 2), ("three", 3), ("seven", 7)] {
            let index = expansion.source.lines().position(|line| line == word);
            let log = format!("failed\n<kernel>:{}:5: error\n", index.unwrap() + 1);
            let wanted = format!("failed\n<kernel>:{own}:5: error\n");
            assert_eq!(expansion.restore_lines(&log), wanted);
        }
        assert_eq!(expansion.source.matches("header").count(), 4);
    }
}
