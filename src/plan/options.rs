//! Merges a build's settings into its options, and tells where each came from.

use indexmap::IndexMap;
use serde_json::Value;

use super::Origin;
use crate::buildsystem::{OPTION_TABLES, Options};
use crate::profile::Profiles;
use crate::profile::resolve::{Layer, Resolved, alternatives, mebibytes};
use crate::profile::schema::{Project, Settings};
use crate::sys::error::{Error, Faults};
use crate::sys::text::{distinct, one_line};

pub(super) fn resolve(
    profiles: &Profiles,
    resolved: &Resolved,
    placeholders: &[(&str, String)],
    faults: &mut Faults,
) -> Options {
    let [cmake, meson, configure, make] =
        OPTION_TABLES.map(|it| table_of_options(&profiles.project, it, resolved, faults));
    let memory_per_job = resolved.last(|it| &it.memory_per_job);
    let mut options = Options {
        cmake,
        meson,
        configure,
        make,
        env: IndexMap::from_iter(resolved.settings().flat_map(|it| it.env.clone())),
        configure_args: resolved.last(|it| &it.configure_args).unwrap_or_default(),
        build_args: resolved.all(|it| &it.build_args),
        install_args: resolved.all(|it| &it.install_args),
        check_target: resolved.last(|it| &it.check_target),
        force_flags: resolved.last(|it| &it.force_flags) == Some(true),
        cargo_features: distinct(resolved.all(|it| &it.cargo_features)),
        cargo_default_features: resolved.last(|it| &it.cargo_default_features) != Some(false),
        cc: resolved.last(|it| &it.cc),
        cxx: resolved.last(|it| &it.cxx),
        ar: resolved.last(|it| &it.ar),
        cflags: resolved.all(|it| &it.cflags),
        cxxflags: resolved.all(|it| &it.cxxflags),
        ldflags: resolved.all(|it| &it.ldflags),
        drop_flags: resolved.all(|it| &it.drop_flags),
        leave_out: resolved.all(|it| &it.leave_out),
        rustflags: resolved.all(|it| &it.rustflags),
        example_flags: resolved.all(|it| &it.example_flags),
        lto: resolved.last(|it| &it.lto),
        memory_per_job_mib: memory_per_job.and_then(|it| mebibytes(&it)),
        check: resolved.last(|it| &it.check).unwrap_or(true),
        check_options: distinct(resolved.all(|it| &it.check_options)),
        check_args: resolved.all(|it| &it.check_args),
        ..Options::default()
    };
    for value in options.values_mut() {
        for (placeholder, text) in placeholders {
            *value = value.replace(placeholder, text);
        }
    }
    options
}

fn table_of_options(
    project: &Project,
    table: &str,
    resolved: &Resolved,
    faults: &mut Faults,
) -> IndexMap<String, String> {
    let mut options = IndexMap::new();
    // Upstream may turn a feature on by default.
    for state in resolved.features.iter().filter(|it| !it.on && it.exists) {
        for (name, value) in state.feature.part.settings.options(table) {
            options.extend(
                value
                    .opposite(table)
                    .map(|it| (name.clone(), it.spelled(table))),
            );
        }
    }
    let mut by_axis = IndexMap::new();
    for layer in &resolved.layers {
        for (name, value) in layer.settings.options(table) {
            let value = value.spelled(table);
            match &layer.cause {
                None => drop(faults.keep(check_is_free(project, layer, table, name, &value))),
                Some(cause) if cause.axis.is_some() => {
                    let earlier = by_axis.insert((cause.axis, name), (cause.name, value.clone()));
                    if let Some((other, _)) =
                        earlier.filter(|(by, it)| *by != cause.name && *it != value)
                    {
                        let message =
                            format!("`{other}` and `{}` set `{name}` differently", cause.name);
                        faults.add(cause.key.error(message).hint("choose one of them"));
                    }
                }
                Some(_) => {}
            }
            options.insert(name.clone(), value);
        }
    }
    options
}

/// Setting an axis's or a feature's option directly would slip past its needs and its reasons.
fn check_is_free(
    project: &Project,
    layer: &Layer,
    table: &str,
    name: &str,
    value: &str,
) -> Result<(), Error> {
    let bare = |name: &'_ str| {
        let mut prefixes = project.source.option_prefixes.iter();
        let rest = prefixes.find_map(|it| name.strip_prefix(it.as_str()));
        rest.unwrap_or(name).to_owned()
    };
    let value_in = |settings: &Settings| {
        let found = settings
            .options(table)
            .iter()
            .find(|it| bare(it.0) == bare(name));
        found.map(|(_, value)| value.spelled(table))
    };
    let is_base = std::ptr::eq(layer.settings, &project.build);
    let key = layer.key.join(table).join(name);
    for (axis, values) in &project.axis {
        // What only some values set may have a default in [build].
        let found = Vec::from_iter(values.values().map(|it| value_in(&it.settings)));
        let setters = found.iter().flatten().count();
        if setters == 0 || (setters < values.len() && is_base) {
            continue;
        }
        let same = |it: Option<&String>| it.is_some_and(|it| it.eq_ignore_ascii_case(value));
        let mut error = key.error(format!("`{name}` belongs to the axis `{axis}`"));
        if let Some(((meant, part), _)) = values.iter().zip(&found).find(|it| same(it.1.as_ref())) {
            let Some(why) = &part.refused else {
                return Err(error.hint(format!("write `{axis} = \"{meant}\"` instead")));
            };
            error = error.note(format!("`{meant}` is refused: {}", one_line(why)));
        }
        return Err(error.hint(format!("write {} instead", alternatives(axis, values))));
    }
    let mut features = project.feature.iter();
    match features.find(|(_, it)| value_in(&it.part.settings).is_some()) {
        Some((feature, it)) if !is_base || it.experimental => {
            let error = key.error(format!("`{name}` belongs to the feature `{feature}`"));
            let notes = it.part.refused.iter().chain(&it.part.note);
            let error = notes.fold(error, |error, it| error.note(one_line(it)));
            let how = match it.experimental {
                true => "\"the reason\"",
                false => "true",
            };
            Err(error.hint(format!("remove it, or write `features.{feature} = {how}`")))
        }
        _ => Ok(()),
    }
}

pub(super) fn origins(resolved: &Resolved) -> Vec<Origin> {
    let structure: [&[&str]; 4] = [
        &["arch", "suite", "upstream"],
        &["default", "since", "before", "unavailable", "refused"],
        &["note", "experimental", "symbols", "headers"],
        &["format", "inherits", "abstract"],
    ];
    let is_structure = |name: &str| structure.iter().any(|it| it.contains(&name));
    const NOT_INHERITED: [&str; 3] = ["library-name", "soversion", "summary"];
    let applied = resolved.layers.iter().map(|layer| {
        let cause = layer.cause.as_ref();
        let note = cause.map(|it| format!("through `{}` at {}", it.spelling(), it.key.place()));
        (&layer.key, note, true)
    });
    let left_out = resolved.left_out.iter();
    let left_out = left_out.map(|(key, why)| (key, Some(why.clone()), false));
    let own_file = resolved.lineage.last().map(|(_, file)| file.place().file);

    let mut origins: Vec<Origin> = Vec::new();
    let mut latest: IndexMap<String, usize> = IndexMap::new();
    for (table, note, applies) in applied.chain(left_out) {
        let entries = table.value().and_then(Value::as_object).into_iter();
        for (name, value) in entries.flatten().filter(|(name, _)| !is_structure(name)) {
            let key = table.join(name);
            if NOT_INHERITED.contains(&name.as_str()) && Some(key.place().file) != own_file {
                continue;
            }
            let leaves = match value {
                Value::Object(map) => {
                    let leaf = |(it, value)| (format!("{name}.{it}"), key.join(it), value);
                    map.iter().map(leaf).collect()
                }
                _ => vec![(name.clone(), key, value)],
            };
            for (name, key, value) in leaves {
                let origin = key.place().to_string();
                let is_choice = resolved.choices.iter().any(|it| it.axis == Some(&name));
                let replaces = applies && (!value.is_array() || is_choice || name.contains('.'));
                if replaces && let Some(earlier) = latest.insert(name.clone(), origins.len()) {
                    origins[earlier].applies = false;
                    origins[earlier].note = Some(format!("replaced at {origin}"));
                }
                origins.push(Origin {
                    key: name,
                    value: value.clone(),
                    origin,
                    note: note.clone(),
                    applies,
                });
            }
        }
    }
    origins
}
