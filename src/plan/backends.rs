//! What the built-in back ends that a flavor provides bring to it: loaders, drivers and toolchains.

use super::{Build, supply};
use crate::debian::suite::Suite;
use crate::gpu::drivers::Drivers;
use crate::gpu::{self, APIS, Api, SYCL, Toolchain};
use crate::profile::resolve::Resolved;
use crate::profile::schema::Project;
use crate::sys::text::distinct;

/// The APIs under which a back end's work counts.
pub(super) fn apis(project: &Project, name: &str) -> Vec<&'static str> {
    let mut apis = match name == SYCL && project.replaces(name) {
        true => gpu::with_drivers(),
        false => gpu::drivers_of(name),
    };
    if let Some(backend) = project.backend.get(name).filter(|it| !it.apis.is_empty()) {
        apis.retain(|api| backend.apis.iter().any(|it| it == api));
    }
    apis
}

/// Those that its probe asks. Nothing is known of a command's.
pub(super) fn drivers(project: &Project, name: &str) -> Drivers {
    let backend = project.backend.get(name).cloned().unwrap_or_default();
    let probed = backend.probe.as_deref().unwrap_or(name);
    match backend.probe_command.is_empty() && APIS.contains_key(probed) {
        true => Drivers::of(probed, &apis(project, name), backend.vendor.as_deref()),
        false => Drivers::default(),
    }
}

pub(super) fn apply(project: &Project, build: &mut Build, resolved: &Resolved, suite: &Suite) {
    let provided = Vec::from_iter(APIS.iter().filter(|it| build.provides.contains(it.0)));
    let built_in = provided.iter().filter(|it| !project.replaces(it.0));
    for name in distinct(built_in.flat_map(|it| apis(project, it.0))) {
        build.depends.extend(APIS[name].loader.clone());
        build.recommends.extend(APIS[name].recommends.clone());
        build.suggests.extend(APIS[name].suggests.clone());
    }
    for (name, api) in provided {
        let chosen = resolved
            .last(|it| &it.sycl_toolchain)
            .filter(|_| name == SYCL);
        let toolchain = match chosen {
            Some(chosen) => api.toolchain.get(&chosen),
            None if project.replaces(name) || name == SYCL && build.options.cxx.is_some() => None,
            None => api.toolchain.values().next(),
        };
        if let Some(toolchain) = toolchain {
            add_toolchain(build, api, toolchain, suite);
        }
    }
}

/// The profile's own tools win, and its flags come later.
fn add_toolchain(build: &mut Build, api: &Api, toolchain: &'static Toolchain, suite: &Suite) {
    let options = &mut build.options;
    options.toolchains.push(toolchain);
    options.cc = options.cc.take().or(toolchain.cc.clone());
    options.cxx = options.cxx.take().or(toolchain.cxx.clone());
    options.ar = options.ar.take().or(toolchain.ar.clone());
    options.lto = options.lto.or(toolchain.lto);
    for (name, value) in toolchain.env.clone() {
        options.env.entry(name).or_insert(value);
    }
    options.implied_cmake.extend(toolchain.cmake.clone());
    let runpath = toolchain.library_folder.iter();
    let runpath = Vec::from_iter(runpath.map(|it| format!("-Wl,-rpath,{it}")));
    if !options.cxx.as_deref().is_some_and(is_gcc) {
        options.cxxflags.splice(..0, api.cxxflags.clone());
    }
    (options.ldflags).splice(..0, [&api.ldflags[..], &runpath].concat());
    options.example_flags.splice(..0, runpath);

    build.is_outside_main |= toolchain.non_free;
    for name in &toolchain.components {
        supply::add_component(build, name, suite);
    }
    let all = [&toolchain.packages[..], &toolchain.runtime].concat();
    build.build_depends = distinct([&all[..], &build.build_depends].concat());
    build.dev_depends.extend(toolchain.dev.clone());
    build.depends.extend(toolchain.runtime.clone());
}

fn is_gcc(cxx: &str) -> bool {
    (cxx.contains("g++") || cxx.ends_with("c++")) && !cxx.contains("clang")
}
