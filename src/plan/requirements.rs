//! What a flavor provides, and the faults of one that lacks what it needs.

use super::Build;
use crate::profile::Profiles;
use crate::profile::resolve::{Cause, Resolved, alternatives};
use crate::profile::schema::Project;
use crate::sys::error::{Error, Faults};
use crate::sys::text::{distinct, one_line};

pub(super) fn is_backend(project: &Project, capability: &str) -> bool {
    crate::gpu::built_in().contains(&capability) || project.backend.contains_key(capability)
}

pub(super) fn is_runtime(project: &Project, capability: &str) -> bool {
    capability == "cpu" || is_backend(project, capability)
}

pub(super) fn capabilities(profiles: &Profiles, resolved: &Resolved) -> Vec<String> {
    let mut provides = resolved.all(|it| &it.provides);
    provides.extend(resolved.enabled().map(|it| it.name.to_owned()));
    // A project that never speaks of the CPU runs on it.
    let all = profiles.all_settings();
    let speaks_of_cpu = all.iter().any(|(it, _)| it.has_capability("cpu"));
    if !speaks_of_cpu && !provides.iter().any(|it| is_backend(&profiles.project, it)) {
        provides.push("cpu".to_owned());
    }
    distinct(provides)
}

pub(super) fn describe(capability: &str) -> String {
    match capability {
        "cpu" => "a CPU runtime".to_owned(),
        other => format!("`{other}`"),
    }
}

/// Notes the choice by which a flavor lacks a capability, and hints at one that would give it.
pub(super) fn teach(
    error: Error,
    project: &Project,
    resolved: &Resolved,
    lacking: &str,
    undo: &str,
) -> Error {
    for (axis, values) in &project.axis {
        let mut allowed = values.iter().filter(|(_, it)| it.refused.is_none());
        if let Some((value, _)) = allowed.find(|(_, it)| it.settings.has_capability(lacking)) {
            let chosen = resolved.choices.iter().filter(|it| it.axis == Some(axis));
            let error = chosen.fold(error, note_choice);
            return error.hint(format!("{undo}, or choose `{axis} = \"{value}\"`"));
        }
    }
    match project.feature.contains_key(lacking) {
        true => error.hint(format!("{undo}, or turn on `features.{lacking}`")),
        false => error.hint(undo),
    }
}

fn note_choice(error: Error, choice: &Cause) -> Error {
    let (spelling, place) = (choice.spelling(), choice.key.place());
    error.note(format!("`{spelling}` is set at {place}"))
}

pub(super) fn check(profiles: &Profiles, build: &Build, resolved: &Resolved, faults: &mut Faults) {
    let (project, name) = (&profiles.project, &build.name);
    let file = profiles.flavors[name].1.root();
    let has = |capability: &String| build.provides.contains(capability);
    let chooses = |axis: &String| build.choices.contains_key(axis);
    // Without its choices, all else that is said of a flavor would mislead.
    if !project.axis.keys().all(chooses) {
        return;
    }
    for layer in &resolved.layers {
        for lacking in layer.settings.needs.iter().filter(|it| !has(it)) {
            let needs = describe(lacking);
            let (key, message, undo) = match &layer.cause {
                Some(cause) => {
                    let verb = cause.axis.map_or("turns on", |_| "chooses");
                    let what = cause.spelling();
                    let message = format!("flavor `{name}` {verb} `{what}`, which needs {needs}");
                    (cause.key.clone(), message, format!("remove `{what}`"))
                }
                None => (
                    layer.key.join("needs"),
                    format!("flavor `{name}` needs {needs}"),
                    "remove it from `needs`".to_owned(),
                ),
            };
            let cause = layer.cause.as_ref();
            let feature = cause.and_then(|it| project.feature.get(it.name));
            let notes = feature.and_then(|it| it.part.note.as_deref()).map(one_line);
            let error = notes.into_iter().fold(key.error(message), Error::note);
            faults.add(teach(error, project, resolved, lacking, &undo));
        }
    }
    let first_choice = resolved.choices.first().map_or(&file, |choice| &choice.key);
    let has_runtime = |provides: &[String]| provides.iter().any(|it| is_runtime(project, it));
    if !has_runtime(&build.provides) {
        let error = first_choice.error(format!("flavor `{name}` has no runtime at all"));
        let mut hints = Vec::new();
        for (axis, values) in &project.axis {
            let mut runtimes = values.clone();
            runtimes.retain(|_, it| has_runtime(&it.settings.provides));
            hints.extend((!runtimes.is_empty()).then(|| alternatives(axis, &runtimes)));
        }
        if hints.is_empty() {
            hints.push("`provides = [\"cpu\"]`".to_owned());
        }
        let error = resolved.choices.iter().fold(error, note_choice);
        faults.add(error.hint(format!("choose {}", hints.join(", or "))));
    }
    for (index, rule) in project.rule.iter().enumerate() {
        if rule.refuse.iter().all(has) && !rule.unless.iter().any(has) {
            let what = rule.refuse.join("` with `");
            let place = profiles.document.key(["rule"]).join(index).place();
            let message =
                format!("flavor `{name}` has `{what}`, which the rule at {place} refuses");
            let error = first_choice.error(message).note(one_line(&rule.reason));
            faults.add(error.hint("change one of its choices or features"));
        }
    }
}
