//! What the build systems share whose compilers and linker the add-on must stand in for.

use super::{Lack, Lacks, Options, Request, recipe};

pub const LIBRARY_KEYS: &[&str] = &["force-shared", "force-soversion", "implements"];

/// The stand-in for the compilers, as a command that runs the rest of its line.
pub fn for_compilers(options: &Options) -> Option<String> {
    let mode = if options.force_flags { "force" } else { "keep" };
    let dropped = recipe([options.drop_flags.join(" ")]);
    let command = format!(
        "$(DEBFLAVOR_ADD_ON)/flavor-cc $(CURDIR)/debian/build/$*/.compilers {mode} {dropped}"
    );
    options.needs_compiler_stand_in().then_some(command)
}

/// Whether a build asks for what only the add-on can do for it.
pub fn are_needed(build: &Request, lacks: &Lacks) -> bool {
    lacks.contains(&Lack::Soversion)
        || build.options.needs_compiler_stand_in()
        || !build.options.leave_out.is_empty()
        || build.libraries.iter().any(|it| it.declared.force_shared)
}
