//! The fields of a record: found by name first, and then by place.

use std::collections::{BTreeMap, BTreeSet};

use super::Diff;
use super::records::Findings;
use super::shapes::Likeness;
use crate::abi::api::{Api, Field, Record};
use crate::abi::release::Release;
use crate::abi::report::Subject;
use crate::abi::rules::placeholders::{may_hold_place, surely_holds_place};
use crate::abi::rules::{Rule, Support};
use crate::abi::shape::Shape;

/// Bounds the work on huge arrays, and on a baseline whose records contain themselves.
const MAX_LEAVES: usize = 4096;

/// A scalar at a bit offset, with its width if it is a bit-field.
type Leaf<'a> = (u64, Option<u64>, &'a Shape);

impl<'a> Diff<'a> {
    pub(super) fn fields(
        &mut self,
        owner: &str,
        old: &'a Record,
        new: &'a Record,
        findings: &mut Findings,
    ) {
        if old.fields == new.fields {
            return;
        }
        let by_name = |it: &'a Record| -> BTreeMap<&'a str, &'a Field> {
            it.fields
                .iter()
                .map(|field| (field.name.as_str(), field))
                .collect()
        };
        let (before, after) = (by_name(old), by_name(new));
        let mut fresh: Vec<&Field> = new
            .fields
            .iter()
            .filter(|it| !before.contains_key(it.name.as_str()))
            .collect();
        let newcomers = fresh.clone();
        for field in &old.fields {
            let mut own = Findings::default();
            let now = after.get(field.name.as_str()).copied();
            match now {
                Some(now) => self.field(field, now, &mut own),
                None => {
                    let shares_place = |it: &Field| {
                        it.bit == field.bit
                            && it.width.is_none()
                            && after.contains_key(it.name.as_str())
                    };
                    self.lost_field(
                        field,
                        old.fields.iter().any(shares_place),
                        &mut fresh,
                        &mut own,
                    );
                }
            }
            findings.harmless.append(&mut own.harmless);
            findings.doubts.append(&mut own.doubts);
            if own.breaks.is_empty() {
                continue;
            }
            // It was put to use if a new field lies in it, and what is left of it has at most its name.
            let is_used = || {
                let is_shortened = |it: &Field| {
                    (matches!(field.shape, Shape::Array(..)) || field.width.is_some())
                        && (&it.shape, it.width) != (&field.shape, field.width)
                };
                now.is_none_or(is_shortened)
                    && newcomers.iter().any(|it| covers(self.old, field, it))
            };
            let is_unreachable =
                field.is_private && !self.inline_words.contains(field.name.as_str());
            let name = &field.name;
            let rules = [
                (Rule::PrivateMember, Support::when(is_unreachable)),
                (
                    Rule::Placeholder,
                    Support::of(may_hold_place(name), || {
                        surely_holds_place(name) || is_used()
                    }),
                ),
            ];
            self.weigh(
                (Subject::Field, &format!("{owner}.{name}")),
                own.breaks,
                &rules,
                findings,
            );
        }
        for field in fresh.into_iter().filter(|it| !surely_holds_place(&it.name)) {
            let detail = format!("field `{}` is new at {}", field.name, place(field));
            let is_base = !old.virtuals.is_empty() && !old.is_final && !old.is_sealed;
            if is_base
                && old.size == new.size
                && self.data_end(old).is_some_and(|it| field.bit >= it)
            {
                findings
                    .breaks
                    .push(detail + ", where a program's subclass keeps its own fields");
            } else {
                findings.harmless.push(detail);
            }
        }
    }

    /// Where the padding at the end of an old record begins, in bits.
    fn data_end(&self, record: &Record) -> Option<u64> {
        let last = record.fields.last()?;
        let size = field_bits(self.old, last)?;
        last.bit.checked_add(size)?.checked_next_multiple_of(8)
    }

    /// A field whose name is gone may have been renamed, and is then taken from `fresh`.
    fn lost_field(
        &mut self,
        field: &'a Field,
        is_in_union: bool,
        fresh: &mut Vec<&'a Field>,
        findings: &mut Findings,
    ) {
        let name = &field.name;
        let renamed = fresh.iter().position(|now| {
            (now.bit, now.width) == (field.bit, field.width)
                && surely_holds_place(&now.name) == surely_holds_place(name)
                && self.stored_likeness(field, now) <= Likeness::Alike
        });
        if let Some(index) = renamed {
            let now = fresh.remove(index);
            self.synonyms.insert((name, &now.name));
            self.field(field, now, findings);
        } else if !surely_holds_place(name) && self.is_regrouped(field, fresh) {
            let is_retired = fresh
                .iter()
                .any(|it| surely_holds_place(&it.name) && it.bit == field.bit);
            let fate = if is_retired {
                "reserved"
            } else {
                "part of another"
            };
            findings
                .harmless
                .push(format!("field `{name}` is {fate} now"));
        } else if is_in_union {
            findings
                .harmless
                .push(format!("union member `{name}` is gone"));
        } else if !surely_holds_place(name)
            && fresh
                .iter()
                .any(|it| may_hold_place(&it.name) && covers(self.new, it, field))
        {
            findings
                .doubts
                .push(format!("field `{name}` is reserved now"));
        } else {
            findings
                .breaks
                .push(format!("field `{name}` at {} is gone", place(field)));
        }
    }

    /// As `likeness`, and also for the same bytes under another structure.
    fn stored_likeness(&mut self, old: &'a Field, new: &'a Field) -> Likeness {
        let likeness = self.likeness(&old.shape, &new.shape);
        let pointer = self.old.pointer_bits();
        let is_same_size =
            bits(&self.old.api, &old.shape, pointer) == bits(&self.new.api, &new.shape, pointer);
        let is_array = |it: &Field| matches!(it.shape, Shape::Array(..));
        let is_bytes = |it: &Field| matches!(it.shape.element(), Shape::Integer { bits: 8, .. });
        if likeness != Likeness::Different || !is_same_size {
            return likeness;
        }
        let is_same_storage = match (is_array(old), is_array(new)) {
            (true, true) => is_bytes(old) != is_bytes(new),
            (false, false)
                if old.shape.type_name().is_some() && new.shape.type_name().is_some() =>
            {
                false
            }
            _ => self.is_regrouped(old, &[new]),
        };
        if is_same_storage {
            Likeness::Alike
        } else {
            likeness
        }
    }

    fn field(&mut self, old: &'a Field, new: &'a Field, findings: &mut Findings) {
        let name = &old.name;
        if old.bit != new.bit {
            findings.breaks.push(format!(
                "field `{name}` moved from {} to {}",
                place(old),
                place(new)
            ));
        }
        let typed = |field: &Field| match field.width {
            Some(width) => format!("{}:{width}", field.shape),
            None => field.shape.to_string(),
        };
        let is_signed = |field: &Field| matches!(field.shape, Shape::Integer { signed: true, .. });
        let likeness = match (old.width, new.width) {
            (None, None) => self.stored_likeness(old, new),
            // A bit-field's declared type matters only for its sign.
            (a, b) if a == b && is_signed(old) == is_signed(new) => Likeness::Same,
            _ => Likeness::Different,
        };
        let detail = format!("field `{name}` went from {} to {}", typed(old), typed(new));
        match likeness {
            Likeness::Same => {}
            Likeness::Alike => findings.harmless.push(detail),
            Likeness::Doubtful => findings.doubts.push(detail),
            _ => findings.breaks.push(detail),
        }
    }

    /// Whether each scalar of a field is still in its place, inside fields that are new.
    fn is_regrouped(&mut self, old: &'a Field, fresh: &[&'a Field]) -> bool {
        let pointer = self.old.pointer_bits();
        let before = leaves(&self.old.api, [old].into_iter(), pointer);
        let after = leaves(&self.new.api, fresh.iter().copied(), pointer);
        !before.is_empty()
            && before.iter().all(|(bit, width, shape)| {
                let mut in_place = after.iter().filter(|it| (it.0, it.1) == (*bit, *width));
                in_place.any(|it| self.likeness(shape, it.2) <= Likeness::Alike)
            })
    }

    /// Small records travel in registers, whose kind depends on which words hold only floats.
    pub(super) fn changes_registers(&self, old: &'a Record, new: &'a Record) -> bool {
        let integer_words = |api: &'a Api, record: &'a Record| -> BTreeSet<u64> {
            let leaves = leaves(api, record.fields.iter(), self.old.pointer_bits());
            let integers = leaves
                .into_iter()
                .filter(|it| !matches!(it.2, Shape::Float { .. }));
            integers.map(|it| it.0 / 64).collect()
        };
        old.size.is_some_and(|size| size <= 16)
            && integer_words(&self.old.api, old) != integer_words(&self.new.api, new)
    }
}

fn field_bits(release: &Release, field: &Field) -> Option<u64> {
    let whole = bits(&release.api, &field.shape, release.pointer_bits());
    field.width.or(whole)
}

/// Whether a release's field lies over the start of another.
fn covers(release: &Release, field: &Field, other: &Field) -> bool {
    let bits = field_bits(release, field).unwrap_or(1);
    (field.bit..field.bit.saturating_add(bits)).contains(&other.bit)
}

fn place(field: &Field) -> String {
    match field.width {
        Some(_) => format!("bit {}", field.bit),
        None => format!("byte {}", field.bit / 8),
    }
}

pub(super) fn bits(api: &Api, shape: &Shape, pointer: u32) -> Option<u64> {
    match shape {
        Shape::Integer { bits, .. } | Shape::Float { bits } | Shape::Enum { bits, .. } => {
            Some(u64::from(*bits))
        }
        Shape::Pointer(_) => Some(u64::from(pointer)),
        Shape::Array(length, element) => bits(api, element, pointer)?.checked_mul((*length)?),
        Shape::Record(name) => api.records.get(name)?.size?.checked_mul(8),
        _ => None,
    }
}

fn leaves<'a>(
    api: &'a Api,
    fields: impl Iterator<Item = &'a Field>,
    pointer: u32,
) -> Vec<Leaf<'a>> {
    let mut pending: Vec<Leaf> = fields.map(|it| (it.bit, it.width, &it.shape)).collect();
    let mut leaves = Vec::new();
    for _ in 0..MAX_LEAVES {
        let Some((bit, width, shape)) = pending.pop() else {
            break;
        };
        let record = shape.type_name().and_then(|name| api.records.get(name));
        match (shape, record) {
            (Shape::Record(_), Some(record)) if !record.fields.is_empty() => {
                pending.extend(
                    record
                        .fields
                        .iter()
                        .map(|it| (bit.saturating_add(it.bit), it.width, &it.shape)),
                );
            }
            (Shape::Array(Some(length @ ..=64), element), _) => {
                let step = bits(api, element, pointer).unwrap_or(0);
                pending.extend((0..*length).map(|index| {
                    (
                        bit.saturating_add(step.saturating_mul(index)),
                        None,
                        &**element,
                    )
                }));
            }
            _ => leaves.push((bit, width, shape)),
        }
    }
    [leaves, pending].concat()
}
