//! Whether a value of an old type still works where a new type is expected.

use std::collections::BTreeSet;

use super::Diff;
use super::fields::bits;
use crate::abi::api::{Api, Record};
use crate::abi::report::Subject;
use crate::abi::shape::{Shape, Signature};
use crate::abi::{unqualified, words};

/// From best to worst. Changes inside a named type are that type's own, and do not count here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Same,
    /// Another type with the same representation.
    Alike,
    /// Only an array's length differs.
    Bound(u64, u64),
    /// It is passed as before, and may mean something else.
    Doubtful,
    Different,
}

use Likeness::*;

/// Pairs of records that are being compared, and so are taken to match.
type Assumed<'a> = BTreeSet<(&'a str, &'a str)>;

impl<'a> Diff<'a> {
    pub(super) fn likeness(&mut self, old: &'a Shape, new: &'a Shape) -> Likeness {
        self.shapes(old, new, &mut Assumed::new())
    }

    /// Whether two records have the same layout, whatever their own names.
    pub(super) fn same_layout(&mut self, old: &'a str, new: &'a str) -> bool {
        self.layouts(old, new, &mut Assumed::new())
    }

    fn shapes(&mut self, old: &'a Shape, new: &'a Shape, assumed: &mut Assumed<'a>) -> Likeness {
        use Shape::*;
        let when = |holds: bool, likeness| if holds { likeness } else { Different };
        match (old, new) {
            _ if old == new => Same,
            (Integer { bits, .. }, Integer { bits: other, .. }) => when(bits == other, Alike),
            (Enum { name, bits }, Enum { bits: width, .. }) => {
                let renamed = self.renamed_types.get(name.as_str()).copied();
                let is_same = [Some(name.as_str()), renamed].contains(&new.type_name());
                let is_described = self.old.api.enums.contains_key(name);
                let stays = is_described && self.new.api.enums.contains_key(name);
                match is_same && is_described {
                    true => Same,
                    false => when(bits == width && !stays, Same),
                }
            }
            (Enum { bits, .. }, Integer { bits: other, .. })
            | (Integer { bits, .. }, Enum { bits: other, .. }) => when(bits == other, Alike),
            // A handle may be either, but a number and the address of one differ.
            (Pointer(target), Integer { bits, .. }) | (Integer { bits, .. }, Pointer(target)) => {
                let is_opaque = |api: &Api| api.record(target).is_some_and(|it| it.size.is_none());
                let is_handle =
                    **target == Void || is_opaque(&self.old.api) || is_opaque(&self.new.api);
                when(*bits == self.old.pointer_bits() && is_handle, Alike)
            }
            (Pointer(old), Pointer(new)) if **old == Void || **new == Void => {
                when(old.core() != new.core(), Alike)
            }
            (Pointer(old), Pointer(new)) => self.shapes(old, new, assumed),
            (Array(length, old), Array(other, new)) => {
                let bound = match (length, other) {
                    _ if length == other => Same,
                    (Some(old), Some(new)) => Bound(*old, *new),
                    _ => Alike,
                };
                bound.max(self.shapes(old, new, assumed))
            }
            (Function(old), Function(new)) => self.signatures(old, new, assumed),
            (Record(old), Record(new)) => self.record_names(old, new, assumed),
            (Record(name), _) if assumed.insert((name, "")) => {
                let inner = self.wrapped(&self.old.api, name);
                let likeness = inner.map(|it| self.shapes(it, new, assumed));
                assumed.remove(&(name.as_str(), ""));
                likeness.map_or(Different, |it| it.max(Alike))
            }
            (_, Record(name)) if assumed.insert(("", name)) => {
                let inner = self.wrapped(&self.new.api, name);
                let likeness = inner.map(|it| self.shapes(old, it, assumed));
                assumed.remove(&("", name.as_str()));
                likeness.map_or(Different, |it| it.max(Alike))
            }
            _ => Different,
        }
    }

    /// The only field of a struct that is nothing more. 32-bit targets return such a one otherwise.
    fn wrapped(&self, api: &'a Api, name: &str) -> Option<&'a Shape> {
        let (record, pointer) = (api.records.get(name)?, self.old.pointer_bits());
        let [field] = &record.fields[..] else {
            return None;
        };
        let fills = bits(api, &field.shape, pointer)? / 8 == record.size? && field.width.is_none();
        (fills && !record.non_trivial && pointer == 64).then_some(&field.shape)
    }

    fn signatures(
        &mut self,
        old: &'a Signature,
        new: &'a Signature,
        assumed: &mut Assumed<'a>,
    ) -> Likeness {
        let form = |it: &'a Signature| (it.parameters.len(), it.variadic, &it.convention);
        if old.is_open() || new.is_open() {
            return self.passed(&old.result, &new.result, assumed);
        } else if form(old) != form(new) {
            return Different;
        }
        let pairs = old.values().zip(new.values());
        let each = pairs.map(|(old, new)| self.passed(old, new, assumed));
        each.max().unwrap_or(Same)
    }

    /// As `likeness`, for a parameter or a result.
    pub(super) fn likeness_in_call(&mut self, old: &'a Shape, new: &'a Shape) -> Likeness {
        self.passed(old, new, &mut Assumed::new())
    }

    fn passed(&mut self, old: &'a Shape, new: &'a Shape, assumed: &mut Assumed<'a>) -> Likeness {
        use Shape::*;
        match (old, new) {
            // Narrow integers are widened in registers, each by its own sign.
            (Integer { bits, .. }, Integer { bits: other, .. }) if *bits < 32 && old != new => {
                if bits == other {
                    Doubtful
                } else {
                    Different
                }
            }
            (Array(_, old), Pointer(new)) | (Pointer(old), Array(_, new)) => {
                match **old == Void || **new == Void {
                    true => Alike,
                    false => self.shapes(old, new, assumed),
                }
            }
            (Function(_), Pointer(new)) => self.shapes(old, new, assumed),
            (Pointer(old), Function(_)) => self.shapes(old, new, assumed),
            _ => self.shapes(old, new, assumed),
        }
    }

    /// A record that is gone was renamed, and is compared with its successor later.
    fn record_names(&mut self, old: &'a str, new: &'a str, assumed: &mut Assumed<'a>) -> Likeness {
        let is_gone = !self.new.api.records.contains_key(old);
        let is_opaque = |record: Option<&Record>| record.is_none_or(|it| it.size.is_none());
        let is_foreign = |api: &Api, name| {
            let record = api.records.get(name);
            record.is_some_and(|it| it.origin.header.is_empty())
        };
        if is_foreign(&self.old.api, old) && is_foreign(&self.new.api, new) {
            self.foreign_names(old, new)
        } else if is_gone && *self.renamed_types.entry(old).or_insert(new) == new {
            Same
        } else if is_gone && is_opaque(self.old.api.records.get(old))
            || self.layouts(old, new, assumed)
        {
            Alike
        } else if is_foreign(&self.old.api, old) || is_foreign(&self.new.api, new) {
            self.by_size(old, new)
        } else {
            Different
        }
    }

    /// Of another package's type only the size is known.
    fn by_size(&self, old: &str, new: &str) -> Likeness {
        let outline = |api: &Api, name: &str| {
            let record = api.records.get(name)?;
            Some((record.size?, record.align, record.non_trivial))
        };
        let is_akin = |size| {
            size * 8 == u64::from(self.old.pointer_bits())
                || !old.contains('<') && unqualified(old) == unqualified(new)
        };
        match (outline(&self.old.api, old), outline(&self.new.api, new)) {
            // One smart pointer for another, or a class from its library's next namespace.
            (Some(before @ (size, _, true)), Some(after)) if before == after && is_akin(size) => {
                Doubtful
            }
            _ => Different,
        }
    }

    /// Other packages' types go by their names, in which only our own types may have been renamed.
    fn foreign_names(&self, old: &str, new: &str) -> Likeness {
        let has = |api: &Api, word: &str| {
            let records = api.records.iter();
            let ours = records.filter(|it| !it.1.origin.header.is_empty());
            let mut names = ours.map(|it| it.0).chain(api.enums.keys());
            names.any(|it| unqualified(it) == word)
        };
        let is_renamed = |word: &str| has(&self.old.api, word) && !has(&self.new.api, word);
        let size = |api: &Api, name: &str| api.records.get(name).and_then(|it| it.size);
        // Large-file support turns `stat` into `stat64`.
        let mut pairs = words(old).zip(words(new));
        let is_same = words(old).count() == words(new).count()
            && pairs.all(|(a, b)| {
                a.trim_end_matches("64") == b.trim_end_matches("64") || is_renamed(a)
            });
        let instance = |api: &'a Api, name: &str| {
            api.records
                .get(name)
                .map(|it| &it.instance)
                .filter(|it| !it.is_empty())
        };
        let is_respelt =
            instance(&self.old.api, old).is_some_and(|it| Some(it) == instance(&self.new.api, new));
        match (is_same || is_respelt) && size(&self.old.api, old) == size(&self.new.api, new) {
            true => Same,
            false => self.by_size(old, new),
        }
    }

    fn layouts(&mut self, old: &'a str, new: &'a str, assumed: &mut Assumed<'a>) -> bool {
        const MAX_NESTING: usize = 200;
        if !assumed.insert((old, new)) || assumed.len() > MAX_NESTING {
            return true;
        }
        let (Some(old), Some(new)) = (self.old.api.records.get(old), self.new.api.records.get(new))
        else {
            return false;
        };
        let outline = |it: &Record| {
            let places = Vec::from_iter(it.fields.iter().map(|it| (it.bit, it.width)));
            let counts = (it.bases.len(), it.virtuals.len());
            (it.size, it.align, it.non_trivial, counts, places)
        };
        let mut pairs = old.shapes().zip(new.shapes());
        old.size.is_some()
            && outline(old) == outline(new)
            && pairs.all(|(old, new)| self.shapes(old, new, assumed) <= Alike)
    }

    /// Files an array's new length under the constant that moved in the same way, if one did.
    pub(super) fn blame_constant(
        &mut self,
        likeness: Likeness,
        user: &str,
        symbols: &BTreeSet<String>,
        is_layout: bool,
    ) -> bool {
        let Bound(old, new) = likeness else {
            return false;
        };
        let values = (Some(old.to_string()), Some(new.to_string()));
        let mut causes = self.report.changes.iter_mut().filter(|it| {
            it.is_break()
                && it.subject == Subject::Constant
                && (&it.old, &it.new) == (&values.0, &values.1)
        });
        let (Some(cause), None) = (causes.next(), causes.next()) else {
            return false;
        };
        let detail = format!("an array in `{user}` changed with it");
        if !cause.details.contains(&detail) {
            cause.details.push(detail);
        }
        cause.symbols.extend(symbols.iter().cloned());
        cause.certain = Some(cause.is_certain() || is_layout && !symbols.is_empty());
        true
    }
}
