//! `dlopen` takes the library, as Python and other hosts of plugins need.

use crate::audit::debug_info::DebugInfo;
use crate::audit::finding::{Finding, Rule};
use crate::audit::loaded::Loaded;
use crate::audit::set::Set;
use crate::debian::symbol::demangle;
use crate::sys::text::{distinct, some_of};

/// What glibc keeps free in each thread, for all that a process opens.
const SPARE_TLS_BYTES: u64 = 1664;

pub fn check(set: &Set, loaded: &Loaded) -> Vec<Finding> {
    if !loaded.binary.elf.is_shared_object {
        return Vec::new();
    }
    let findings = [static_tls(set, loaded), executable_stack(set, loaded)];
    findings.into_iter().flatten().collect()
}

fn static_tls(set: &Set, loaded: &Loaded) -> Option<Finding> {
    let binary = loaded.binary;
    // A library that is too large by itself has its own finding.
    let parts = loaded
        .scope
        .ours
        .values()
        .map(|it| it.elf.static_tls_bytes)
        .filter(|it| *it <= SPARE_TLS_BYTES);
    let (own, of_parts) = (binary.elf.static_tls_bytes, parts.sum::<u64>());
    if own == 0 || own.saturating_add(of_parts) <= SPARE_TLS_BYTES {
        return None;
    }
    let mut variables = distinct(&DebugInfo::of(set, binary).thread_locals);
    variables.sort_by(|a, b| b.cmp(a));
    let largest = variables
        .iter()
        .take(3)
        .map(|(size, name)| format!("{} ({size} bytes)", demangle(name)));
    let mut message = format!(
        "/{} needs {} bytes of static thread-local storage, and glibc spares {SPARE_TLS_BYTES}, so dlopen refuses it",
        binary.path.display(),
        own.saturating_add(of_parts)
    );
    message.extend(
        variables
            .first()
            .map(|_| format!("\nthe largest variables are {}", some_of(largest))),
    );
    let finding = Rule::StaticTls.error(loaded.package.name(), binary.name(), message);
    let fix = "take out `-ftls-model=initial-exec` and each `tls_model` attribute, since one such variable fixes them all, or allocate the large ones";
    let sign = binary
        .exports("malloc")
        .then_some("it replaces malloc, and so is for linking or preloading");
    Some(finding.fix(fix).warning_if(sign))
}

fn executable_stack(set: &Set, loaded: &Loaded) -> Option<Finding> {
    let binary = Some(loaded.binary).filter(|it| it.elf.has_executable_stack)?;
    let sources = &DebugInfo::of(set, binary).sources;
    let assembled = sources.iter().filter(|it| {
        ["GNU AS", "NASM", "yasm"]
            .iter()
            .any(|name| it.producer.starts_with(name))
    });
    let assembled = Vec::from_iter(assembled.map(|it| &it.name));
    let mut message = format!(
        "/{} asks for an executable stack, so dlopen refuses it from glibc 2.41 on, and under SELinux",
        binary.path.display()
    );
    message.extend(
        assembled
            .first()
            .map(|_| format!("\nits files of assembly code are {}", some_of(&assembled))),
    );
    let fix = "assemble with -Wa,--noexecstack, or link with -Wl,-z,noexecstack unless -Wtrampolines finds a nested function";
    Some(
        Rule::ExecutableStack
            .error(loaded.package.name(), binary.name(), message)
            .fix(fix),
    )
}
