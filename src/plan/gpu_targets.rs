//! Hands a build's GPU targets to its options and to the fields of its packages.

use super::{Build, Package, Role};
use crate::buildsystem::{self, GPU_TARGETS, Options};
use crate::gpu::{self, targets};
use crate::profile::Profiles;
use crate::profile::resolve::Resolved;
use crate::sys::error::Faults;
use crate::sys::text::distinct;

/// As a binary package has it.
pub const FIELD: &str = "Gpu-Targets";
/// What stands for the targets that a command prints.
pub const SUBSTVAR: &str = "${gpu:Targets}";

pub(super) fn apply(
    profiles: &Profiles,
    options: &mut Options,
    resolved: &Resolved,
    faults: &mut Faults,
) {
    let mut declared = None;
    for layer in &resolved.layers {
        let own = layer.settings;
        if !own.gpu_targets_command.is_empty() {
            options.gpu_targets.clear();
            options
                .gpu_targets_command
                .clone_from(&own.gpu_targets_command);
            declared = Some((&layer.key, "gpu-targets-command"));
        } else if !own.gpu_targets.is_empty() {
            options.gpu_targets = distinct([&options.gpu_targets[..], &own.gpu_targets].concat());
            options.gpu_targets_command.clear();
            declared = Some((&layer.key, "gpu-targets"));
        }
    }
    let is_taken = options.values_mut().any(|it| it.contains(GPU_TARGETS));
    let keys = buildsystem::of(profiles.project.source.build_system)
        .facts()
        .keys[0];
    if let Some((table, name)) = declared.filter(|_| !is_taken)
        && !(keys.contains(&"cmake") && hand_to_toolchains(options))
    {
        let hint = "hand them to upstream's option, as in `cmake.GPU_TARGETS = \"{gpu-targets}\"`";
        faults.add(
            table
                .join(name)
                .error(format!("`{name}` would be ignored"))
                .hint(hint),
        );
    }
    if options.gpu_targets_command.is_empty() {
        let joined = options.gpu_targets.join(";");
        for value in options.values_mut() {
            *value = value.replace(GPU_TARGETS, &joined);
        }
    }
    (options.implied_cmake).retain(|name, _| !options.cmake.contains_key(name));
}

/// Tells whether one of them takes any.
fn hand_to_toolchains(options: &mut Options) -> bool {
    let mut is_taken = false;
    for (api, toolchain) in gpu::toolchains().filter(|it| options.toolchains.contains(&it.1)) {
        let own = options
            .gpu_targets
            .iter()
            .filter(|it| targets::may_be_of(api, it));
        let value = match options.gpu_targets_command.is_empty() {
            true => Vec::from_iter(own.map(|it| targets::for_cmake(it))).join(";"),
            false => GPU_TARGETS.to_owned(),
        };
        for name in toolchain.targets.iter().filter(|_| !value.is_empty()) {
            options.implied_cmake.insert(name.clone(), value.clone());
            is_taken = true;
        }
    }
    is_taken
}

/// `build` is the package's own or, if it has none, the main flavor.
pub(super) fn enter(package: &mut Package, build: &Build) {
    let text = match build.options.gpu_targets_command.is_empty() {
        true => build.options.gpu_targets.join(" "),
        false => SUBSTVAR.to_owned(),
    };
    let own = format!("XB-{FIELD}");
    let is_set = package
        .control
        .keys()
        .any(|it| it.eq_ignore_ascii_case(&own));
    if !text.is_empty() && !is_set && matches!(package.role, Role::Library | Role::Plugin) {
        package.control.insert(own, GPU_TARGETS.to_owned());
    }
    for (field, value) in package
        .control
        .iter_mut()
        .filter(|it| it.1.contains(GPU_TARGETS))
    {
        *value = value.replace(GPU_TARGETS, &text);
        let has_prefix = field
            .get(..3)
            .is_some_and(|it| it.eq_ignore_ascii_case("XB-"));
        if has_prefix && !value.is_empty() {
            let reason =
                "It names the GPUs that the package has code for, as no standard field does.";
            let tag = format!("unknown-field *{}*", &field[3..]);
            package.lintian.entry(tag).or_insert(reason.to_owned());
        }
    }
}
