//! The fields of a record: found by name first, and then by place.

use std::collections::{BTreeMap, BTreeSet};

use super::Diff;
use super::records::Findings;
use super::shapes::Likeness;
use crate::abi::api::{Api, Field, Record};
use crate::abi::names;
use crate::abi::shape::Shape;

/// Bounds the work on huge arrays, and on a baseline whose records contain themselves.
const MAX_LEAVES: usize = 4096;

/// A scalar at a bit offset, with its width if it is a bit-field.
type Leaf<'a> = (u64, Option<u64>, &'a Shape);

impl<'a> Diff<'a> {
    pub(super) fn fields(&mut self, old: &'a Record, new: &'a Record, findings: &mut Findings) {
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
        for field in &old.fields {
            let name = &field.name;
            if names::is_reserved(name)
                && !after.get(name.as_str()).is_some_and(|now| {
                    now.bit != field.bit && now.shape == field.shape && fresh.is_empty()
                })
            {
                continue;
            }
            if let Some(now) = after.get(name.as_str()) {
                self.field(field, now, findings);
                continue;
            }
            let renamed = fresh.iter().position(|now| {
                (now.bit, now.width) == (field.bit, field.width)
                    && !names::is_reserved(&now.name)
                    && self.likeness(&field.shape, &now.shape) <= Likeness::Alike
            });
            if let Some(index) = renamed {
                let now = fresh.remove(index);
                self.synonyms.insert((name, &now.name));
                self.field(field, now, findings);
            } else if fresh
                .iter()
                .any(|it| names::is_reserved(&it.name) && self.covers(it, field))
            {
                findings
                    .harmless
                    .push(format!("field `{name}` is reserved now"));
            } else if self.is_regrouped(field, &fresh) {
                findings
                    .harmless
                    .push(format!("field `{name}` is part of another now"));
            } else if old.fields.iter().any(|it| {
                it.bit == field.bit && after.contains_key(it.name.as_str()) && it.width.is_none()
            }) {
                findings
                    .harmless
                    .push(format!("union member `{name}` is gone"));
            } else {
                findings
                    .breaks
                    .push(format!("field `{name}` at {} is gone", place(field)));
            }
        }
        for field in fresh
            .into_iter()
            .filter(|field| !names::is_reserved(&field.name))
        {
            findings
                .harmless
                .push(format!("field `{}` is new at {}", field.name, place(field)));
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
            (None, None) => self.likeness(&old.shape, &new.shape),
            // A bit-field's declared type matters only for its sign.
            (a, b) if a == b && is_signed(old) == is_signed(new) => Likeness::Same,
            _ => Likeness::Different,
        };
        let detail = format!("field `{name}` went from {} to {}", typed(old), typed(new));
        match likeness {
            Likeness::Same => {}
            Likeness::Alike => findings.harmless.push(detail),
            _ => findings.breaks.push(detail),
        }
    }

    /// Whether a new field lies over the start of an old one.
    fn covers(&self, new: &Field, old: &Field) -> bool {
        let bits = new
            .width
            .or(bits(&self.new.api, &new.shape, self.new.pointer_bits()));
        (new.bit..new.bit.saturating_add(bits.unwrap_or(1))).contains(&old.bit)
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

fn place(field: &Field) -> String {
    match field.width {
        Some(_) => format!("bit {}", field.bit),
        None => format!("byte {}", field.bit / 8),
    }
}

fn bits(api: &Api, shape: &Shape, pointer: u32) -> Option<u64> {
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
