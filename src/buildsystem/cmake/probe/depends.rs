//! Which Debian packages a trial build used: by the headers that it read, and all that it found and linked.

use super::build::CmakeBuild;
use super::targets::closure;
use super::trace::Lookup;
use crate::buildsystem::probe::depends::{self, AIDS, Names, dependency, foreign_files, packages};
use crate::buildsystem::probe::installed::Installed;
use crate::buildsystem::probe::{file_name, is_among, matches, starts_with_any, text_of};
use crate::debian::contents::Need;
use crate::profile::resolve::check_text;
use crate::sys::error::Result;
use crate::sys::text::some_of;
use crate::sys::tree;

/// The files that the build used, and those that only its tests did.
fn used_files(build: &CmakeBuild) -> [Names; 2] {
    let (trial, mut used) = (&*build.trial, <[Names; 2]>::default());
    let shipped = closure(&build.targets, |it| {
        it.install.is_some() || !it.is_incidental()
    });
    for target in &build.targets {
        let (folder, name) = (&target.paths.build, &target.name);
        let objects = trial.path(&format!("build/{folder}/CMakeFiles/{name}.dir"));
        let used = &mut used[usize::from(!shipped.contains(&target.id))];
        used.extend(depends::included_under(&objects, trial));
        for part in &target.link.command_fragments {
            used.extend(foreign_files(&part.fragment, trial));
        }
    }
    for language in ["Fortran", "ASM_NASM", "CUDA"] {
        let compiler = build.cache.get(&format!("CMAKE_{language}_COMPILER"));
        used[0].extend(compiler.map(|it| it.replace("/f95", "/gfortran")));
    }
    for import in tree::walk(&trial.path("imports"), &|_| false).unwrap_or_default() {
        let folders = matches(
            &import.to_string_lossy(),
            r"(.*dist-packages/.*)/__init__\.",
        );
        used[1].extend(folders.iter().map(|it| format!("/{it}/__init__.py")));
    }
    used
}

pub fn declare(build: &mut CmakeBuild, installed: &Installed) -> Result<()> {
    let (trial, used) = (&*build.trial, used_files(build));
    let mut needed = depends::of_build_and_tests(trial, &used)?;
    let lookups = build.trace.lookups(&build.cache);
    let found = lookups.iter().flat_map(|it| it.found.clone());
    let owners = trial.sysroot.owners(&found.collect())?;
    let of = |lookup: &Lookup| {
        let is_wanted = |it: &&String| lookup.is_required || !starts_with_any(file_name(it), AIDS);
        let wanted = lookup.found.iter().filter(is_wanted);
        Names::from_iter(wanted.filter_map(|it| dependency(owners.get(it)?)))
    };
    let mut idle = Vec::new();
    for lookup in &lookups {
        let is_program = |it: &String| it.contains("/bin/") && !file_name(it).starts_with("pkg");
        let is_needed = |it: &String| it != "pkgconf" && needed.iter().any(|all| all.contains(it));
        let own = of(lookup);
        let is_used = own.iter().any(is_needed) || lookup.found.iter().any(is_program);
        if is_used || !lookup.is_package || lookup.is_required || lookup.name == "PkgConfig" {
            needed[usize::from(lookup.is_for_tests)].extend(own);
        } else if !own.is_empty() && !lookup.is_unmet() {
            idle.push(lookup);
        }
    }

    let mut for_users = depends::of_users(trial, installed)?;
    let is_config = |path: &str| path.ends_with(".cmake") && !file_name(path).starts_with("Find");
    for (_, config) in installed.iter().filter(|it| is_config(it.0)) {
        let text = text_of(config).replace("( ", "(");
        let calls = |call: &str, name: &str| text.contains(&format!("{call}({name}"));
        let sought = lookups.iter().filter(|it| {
            it.is_package && (calls("find_dependency", &it.name) || calls("find_package", &it.name))
        });
        let linked = depends::without_own(linked_libraries(&text), installed);
        let named = sought.flat_map(of).chain(packages(trial, &linked)?);
        for_users.extend(named.filter(|it| it.ends_with("-dev")));
    }
    build.trial.found.settings.dev_depends = for_users;

    // What was found and then not used can go, if CMake gets by without it.
    let disable = |it: &&Lookup| format!("-DCMAKE_DISABLE_FIND_PACKAGE_{}=ON", it.name);
    let without = Vec::from_iter(idle.iter().map(disable));
    if !without.is_empty() && !build.configure(&without)?.is_success {
        for lookup in idle {
            needed[usize::from(lookup.is_for_tests)].extend(of(lookup));
        }
    }
    let absent = lookups.iter().filter(|it| {
        let is_library = it.is_package || matches!(it.missing[..], [Need::Module(_), ..]);
        it.is_unmet() && is_library && !is_among(&it.name.to_lowercase(), AIDS)
    });
    let absent = some_of(Names::from_iter(absent.map(|it| it.name.clone())));
    if !absent.is_empty() {
        build.trial.found.note(format!("upstream looked for {absent} and did without: add what you want of them to `build-depends`"));
    }
    depends::declare(build.trial, needed, &used);
    Ok(())
}

/// The libraries that the targets of an installed config hand on to their users, by path or by file name.
fn linked_libraries(config: &str) -> Names {
    let property =
        r#"(?m)^\s*(?:INTERFACE_LINK|IMPORTED_LINK_INTERFACE)_LIBRARIES\S* "?(.*?)"?\s*$"#;
    let lists = matches(config, property).join(";");
    let files = lists.split(';').filter_map(|item| {
        let item = item.trim_start_matches("\\$<LINK_ONLY:");
        match item
            .strip_prefix("-l")
            .unwrap_or(item)
            .trim_end_matches('>')
        {
            path if path.starts_with('/') => Some(path.to_owned()),
            name => Some(format!("lib{name}.so")).filter(|_| check_text("word", name).is_ok()),
        }
    });
    files.collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_a_config_links_is_read() {
        let config =
            r#"  INTERFACE_LINK_LIBRARIES "/usr/lib/liba.so;b;-lc;D::d;\$<LINK_ONLY:e>;-pthread""#;
        assert_eq!(
            Vec::from_iter(super::linked_libraries(config)),
            ["/usr/lib/liba.so", "libb.so", "libc.so", "libe.so"]
        );
    }
}
