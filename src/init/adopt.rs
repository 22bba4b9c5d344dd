//! Carries a hand-written debian/ over into profiles.

use std::collections::BTreeMap;

use deb822_fast::Paragraph;
use indexmap::IndexMap;

use super::sorting::{self, Class, Content};
use super::{Settings, Survey, layout};
use crate::debian::{MULTIARCH, relation};
use crate::plan::names::names;
use crate::plan::{Plan, RELATION_FIELDS, Role};
use crate::profile::resolve::check_text;
use crate::profile::schema::{Package, PackageRole};
use crate::sys::text::{one_line, some_of};
use crate::workspace::inventory::{Inventory, Move};

/// What a hand-written debian/ says.
#[derive(Debug)]
pub struct Packaging {
    pub source: Paragraph,
    pub binaries: Vec<Binary>,
    /// What debian/rules would run to configure, and the environment that it would give that.
    pub commands: String,
    pub environment: BTreeMap<String, String>,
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

impl Binary {
    fn takes(&self, path: &str, multiarch: &str) -> bool {
        let path = path.replace(MULTIARCH, multiarch);
        let options = glob::MatchOptions {
            require_literal_separator: true,
            ..glob::MatchOptions::new()
        };
        self.lines
            .iter()
            .filter_map(|it| it.split_whitespace().next())
            .any(|pattern| {
                let pattern = pattern.replace("${DEB_HOST_MULTIARCH}", multiarch);
                let pattern =
                    glob::Pattern::new(pattern.trim_start_matches("debian/tmp").trim_matches('/'));
                pattern.is_ok_and(|pattern| {
                    std::path::Path::new(&path)
                        .ancestors()
                        .any(|it| pattern.matches_path_with(it, options))
                })
            })
    }

    fn role(&self) -> PackageRole {
        match self.name.rsplit('-').next() {
            Some("doc" | "docs") => PackageRole::Doc,
            _ => PackageRole::Tools,
        }
    }
}

impl Packaging {
    /// The folder that debian/rules configures.
    pub fn directory(&self) -> Option<String> {
        let words = self.words();
        let given = words.iter().find_map(|it| {
            it.strip_prefix("--sourcedirectory=")
                .or(it.strip_prefix("--sourcedir="))
        });
        given
            .map(|it| it.trim_matches('/').to_owned())
            .filter(|it| check_text("path", it).is_ok())
    }

    fn words(&self) -> Vec<String> {
        let commands = self.commands.replace("\\\n", " ");
        commands
            .lines()
            .flat_map(|line| shlex::split(line).unwrap_or_default())
            .collect()
    }

    /// The options and flags of debian/rules, and the build dependencies that hold everywhere.
    pub fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        for (name, value) in self
            .words()
            .iter()
            .filter_map(|it| it.strip_prefix("-D")?.split_once('='))
        {
            let name = name.split(':').next().unwrap_or(name);
            if !value.contains(['$', '`']) && check_text("word", name).is_ok() {
                settings.cmake.shift_remove(name);
                settings.propose(name, &value.replace(&self.multiarch, MULTIARCH), "");
            }
        }
        let flags = |name: &str| {
            let added = ["CPPFLAGS", name]
                .map(|it| self.environment.get(&format!("DEB_{it}_MAINT_APPEND")));
            let words = added
                .into_iter()
                .skip(usize::from(name == "LDFLAGS"))
                .flatten()
                .flat_map(|it| it.split_whitespace());
            words
                .filter(|it| check_text("flag", it).is_ok())
                .map(str::to_owned)
                .collect()
        };
        (settings.cflags, settings.cxxflags, settings.ldflags) =
            (flags("CFLAGS"), flags("CXXFLAGS"), flags("LDFLAGS"));
        settings
    }

    /// The build dependencies of a field, but for those that the generated control has its own way with.
    fn relations(&self, field: &str) -> Vec<String> {
        let mut relations = relation::split(self.source.get(field).unwrap_or_default());
        let ours = [
            "debhelper",
            "debhelper-compat",
            "cmake",
            "cdbs",
            "dh-cargo",
            "cargo",
            "rustc",
            "cargo-c",
        ];
        relations.retain(|it| !ours.contains(&name_of(it)) && !it.starts_with("librust-"));
        relations
    }

    /// What to have at hand for a trial build.
    pub fn build_depends(&self) -> Vec<String> {
        [
            self.relations("Build-Depends"),
            self.relations("Build-Depends-Arch"),
        ]
        .concat()
    }

    pub fn carry_source(&self, survey: &mut Survey) {
        for (field, value) in self.source.iter() {
            match field.to_lowercase().as_str() {
                "source"
                | "maintainer"
                | "standards-version"
                | "rules-requires-root"
                | "testsuite" => {}
                "priority" if value == "optional" => {}
                "section" if value == "libs" => {}
                "homepage" => survey.about.homepage = Some(value.to_owned()),
                name if name.starts_with("build-depends") => {
                    let mut kept = self.relations(field);
                    if name != "build-depends-indep" {
                        let is_plain = |it: &String| check_text("relation", it).is_ok();
                        let settings = &mut survey.settings;
                        for relation in &kept {
                            let name = name_of(relation);
                            settings.build_depends.remove(name);
                            settings.check_depends.remove(name);
                        }
                        settings
                            .build_depends
                            .extend(kept.extract_if(.., |it| is_plain(it)));
                    }
                    survey
                        .control
                        .extend((!kept.is_empty()).then(|| (field.to_owned(), kept.join(", "))));
                }
                _ => drop(survey.control.insert(field.to_owned(), one_line(value))),
            }
        }
        survey
            .hand_written
            .extend(self.has_tests.then(|| "tests/control".to_owned()));
        if self.has_tests {
            survey.review.push("debian/tests/control stays yours: take it out of `hand-written` for generated tests".to_owned());
        }
        let lost = self
            .overrides
            .iter()
            .filter(|it| !it.starts_with("override_dh_auto_configure"));
        if lost.clone().next().is_some() {
            survey.review.push(format!("the old debian/rules also had {}: put what you still need into `rules` under [source]", some_of(lost)));
        }
    }

    fn holder(&self, path: &str) -> Option<&Binary> {
        self.binaries
            .iter()
            .find(|it| it.takes(path, &self.multiarch))
    }

    /// Gives the generated packages their old names and relations, and keeps the other packages.
    pub fn carry_packages(&self, files: &BTreeMap<String, Content>, survey: &mut Survey) {
        let classes = layout::classes(files, survey);
        let (_, dev) = layout::main_packages(survey);
        // By an old package's name, the generated one that takes its place.
        let mut heirs: IndexMap<&str, String> = IndexMap::new();
        let libdir = format!("usr/lib/{MULTIARCH}");
        let libraries = survey
            .libraries
            .iter()
            .map(|it| names(&it.name, &it.soversion));
        let mut generated: Vec<(String, String)> = libraries
            .map(|it| (it.package, format!("{libdir}/{}", it.soname)))
            .collect();
        generated.push((dev, format!("{libdir}/lib{}.so", survey.libraries[0].name)));
        for (key, file) in generated {
            let by_name = |it: &&Binary| it.name == key || it.name == format!("{key}t64");
            let only_dev = || {
                self.binaries
                    .iter()
                    .find(|it| key.ends_with("-dev") && it.name.ends_with("-dev"))
            };
            match self
                .binaries
                .iter()
                .find(by_name)
                .or(self.holder(&file))
                .or_else(only_dev)
            {
                Some(old) if !heirs.contains_key(old.name.as_str()) => {
                    drop(heirs.insert(&old.name, key))
                }
                _ => survey.review.push(format!("{key} is a new package")),
            }
        }

        let homes: BTreeMap<String, Option<&str>> = classes
            .iter()
            .map(|(path, class)| {
                let home = self.holder(path).map(|it| it.name.as_str());
                (
                    path.clone(),
                    if *class == Class::Taken {
                        Some("")
                    } else {
                        home
                    },
                )
            })
            .collect();
        survey.not_installed = sorting::patterns(&homes, &None);
        survey.packages.clear();
        survey
            .review
            .retain(|it| !it.starts_with("no package fits"));
        for old in &self.binaries {
            let heir = heirs.get(old.name.as_str());
            let mut package = Package {
                role: old.role(),
                ..Package::default()
            };
            package.install = sorting::patterns(&homes, &Some(old.name.as_str()));
            package.install.extend(
                old.from_source
                    .iter()
                    .map(|it| one_line(it))
                    .filter(|it| check_text("pattern", it).is_ok()),
            );
            if heir.is_none()
                && package.install.is_empty()
                && !(old.is_self_contained && old.lines.is_empty())
            {
                survey.review.push(format!(
                    "{} is gone, since upstream's build installs nothing of it",
                    old.name
                ));
                continue;
            }
            package.rename = heir.filter(|it| **it != old.name).map(|_| old.name.clone());
            self.carry_fields(old, heir.is_some(), &heirs, &mut package);
            survey
                .packages
                .insert(heir.unwrap_or(&old.name).clone(), package);
        }
    }

    fn carry_fields(
        &self,
        old: &Binary,
        is_generated: bool,
        heirs: &IndexMap<&str, String>,
        package: &mut Package,
    ) {
        for (field, value) in old.stanza.iter() {
            let kept = match field.to_lowercase().as_str() {
                "package" | "multi-arch" | "build-profiles" => continue,
                "architecture" if ["any", "all"].contains(&value) => continue,
                "section" if ["libs", "libdevel", "doc"].contains(&value) => continue,
                "description" => {
                    let (summary, rest) = value.split_once('\n').unwrap_or((value, ""));
                    let lines: Vec<&str> = rest
                        .lines()
                        .map(|it| if it.trim() == "." { "" } else { it })
                        .collect();
                    package.summary = Some(summary.trim().to_owned());
                    package.description = Some(lines.join("\n")).filter(|it| !it.is_empty());
                    continue;
                }
                name if RELATION_FIELDS
                    .iter()
                    .any(|it| it.eq_ignore_ascii_case(name)) =>
                {
                    let is_ours = |it: &String| {
                        let is_exact = |name: &&str| {
                            name_of(it) == *name && it.contains("(= ") && !name.ends_with("-dev")
                        };
                        [
                            "${misc:Depends}",
                            "${shlibs:Depends}",
                            "${misc:Pre-Depends}",
                        ]
                        .contains(&it.as_str())
                            || (is_generated
                                && old.name.ends_with("-dev")
                                && heirs.keys().any(is_exact))
                    };
                    relation::split(value)
                        .into_iter()
                        .filter(|it| !is_ours(it))
                        .collect::<Vec<_>>()
                        .join(", ")
                }
                _ => one_line(value),
            };
            package
                .control
                .extend((!kept.is_empty()).then(|| (field.to_owned(), kept)));
        }
    }

    /// The keys that add the old source fields and relations to a recipe's project.toml.
    pub fn keys_for(&self, plan: &Plan) -> Vec<(Vec<String>, String)> {
        let mut survey = Survey::default();
        self.carry_source(&mut survey);
        let key = |parts: &[&str]| parts.iter().map(|it| (*it).to_owned()).collect();
        let fields = survey
            .control
            .into_iter()
            .filter(|(field, _)| !field.starts_with("Build-Depends"));
        let mut keys: Vec<_> = fields
            .map(|(field, value)| (key(&["source", "control", &field]), value))
            .collect();
        let heirs = self
            .binaries
            .iter()
            .filter_map(|it| Some((it.name.as_str(), plan.package(&it.name)?.key.clone())));
        let heirs: IndexMap<&str, String> = heirs.collect();
        for old in self
            .binaries
            .iter()
            .filter(|it| heirs.contains_key(it.name.as_str()))
        {
            let mut package = Package::default();
            self.carry_fields(old, true, &heirs, &mut package);
            let relations = package
                .control
                .into_iter()
                .filter(|(field, _)| RELATION_FIELDS.contains(&field.as_str()));
            keys.extend(relations.map(|(field, value)| {
                (
                    key(&["package", &heirs[old.name.as_str()], "control", &field]),
                    value,
                )
            }));
        }
        keys
    }

    /// The moves that a recipe brings: the headers that its flavors share leave the old -dev packages.
    pub fn moves_for(&self, plan: &Plan, version: &str) -> Inventory {
        let mut inventory = Inventory::default();
        let takes_paths = plan.shared_include.as_deref() == Some("usr/include");
        for common in plan
            .packages
            .iter()
            .filter(|it| it.role == Role::CommonDev && takes_paths)
        {
            let olds = self
                .binaries
                .iter()
                .filter(|it| it.name.ends_with("-dev") && it.name != common.name);
            inventory.moves.extend(olds.map(|old| {
                (
                    (common.name.clone(), old.name.clone()),
                    Move::After(version.to_owned()),
                )
            }));
        }
        inventory
    }

    /// debian/inventory as the old packaging would have written it, so that files which move are noticed.
    pub fn inventory(&self, installed: &[String], version: &str) -> Inventory {
        let mut inventory = Inventory::default();
        for (path, old) in installed
            .iter()
            .filter_map(|it| Some((it, self.holder(it)?)))
        {
            let contents = inventory.packages.entry(old.name.clone()).or_default();
            version.clone_into(&mut contents.version);
            // debhelper compresses manuals.
            let suffix = if path.starts_with("usr/share/man/") && !path.ends_with(".gz") {
                ".gz"
            } else {
                ""
            };
            contents.files.insert(format!("{path}{suffix}"));
        }
        inventory
    }
}

fn name_of(relation: &str) -> &str {
    relation.split([' ', '(', ':']).next().unwrap_or_default()
}
