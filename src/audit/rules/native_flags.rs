//! Nothing is compiled for the processor of the machine that happened to build it.

use std::path::PathBuf;

use crate::abi::names::is_in;
use crate::audit::code;
use crate::audit::compiler_notes::{self, MAX_RECORD_BYTES};
use crate::audit::finding::{Finding, Rule};
use crate::audit::package::{Package, file_name};
use crate::audit::set::Set;
use crate::audit::view::is_pkg_config;
use crate::sys::error::Result;
use crate::sys::files;

const RULE: Rule = Rule::NativeCpuFlags;
/// The options that choose a processor.
const CHOICES: &str = "-march= -mcpu= -mtune= -mfpu= -tp= target-cpu= -Ctarget-cpu=";
const FIX: &str =
    "turn off upstream's option for it; choose faster code at run time, or in a flavor of its own";

pub fn check(set: &Set, records: &[(String, PathBuf)]) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (build, path) in records {
        let of_plan = set.plan.and_then(|it| it.named(build).ok());
        let planned = of_plan.and_then(|it| it.packages.first());
        // make shows a command before the stand-in for the compiler takes flags out of it.
        let dropped = of_plan.iter().flat_map(|it| &it.options.drop_flags);
        let text = dropped.fold(files::read_lossy(path, MAX_RECORD_BYTES)?, |text, flag| {
            text.replace(&format!(" {flag} "), " ")
        });
        let mut flagged = text.lines().filter_map(|it| Some((it, native_flag(it)?)));
        if let Some((line, flag)) = flagged.find(|(line, _)| compiles(line)) {
            let source = line.split([' ', '"']).rfind(|it| is_source(it));
            let source = source.map(|it| format!(" for {}", file_name(it.as_ref())));
            let message = format!(
                "the compiler received it{} ({}), so other processors may meet illegal instructions",
                source.unwrap_or_default(),
                path.display()
            );
            findings.push(RULE.error(planned.unwrap_or(build), flag, message).fix(FIX));
        }
    }
    // What such a flag does to the code is seen in the code.
    let mut has_evidence = !records.is_empty() || code::can_read(&set.architecture);
    for package in &set.packages {
        has_evidence |= in_package(package, &mut findings)?;
    }
    if let Some((package, _)) = set.binaries().next().filter(|_| !has_evidence) {
        let why =
            "stripped files do not record the compiler's flags; give the -dbgsym packages too";
        findings.push(RULE.not_checked(package.deb.source(), "compiler flags", why));
    }
    Ok(findings)
}

/// Returns whether any of its files records how it was compiled.
fn in_package(package: &Package, findings: &mut Vec<Finding>) -> Result<bool> {
    let owner = package.name().trim_end_matches("-dbgsym");
    let mut has_evidence = false;
    let binaries = package.binaries.iter();
    for binary in binaries.filter(|it| it.elf.has_compiler_notes) {
        let notes = compiler_notes::read(&package.on_disk(&binary.path))?;
        has_evidence |= !notes.is_empty();
        if let Some(flag) = notes.iter().find_map(|it| native_flag(it)) {
            let message = format!(
                "/{} records that it was compiled so, and other processors may meet illegal instructions",
                binary.path.display()
            );
            findings.push(RULE.error(owner, flag, message).fix(FIX));
        }
    }
    for path in package.files().filter(|it| is_pkg_config(it)) {
        let text = package.text(path);
        let mut cflags = text.lines().filter(|it| it.starts_with("Cflags:"));
        if let Some(flag) = cflags.find_map(native_flag) {
            let path = path.display();
            let message = format!("/{path} hands it to every program that uses the library");
            let error = RULE.error(owner, flag, message);
            findings.push(error.fix("keep the library's own flags out of Cflags"));
        }
    }
    Ok(has_evidence)
}

fn is_source(word: &str) -> bool {
    let extension = word.rsplit_once('.').map_or("", |it| it.1);
    is_in(extension, "c cc cpp cxx C cu f f90 F F90 S rs")
}

/// A log also holds messages that only mention a flag.
fn compiles(line: &str) -> bool {
    line.contains(" -c ")
        || line.contains("rustc ")
        || line.contains("\"rustflags\"")
        || line.trim().starts_with("\"-")
}

fn native_flag(line: &str) -> Option<&str> {
    let is_native = |word: &&str| {
        let is_choice =
            word.contains("=native") && CHOICES.split(' ').any(|it| word.starts_with(it));
        is_choice || ["-xHost", "-xHOST", "-xhost"].contains(word)
    };
    // GCC records what `native` stood for, with the sizes of that machine's caches.
    let is_expanded = line.contains("l1-cache-line-size=");
    let mut words = line.split([' ', '\t', '"', '\'', ',', '\\', '`']);
    words
        .find(is_native)
        .or(is_expanded.then_some("-march=native"))
}

#[cfg(test)]
mod tests {
    use super::native_flag;

    #[test]
    fn the_kin_of_native_are_known() {
        assert_eq!(
            native_flag(r#""rustflags":["-C","target-cpu=native"]"#),
            Some("target-cpu=native")
        );
        assert_eq!(
            native_flag("cc -mcpu=native+sve -c a.c"),
            Some("-mcpu=native+sve")
        );
        assert_eq!(
            native_flag("cc -march=x86-64 -mavx2 -DFLAG=native -c native.c"),
            None
        );
    }
}
