//! Loading a library changes neither the process's arithmetic nor the threads that it has.

use crate::audit::debug_info::DebugInfo;
use crate::audit::finding::{Finding, Rule};
use crate::audit::loaded::Loaded;
use crate::audit::set::Set;
use crate::debian::elf::Elf;
use crate::sys::graph::reachable;
use crate::sys::text::some_of;

pub fn check(set: &Set, loaded: &Loaded) -> Vec<Finding> {
    [float_mode(set, loaded), openmp(loaded)]
        .into_iter()
        .flatten()
        .collect()
}

fn float_mode(set: &Set, loaded: &Loaded) -> Option<Finding> {
    let binary = Some(loaded.binary).filter(|it| it.elf.is_shared_object)?;
    let code = binary.code().ok()?;
    // One that puts the mode back changes it twice.
    let changes = |address: &&u64| {
        code.function_at(**address)
            .is_some_and(|it| code.functions[it].float_mode_changes == 1)
    };
    let address = code.image.constructors.iter().find(changes)?;
    let message = format!(
        "/{}: as it is loaded, {} sets the floating-point mode, so the program's own results change, as when tiny numbers become zero",
        binary.path.display(),
        DebugInfo::of(set, binary).describe(*address)
    );
    let fix = "link without -ffast-math, -Ofast, -funsafe-math-optimizations and -mpc32 or -mpc64, which add that code; compiling with them is enough";
    Some(
        Rule::ChangesFloatMode
            .error(loaded.package.name(), binary.name(), message)
            .fix(fix),
    )
}

fn is_openmp_runtime(library: &Elf) -> bool {
    let has = |name| library.export(name).is_some();
    has("omp_get_num_threads") && (has("GOMP_parallel") || has("__kmpc_fork_call"))
}

fn openmp(loaded: &Loaded) -> Option<Finding> {
    let (binary, scope) = (loaded.binary, &loaded.scope);
    let library = |soname: &str| scope.libraries().find(|it| it.0 == soname).map(|it| it.1);
    // Two names may lead to one runtime, as libiomp5.so does to libomp.so.5.
    let runtimes = |start: &'_ String| {
        let all = reachable([start.as_str()], |it| {
            library(it)
                .into_iter()
                .flat_map(|it| &it.needed)
                .map(String::as_str)
        });
        let found = all
            .into_iter()
            .filter_map(library)
            .filter(|it| is_openmp_runtime(it));
        Vec::from_iter(found.filter_map(|it| it.soname.clone()))
    };
    scope.libraries().find(|it| is_openmp_runtime(it.1))?;
    let mut ways = std::collections::BTreeMap::new();
    if is_openmp_runtime(&binary.elf) {
        ways.insert(binary.soname().to_owned(), "a copy of its own".to_owned());
    }
    for needed in &binary.elf.needed {
        let brought = runtimes(needed);
        // The library that has both answers for them.
        if brought.len() > 1 && scope.ours.contains_key(needed) {
            return None;
        }
        for runtime in brought {
            match runtime == *needed {
                true => drop(ways.insert(runtime.clone(), runtime)),
                false => drop(
                    ways.entry(runtime.clone())
                        .or_insert(format!("{runtime} through {needed}")),
                ),
            }
        }
    }
    let message = format!(
        "/{} loads more than one OpenMP runtime ({}), whose threads and settings then get in each other's way",
        binary.path.display(),
        some_of(ways.values())
    );
    let fix = "build it with the compiler that its dependencies have, or link only their runtime (clang takes -fopenmp=libgomp)";
    (ways.len() > 1).then(|| {
        Rule::TwoOpenmpRuntimes
            .error(loaded.package.name(), binary.name(), message)
            .fix(fix)
    })
}
