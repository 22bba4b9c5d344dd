//! Checks that the names which profiles refer to exist.

use indexmap::IndexSet;

use super::schema::{Coinstall, Flavor, LibraryKind, Settings};
use super::{Key, Profiles};
use crate::gpu::SYCL;
use crate::sys::error::{Faults, Place, suggest};

pub fn check(profiles: &Profiles, faults: &mut Faults) {
    let all = profiles.all_settings();
    check_capabilities(profiles, &all, faults);
    check_libraries(profiles, faults);

    let (project, root) = (&profiles.project, profiles.document.root());
    let built_in = schemars::schema_for!(Flavor).to_value();
    for axis in project.axis.keys() {
        if axis == "features" || !built_in["properties"][axis].is_null() {
            let key = root.join("axis").join(axis);
            let error = key.error(format!("`{axis}` cannot name an axis"));
            faults.add(error.hint("flavors have a key of that name: choose another"));
        }
    }
    let key = |name| root.join("package").join(name).join("flavor");
    let packages = project.package.iter();
    let flavors = packages.map(|(name, it)| (&it.flavor, key(name)));
    let main_key = root.join("source").join("main-flavor");
    for (flavor, key) in flavors.chain([(&project.source.main_flavor, main_key)]) {
        if let Some(name) = flavor
            && !profiles.flavor_names().any(|known| known == name)
        {
            let error = key.error(format!("unknown flavor `{name}`"));
            faults.add(error.hint(suggest(name, profiles.flavor_names())));
        }
    }
    for (index, given) in project.abi.r#override.iter().enumerate() {
        if let Some(fault) = given.read().err().and_then(|mut it| it.faults.pop()) {
            let key = root.join("abi").join("override").join(index);
            let error = key.error(fault.message);
            faults.add(error.hint(fault.hint.unwrap_or_default()));
        }
    }
    for (index, waiver) in project.waiver.iter().enumerate() {
        if waiver.reason.trim().is_empty() {
            let key = root.join("waiver").join(index);
            let error = key.error("a waiver has no reason");
            faults.add(error.hint("say why the finding is accepted"));
        }
    }
}

impl Profiles {
    /// Every table of settings, with those nested in it.
    pub fn all_settings(&self) -> Vec<(&Settings, Key<'_>)> {
        let (project, root) = (&self.project, self.document.root());
        let mut all = vec![(&project.build, root.join("build"))];
        for (axis, values) in &project.axis {
            let key = root.join("axis").join(axis);
            all.extend(values.iter().map(|(id, it)| (&it.settings, key.join(id))));
        }
        for (name, feature) in &project.feature {
            all.push((&feature.part.settings, root.join("feature").join(name)));
        }
        for (index, library) in project.library.iter().enumerate() {
            let key = root.join("library").join(index).join("standalone");
            all.extend(library.standalone.as_ref().map(|it| (it, key)));
        }
        for (index, program) in project.program.iter().enumerate() {
            let key = root.join("program").join(index).join("build");
            all.push((&program.build, key));
        }
        for (flavor, file) in self.flavors.values() {
            all.push((&flavor.settings, file.root()));
        }
        let mut next = 0;
        while let Some((settings, key)) = all.get(next).cloned() {
            for (table, nested) in settings.conditional() {
                let key = key.join(table);
                all.extend(nested.iter().map(|(name, it)| (it, key.join(name))));
            }
            next += 1;
        }
        all
    }

    /// Each suite that a `suite.NAME` or an `unavailable.NAME` names.
    pub fn named_suites(&self) -> Vec<(String, Place)> {
        let (project, root) = (&self.project, self.document.root());
        let mut named = Vec::new();
        for (settings, key) in self.all_settings() {
            let names = settings.suite.keys();
            named.extend(names.map(|it| (it.clone(), key.join("suite").join(it).place())));
        }
        let features = project.feature.iter();
        let mut parts =
            Vec::from_iter(features.map(|(name, it)| (&it.part, root.join("feature").join(name))));
        for (axis, values) in &project.axis {
            let key = root.join("axis").join(axis);
            parts.extend(values.iter().map(|(id, it)| (it, key.join(id))));
        }
        for (part, key) in parts {
            let names = part.unavailable.keys();
            named.extend(names.map(|it| (it.clone(), key.join("unavailable").join(it).place())));
        }
        named
    }
}

fn check_capabilities(profiles: &Profiles, all: &[(&Settings, Key)], faults: &mut Faults) {
    let (project, root) = (&profiles.project, profiles.document.root());
    let provided = all.iter().flat_map(|(settings, _)| &settings.provides);
    let provided = provided.chain(project.feature.keys());
    let mut known: IndexSet<&str> = provided.map(String::as_str).collect();
    known.insert("cpu");

    let mut uses = Vec::from_iter(all.iter().map(|(it, key)| (&it.needs, key.join("needs"))));
    let key = |list: &str, index: usize, name: &str| root.join(list).join(index).join(name);
    for (index, example) in project.example.iter().enumerate() {
        uses.push((&example.run.needs, key("example", index, "needs")));
    }
    for (index, test) in project.test.iter().enumerate() {
        uses.push((&test.run.needs, key("test", index, "needs")));
    }
    for (index, library) in project.library.iter().enumerate() {
        uses.push((&library.needs, key("library", index, "needs")));
    }
    for (index, rule) in project.rule.iter().enumerate() {
        uses.push((&rule.refuse, key("rule", index, "refuse")));
        uses.push((&rule.unless, key("rule", index, "unless")));
    }
    for (names, key) in uses {
        for (index, name) in names.iter().enumerate() {
            if !known.contains(name.as_str()) {
                let error = key.join(index).error(format!("nothing provides `{name}`"));
                faults.add(error.hint(suggest(name, &known)));
            }
        }
    }
    for (name, backend) in &project.backend {
        let key = root.join("backend").join(name);
        let is_built_in = crate::gpu::built_in().contains(&name.as_str());
        if !is_built_in && !backend.has_own_probe() {
            let error = key.error(format!("the back end `{name}` has no way to find a GPU"));
            faults.add(error.hint("add `probe` or `probe-command`"));
        }
        let is_sycl = name == SYCL && !backend.has_own_probe();
        for (own, applies) in [
            ("apis", is_sycl),
            ("cpu-driver", is_sycl || name == "vulkan"),
        ] {
            if !applies && key.join(own).value().is_some() {
                let error = key
                    .join(own)
                    .error("this would be ignored: it is for the built-in `sycl`");
                faults.add(error.hint("move it to a `[backend.sycl]` that names no probe"));
            }
        }
    }
    for (settings, key) in all {
        if !settings.gpu_targets.is_empty() && !settings.gpu_targets_command.is_empty() {
            let error = key
                .join("gpu-targets-command")
                .error("the GPU targets are declared twice");
            faults.add(error.hint("keep this or `gpu-targets`"));
        }
    }
    for (_, key) in all
        .iter()
        .filter(|it| it.0.sycl_toolchain.is_some() && !known.contains(SYCL))
    {
        let error = key
            .join("sycl-toolchain")
            .error("`sycl-toolchain` would be ignored");
        faults.add(error.hint("add `provides = [\"sycl\"]`"));
    }
}

fn check_libraries(profiles: &Profiles, faults: &mut Faults) {
    let (project, root) = (&profiles.project, profiles.document.root());
    let of_kind = |kind| {
        let mut libraries = project.library.iter();
        libraries.any(|it| it.kind == kind && it.standalone.is_none())
    };
    let was_written = root.join("library").value().is_some();
    if was_written && !of_kind(LibraryKind::Public) {
        let error = root.join("library").error("no public library is declared");
        faults.add(error.hint("add a [[library]] with `name` and `soversion`"));
    }
    for (index, library) in project.library.iter().enumerate() {
        let key = root.join("library").join(index);
        let of_plugins = [
            (library.is_set(), "name", "only plugins can be a set"),
            (
                library.required,
                "required",
                "only a plugin can be required",
            ),
        ];
        for (holds, name, message) in of_plugins {
            if holds && library.kind != LibraryKind::Plugin {
                faults.add(
                    key.join(name)
                        .error(message)
                        .hint("add `kind = \"plugin\"`"),
                );
            }
        }
        let is_host = |it: &super::schema::Library| {
            Some(&it.name) == library.beside.as_ref()
                && it.beside.is_none()
                && it.kind == LibraryKind::Public
                && it.standalone.is_none()
        };
        if let Some(name) = library
            .beside
            .as_ref()
            .filter(|_| !project.library.iter().any(is_host))
        {
            let error = key.join("beside").error(format!(
                "`{name}` is no public library with a package of its own"
            ));
            faults.add(error.hint("give the `name` of one"));
        }
        let flavored = library
            .flavor_name
            .as_ref()
            .map(|it| it.replace("{library-name}", "x"));
        if flavored.is_some_and(|it| {
            Some(&it) == library.flavor_name.as_ref() || super::kinds::check("word", &it).is_err()
        }) {
            let error = key
                .join("flavor-name")
                .error("`flavor-name` is no name with `{library-name}` in it");
            faults.add(error.hint("write it as in \"{library-name}_threads\""));
        }
        if !library.implements.is_empty()
            && (project.source.coinstall != Coinstall::Alternatives
                || library.kind != LibraryKind::Public)
        {
            let error = key
                .join("implements")
                .error("only a public library behind alternatives can stand for another");
            faults.add(error.hint("set `coinstall = \"alternatives\"`"));
        }
        if library.is_set() && library.target.is_some() {
            let error = key.join("target").error("a set has no one target");
            faults.add(error.hint("remove it: `name` is matched against the names of the files"));
        }
    }
    if project.source.coinstall == Coinstall::Plugins && !of_kind(LibraryKind::Plugin) {
        let key = root.join("source").join("coinstall");
        let error = key.error("no plugin is declared");
        faults.add(error.hint("add a [[library]] with `kind = \"plugin\"`"));
    }
}
