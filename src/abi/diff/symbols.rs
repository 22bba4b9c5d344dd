//! What the dynamic linker sees: libraries, symbols, their versions, kinds and sizes.

use std::collections::{BTreeMap, BTreeSet};

use super::Diff;
use crate::abi::names;
use crate::abi::release::{self, Export, Library, Release, Standing};
use crate::abi::report::{Action, Change, Sonames, Subject, Verdict};
use crate::abi::shape::Shape;
use crate::abi::symbol::{SymbolKind, demangle, is_class_data, qualified_name};

impl<'a> Diff<'a> {
    pub(super) fn find_preserved(&mut self) {
        for (old, new) in &self.pairs {
            let (old, new) = (&self.old.libraries[*old], &self.new.libraries[*new]);
            for export in old.symbols.iter().filter(|export| !export.superseded) {
                let has_successor = new.named(&export.name).iter().any(|it| !it.superseded);
                if has_successor && new.resolve(export).is_some_and(|it| it.superseded) {
                    self.preserved.insert(&export.name);
                }
            }
        }
    }

    pub(super) fn libraries(&mut self) {
        for (old, new) in self.pairs.clone() {
            let (before, after) = (release::soname(old), release::soname(new));
            if before != after {
                let change = Change::new(
                    Verdict::Compatible,
                    Subject::Library,
                    Action::Changed,
                    release::stem(after),
                );
                self.add(change.between(before, after));
            }
            let first = self.report.changes.len();
            self.library(&self.old.libraries[old], &self.new.libraries[new]);
            // Another library's export of the same name has no bearing on these.
            for change in self.report.changes[first..]
                .iter_mut()
                .filter(|it| it.is_break())
            {
                change
                    .sonames
                    .extend((before == after).then(|| before.to_owned()));
            }
        }
        for (key, library) in &self.old.libraries {
            if !self.pairs.iter().any(|(old, _)| old == key) {
                let soname = release::soname(key).to_owned();
                let symbols: Vec<_> = library
                    .symbols
                    .iter()
                    .filter(|it| it.counts())
                    .map(|it| it.name.clone())
                    .collect();
                let verdict = if symbols.is_empty() {
                    Verdict::Compatible
                } else {
                    Verdict::Break
                };
                self.add(
                    Change::new(verdict, Subject::Library, Action::Removed, key).reaching(symbols),
                );
                self.report.libraries.push(Sonames {
                    old: Some(soname),
                    new: None,
                });
            }
        }
        for key in self.new.libraries.keys() {
            if !self.pairs.iter().any(|(_, new)| new == key) {
                let new = Some(release::soname(key).to_owned());
                self.add(Change::new(
                    Verdict::Compatible,
                    Subject::Library,
                    Action::Added,
                    key,
                ));
                self.report.libraries.push(Sonames { old: None, new });
            }
        }
    }

    fn library(&mut self, old: &'a Library, new: &'a Library) {
        let is_new = |it: &&Export| it.counts() && !old.named(&it.name).iter().any(Export::counts);
        let mut added = by_source_name(new.symbols.iter().filter(is_new));
        let mut lost = Vec::new();
        let mut lost_nodes: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
        let mut versioned: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
        for export in &old.symbols {
            // The linker also searches the libraries that this one needs.
            let needed = new
                .needs
                .iter()
                .filter_map(|soname| self.new.libraries.get(soname));
            let moved = || needed.clone().find_map(|library| library.resolve(export));
            let keeps_node = export
                .version
                .as_ref()
                .is_none_or(|it| new.versions.contains(it));
            match new
                .resolve(export)
                .or_else(|| moved().filter(|_| keeps_node))
            {
                None if !export.counts() => self.ignore("leaked_symbols_removed"),
                None => match &export.version {
                    Some(node) if !keeps_node && !new.named(&export.name).is_empty() => {
                        lost_nodes
                            .entry(node)
                            .or_default()
                            .insert(export.name.clone());
                    }
                    _ => lost.push(export),
                },
                Some(_) if !export.counts() => {}
                Some(found) => {
                    self.kind_and_size(export, found);
                    let gained = new
                        .named(&export.name)
                        .iter()
                        .filter_map(|it| it.version.as_ref());
                    let had = |node: &&String| {
                        old.named(&export.name)
                            .iter()
                            .any(|it| it.version.as_ref() == Some(node))
                    };
                    for node in gained.filter(|node| !had(node)) {
                        versioned
                            .entry(node)
                            .or_default()
                            .insert(export.name.clone());
                    }
                }
            }
        }
        for (node, symbols) in lost_nodes {
            let change = Change::new(
                Verdict::Break,
                Subject::SymbolVersion,
                Action::Removed,
                node,
            );
            self.add(
                change
                    .detail("its symbols have another version now, or none")
                    .reaching(symbols),
            );
        }
        for (node, symbols) in versioned {
            let change = Change::new(
                Verdict::Compatible,
                Subject::SymbolVersion,
                Action::Added,
                node,
            );
            self.add(change.reaching(symbols));
        }
        let mut overloads: BTreeMap<Vec<String>, Vec<String>> = BTreeMap::new();
        for (name, exports) in added.iter().filter(|it| !is_class_data(&it.1[0].name)) {
            overloads
                .entry(qualified_name(&exports[0].name))
                .or_default()
                .push(name.clone());
        }
        for (name, exports) in by_source_name(lost.into_iter()) {
            let mut change = describe(self.old, Verdict::Break, Action::Removed, &name, &exports);
            let (export, remaining) = (exports[0], new.named(&exports[0].name));
            // In C++ a new signature is a new symbol.
            let successor = overloads
                .get_mut(&qualified_name(&export.name))
                .filter(|_| !is_class_data(&export.name));
            let successor = successor
                .and_then(Vec::pop)
                .and_then(|name| added.remove_entry(&name));
            if let Some((name, exports)) = successor {
                let successor = describe(self.new, Verdict::Break, Action::Added, &name, &exports);
                (change.header, change.line) = (successor.header, successor.line);
                change.old.get_or_insert(change.name.clone());
                (change.action, change.new) = (Action::Changed, successor.new.or(Some(name)));
                change = change.detail(format!("its symbol {} is gone", export.name));
            } else if !remaining.is_empty() {
                let now: Vec<String> = remaining.iter().map(Export::with_version).collect();
                change.action = Action::Changed;
                change = change
                    .between(export.with_version(), now.join(", "))
                    .detail("its old symbol version is gone");
            }
            self.add(change);
        }
        for (name, exports) in added {
            self.add(describe(
                self.new,
                Verdict::Compatible,
                Action::Added,
                &name,
                &exports,
            ));
        }
    }

    fn kind_and_size(&mut self, old: &'a Export, new: &'a Export) {
        let is_typed = old.kind != SymbolKind::Untyped && new.kind != SymbolKind::Untyped;
        let is_resized = old.kind == new.kind && old.size != new.size;
        if !is_resized && (!is_typed || old.kind == new.kind) {
            return;
        }
        let name = demangle(&old.name);
        // The headers tell more of a vtable than its size does.
        if is_class_data(&old.name)
            && (old.standing, new.standing) == (Standing::Declared, Standing::Declared)
        {
            let class = qualified_name(&old.name).join("::");
            if self.old.api.records.contains_key(&class)
                && self.new.api.records.contains_key(&class)
            {
                return;
            }
        }
        let (before, after) = (kind(old), kind(new));
        let declaration = self.old.api.declarations.get(&old.name);
        let is_text = declaration.is_some_and(|it| {
            matches!(&it.shape, Shape::Array(None, it) if matches!(**it, Shape::Integer { bits: 8, .. }))
        });
        if is_resized && is_text && (names::is_version(&name) || names::is_build_label(&name)) {
            return self.ignore("version_labels");
        }
        let is_cause = |it: &&mut Change| it.is_break() && it.symbols.contains(&old.name);
        match self.report.changes.iter_mut().find(is_cause) {
            Some(cause) => cause.details.insert(
                0,
                format!("the exported `{name}` went from {before} to {after}"),
            ),
            None => {
                let change = describe(self.new, Verdict::Break, Action::Changed, &name, &[new]);
                self.add(change.between(before, after));
            }
        }
    }
}

/// Joins the symbols that the source does not tell apart, such as a constructor's variants.
fn by_source_name<'a>(
    exports: impl Iterator<Item = &'a Export>,
) -> BTreeMap<String, Vec<&'a Export>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for export in exports {
        groups
            .entry(demangle(&export.name))
            .or_default()
            .push(export);
    }
    groups
}

fn describe(
    release: &Release,
    verdict: Verdict,
    action: Action,
    name: &str,
    exports: &[&Export],
) -> Change {
    let subject = match exports[0].kind {
        SymbolKind::Function | SymbolKind::Untyped => Subject::Function,
        SymbolKind::Variable | SymbolKind::ThreadLocal => Subject::Variable,
    };
    let symbols = exports.iter().map(|export| export.name.clone());
    let mut change = Change::new(verdict, subject, action, name).reaching(symbols);
    if let Some(declaration) = exports
        .iter()
        .find_map(|it| release.api.declarations.get(&it.name))
    {
        change = change.at(&declaration.origin);
        let side = if action == Action::Removed {
            &mut change.old
        } else {
            &mut change.new
        };
        *side = Some(declaration.text.clone());
    }
    change
}

fn kind(export: &Export) -> String {
    match export.kind {
        SymbolKind::Function | SymbolKind::Untyped => "a function".to_owned(),
        SymbolKind::Variable => format!("{} bytes", export.size),
        SymbolKind::ThreadLocal => format!("{} thread-local bytes", export.size),
    }
}
