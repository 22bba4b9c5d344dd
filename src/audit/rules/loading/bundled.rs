//! A library does not export its copy of another, which would take the place of the system's.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use crate::abi::names::is_in;
use crate::audit::debug_info::DebugInfo;
use crate::audit::finding::{Finding, Rule};
use crate::audit::interface::Interface;
use crate::audit::loaded::Loaded;
use crate::audit::package::{file_name, merged, spellings};
use crate::audit::set::Set;
use crate::debian::elf::{self, Elf};
use crate::debian::installed;
use crate::debian::symbol::{LINKER_MARKERS, Symbol, SymbolKind, demangle};
use crate::sys::error::Result;
use crate::sys::mirror::Mirror;
use crate::sys::text::{distinct, some_of};

/// Fewer names in common are chance.
const FEWEST: usize = 3;
/// A copy has at least so many of the original's functions, or else such a share of them.
const MANY: usize = 20;
const ONE_IN: usize = 30;
/// Nobody bundles these, and some replace their functions on purpose.
const RUNTIMES: [&str; 12] = [
    "libc.",
    "libm.",
    "ld-",
    "libstdc++.",
    "libc++",
    "libgcc_s.",
    "libasan.",
    "libtsan.",
    "liblsan.",
    "libhwasan.",
    "libubsan.",
    "libbsd.",
];
const MAX_ORIGINAL_BYTES: u64 = 32 << 20;

fn own_functions(library: &Elf) -> impl Iterator<Item = &Symbol> {
    let exports = library.exports.iter();
    exports.filter(|it| {
        it.kind == SymbolKind::Function
            && !it.weak
            && it.is_default
            && !LINKER_MARKERS.contains(&it.name.as_str())
    })
}

pub fn check(set: &Set, all: &[Loaded], interface: &Interface) -> Result<Vec<Finding>> {
    let is_undeclared = |it: &&Symbol| !interface.exports.contains(&it.name);
    let has_suspects = |it: &&Loaded| {
        it.binary.is_public && own_functions(&it.binary.elf).filter(is_undeclared).count() >= FEWEST
    };
    let libraries = Vec::from_iter(all.iter().filter(has_suspects));
    let suspects = libraries
        .iter()
        .flat_map(|it| own_functions(&it.binary.elf).filter(is_undeclared));
    let originals = hosts_with(set, &suspects.map(|it| it.name.as_bytes()).collect())?;
    let mut findings = Vec::new();
    for loaded in libraries {
        let needed = loaded.scope.others.values().map(|it| it.as_ref());
        let mut named = BTreeMap::from_iter(
            needed
                .chain(
                    originals
                        .iter()
                        .filter(|it| it.architecture == loaded.binary.elf.architecture),
                )
                .filter_map(|it| Some((it.soname.as_deref()?, it))),
        );
        // Whoever else has the C library's functions wraps them, as this library does.
        let of_c = named.get("libc.so.6").copied();
        let is_kin = |soname: &str| set.binaries().any(|it| stem(it.1.soname()) == stem(soname));
        named.retain(|soname, _| {
            !is_kin(soname) && !RUNTIMES.iter().any(|it| soname.starts_with(it))
        });
        let mut copies = Vec::from_iter(
            named
                .into_iter()
                .map(|it| (it.0, it.1, taken_from(&loaded.binary.elf, it.1, of_c))),
        );
        copies.retain(|(_, original, taken)| {
            taken.len() >= FEWEST
                && (taken.len() >= MANY || taken.len() * ONE_IN >= own_functions(original).count())
        });
        // Several libraries may have the same copy, and the smallest is the likeliest original.
        copies.sort_by_key(|it| it.1.exports.len());
        let mut known = BTreeSet::new();
        for (soname, _, taken) in copies {
            if taken.iter().filter(|it| known.insert(**it)).count() >= FEWEST {
                findings.extend(judge(set, loaded, interface, soname, &taken));
            }
        }
    }
    Ok(findings)
}

/// Allocators, and the helpers that every other program has around them.
fn is_commonplace(name: &str) -> bool {
    let names = "malloc calloc realloc reallocarray free cfree memalign posix_memalign aligned_alloc valloc pvalloc \
        malloc_usable_size strdup strndup memdup asprintf vasprintf strlcpy strlcat";
    is_in(
        name.trim_start_matches("__libc_").trim_start_matches('x'),
        names,
    ) || name.starts_with("_Zn")
        || name.starts_with("_Zd")
}

fn stem(soname: &str) -> &str {
    let name = soname.split(".so").next().unwrap_or(soname);
    name.trim_end_matches(|c: char| c.is_ascii_digit() || ".-_".contains(c))
}

/// The libraries of the host's other sources that have some of these names.
fn hosts_with(set: &Set, names: &HashSet<&[u8]>) -> Result<Vec<Elf>> {
    let paths = set.host_libraries.values().filter(|_| !names.is_empty());
    let mut found = Vec::new();
    for path in BTreeSet::from_iter(paths.filter_map(|it| Mirror::on_host(it))) {
        let has_some = |all: Vec<u8>| {
            all.split(|it| *it == 0)
                .filter(|it| names.contains(it))
                .nth(FEWEST - 2)
                .is_some()
        };
        let is_small = path
            .metadata()
            .is_ok_and(|it| it.len() < MAX_ORIGINAL_BYTES);
        if is_small
            && !RUNTIMES.iter().any(|it| file_name(&path).starts_with(it))
            && elf::dynamic_names(&path).is_some_and(has_some)
        {
            let library = elf::read(&path).ok().flatten();
            let is_like = |it: &Elf| {
                own_functions(it)
                    .filter(|it| names.contains(it.name.as_bytes()))
                    .count()
                    >= FEWEST
            };
            if let Some(library) = library.filter(is_like)
                && !may_be_replaced(set, &path)?
            {
                found.push(library);
            }
        }
    }
    Ok(found)
}

/// Whether the host's library is glibc's, an earlier build of ours, or one that ours is declared to stand in for.
fn may_be_replaced(set: &Set, library: &Path) -> Result<bool> {
    let holders = installed::holders(&Vec::from_iter(
        spellings(&merged(library)).map(|it| format!("/{it}")),
    ))?;
    let Some(other) = holders
        .first()
        .map(|it| installed::describe(&it.1))
        .transpose()?
        .flatten()
    else {
        return Ok(false);
    };
    let stands_in = |ours: &crate::debian::deb::Deb| {
        let provides = ours.relations("Provides").concat();
        [ours.source(), "glibc"].contains(&other.source())
            || ours.names_in("Conflicts", &other)
            || provides.iter().any(|it| other.offers(&it.name))
    };
    Ok(set.packages.iter().any(|it| stands_in(&it.deb)))
}

/// The functions of the original whose callers would get the library's.
fn taken_from<'a>(library: &'a Elf, original: &Elf, of_c: Option<&Elf>) -> Vec<&'a str> {
    let is_taken = |own: &&Symbol| {
        let binds = |it: &Symbol| !it.weak && own.can_bind(it);
        original.export(&own.name).is_some_and(binds)
    };
    own_functions(library)
        .filter(|it| !is_commonplace(&it.name) && of_c.is_none_or(|c| c.export(&it.name).is_none()))
        .filter(is_taken)
        .map(|it| it.name.as_str())
        .collect()
}

fn judge(
    set: &Set,
    loaded: &Loaded,
    interface: &Interface,
    soname: &str,
    taken: &[&str],
) -> Option<Finding> {
    let binary = loaded.binary;
    let declared = taken
        .iter()
        .filter(|it| interface.exports.contains(**it))
        .count();
    let is_most = 2 * taken.len() > own_functions(&binary.elf).count();
    let sign = match () {
        () if 2 * declared > taken.len() || declared > 0 && is_most => return None,
        () if binary.elf.needed.iter().any(|it| it == soname) => {
            Some("it needs that library too, and may wrap these functions on purpose")
        }
        () if declared > 0 => Some("its headers declare some of them"),
        () if is_most && !interface.covers(binary) => {
            Some("they are most of its exports, so it may be another implementation")
        }
        () => None,
    };
    let mut message = format!(
        "/{} exports {}, as {soname} does, so a program with both may get this library's",
        binary.path.display(),
        some_of(taken.iter().map(|it| demangle(it)))
    );
    let (debug, code) = (DebugInfo::of(set, binary), binary.code().ok());
    let source = |name: &&str| debug.source_of(code?.image.exports.get(*name)?.address);
    let sources = distinct(taken.iter().filter_map(source).map(|it| it.short_name()));
    message.extend(
        sources
            .first()
            .map(|_| format!("\ncompiled from {}", some_of(&sources))),
    );
    let fix = "build with the system's library, or hide the copy: `exports` under [[library]], a version script, or -Wl,--exclude-libs,ALL";
    let subject = format!("{soname} in {}", binary.soname());
    Some(
        Rule::BundledLibraryExported
            .error(loaded.package.name(), subject, message)
            .fix(fix)
            .warning_if(sign),
    )
}
