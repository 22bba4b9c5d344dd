//! Every symbol that a file imports is supplied by a library that it needs.

use crate::abi::names::parts;
use crate::abi::words;
use crate::audit::finding::{Finding, Rule};
use crate::audit::loaded::{Loaded, Scope};
use crate::audit::set::{Closure, Set, lacking};
use crate::audit::users;
use crate::debian::elf::{Elf, Import};
use crate::debian::symbol::demangle;
use crate::sys::error::Result;
use crate::sys::text::some_of;

/// How the names of their C interfaces begin. Their extensions are not to link them.
const INTERPRETERS: [&str; 9] = [
    "Py", "_Py", "lua_", "luaL_", "Perl_", "PL_", "rb_", "caml_", "napi_",
];

impl Scope<'_> {
    fn supplies(&self, import: &Import) -> bool {
        self.libraries()
            .any(|(_, library)| exports(library, import))
    }

    /// Whether a library that is absent, or older here than the package asks, may supply it.
    fn may_supply(&self, import: &Import, closure: &Closure) -> bool {
        let is_host_unsure = !closure.absent.is_empty();
        match &import.library {
            Some(library) => {
                self.unfound.contains(library)
                    || is_host_unsure && self.others.contains_key(library)
            }
            // The linker would have noted the version of a symbol that has one.
            None => {
                let has_plain_exports =
                    |it: &Elf| it.exports.iter().any(|symbol| symbol.version.is_none());
                let runtimes = ["libc.so", "libm.so", "ld-", "libgcc_s.", "libstdc++."];
                let is_runtime = |name: &String| runtimes.iter().any(|it| name.starts_with(it));
                !self.unfound.iter().all(is_runtime)
                    || is_host_unsure && self.others.values().any(|it| has_plain_exports(it))
            }
        }
    }
}

fn exports(library: &Elf, import: &Import) -> bool {
    let first = library.exports.partition_point(|it| it.name < import.name);
    let rest = library.exports[first..].iter();
    let mut named = rest.take_while(|it| it.name == import.name);
    named.any(|it| import.version.is_none() || it.version.is_none() || it.version == import.version)
}

pub fn check(set: &Set, loaded: &Loaded) -> Result<Vec<Finding>> {
    let Loaded {
        package,
        closure,
        binary,
        scope,
    } = loaded;
    let (name, path) = (package.name(), binary.path.display());
    let is_plugin = binary.elf.is_shared_object && !binary.is_public;
    let mut findings = Vec::new();
    let is_sure = closure.absent.is_empty() && set.can_link;
    let unfound = scope.unfound.iter();
    for soname in unfound.filter(|it| is_sure && binary.elf.needed.contains(it)) {
        let message = format!(
            "/{path} needs {soname}, which neither the packages nor their dependencies install"
        );
        let finding = Rule::NeededLibraryMissing
            .error(name, soname, message)
            .fix("ship that library, or depend on the package that does");
        let is_optional = !binary.is_public && !binary.path.starts_with("usr/bin");
        findings
            .push(finding.warning_if(is_optional.then_some("the file may be an optional part")));
    }
    let imports = binary.elf.imports.iter();
    let unmet = imports.filter(|it| !it.weak && !scope.supplies(it));
    let (unsure, unmet): (Vec<_>, Vec<_>) = unmet.partition(|it| scope.may_supply(it, closure));
    if !unsure.is_empty() {
        let absent = match closure.absent.is_empty() {
            true => lacking(&scope.unfound),
            false => lacking(&closure.absent),
        };
        let why = format!("{} of its imports: {absent}", unsure.len());
        findings.push(Rule::UndefinedSymbol.not_checked(name, binary.name(), why));
    }
    let binaries = || set.binaries().map(|(_, it)| it);
    let supplier = |import: &Import| binaries().find(|it| exports(&it.elf, import));
    if is_plugin {
        let open = Vec::from_iter(unmet.iter().filter(|it| supplier(it).is_none()));
        if !open.is_empty() {
            let names = some_of(open.iter().map(|it| demangle(&it.name)));
            let why = format!("it is a plugin, and the program that loads it may supply {names}");
            findings.push(Rule::UndefinedSymbol.not_checked(name, binary.name(), why));
        }
        return Ok(findings);
    }
    // No program links with it unless it defines such a symbol, and the suite's do.
    let is_published = set.is_published(package) && binary.is_public && !unmet.is_empty();
    let headers = is_published.then(|| header_text(set));
    let is_of_interpreter =
        |import: &Import| INTERPRETERS.iter().any(|it| import.name.starts_with(it));
    let open = unmet.iter().filter(|it| {
        binary.is_public && it.version.is_none() && !is_of_interpreter(it) && supplier(it).is_none()
    });
    let open = Vec::from_iter(open.map(|it| it.name.as_str()));
    let definers = users::defining(set, package, binary, &open)?;
    for import in unmet {
        let symbol = demangle(&import.name);
        let message = format!(
            "/{path} uses it, and none of the libraries that it needs ({}) exports it",
            some_of(&binary.elf.needed)
        );
        let sign = match definers.get(&import.name) {
            Some(user) => Some(format!(
                "{user} uses the library and defines it, so programs or plugins are to"
            )),
            None => is_of_interpreter(import)
                .then(|| "the interpreter that loads the library supplies it".to_owned()),
        };
        let finding = Rule::UndefinedSymbol
            .error(name, &symbol, message)
            .warning_if(sign)
            .within(binary.name());
        findings.push(match supplier(import) {
            Some(program) if !program.elf.is_shared_object => continue,
            Some(library) => finding.fix(format!("link {} with {}", binary.name(), library.soname())),
            None => finding.fix("link the library that defines it, or compile its source in; -Wl,-z,defs makes the linker say so")
                .warning_if(headers.as_ref().and_then(|it| left_to_programs(set, &binary.elf, &import.name, it))),
        });
    }
    Ok(findings)
}

fn header_text(set: &Set) -> String {
    let texts = set.packages.iter().flat_map(|package| {
        let headers = package
            .files()
            .filter(|it| it.iter().any(|part| part == "include"));
        headers.map(|it| package.text(it) + "\n")
    });
    texts.collect()
}

/// A sign that a library means its users to define a symbol.
fn left_to_programs(set: &Set, library: &Elf, symbol: &str, headers: &str) -> Option<&'static str> {
    let first_word = |name: &str| parts(name).into_iter().next();
    let alike = library
        .exports
        .iter()
        .filter(|it| first_word(&it.name) == first_word(symbol));
    let defines = |line: &str| {
        let after = line.split_once(symbol).map(|it| it.1.trim_start());
        after.is_some_and(|it| !it.starts_with('(') && it.contains(';'))
            && words(line).any(|it| it == symbol)
            && !line.contains("extern ")
    };
    if !symbol.starts_with("_Z") && 2 * alike.count() > library.exports.len() {
        Some(
            "it is named as the library's own functions are, so a program or a plugin is to define it",
        )
    } else if headers.is_empty() && set.packages.iter().any(|it| it.name().ends_with("-dev")) {
        Some("its -dev package has no header, so it is a plugin, whose program may supply it")
    } else {
        headers
            .lines()
            .any(defines)
            .then_some("a header seems to define it in each program")
    }
}
