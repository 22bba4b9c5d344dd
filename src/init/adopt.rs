//! Carries a hand-written debian/ over into profiles.

use std::collections::BTreeMap;
use std::path::Path;

use deb822_fast::Paragraph;
use indexmap::IndexMap;

use crate::buildsystem::probe::findings::{BUILD_FLAGS, Findings, Settings};
use crate::buildsystem::probe::installed::NO_PACKAGE;
use crate::buildsystem::probe::sorting::{Class, patterns};
use crate::buildsystem::probe::{all_conventions, is_among, matches};
use crate::debian::{MULTIARCH, relation};
use crate::plan::names::names;
use crate::plan::{Plan, RELATION_FIELDS, Role};
use crate::profile::edit::Editor;
use crate::profile::resolve::check_text;
use crate::profile::schema::{Package, PackageRole};
use crate::sys::error::Result;
use crate::sys::text::{fits, one_line, some_of};
use crate::workspace::inventory::{Inventory, Move};

/// What a hand-written debian/ says.
#[derive(Debug)]
pub struct Packaging {
    pub source: Paragraph,
    pub binaries: Vec<Binary>,
    /// What debian/rules would run to configure, and the environment that it would give that.
    pub words: Vec<String>,
    pub environment: String,
    pub multiarch: String,
    /// The targets that debian/rules overrides or extends.
    pub overrides: Vec<String>,
    pub has_tests: bool,
}

#[derive(Debug)]
pub struct Binary {
    pub name: String,
    pub stanza: Paragraph,
    /// The lines of its .install file, and those of other lists that name installed files.
    pub lines: Vec<String>,
    /// Those of the lines that name files of the source tree.
    pub from_source: Vec<String>,
    /// Its further debhelper files, such as .docs, name only files that exist without a build.
    pub is_self_contained: bool,
}

type Heirs<'a> = IndexMap<&'a String, String>;

impl Binary {
    fn takes(&self, path: &str, multiarch: &str) -> bool {
        let path = path.replace(MULTIARCH, multiarch);
        let options = glob::MatchOptions {
            require_literal_separator: true,
            ..glob::MatchOptions::new()
        };
        self.lines.iter().any(|line| {
            let pattern = line.split_whitespace().next().unwrap_or_default();
            let pattern = pattern.replace("${DEB_HOST_MULTIARCH}", multiarch);
            let pattern = pattern.trim_start_matches("debian/tmp").trim_matches('/');
            let mut places = Path::new(&path).ancestors();
            glob::Pattern::new(pattern)
                .is_ok_and(|pattern| places.any(|it| pattern.matches_path_with(it, options)))
        })
    }

    /// What its stanza says beyond what would be generated.
    fn package(&self, is_generated: bool, heirs: &Heirs) -> Package {
        let mut package = Package::default();
        if self.name.ends_with("-doc") || self.name.ends_with("-docs") {
            package.role = PackageRole::Doc;
        }
        let is_ours = |it: &String| {
            let name = name_of(it);
            let is_library = heirs.contains_key(&name) && !name.ends_with("-dev");
            is_among(it, "${misc:Depends} ${shlibs:Depends} ${misc:Pre-Depends}")
                || (is_generated && self.name.ends_with("-dev") && is_library && it.contains("(= "))
        };
        for (field, value) in self.stanza.iter() {
            let is_relation = RELATION_FIELDS
                .iter()
                .any(|it| it.eq_ignore_ascii_case(field));
            let kept = match field.to_lowercase().as_str() {
                "package" | "multi-arch" | "build-profiles" => continue,
                "architecture" if is_among(value, "any all") => continue,
                "section" if is_among(value, "libs libdevel doc") => continue,
                "description" => {
                    let (summary, rest) = value.split_once('\n').unwrap_or((value, ""));
                    let lines = rest
                        .lines()
                        .map(|it| if it.trim() == "." { "" } else { it });
                    let text = Vec::from_iter(lines).join("\n");
                    package.summary = Some(summary.trim().to_owned());
                    package.description = Some(text).filter(|it| !it.is_empty());
                    continue;
                }
                _ if is_relation => {
                    let relations = relation::split(value).into_iter();
                    Vec::from_iter(relations.filter(|it| !is_ours(it))).join(", ")
                }
                _ => one_line(value),
            };
            if !kept.is_empty() {
                package.control.insert(field.to_owned(), kept);
            }
        }
        package
    }
}

impl Packaging {
    /// The folder that debian/rules configures.
    pub fn directory(&self) -> Option<String> {
        let given = self.words.iter().find_map(|word| {
            let (option, folder) = word.split_once('=')?;
            is_among(option, "--sourcedirectory --sourcedir").then(|| folder.trim_matches('/'))
        })?;
        check_text("path", given).is_ok().then(|| given.to_owned())
    }

    /// The options and flags of debian/rules.
    pub fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        let defines = self.words.iter().filter_map(|it| it.strip_prefix("-D"));
        for (name, value) in defines.filter_map(|it| it.split_once('=')) {
            let name = name.split(':').next().unwrap_or(name);
            if !value.contains(['$', '`']) && check_text("word", name).is_ok() {
                settings.define(name, &value.replace(&self.multiarch, MULTIARCH));
            }
        }
        let added = |name| {
            matches(
                &self.environment,
                &format!("(?m)^DEB_{name}_MAINT_APPEND=(.*)"),
            )
        };
        for (list, name) in BUILD_FLAGS {
            let shared = (name != "LDFLAGS").then(|| added("CPPFLAGS"));
            let flags = [shared.unwrap_or_default(), added(name)].concat().join(" ");
            let flags = flags.split_whitespace().map(str::to_owned);
            let flags = Vec::from_iter(flags.filter(|it| check_text("flag", it).is_ok()));
            settings
                .lists
                .extend((!flags.is_empty()).then_some((list, flags)));
        }
        settings
    }

    /// The build dependencies of a field, but for those that the generated control has its own way with.
    fn relations(&self, field: &str) -> Vec<String> {
        let mut relations = relation::split(self.source.get(field).unwrap_or_default());
        let tools = all_conventions().map(|it| it.packages).concat();
        let ours = [&tools[..], &["debhelper", "debhelper-compat", "cdbs"]].concat();
        relations.retain(|it| !ours.iter().any(|pattern| fits(pattern, &name_of(it))));
        relations
    }

    /// What to have at hand for a trial build.
    pub fn build_depends(&self, architecture: &str) -> Result<Vec<String>> {
        let fields = ["Build-Depends", "Build-Depends-Arch"].map(|it| self.relations(it));
        relation::reduce(&fields.concat().join(", "), architecture, &[])
    }

    pub fn carry_source(&self, found: &mut Findings) {
        let generated = "source maintainer standards-version rules-requires-root testsuite";
        for (field, value) in self.source.iter() {
            match field.to_lowercase().as_str() {
                name if is_among(name, generated) => {}
                "priority" if value == "optional" => {}
                "section" if value == "libs" => {}
                "homepage" => found.about.homepage = Some(value.to_owned()),
                name if name.starts_with("build-depends") => {
                    let (mut kept, settings) = (self.relations(field), &mut found.settings);
                    if name != "build-depends-indep" {
                        for name in kept.iter().map(|it| name_of(it)) {
                            settings.build_depends.remove(&name);
                            settings.check_depends.remove(&name);
                        }
                        let plain = kept.extract_if(.., |it| relation::is_plain(it));
                        settings.build_depends.extend(plain);
                    }
                    if !kept.is_empty() {
                        found.control.insert(field.to_owned(), kept.join(", "));
                    }
                }
                _ => drop(found.control.insert(field.to_owned(), one_line(value))),
            }
        }
        if self.has_tests {
            found.hand_written.push("tests/control".to_owned());
            found.note("debian/tests/control stays yours: take it out of `hand-written` for generated tests");
        }
        let is_lost = |it: &&String| !it.starts_with("override_dh_auto_configure");
        let lost = some_of(self.overrides.iter().filter(is_lost));
        if !lost.is_empty() {
            found.note(format!("the old debian/rules also had {lost}: put what you still need into `rules` under [source]"));
        }
    }

    fn holder(&self, path: &str) -> Option<&Binary> {
        (self.binaries.iter()).find(|it| it.takes(path, &self.multiarch))
    }

    /// By an old package's name, the generated one that takes its place.
    fn heirs(&self, found: &mut Findings) -> Heirs<'_> {
        let libraries = found
            .libraries
            .iter()
            .map(|it| names(&it.name, &it.soversion));
        let mut generated = Vec::from_iter(libraries.map(|it| (it.package, it.soname)));
        let link = format!("lib{}.so", found.libraries[0].name);
        generated.push((super::packages::dev(found), link));
        let mut heirs = Heirs::new();
        for (key, file) in generated {
            let by_name = |it: &&Binary| it.name == key || it.name == format!("{key}t64");
            let by_kind = |it: &&Binary| key.ends_with("-dev") && it.name.ends_with("-dev");
            let holder = self.holder(&format!("usr/lib/{MULTIARCH}/{file}"));
            let old = self.binaries.iter().find(by_name).or(holder);
            match old.or(self.binaries.iter().find(by_kind)) {
                Some(old) if !heirs.contains_key(&old.name) => drop(heirs.insert(&old.name, key)),
                _ => found.note(format!("{key} is a new package")),
            }
        }
        heirs
    }

    /// Gives the generated packages their old names and relations, and keeps the other packages.
    pub fn carry_packages(&self, found: &mut Findings) {
        let heirs = self.heirs(found);
        let homes = BTreeMap::from_iter(found.classes().into_iter().map(|(path, class)| {
            let home = self.holder(&path).map(|it| it.name.as_str());
            (path, (class == Class::Taken).then_some("").or(home))
        }));
        found.not_installed = patterns(&homes, &None);
        found.review.retain(|it| !it.starts_with(NO_PACKAGE));
        for old in &self.binaries {
            let (name, heir) = (&old.name, heirs.get(&old.name));
            let mut package = old.package(heir.is_some(), &heirs);
            package.install = patterns(&homes, &Some(name.as_str()));
            let own = old.from_source.iter().map(|it| one_line(it));
            (package.install).extend(own.filter(|it| check_text("pattern", it).is_ok()));
            let needs_build = !old.is_self_contained || !old.lines.is_empty();
            if heir.is_none() && package.install.is_empty() && needs_build {
                found.note(format!(
                    "{name} is gone, since upstream's build installs nothing of it"
                ));
                continue;
            }
            package.rename = heir.filter(|it| *it != name).map(|_| name.clone());
            found.packages.insert(heir.unwrap_or(name).clone(), package);
        }
    }

    /// Adds the old source fields and relations to a recipe's project.toml.
    pub fn carry_into(&self, plan: &Plan, project: &mut Editor) -> Result<()> {
        let mut found = Findings::default();
        self.carry_source(&mut found);
        for (field, value) in found.control {
            if !field.starts_with("Build-Depends") {
                project.set(&["source", "control", &field], value)?;
            }
        }
        let names = self.binaries.iter().map(|it| &it.name);
        let heirs =
            Heirs::from_iter(names.filter_map(|it| Some((it, plan.package(it)?.key.clone()))));
        for old in self
            .binaries
            .iter()
            .filter(|it| heirs.contains_key(&it.name))
        {
            for (field, value) in old.package(true, &heirs).control {
                if RELATION_FIELDS.contains(&field.as_str()) {
                    project.set(&["package", &heirs[&old.name], "control", &field], value)?;
                }
            }
        }
        Ok(())
    }

    /// The moves that a recipe brings: the headers that its flavors share leave the old -dev packages.
    pub fn moves_for(&self, plan: &Plan, version: &str) -> Inventory {
        let mut inventory = Inventory::default();
        let takes_paths = plan.shared_include.as_deref() == Some("usr/include");
        let commons = plan.packages.iter().filter(|it| it.role == Role::CommonDev);
        for common in commons.filter(|_| takes_paths).map(|it| &it.name) {
            let olds = self.binaries.iter().map(|it| &it.name);
            for old in olds.filter(|it| it.ends_with("-dev") && *it != common) {
                let (packages, after) = ((common.clone(), old.clone()), version.to_owned());
                inventory.moves.insert(packages, Move::After(after));
            }
        }
        inventory
    }

    /// debian/inventory as the old packaging would have written it, so that files which move are noticed.
    pub fn inventory(&self, found: &Findings, version: &str) -> Inventory {
        let (mut inventory, paths) = (Inventory::default(), found.installed.keys());
        for (path, old) in paths.filter_map(|it| Some((it, self.holder(it)?))) {
            let contents = inventory.packages.entry(old.name.clone()).or_default();
            version.clone_into(&mut contents.version);
            // debhelper compresses manuals.
            let is_compressed = path.starts_with("usr/share/man/") && !path.ends_with(".gz");
            let suffix = if is_compressed { ".gz" } else { "" };
            contents.files.insert(format!("{path}{suffix}"));
        }
        inventory
    }
}

fn name_of(relation: &str) -> String {
    let mut names = relation::parse(relation).into_iter().flatten();
    names.next().map(|it| it.name).unwrap_or_default()
}
