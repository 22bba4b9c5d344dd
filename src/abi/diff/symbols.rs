//! What the dynamic linker sees: libraries, symbols, their versions, kinds and sizes.

use std::collections::{BTreeMap, BTreeSet};

use super::Diff;
use super::rulings::Ruling;
use crate::abi::release::{self, Export, Library, Release, Standing};
use crate::abi::report::{Action, Change, Sonames, Subject, Verdict};
use crate::abi::rules::{Rule, Support, labels};
use crate::abi::shape::Shape;
use crate::debian::symbol::{SymbolKind, demangle, is_class_data, qualified_name};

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

    /// The package of an old library, if the new release has one of that name.
    fn lasting_package(&self, key: &str) -> Option<&'a String> {
        let (packages, soname) = (self.old.packages.iter(), release::soname(key));
        let mut holders = packages.filter(|it| it.1.contains(soname)).map(|it| it.0);
        holders.find(|it| self.new.packages.contains_key(*it))
    }

    fn is_still_shipped(&self, key: &str) -> bool {
        let soname = release::soname(key);
        self.new.packages.values().any(|it| it.contains(soname))
    }

    /// Whether an upgrade takes away a soname that programs may need.
    fn vanishes(&self, key: &str) -> bool {
        let is_public = self.old.libraries[key].symbols.iter().any(Export::counts);
        is_public && self.lasting_package(key).is_some() && !self.is_still_shipped(key)
    }

    /// Whether an old library stays on users' machines, beside a successor under another soname.
    pub(super) fn has_moved(&self, key: &str) -> bool {
        let is_renamed =
            |it: &(&str, &str)| it.0 == key && release::soname(it.0) != release::soname(it.1);
        self.pairs.iter().any(is_renamed) && !self.vanishes(key) && !self.is_still_shipped(key)
    }

    pub(super) fn libraries(&mut self) {
        if self.old.wide != self.new.wide && !self.old.is_format_1 {
            let flags = |it: &Release| match it.wide.len() {
                0 => "32-bit times and file offsets".to_owned(),
                _ => Vec::from_iter(it.wide.iter().map(|it| format!("-D{it}=64"))).join(" "),
            };
            let name = "_TIME_BITS, _FILE_OFFSET_BITS";
            let change = Change::compatible(Subject::Macro, Action::Changed, name);
            let detail = "each release's headers were read with the widths that its libraries were built with";
            let change = change.between(flags(self.old), flags(self.new));
            self.add(change.detail(detail));
        }
        for (old, new) in self.pairs.clone() {
            let (before, after) = (release::soname(old), release::soname(new));
            if before != after {
                let (verdict, name) = (Verdict::of(self.vanishes(old)), release::stem(after));
                let mut change = Change::new(verdict, Subject::Library, Action::Changed, name);
                if let Some(package) = self.lasting_package(old).filter(|_| change.is_break()) {
                    change.sonames.insert(before.to_owned());
                    change = change.detail(format!("{package} keeps its name, and no longer has {before}, so no old program starts"));
                }
                self.add(change.between(before, after));
            }
            let is_kept = !self.has_moved(old);
            let first = self.report.changes.len();
            self.library(&self.old.libraries[old], &self.new.libraries[new]);
            // Another library's export of the same name has no bearing on these.
            let changes = self.report.changes[first..].iter_mut();
            for change in changes.filter(|it| it.is_break()) {
                change.sonames.extend(is_kept.then(|| before.to_owned()));
            }
        }
        for (key, library) in &self.old.libraries {
            if !self.pairs.iter().any(|(old, _)| old == key) {
                let old = Some(release::soname(key).to_owned());
                let counted = library.symbols.iter().filter(|it| it.counts());
                let symbols = Vec::from_iter(counted.map(|it| it.name.clone()));
                let verdict = Verdict::of(!symbols.is_empty());
                let change = Change::new(verdict, Subject::Library, Action::Removed, key);
                self.add(change.reaching(symbols));
                self.report.libraries.push(Sonames { old, new: None });
            }
        }
        for key in self.new.libraries.keys() {
            if !self.pairs.iter().any(|(_, new)| new == key) {
                let new = Some(release::soname(key).to_owned());
                self.add(Change::compatible(Subject::Library, Action::Added, key));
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
            let name = &export.name;
            // The linker also searches the libraries that this one needs.
            let mut needed = new.needs.iter().filter_map(|it| self.new.libraries.get(it));
            let node = export.version.as_ref();
            let keeps_node = node.is_none_or(|it| new.versions.contains(it));
            let moved = needed.find_map(|library| library.resolve(export));
            match new.resolve(export).or(moved.filter(|_| keeps_node)) {
                None if !export.counts() => {
                    let change = self.describe(Action::Removed, &demangle(name), &[export]);
                    let what = format!("its symbol {} is gone", export.with_version());
                    if let Ruling::Doubtful(why) =
                        self.rule_on(change.subject, &change.name, &what, &rules_for(export))
                    {
                        self.add(change.certain(false).detail(why));
                    }
                }
                None => match node {
                    Some(node) if !keeps_node && !new.named(name).is_empty() => {
                        lost_nodes.entry(node).or_default().insert(name.clone());
                    }
                    _ => lost.push(export),
                },
                Some(_) if !export.counts() => {}
                Some(found) => {
                    self.kind_and_size(export, found);
                    for node in nodes(new, name).difference(&nodes(old, name)) {
                        versioned.entry(node).or_default().insert(name.clone());
                    }
                }
            }
        }
        for (node, symbols) in lost_nodes {
            let change = Change::lost(Subject::SymbolVersion, node).reaching(symbols);
            self.add(change.detail("its symbols have another version now, or none"));
        }
        for (node, symbols) in versioned {
            let change = Change::compatible(Subject::SymbolVersion, Action::Added, node);
            self.add(change.reaching(symbols));
        }
        let mut overloads: BTreeMap<Vec<String>, Vec<String>> = BTreeMap::new();
        for (name, exports) in added.iter().filter(|it| !is_class_data(&it.1[0].name)) {
            let function = qualified_name(&exports[0].name);
            overloads.entry(function).or_default().push(name.clone());
        }
        for (name, exports) in by_source_name(lost.into_iter()) {
            let mut change = self.describe(Action::Removed, &name, &exports);
            let (export, remaining) = (exports[0], new.named(&exports[0].name));
            // In C++ a new signature is a new symbol.
            if !is_class_data(&export.name)
                && let Some(names) = overloads.get_mut(&qualified_name(&export.name))
                && let Some((name, exports)) = names.pop().and_then(|it| added.remove_entry(&it))
            {
                let successor = self.describe(Action::Added, &name, &exports);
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
            let is_in_unread_c =
                !export.name.starts_with("_Z") && self.old.unread().next().is_some();
            if !is_in_unread_c
                && export.standing == Standing::Unread
                && !export.superseded
                && !self.old.headers.is_empty()
            {
                let why = "no declaration of it could be read, so it may be private";
                change = change.certain(false).detail(why);
            }
            self.add_unless_set_aside(change, &rules_for(export));
        }
        for (name, exports) in added {
            self.add(self.describe(Action::Added, &name, &exports));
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
        let is_label = is_resized && is_text && labels::may_be_label(&name);
        let support = Support::of(is_label, || self.labels.is_sure(&name));
        let is_cause = |it: &&mut Change| it.is_break() && it.symbols.contains(&old.name);
        match self.report.changes.iter_mut().find(is_cause) {
            Some(cause) => {
                cause.certain = Some(true);
                let detail = format!("the exported `{name}` went from {before} to {after}");
                cause.details.insert(0, detail);
            }
            None => {
                let change = self.describe(Action::Changed, &name, &[new]);
                let is_certain = old.standing != Standing::Unread || self.old.headers.is_empty();
                let change = change.between(before, after).certain(is_certain);
                self.add_unless_set_aside(change, &[(Rule::ReleaseLabel, support)]);
            }
        }
    }

    /// What became of the symbols of one function or variable. Only an addition is no break.
    fn describe(&self, action: Action, name: &str, exports: &[&Export]) -> Change {
        let subject = match exports[0].kind {
            SymbolKind::Function | SymbolKind::Untyped => Subject::Function,
            SymbolKind::Variable | SymbolKind::ThreadLocal => Subject::Variable,
        };
        let verdict = Verdict::of(action != Action::Added);
        let mut symbols = exports.iter().map(|export| export.name.clone());
        let mut change = Change::new(verdict, subject, action, name).reaching(symbols.clone());
        let (release, text) = match action {
            Action::Removed => (self.old, &mut change.old),
            _ => (self.new, &mut change.new),
        };
        let Some(declaration) = symbols.find_map(|it| release.api.declarations.get(&it)) else {
            return change;
        };
        *text = Some(declaration.text.clone());
        change.at(&declaration.origin)
    }
}

/// The version nodes that a library has a symbol in.
fn nodes<'a>(library: &'a Library, symbol: &str) -> BTreeSet<&'a str> {
    let exports = library.named(symbol).iter();
    exports.filter_map(|it| it.version.as_deref()).collect()
}

fn rules_for(export: &Export) -> [(Rule, Support); 2] {
    let when = |standing| Support::when(export.standing == standing);
    [
        (Rule::LeakedSymbol, when(Standing::Leaked)),
        (Rule::PrivateMember, when(Standing::Private)),
    ]
}

/// Joins the symbols that the source does not tell apart, such as a constructor's variants.
fn by_source_name<'a>(
    exports: impl Iterator<Item = &'a Export>,
) -> BTreeMap<String, Vec<&'a Export>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for export in exports {
        let name = demangle(&export.name);
        groups.entry(name).or_default().push(export);
    }
    groups
}

fn kind(export: &Export) -> String {
    match export.kind {
        SymbolKind::Function | SymbolKind::Untyped => "a function".to_owned(),
        SymbolKind::Variable => format!("{} bytes", export.size),
        SymbolKind::ThreadLocal => format!("{} thread-local bytes", export.size),
    }
}
