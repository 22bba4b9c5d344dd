//! The packages of an adopted source are those from before, by files, fields and ABI.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::audit::finding::{Finding, Rule};
use crate::buildsystem::probe::{is_among, pattern, text_of};
use crate::debian::deb::{Deb, Entry, EntryKind};
use crate::debian::symbol::{LINKER_MARKERS, SymbolKind};
use crate::debian::{control, elf, relation};
use crate::plan::{Plan, Plans, RELATION_FIELDS};
use crate::sys::error::Result;
use crate::sys::text::{one_line, some_of};
use crate::sys::{files, signals};
use crate::workspace::{Workspace, adoption};

/// By package and subject, such as a field or a path, the lines that must stay the same.
type Traits = BTreeMap<(String, String), BTreeSet<String>>;

/// What says how a package was built, and not what it is.
const UNCOMPARED_FIELDS: &str = "package version source installed-size build-ids";

fn field_lines(deb: &Deb, plan: &Plan, name: &str, value: &str) -> Vec<String> {
    let is_relation = RELATION_FIELDS
        .iter()
        .any(|it| it.eq_ignore_ascii_case(name));
    if name.ends_with("built-using") {
        return relation::parse(value)
            .concat()
            .into_iter()
            .map(|it| it.name)
            .collect();
    } else if !is_relation {
        return vec![format!("{value:?}")];
    }
    // A lower bound that no profile spells out is of the library that dpkg-shlibdeps has found.
    let own = plan
        .package(&deb.name)
        .into_iter()
        .flat_map(|it| it.relations.values().flatten());
    let spelt = Vec::from_iter(
        own.flat_map(|it| relation::parse(it).concat())
            .map(|it| it.name),
    );
    let bound = pattern(r"([a-z0-9][\w.+-]*)(:\w+)? \(>= [^)]*\)");
    let loosened = bound.replace_all(value, |it: &regex_lite::Captures| {
        match spelt.iter().any(|name| *name == it[1]) {
            true => it[0].to_owned(),
            false => it[1].to_owned(),
        }
    });
    relation::split(&loosened)
}

fn file_lines(entry: &Entry, on_disk: &Path) -> Vec<String> {
    let mut lines = vec![match &entry.kind {
        EntryKind::Link(target) => format!("a link to {}", target.display()),
        kind => format!(
            "a {} of mode {:o}",
            format!("{kind:?}").to_lowercase(),
            entry.mode
        ),
    }];
    let is_interface = entry.path.starts_with("usr/include")
        || entry
            .path
            .extension()
            .is_some_and(|it| it == "pc" || it == "cmake");
    if entry.kind != EntryKind::File {
        return lines;
    } else if is_interface {
        let text = text_of(on_disk);
        lines.extend(text.lines().map(|it| format!("`{}`", one_line(it))));
        lines.push(format!("the checksum {:.8}", files::sha256(text)));
    } else if let Ok(Some(library)) = elf::read(on_disk)
        && let Some(soname) = library.soname
    {
        lines.push(format!("the soname {soname}"));
        for it in library
            .exports
            .iter()
            .filter(|it| !LINKER_MARKERS.contains(&it.name.as_str()))
        {
            let version = String::from_iter(it.version.iter().map(|it| format!("@{it}")));
            let size = (it.kind != SymbolKind::Function).then(|| format!(" of {} bytes", it.size));
            lines.push(format!(
                "the symbol {}{version}{}",
                it.name,
                size.unwrap_or_default()
            ));
        }
    }
    lines
}

fn traits(debs: &[Deb], plan: &Plan) -> Result<Traits> {
    let mut all = Traits::new();
    // A rebuild in the archive has a changelog of its own, and debug information is named by its bytes.
    let is_of_build = pattern(r"/changelog\.Debian\.\w+\.gz$|^usr/lib/debug/\.(build-id|dwz)/");
    let snippet_mark = pattern(r"(?m)^# (Automatically added by|End automatically).*");
    for deb in debs.iter().filter(|it| !it.name.ends_with("-dbgsym")) {
        let source = deb
            .control
            .get("Source")
            .and_then(|it| it.split_once('('))
            .map(|it| it.1.trim_end_matches(')'));
        let unversioned = |text: &str| {
            text.replace(&deb.version, "VERSION")
                .replace(source.unwrap_or("VERSION"), "VERSION")
        };
        let mut add = |subject: &str, lines: Vec<String>| {
            all.insert(
                (deb.name.clone(), subject.to_owned()),
                lines.into_iter().collect(),
            )
        };
        add("", vec!["the package".to_owned()]);
        for (name, value) in control::as_written(&deb.control_files["control"])
            .into_iter()
            .flatten()
        {
            if !is_among(&name.to_lowercase(), UNCOMPARED_FIELDS) {
                add(
                    &name,
                    field_lines(deb, plan, &name.to_lowercase(), &unversioned(&value)),
                );
            }
        }
        for (name, text) in deb
            .control_files
            .iter()
            .filter(|it| !is_among(it.0, "control md5sums"))
        {
            // A symbol that the symbols file lacks gets the version of the build, which we end with `~`.
            let text =
                unversioned(&snippet_mark.replace_all(text, "")).replace("VERSION~", "VERSION");
            let lines = text
                .lines()
                .filter(|it| !it.starts_with('#') && !it.trim().is_empty());
            add(
                &format!("DEBIAN/{name}"),
                lines.map(|it| format!("`{}`", it.trim())).collect(),
            );
        }
        let scratch = files::temporary_dir()?;
        let entries = deb.unpack(scratch.path())?;
        let folders = BTreeSet::from_iter(entries.iter().filter_map(|it| it.path.parent()));
        let is_waived = plan
            .package(&deb.name)
            .is_some_and(|it| !it.lintian.is_empty());
        for entry in entries
            .iter()
            .filter(|it| !folders.contains(it.path.as_path()))
        {
            let path = entry.path.to_string_lossy();
            if !(is_of_build.is_match(&path) || is_waived && path.starts_with("usr/share/lintian/"))
            {
                add(&path, file_lines(entry, &scratch.path().join(&entry.path)));
            }
        }
    }
    Ok(all)
}

/// Each subject that differs, and how.
fn differences(old: &Traits, new: &Traits) -> BTreeMap<(String, String), String> {
    let (none, whole) = (BTreeSet::new(), |key: &(String, String)| {
        (key.0.clone(), String::new())
    });
    let describe = |key: &(String, String)| {
        let (before, after) = (old.get(key).unwrap_or(&none), new.get(key).unwrap_or(&none));
        let parts = [
            ("it had", before.difference(after)),
            ("it now has", after.difference(before)),
        ];
        let parts = parts
            .map(|(verb, lines)| (verb, some_of(lines)))
            .into_iter()
            .filter(|it| !it.1.is_empty());
        match (old.contains_key(key), new.contains_key(key)) {
            (true, false) => Some("it is gone".to_owned()),
            (false, _) => Some("it is new".to_owned()),
            _ => Some(Vec::from_iter(parts.map(|it| format!("{} {}", it.0, it.1))).join("\n"))
                .filter(|it| !it.is_empty()),
        }
    };
    let is_told = |key: &&(String, String)| {
        key.1.is_empty() || old.contains_key(&whole(key)) && new.contains_key(&whole(key))
    };
    let keys = old.keys().chain(new.keys()).filter(is_told);
    keys.filter_map(|key| Some((key.clone(), describe(key)?)))
        .collect()
}

/// The findings, and what the packages were compared with. There is nothing once a build has passed.
pub fn check(
    workspace: &Workspace,
    plans: &Plans,
    profiles: &[String],
    debs: &[Deb],
) -> Result<Option<(String, Vec<Finding>)>> {
    let Some(version) = adoption::unproven() else {
        return Ok(None);
    };
    let plan = plans.on(&workspace.target.host)?;
    let (source, new) = (&plan.source.name, traits(debs, &plan)?);
    let published = adoption::published(&plan.suite, &plan.architecture, source, &version)?;
    let rebuilt =
        || adoption::rebuilt(workspace, plans, profiles).and_then(|it| traits(&it, &plan));
    let (title, old) = match published.is_empty() {
        false => (
            format!("{source} {version} of the archive"),
            traits(&published, &plan),
        ),
        true => ("a build of the old rules".to_owned(), rebuilt()),
    };
    signals::check()?;
    let found = match old {
        Ok(old) => differences(&old, &new),
        Err(error) => {
            let message = format!(
                "the archive lacks {source} {version}, and the old rules do not build here: {}",
                error.message()
            );
            let finding = Rule::AdoptionDifference.error(source, source, message);
            return Ok(Some((
                "nothing".to_owned(),
                vec![finding.fix("install the old build dependencies, and run `debflavor check`")],
            )));
        }
    };
    // The archive's were built with the tools of their day. A recipe is meant to differ.
    let asks_old_rules =
        !found.is_empty() && !published.is_empty() && plan.packages.iter().any(|it| it.is_verbatim);
    let of_adoption = asks_old_rules
        .then(rebuilt)
        .and_then(Result::ok)
        .map(|it| differences(&it, &new));
    signals::check()?;
    let finding = |(key, message): ((String, String), String)| {
        let is_of_tools = of_adoption
            .as_ref()
            .is_some_and(|it| !it.contains_key(&key));
        let subject = format!("{}/{}", key.0, key.1);
        let finding =
            Rule::AdoptionDifference.error(&key.0, subject.trim_end_matches('/'), message);
        match is_of_tools {
            true => finding.warning_if(Some("the old rules give the same on this host")),
            false => finding.fix(format!(
                "have the profiles say what the files in {} did",
                adoption::SAVED
            )),
        }
    };
    Ok(Some((title, found.into_iter().map(finding).collect())))
}
