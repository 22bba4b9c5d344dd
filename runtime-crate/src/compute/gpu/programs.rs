//! Builds the kernels of launches, through the caches in memory and on disk.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use super::disk_cache::DiskCache;
use super::modules::{Module, define};
use super::nvidia::sm_90a;
use super::recipe::Launch;
use crate::hal::limit::QUEUES;
use crate::hal::sync::{lock, lock_in_parent_only};
use crate::{Aspect, Context, DeviceInfo, Error, ErrorKind, KernelBundle, Result, verbose};

/// A context forgets its programs when it has this many. Primitives keep their own kernels.
const MAX_PROGRAMS: usize = 1024;

/// Compilers count warnings on stderr. NVIDIA's would apply `-w` to users' later programs too.
const NO_WARNINGS: &str = "#pragma clang diagnostic ignored \"-Weverything\"\n";

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Key {
    module: Module,
    preamble: String,
    operands: usize,
    options: String,
}

impl Key {
    pub fn of(launch: &Launch) -> Self {
        Self {
            module: launch.module,
            preamble: launch.preamble(),
            operands: launch.operand_count(),
            options: launch.options.clone(),
        }
    }
}

/// Each entry has its own lock, so that threads compile different programs at once.
#[derive(Default)]
struct Programs(Mutex<HashMap<Key, Arc<Mutex<Option<KernelBundle>>>>>);

/// Compiles side by side, on as many threads as primula may keep busy.
pub(super) fn bundles(context: &Context, launches: &[&Launch]) -> Vec<Result<KernelBundle>> {
    let programs = context.attachment::<Programs>();
    let is_new = |launch: &&&Launch| !lock(&programs.0).contains_key(&Key::of(launch));
    let helpers = launches
        .iter()
        .filter(is_new)
        .count()
        .min(QUEUES.cores())
        .saturating_sub(1);
    let (next, built) = (
        AtomicUsize::new(0),
        Vec::from_iter(launches.iter().map(|_| OnceLock::new())),
    );
    let work = || {
        let places = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        for place in places.take_while(|&place| place < launches.len()) {
            built[place].get_or_init(|| bundle(context, launches[place]));
        }
    };
    std::thread::scope(|scope| {
        // Compilers recurse deeply. What a thread that cannot start would have built, the others do.
        (0..helpers).for_each(|_| {
            _ = std::thread::Builder::new()
                .stack_size(8 << 20)
                .spawn_scoped(scope, work)
        });
        work();
    });
    built.into_iter().filter_map(OnceLock::into_inner).collect()
}

pub(super) fn bundle(context: &Context, launch: &Launch) -> Result<KernelBundle> {
    let entry = {
        let programs = context.attachment::<Programs>();
        let mut programs = lock(&programs.0);
        if programs.len() >= MAX_PROGRAMS {
            programs.clear();
        }
        programs.entry(Key::of(launch)).or_default().clone()
    };
    let mut entry = lock_in_parent_only(&entry);
    match &*entry {
        Some(bundle) => Ok(bundle.clone()),
        None => Ok(entry.insert(build(context, launch)?).clone()),
    }
}

/// The source and the options for the compiler of a device.
fn source_for(info: &DeviceInfo, launch: &Launch) -> (String, String) {
    let (sub_groups, language) = if info
        .extensions
        .iter()
        .any(|name| name == "cl_intel_subgroups")
    {
        ("1", "")
    } else if !info.aspects.contains(&Aspect::SubGroups) {
        ("0", "")
    } else if info.version.starts_with("OpenCL 2") {
        // Standard sub-groups need a newer language than the one that drivers default to.
        ("HAS_STANDARD_SUB_GROUPS", "-cl-std=CL2.0")
    } else {
        ("HAS_STANDARD_SUB_GROUPS", "-cl-std=CL3.0")
    };
    (
        NO_WARNINGS.to_owned() + &define("SUB_GROUPS", sub_groups) + &launch.source(),
        format!("{} {language}", launch.options),
    )
}

fn build(context: &Context, launch: &Launch) -> Result<KernelBundle> {
    let (device, name) = (context.device(), launch.module.name());
    let (spirv, (source, options)) = match device.has(Aspect::OnlineCompiler) {
        true => (None, source_for(device.info(), launch)),
        false => (Some(shipped_spirv(&name)?), Default::default()),
    };
    let info = device.info();
    let identity = [
        device.backend().name(),
        &info.platform,
        &info.name,
        &info.version,
        &info.driver_version,
        &options,
    ];
    let key = [
        identity.join("\n").as_bytes(),
        b"\n",
        spirv.unwrap_or(source.as_bytes()),
    ]
    .concat();
    let cache = DiskCache::from_environment();
    let stored = cache.as_ref().and_then(|cache| cache.load(&key));
    if let Some(Ok(bundle)) =
        stored.map(|binary| KernelBundle::from_binary(context, &binary, &options))
    {
        verbose::log(format_args!("kernels {name}: loaded from the cache"));
        return Ok(bundle);
    }

    let bundle = match spirv {
        Some(module) => KernelBundle::from_spirv(context, module, &options),
        None if launch.for_sm_90a => sm_90a::build(context, &source, &options),
        None => KernelBundle::from_source(context, &source, &options),
    };
    // Another implementation may well suit this compiler.
    let bundle = bundle.map_err(|error| match error.kind() {
        ErrorKind::Build => Error::unsupported(format!(
            "the driver cannot build the kernels {name}: {error}"
        )),
        _ => error,
    })?;
    verbose::log(format_args!("kernels {name}: compiled"));
    if let Some(cache) = cache
        && let Ok(binary) = bundle.binary()
        && let Err(error) = cache.store(&key, &binary)
    {
        verbose::log(format_args!(
            "kernels {name}: not stored in the cache: {error}"
        ));
    }
    Ok(bundle)
}

fn shipped_spirv(name: &str) -> Result<&'static [u8]> {
    #[cfg(feature = "level-zero")]
    const MODULES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/spirv_modules.rs"));
    #[cfg(not(feature = "level-zero"))]
    const MODULES: &[(&str, &[u8])] = &[];
    let module = MODULES
        .iter()
        .find(|module| module.0 == name)
        .map(|module| module.1);
    module.ok_or_else(|| {
        Error::unsupported(format!(
            "the device has no compiler, and {name} is not shipped as SPIR-V"
        ))
    })
}
