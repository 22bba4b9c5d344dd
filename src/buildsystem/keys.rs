//! Refuses the keys of profiles that the source's build system would ignore.

use super::{ALL, of};
use crate::profile::Profiles;
use crate::sys::error::Faults;

pub fn check(profiles: &Profiles, faults: &mut Faults) {
    let (project, root) = (&profiles.project, profiles.document.root());
    let own = of(project.source.build_system).facts();
    let entries =
        |name: &str, count: usize| Vec::from_iter((0..count).map(|it| root.join(name).join(it)));
    let tables = [
        profiles.all_settings().into_iter().map(|it| it.1).collect(),
        entries("library", project.library.len()),
        entries("program", project.program.len()),
    ];
    for other in ALL.map(|it| it.1.facts()) {
        for (kind, tables) in tables.iter().enumerate() {
            for name in other.keys[kind]
                .iter()
                .filter(|it| !own.keys[kind].contains(it))
            {
                for key in tables
                    .iter()
                    .map(|it| it.join(name))
                    .filter(|it| it.value().is_some())
                {
                    let error = key.error(format!(
                        "`{name}` would be ignored: it is for {}",
                        other.title
                    ));
                    faults.add(error.hint("remove it, or correct `build-system`"));
                }
            }
        }
    }
    if !own.installs && !project.test.is_empty() {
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
