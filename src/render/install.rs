//! The debhelper files of each package: what it installs, its alternatives and its lintian overrides.

use super::{Tree, dev_files, shipped_builds, shipped_packages};
use crate::buildsystem::Lack;
use crate::debian::MULTIARCH;
use crate::plan::{Build, Plans, Role, STATIC_LIBRARIES, is_installed_path};
use crate::profile::schema::Coinstall;
use crate::sys::text::{distinct, wrap};

fn substituted(text: &str) -> String {
    text.replace(MULTIARCH, "${DEB_HOST_MULTIARCH}")
}

pub(super) fn add(plans: &Plans, tree: &mut Tree) {
    let plan = plans.common();
    let mut left_over = Vec::new();
    for (_, package) in shipped_packages(plans) {
        let name = &package.name;
        let mut lines = match package.role {
            Role::Examples => super::examples::install_lines(plan, name),
            _ => Vec::new(),
        };
        // With the add-on, paths begin in debian/tmp/FLAVOR. Without it, dh_install looks in the source first.
        let (to_source, to_build) = match plans.plain() {
            Some(_) => ("", "debian/tmp/"),
            None if package.is_independent() => ("", ""),
            None => ("../../../", ""),
        };
        for line in &package.install {
            if line.ends_with(STATIC_LIBRARIES) {
                lines.push("# Also lib*.a, where there is one.".to_owned());
            }
            lines.push(match (is_installed_path(line), line.contains(' ')) {
                (true, _) if line.starts_with("usr/") || package.is_verbatim => line.clone(),
                (false, _) if package.is_verbatim => format!("{to_source}{line}"),
                (true, _) => format!("{to_build}{line}"),
                (false, true) => format!("{to_source}{line}"),
                (false, false) => format!("{to_source}{line} usr/share/doc/{name}"),
            });
        }
        if let Some(lacks) = plans.plain() {
            if package.role == Role::Dev
                && !package.is_verbatim
                && plans.typical(0).dev_package.as_ref() == Some(name)
            {
                dev_files::add(plans, lacks, &mut lines, tree);
            }
            let libdir = format!("usr/lib/{MULTIARCH}");
            for line in lines
                .iter_mut()
                .filter(|_| lacks.contains(&Lack::MultiarchLibraries))
            {
                if let Some(name) = line.strip_prefix(&libdir).filter(|it| !it.contains(' ')) {
                    *line = format!("usr/lib{name} {libdir}");
                }
            }
        }
        if !lines.is_empty() || !package.is_verbatim {
            tree.add(
                &format!("{name}.install"),
                substituted(&(lines.join("\n") + "\n")),
            );
        }

        let is_further = package.role.is_further();
        let is_standalone = plan
            .standalone
            .iter()
            .any(|it| Some(&it.name) == package.flavor.as_ref());
        let declared = package
            .install
            .iter()
            .filter(|it| is_further && !is_standalone && is_installed_path(it));
        left_over.extend(declared.filter_map(|line| line.split(' ').next()));

        let overrides = package.lintian.iter().map(|(tag, reason)| {
            let comment: String = wrap(reason, 76)
                .iter()
                .map(|line| format!("# {line}\n"))
                .collect();
            format!("\n{comment}{name}: {tag}\n")
        });
        if !package.lintian.is_empty() {
            tree.add(
                &format!("{name}.lintian-overrides"),
                overrides.collect::<String>(),
            );
        }
    }
    left_over.retain(|_| plan.flavors.len() > 1);
    // Upstream may install a test program too.
    let programs = plan.flavors.iter().flat_map(|it| &it.test_programs);
    let programs = Vec::from_iter(programs.map(|it| format!("usr/bin/{}", it.program)));
    left_over.extend(programs.iter().map(String::as_str));
    if !left_over.is_empty() {
        let lines = distinct(left_over)
            .into_iter()
            .map(|it| format!("debian/tmp/*/{}\n", it.replace(MULTIARCH, "*")));
        tree.add(
            "not-installed",
            format!(
                "# These are packaged from one flavor only, or among the tests.\n{}",
                lines.collect::<String>()
            ),
        );
    }
    if plan.source.coinstall == Coinstall::Alternatives {
        for (_, build) in shipped_builds(plans)
            .into_iter()
            .filter(|(it, _)| *it < plan.flavors.len())
        {
            add_alternatives(build, tree);
        }
    }
    let written = plan
        .system()
        .facts()
        .written_to_source
        .map(|it| format!("|{it}"));
    tree.add(
        "source/options",
        format!(
            "extend-diff-ignore = \"^target/{}\"\n{}",
            written.unwrap_or_default(),
            if plans.has_saved_files {
                super::WITHOUT_SAVED_FILES
            } else {
                ""
            }
        ),
    );
}

/// Written as maintainer scripts, since dh_installalternatives knows no multiarch paths.
fn add_alternatives(build: &Build, tree: &mut Tree) {
    let libdir = format!("/usr/lib/{MULTIARCH}");
    let mut groups: indexmap::IndexMap<&str, Vec<Vec<(String, String)>>> =
        indexmap::IndexMap::new();
    let mut dev_links = Vec::new();
    for library in build.public_libraries() {
        let link = |file: &str| {
            (
                format!("{libdir}/{file}"),
                format!("/{}/{file}", library.folder),
            )
        };
        groups
            .entry(&library.package)
            .or_default()
            .push(vec![link(&library.soname)]);
        let others = library.declared.implements.iter().map(|it| vec![link(it)]);
        groups.entry(&library.package).or_default().extend(others);
        let module = library
            .declared
            .pkg_config
            .as_ref()
            .unwrap_or(&library.name);
        dev_links.push(link(&library.link));
        dev_links.push((
            format!("{libdir}/pkgconfig/{module}.pc"),
            format!("{libdir}/pkgconfig/{}.pc", library.pkg_config),
        ));
    }
    if let Some((library, dev)) = build
        .public_libraries()
        .next()
        .zip(build.dev_package.as_ref())
    {
        let config = |name: &str, kind: &str| {
            format!("{libdir}/cmake/{name}/{}-{kind}.cmake", name.to_lowercase())
        };
        let own = format!("{}-{}", library.name, build.name);
        dev_links.extend(
            ["config", "config-version"].map(|it| (config(&library.name, it), config(&own, it))),
        );
        groups.entry(dev).or_default().push(dev_links);
    }
    for (package, groups) in groups {
        let name = |link: &str| {
            format!(
                "{}-{MULTIARCH}",
                link.rsplit('/').next().unwrap_or_default()
            )
        };
        let (mut install, mut remove) = (String::new(), String::new());
        for links in groups {
            let (link, path) = &links[0];
            install += &format!(
                "    update-alternatives --install {link} {} {path} {}",
                name(link),
                build.priority
            );
            install.extend(
                links[1..].iter().map(|(link, path)| {
                    format!(" \\\n        --slave {link} {} {path}", name(link))
                }),
            );
            install.push('\n');
            remove += &format!("    update-alternatives --remove {} {path}\n", name(link));
        }
        let script = |condition: &str, commands: String| {
            format!("#!/bin/sh\nset -e\n\nif {condition}; then\n{commands}fi\n\n#DEBHELPER#\n")
                .replace(MULTIARCH, "#DEB_HOST_MULTIARCH#")
        };
        tree.add(
            &format!("{package}.postinst"),
            script("[ \"$1\" != triggered ]", install),
        );
        tree.add(
            &format!("{package}.prerm"),
            script("[ \"$1\" = remove ] || [ \"$1\" = deconfigure ]", remove),
        );
    }
}
