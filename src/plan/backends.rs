//! What the built-in back ends that a flavor provides bring to it: loaders, and a toolchain.

use super::Build;
use crate::gpu::{self, APIS, SYCL};
use crate::profile::resolve::Resolved;
use crate::profile::schema::{Backend, Project};
use crate::sys::text::distinct;

/// Whether the project's own table takes the place of an API that runs through others.
pub(super) fn is_replaced(project: &Project, name: &str) -> bool {
    APIS.get(name).is_some_and(|it| !it.through.is_empty())
        && project
            .backend
            .get(name)
            .is_some_and(Backend::has_own_probe)
}

/// The APIs under which a back end's work counts.
pub(super) fn drivers(project: &Project, name: &str) -> Vec<&'static str> {
    let mut drivers = match is_replaced(project, name) {
        true => gpu::with_drivers(),
        false => gpu::drivers_of(name),
    };
    if let Some(backend) = project.backend.get(name).filter(|it| !it.apis.is_empty()) {
        drivers.retain(|api| backend.apis.iter().any(|it| it == api));
    }
    drivers
}

pub(super) fn apply(project: &Project, build: &mut Build, resolved: &Resolved) {
    let provided = APIS.keys().filter(|it| build.provides.contains(it));
    let provided = provided.filter(|it| !is_replaced(project, it));
    let drivers = distinct(provided.flat_map(|it| drivers(project, it)));
    build
        .depends
        .extend(drivers.iter().filter_map(|it| APIS[*it].loader.clone()));
    build.suggests = distinct(drivers.iter().flat_map(|it| APIS[*it].suggests.clone()));
    if build.provides.iter().any(|it| it == SYCL) {
        add_toolchain(project, build, resolved);
    }
}

/// The profile's own tools win, and its flags come later.
fn add_toolchain(project: &Project, build: &mut Build, resolved: &Resolved) {
    let (api, options) = (&APIS[SYCL], &mut build.options);
    let toolchain = match resolved.last(|it| &it.sycl_toolchain) {
        Some(name) => &api.toolchain[&name],
        None if options.cxx.is_some() || is_replaced(project, SYCL) => return,
        None => &api.toolchain[0],
    };
    options.toolchain = Some(toolchain);
    build.is_outside_main |= toolchain.non_free;
    options.cc.get_or_insert(toolchain.cc.clone());
    options.cxx.get_or_insert(toolchain.cxx.clone());
    options.ar = options.ar.take().or(toolchain.ar.clone());
    let runpath = Vec::from_iter(
        toolchain
            .library_folder
            .iter()
            .map(|it| format!("-Wl,-rpath,{it}")),
    );
    options.cxxflags.splice(..0, api.cxxflags.clone());
    options
        .ldflags
        .splice(..0, [&api.ldflags[..], &runpath].concat());
    options.example_flags.splice(..0, runpath);
    options.example_cxxflags.clone_from(&api.example_cxxflags);
    let all = [&toolchain.packages[..], &toolchain.runtime].concat();
    build.build_depends = distinct([&all[..], &build.build_depends].concat());
    // Its headers are the compiler's.
    build.dev_depends.extend(toolchain.packages.clone());
    build.depends.extend(toolchain.runtime.clone());
}
