//! Refuses the keys of profiles that the source's build system would ignore.

use super::{ALL, of};
use crate::profile::Profiles;
use crate::sys::error::Faults;
use crate::sys::text::distinct;

pub fn check(profiles: &Profiles, faults: &mut Faults) {
    let (project, root) = (&profiles.project, profiles.document.root());
    let own = of(project.source.build_system).facts();
    let entries =
        |name: &str, count: usize| Vec::from_iter((0..count).map(|it| root.join(name).join(it)));
    let tables = [
        profiles.all_settings().into_iter().map(|it| it.1).collect(),
        entries("library", project.library.len()),
        entries("program", project.program.len()),
        vec![root.join("source")],
    ];
    for (kind, tables) in tables.iter().enumerate() {
        let systems = ALL.map(|it| it.1.facts());
        let names = distinct(systems.iter().flat_map(|it| it.keys[kind]));
        for name in names.into_iter().filter(|it| !own.keys[kind].contains(it)) {
            let heeding = systems.iter().filter(|it| it.keys[kind].contains(name));
            let titles = Vec::from_iter(heeding.map(|it| it.title)).join(", ");
            let keys = tables.iter().map(|it| it.join(name));
            for key in keys.filter(|it| it.value().is_some()) {
                let error = key.error(format!("`{name}` would be ignored: it is for {titles}"));
                faults.add(error.hint("remove it, or correct `build-system`"));
            }
        }
    }
    if own.keys[3].contains(&"configure-script") && project.source.configure_script.is_none() {
        let keys = tables[0].iter().flat_map(|it| {
            ["configure", "configure-args", "check-options"].map(|name| it.join(name))
        });
        for key in keys.filter(|it| it.value().is_some()) {
            let error = key.error("this would be ignored: no script runs before make");
            faults.add(
                error.hint("add `configure-script = \"configure\"` under [source], or use `make`"),
            );
        }
    }
    let skips_folders = own.builds_in_source || !own.is_watched();
    for key in tables[0]
        .iter()
        .map(|it| it.join("leave-out"))
        .filter(|it| !skips_folders && it.value().is_some())
    {
        let error = key.error(format!("`leave-out` is not for {}", own.title));
        faults.add(error.hint("use one of upstream's options, or a patch"));
    }
    if own.hook.is_none() && !project.test.is_empty() {
        let error = root
            .join("test")
            .error(format!("`test` is not for {}", own.title));
        faults.add(error.hint("make it an [[example]], which is compiled where it runs"));
    }
    for (library, key) in project.library.iter().zip(&tables[1]) {
        if !own.installs && library.is_set() {
            let error = key.join("name").error("a crate is one library, and no set");
            faults.add(error.hint("give each plugin a [[library]]"));
        }
        if !own.installs && library.symbol_versions == Some(true) && library.exports.is_empty() {
            let error = key
                .join("symbol-versions")
                .error("a Rust library needs `exports` to have symbol versions");
            faults.add(error.hint("name its API, as in `exports = [\"foo_*\"]`"));
        }
    }
}
