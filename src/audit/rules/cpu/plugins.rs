//! Which files each user of the packages runs, and which are chosen by the CPU.

use super::offers::names_a_set;
use super::wording::{self, Fault, Way};
use super::{Subject, baseline};
use crate::audit::code::Code;
use crate::audit::finding::Finding;
use crate::audit::loaded::Loaded;
use crate::audit::package::Binary;
use crate::audit::rules::loading::opens;
use crate::audit::set::Set;

/// Whether it is a public library, or one that such a library or a program needs.
pub fn is_linked(all: &[Loaded], binary: &Binary) -> bool {
    let is_always_run = |it: &Binary| it.is_public || it.is_command() && !names_a_set(it.name());
    let needs_it = |user: &Loaded| user.scope.ours.values().any(|it| std::ptr::eq(*it, binary));
    binary.is_public
        || all
            .iter()
            .any(|it| is_always_run(it.binary) && needs_it(it))
}

/// Whether the dynamic linker picks a file, or its name says what it is for, or its loader can check the CPU.
pub fn is_chosen_by_cpu(all: &[Loaded], file: &Loaded) -> bool {
    let is_loader = |it: &Loaded| {
        let checks = |library: &Binary| library.code().is_ok_and(Code::can_check_cpu);
        let loads = it
            .binary
            .elf
            .imports
            .iter()
            .any(|it| opens::loads_library(&it.name));
        loads
            && !std::ptr::eq(it, file)
            && (checks(it.binary) || it.scope.ours.values().any(|it| checks(it)))
    };
    let path = file.binary.path.to_string_lossy();
    path.contains("/glibc-hwcaps/")
        || names_a_set(&path)
        || file.binary.elf.is_shared_object && all.iter().any(is_loader)
}

/// A loader may open each plugin to ask whether it suits the CPU, and by then its constructors have run.
pub fn check_constructors<'a>(set: &'a Set<'a>, loaded: &'a Loaded<'a>) -> Vec<Finding> {
    let is_plugin = loaded.binary.elf.is_shared_object
        && !loaded.binary.path.iter().any(|it| it == "glibc-hwcaps");
    let code = is_plugin.then(|| loaded.binary.code().ok()).flatten();
    let subject = code
        .filter(|it| it.functions.iter().any(|it| it.asks_cpu))
        .and_then(|it| Subject::new(set, loaded, it, baseline(set, loaded)?));
    let of = |subject: Subject| {
        let code = subject.program.files[0];
        let entries = Vec::from_iter(
            code.image
                .constructors
                .iter()
                .filter_map(|it| code.function_at(*it)),
        );
        let reached = subject.program.unchecked(&entries, &|_| false);
        let sign = Some(
            "it is a plugin, and that does harm only if its loader opens it to ask whether it suits",
        );
        let faults = entries
            .into_iter()
            .zip(reached)
            .filter_map(|(entry, reach)| {
                Some(Fault {
                    way: Way::Constructor,
                    entry: (0, entry),
                    culprit: reach?.culprit,
                    sign,
                })
            });
        wording::findings(&subject, faults.collect())
    };
    subject.map(of).unwrap_or_default()
}

pub fn is_module_of_python(binary: &Binary) -> bool {
    binary
        .elf
        .exports
        .iter()
        .any(|it| it.name.starts_with("PyInit_"))
}
