//! Structs, unions and classes: size, bases, vtable and the way that calls pass them.

use std::collections::BTreeSet;

use super::Diff;
use super::rulings::{Candidates, Ruling};
use super::shapes::Likeness;
use crate::abi::api::{Api, Base, Field, Record, Virtual};
use crate::abi::report::{Action, Change, Subject, Verdict};
use crate::abi::rules::placeholders::tells_extent;
use crate::abi::rules::{Rule, Support};
use crate::abi::shape::Shape;
use crate::abi::unqualified;

/// What differs in one record.
#[derive(Default)]
pub(super) struct Findings {
    pub breaks: Vec<String>,
    /// Breaks that are not certain.
    pub doubts: Vec<String>,
    pub harmless: Vec<String>,
}

impl<'a> Diff<'a> {
    pub(super) fn records(&mut self) {
        let (old, new) = (&self.old.api.records, &self.new.api.records);
        let mut compared = BTreeSet::new();
        let mut guessed = false;
        loop {
            // Comparing one pair can show that the type of a field was renamed, too.
            let pair = |name: &'a String| {
                let renamed = self.renamed_types.get(name.as_str()).copied();
                let mut candidates = [name.as_str()].into_iter().chain(renamed);
                Some((name.as_str(), candidates.find(|it| new.contains_key(*it))?))
            };
            let left = old.keys().filter(|name| !compared.contains(name.as_str()));
            let pairs = Vec::from_iter(left.filter_map(pair));
            if pairs.is_empty() && guessed {
                break;
            } else if pairs.is_empty() {
                self.guess_renames();
                guessed = true;
            }
            for (old, new) in pairs {
                compared.insert(old);
                self.record(old, new);
            }
        }
        let successors: BTreeSet<&str> = self.renamed_types.values().copied().collect();
        for (name, record) in old.iter().filter(|it| it.1.size.is_some()) {
            if !compared.contains(name.as_str()) {
                self.add_presence(Subject::Type, Action::Removed, name, &record.origin);
            }
        }
        for (name, record) in new.iter().filter(|it| it.1.size.is_some()) {
            if !old.contains_key(name) && !successors.contains(name.as_str()) {
                self.add_presence(Subject::Type, Action::Added, name, &record.origin);
            }
        }
    }

    /// Pairs the records that no signature has paired: by a typedef, or by fields and layout.
    fn guess_renames(&mut self) {
        let (old, new) = (&self.old.api.records, &self.new.api.records);
        let taken: BTreeSet<&str> = self.renamed_types.values().copied().collect();
        let mut fresh = Vec::from_iter(new);
        fresh.retain(|it| !old.contains_key(it.0) && !taken.contains(it.0.as_str()));
        for (name, record) in old.iter().filter(|it| !new.contains_key(it.0)) {
            if self.renamed_types.contains_key(name.as_str()) {
                continue;
            }
            let aliases = Vec::from_iter(self.old.api.aliases(name).chain([name]));
            let shares_name = |(other, _): &(&String, &Record)| {
                aliases.iter().any(|alias| {
                    let target = self.new.api.typedefs.get(*alias).map(|it| &it.shape);
                    alias == other || matches!(target, Some(Shape::Record(it)) if it == *other)
                })
            };
            let found = fresh.iter().position(shares_name).or_else(|| {
                fresh.iter().position(|(other, candidate)| {
                    let names = |it: &'a Record| it.fields.iter().map(|field| &field.name);
                    names(record).eq(names(candidate)) && self.same_layout(name, other)
                })
            });
            if let Some(index) = found {
                self.renamed_types.insert(name, fresh.remove(index).0);
            }
        }
    }

    fn record(&mut self, name: &'a str, new_name: &'a str) {
        let (old, new) = (&self.old.api.records[name], &self.new.api.records[new_name]);
        let (Some(old_size), Some(new_size)) = (old.size, new.size) else {
            if new.size.is_some() {
                self.add_presence(Subject::Type, Action::Added, name, &new.origin);
            } else if !old.fields.is_empty()
                && self.new.headers.get(&old.origin.header)
                    == self.old.headers.get(&old.origin.header)
            {
                let why = "it has become opaque, and old programs may still rely on its fields";
                self.report
                    .add_not_checked(format!("the layout of `{name}`"), why);
            }
            return;
        };
        let mut findings = Findings::default();
        let is_rebased = self.has_only_other_bases(old, new);
        if is_rebased {
            let detail = "its bases changed, and all that it holds is in its place";
            findings.harmless.push(detail.to_owned());
        } else if !self.only_follows_its_parts(name, old, new) {
            self.extent(name, old, new, &mut findings);
            // Of another package's type only the size is known.
            if old.origin.header.is_empty() == new.origin.header.is_empty() || old.size != new.size
            {
                self.bases(old, new, &mut findings);
                self.fields(name, old, new, &mut findings);
            }
        }
        if old.is_reversed != new.is_reversed && !self.old.is_format_1 {
            let detail = "the byte order of its scalars changed";
            findings.breaks.push(detail.to_owned());
        }
        if !is_rebased {
            self.vtable(name, old, new, &mut findings);
        }
        if findings.breaks.is_empty() && self.reach.is_passed_by_value(name) {
            self.passing(old, new, &mut findings);
        }
        let verdict = Verdict::of(!findings.breaks.is_empty() || !findings.doubts.is_empty());
        if verdict == Verdict::Compatible && findings.harmless.is_empty() {
            return;
        }
        let outline = |it: &Record, size| format!("{size} bytes, aligned to {}", it.align);
        let mut change = Change::new(verdict, Subject::Type, Action::Changed, name)
            .at(&new.origin)
            .between(outline(old, old_size), outline(new, new_size))
            .certain(!findings.breaks.is_empty());
        change.details = [findings.breaks, findings.doubts, findings.harmless].concat();
        self.add(change.reaching(self.reach.of(name)));
    }

    /// Files some breaks of one subject as the rules have it.
    pub(super) fn weigh(
        &mut self,
        subject: (Subject, &str),
        breaks: Vec<String>,
        rules: Candidates,
        findings: &mut Findings,
    ) {
        match self.rule_on(subject.0, subject.1, &breaks.join("; "), rules) {
            Ruling::SetAside(_) => findings.harmless.extend(breaks),
            Ruling::Doubtful(why) => findings.doubts.extend(breaks.into_iter().chain([why])),
            Ruling::Stands => findings.breaks.extend(breaks),
        }
    }

    /// Its size and alignment, which matter to those who allocate it.
    fn extent(&mut self, name: &str, old: &Record, new: &Record, findings: &mut Findings) {
        let mut breaks = Vec::new();
        if let Some((before, after)) = old.size.zip(new.size).filter(|it| it.0 != it.1) {
            breaks.push(format!("its size went from {before} to {after} bytes"));
        }
        let (before, after) = (old.align, new.align);
        if before != after {
            breaks.push(format!("its alignment went from {before} to {after}"));
        }
        if breaks.is_empty() {
            return;
        }
        let is_held = self.reach.is_part(name)
            || self.reach.is_passed_by_value(name)
            || self.reach.is_variable(name);
        let is_sealed = old.is_sealed && !is_held && !self.inline_words.contains(unqualified(name));
        let rules = [
            (Rule::SelfSized, self.as_self_sized(name, old, new)),
            (Rule::LibraryAllocated, Support::when(is_sealed)),
        ];
        let known = findings.breaks.len();
        self.weigh((Subject::Type, name), breaks, &rules, findings);
        let is_perhaps_the_librarys = !old.origin.header.is_empty()
            && !is_held
            && self.reach.is_handed_out(name)
            && !self.has_constructor(name);
        if is_perhaps_the_librarys && findings.breaks.len() > known {
            findings.doubts.extend(findings.breaks.drain(known..));
            let why = "the library hands it out, and perhaps only the library allocates it";
            findings.doubts.push(why.to_owned());
        }
    }

    /// Whether the old release offers programs a constructor of it.
    fn has_constructor(&self, class: &str) -> bool {
        let (api, prefix) = (&self.old.api, format!("{class}::{}(", unqualified(class)));
        let declared = api.declarations.values().map(|it| &it.text);
        let mut texts = declared.chain(api.inlines.keys());
        texts.any(|it| it.starts_with(&prefix))
    }

    /// Whether its definition is as it was, and it moved only with a part that has its own report.
    fn only_follows_its_parts(&mut self, name: &str, old: &'a Record, new: &'a Record) -> bool {
        let outline = |it: &'a Record| it.fields.iter().map(|field| (&field.name, field.width));
        if !outline(old).eq(outline(new)) || old.bases.len() != new.bases.len() {
            return false;
        }
        let mut follows = false;
        let bases = old.bases.iter().zip(&new.bases);
        let mut parts = Vec::from_iter(bases.map(|(a, b)| (&a.shape, &b.shape)));
        for (old, new) in old.fields.iter().zip(&new.fields) {
            let typedef = old.typedef.as_ref().filter(|_| old.typedef == new.typedef);
            let typedef = typedef.filter(|it| self.broken_typedefs.contains_key(it.as_str()));
            match typedef {
                Some(typedef) => follows |= self.blame_typedef(typedef, &self.reach.of(name)),
                None => parts.push((&old.shape, &new.shape)),
            }
        }
        let parts = parts.into_iter().map(|(a, b)| (a, b, self.likeness(a, b)));
        let parts: Vec<_> = parts.collect();
        let is_its_own = |it| matches!(it, Likeness::Alike | Likeness::Different);
        if parts.iter().any(|it| is_its_own(it.2)) {
            return false;
        }
        for (old, new, likeness) in parts {
            if likeness != Likeness::Same
                && !self.blame_constant(likeness, name, &self.reach.of(name), true)
            {
                return false;
            }
            follows |= likeness != Likeness::Same
                || extent(&self.old.api, old) != extent(&self.new.api, new);
        }
        follows
    }

    /// For a struct that states its own size or version, and has only grown at its end.
    fn as_self_sized(&self, name: &str, old: &Record, new: &Record) -> Support {
        let is_number = |it: &&Field| matches!(it.shape, Shape::Integer { .. });
        let first = old.fields.first().filter(is_number);
        let has_grown = new.size > old.size && new.fields.len() > old.fields.len();
        let is_held = self.reach.is_part(name) || self.reach.is_passed_by_value(name);
        let first = first.filter(|_| has_grown && !is_held);
        first.map_or(Support::None, |it| tells_extent(&it.name))
    }

    /// Whether members have only moved along a line of single inheritance.
    fn has_only_other_bases(&self, old: &'a Record, new: &'a Record) -> bool {
        let before = flattened(&self.old.api, old);
        // A base that is merely renamed holds what it held.
        let stays = |it: &Base| self.new.api.record(&it.shape).is_some();
        let is_regrouped = old.fields.len() != new.fields.len()
            || old.virtuals.len() != new.virtuals.len()
            || old.bases.iter().any(stays);
        old.bases != new.bases
            && is_regrouped
            && (old.size, old.align) == (new.size, new.align)
            && before.is_some()
            && before == flattened(&self.new.api, new)
    }

    fn bases(&mut self, old: &'a Record, new: &'a Record, findings: &mut Findings) {
        let occupying = |api: &Api, record: &'a Record| -> Vec<&'a Base> {
            let occupies = |it: &&Base| it.is_virtual || !is_empty(api, &it.shape, 0);
            record.bases.iter().filter(occupies).collect()
        };
        let (before, after) = (occupying(&self.old.api, old), occupying(&self.new.api, new));
        let matches = before.len() == after.len()
            && before.iter().zip(&after).all(|(old, new)| {
                // Swapped bases may well have the same layout.
                let is_same = match after.iter().any(|it| it.shape == old.shape) {
                    true => old.shape == new.shape,
                    false => self.likeness(&old.shape, &new.shape) <= Likeness::Alike,
                };
                old.is_virtual == new.is_virtual && is_same
            });
        let list = |it: &Record| {
            let names = it.bases.iter().map(|base| {
                let kind = if base.is_virtual { "virtual " } else { "" };
                format!("{kind}{}", base.shape.type_name().unwrap_or_default())
            });
            names.collect::<Vec<_>>().join(", ")
        };
        let detail = format!("its bases went from ({}) to ({})", list(old), list(new));
        if !matches {
            findings.breaks.push(detail);
        } else if old.bases.len() != new.bases.len() {
            findings.harmless.push(detail);
        }
    }

    fn passing(&mut self, old: &'a Record, new: &'a Record, findings: &mut Findings) {
        let holds_non_trivial = |api: &Api, record: &Record| {
            let mut parts = record.parts().filter_map(|it| api.record(it.element()));
            parts.any(|part| part.non_trivial)
        };
        let is_inherited = holds_non_trivial(&self.old.api, old)
            != holds_non_trivial(&self.new.api, new)
            && old.parts().eq(new.parts());
        if old.non_trivial != new.non_trivial && !is_inherited {
            let (before, after) = match new.non_trivial {
                true => ("by value", "by address"),
                false => ("by address", "by value"),
            };
            findings.breaks.push(format!(
                "calls passed it {before} and now pass it {after}, as its copy constructor and destructor demand"
            ));
        } else if !findings.harmless.is_empty()
            && !new.non_trivial
            && self.changes_registers(old, new)
        {
            let detail = "calls pass it in other registers";
            findings.breaks.push(detail.to_owned());
        }
    }
}

/// The fields and virtual methods of a class and its bases, if each base starts where it does.
fn flattened<'a>(api: &'a Api, record: &'a Record) -> Option<(Vec<&'a Field>, Vec<&'a Virtual>)> {
    const MAX_BASES: usize = 32;
    let mut line = vec![record];
    loop {
        match &line[line.len() - 1].bases[..] {
            [] => break,
            [base] if !base.is_virtual && line.len() < MAX_BASES => {
                line.push(api.record(&base.shape)?);
            }
            _ => return None,
        }
    }
    let (mut fields, mut virtuals) = (Vec::new(), Vec::new());
    for class in line.into_iter().rev() {
        // A first vtable pointer goes in front of the base.
        let shifts_base = virtuals.is_empty() && !class.virtuals.is_empty() && !fields.is_empty();
        if shifts_base || class.origin.header.is_empty() {
            return None;
        }
        fields.extend(&class.fields);
        virtuals.extend(&class.virtuals);
    }
    Some((fields, virtuals))
}

/// What a part's named type contributes to the layout around it.
fn extent(api: &Api, shape: &Shape) -> Option<(Option<u64>, u64)> {
    match shape.element() {
        Shape::Record(name) => api.records.get(name).map(|it| (it.size, it.align)),
        Shape::Enum { bits, .. } => Some((None, u64::from(*bits))),
        _ => None,
    }
}

fn is_empty(api: &Api, shape: &Shape, depth: usize) -> bool {
    api.record(shape).is_some_and(|it| {
        it.size == Some(1)
            && it.fields.is_empty()
            && depth < 4
            && it.parts().all(|base| is_empty(api, base, depth + 1))
    })
}
