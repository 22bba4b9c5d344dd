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
        let by_name =
            |it: &'a Record| BTreeMap::from_iter(it.fields.iter().map(|it| (&it.name, it)));
        let (before, after) = (by_name(old), by_name(new));
        let mut fresh = Vec::from_iter(&new.fields);
        fresh.retain(|it| !before.contains_key(&it.name));
        let newcomers = fresh.clone();
        for field in &old.fields {
            let mut own = Findings::default();
            let now = after.get(&field.name).copied();
            match now {
                Some(now) => self.field(field, now, &mut own),
                None => {
                    let is_in_union = old.fields.iter().any(|it| {
                        it.bit == field.bit && it.width.is_none() && after.contains_key(&it.name)
                    });
                    self.lost_field(field, is_in_union, &mut fresh, &mut own);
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
            let is_spare = || surely_holds_place(name) || is_used();
            let as_spare = Support::of(may_hold_place(name), is_spare);
            let rules = [
                (Rule::PrivateMember, Support::when(is_unreachable)),
                (Rule::Placeholder, as_spare),
            ];
            let qualified = format!("{owner}.{name}");
            self.weigh((Subject::Field, &qualified), own.breaks, &rules, findings);
        }
        for field in fresh.into_iter().filter(|it| !surely_holds_place(&it.name)) {
            let detail = format!("field `{}` is new at {}", field.name, place(field));
            let is_base = !old.virtuals.is_empty() && !old.is_final && !old.is_sealed;
            let is_in_tail = self.data_end(old).is_some_and(|it| field.bit >= it);
            if is_base && old.size == new.size && is_in_tail {
                let detail = detail + ", where a program's subclass keeps its own fields";
                findings.breaks.push(detail);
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
        let (name, is_spare) = (&field.name, surely_holds_place(&field.name));
        let renamed = fresh.iter().position(|now| {
            (now.bit, now.width) == (field.bit, field.width)
                && surely_holds_place(&now.name) == is_spare
                && self.stored_likeness(field, now) <= Likeness::Alike
        });
        if let Some(index) = renamed {
            let now = fresh.remove(index);
            self.synonyms.insert((name, &now.name));
            return self.field(field, now, findings);
        }
        let retires = |it: &&Field| surely_holds_place(&it.name) && it.bit == field.bit;
        let reserves = |it: &&Field| may_hold_place(&it.name) && covers(self.new, it, field);
        let is_reserved = !is_spare && fresh.iter().any(reserves);
        let harmless = &mut findings.harmless;
        if !is_spare && self.is_regrouped(field, fresh) {
            let fate = match fresh.iter().any(retires) {
                true => "reserved",
                false => "part of another",
            };
            harmless.push(format!("field `{name}` is {fate} now"));
        } else if is_in_union {
            harmless.push(format!("union member `{name}` is gone"));
        } else if is_reserved {
            let detail = format!("field `{name}` is reserved now");
            findings.doubts.push(detail);
        } else {
            let detail = format!("field `{name}` at {} is gone", place(field));
            findings.breaks.push(detail);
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
        let is_named = |it: &Field| it.shape.type_name().is_some();
        let is_same_storage = match (is_array(old), is_array(new)) {
            (true, true) => is_bytes(old) != is_bytes(new),
            (false, false) if is_named(old) && is_named(new) => false,
            _ => self.is_regrouped(old, &[new]),
        };
        match is_same_storage {
            true => Likeness::Alike,
            false => likeness,
        }
    }

    fn field(&mut self, old: &'a Field, new: &'a Field, findings: &mut Findings) {
        let name = &old.name;
        if old.bit != new.bit {
            let detail = format!("field `{name}` moved from {} to {}", place(old), place(new));
            findings.breaks.push(detail);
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
        let before = leaves(&self.old.api, &[old], pointer);
        let after = leaves(&self.new.api, fresh, pointer);
        !before.is_empty()
            && before.iter().all(|(bit, width, shape)| {
                let mut in_place = after.iter().filter(|it| (it.0, it.1) == (*bit, *width));
                in_place.any(|it| self.likeness(shape, it.2) <= Likeness::Alike)
            })
    }

    /// Small records travel in registers, whose kind depends on which words hold only floats.
    pub(super) fn changes_registers(&self, old: &'a Record, new: &'a Record) -> bool {
        let integer_words = |api: &'a Api, record: &'a Record| -> BTreeSet<u64> {
            let fields = Vec::from_iter(&record.fields);
            let mut integers = leaves(api, &fields, self.old.pointer_bits());
            integers.retain(|it| !matches!(it.2, Shape::Float { .. }));
            integers.iter().map(|it| it.0 / 64).collect()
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

fn leaves<'a>(api: &'a Api, fields: &[&'a Field], pointer: u32) -> Vec<Leaf<'a>> {
    let mut pending = Vec::from_iter(fields.iter().map(|it| (it.bit, it.width, &it.shape)));
    let mut leaves = Vec::new();
    for _ in 0..MAX_LEAVES {
        let Some((bit, width, shape)) = pending.pop() else {
            break;
        };
        match (shape, api.record(shape)) {
            (Shape::Record(_), Some(record)) if !record.fields.is_empty() => {
                let fields = record.fields.iter();
                pending.extend(fields.map(|it| (bit.saturating_add(it.bit), it.width, &it.shape)));
            }
            (Shape::Array(Some(length @ ..=64), element), _) => {
                let step = bits(api, element, pointer).unwrap_or(0);
                let offsets = (0..*length).map(|index| step.saturating_mul(index));
                pending.extend(offsets.map(|it| (bit.saturating_add(it), None, &**element)));
            }
            _ => leaves.push((bit, width, shape)),
        }
    }
    [leaves, pending].concat()
}
