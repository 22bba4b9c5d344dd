//! Which exported symbols lead to a type, and which types travel by value.

use std::collections::{BTreeMap, BTreeSet};

use crate::abi::release::Release;
use crate::abi::shape::Shape;

#[derive(Default)]
pub struct Reach<'a> {
    /// For each type, the records that mention it.
    records: BTreeMap<&'a str, BTreeSet<&'a str>>,
    /// For each type, the exports that mention it.
    symbols: BTreeMap<&'a str, BTreeSet<&'a str>>,
    by_value: BTreeSet<&'a str>,
}

impl<'a> Reach<'a> {
    pub fn new(release: &'a Release) -> Self {
        let mut reach = Self::default();
        let mut passed = Vec::new();
        let mut link =
            |users: &mut BTreeMap<&'a str, BTreeSet<&'a str>>, user: &'a str, shape: &'a Shape| {
                shape.walk(&mut |inner| {
                    if let Some(name) = inner.type_name() {
                        users.entry(name).or_default().insert(user);
                    } else if let Shape::Function(signature) = inner {
                        passed.extend(signature.values().filter_map(Shape::type_name));
                    }
                });
            };
        for export in release.exports() {
            if let Some(declaration) = release.api.declarations.get(&export.name) {
                link(&mut reach.symbols, &export.name, &declaration.shape);
                if let Some(class) = &declaration.this {
                    reach.symbols.entry(class).or_default().insert(&export.name);
                }
            }
        }
        for (name, record) in &release.api.records {
            let virtuals = record.virtuals.iter().map(|it| &it.shape);
            for shape in record.parts().chain(virtuals) {
                link(&mut reach.records, name, shape);
            }
        }
        while let Some(name) = passed.pop() {
            if reach.by_value.insert(name) {
                let parts = release
                    .api
                    .records
                    .get(name)
                    .into_iter()
                    .flat_map(|it| it.parts());
                passed.extend(parts.filter_map(|shape| shape.element().type_name()));
            }
        }
        reach
    }

    /// The exports that lead to a record or an enum.
    pub fn of(&self, name: &str) -> BTreeSet<String> {
        let (mut pending, mut seen) = (vec![name], BTreeSet::new());
        while let Some(name) = pending.pop() {
            if seen.insert(name) {
                pending.extend(self.records.get(name).into_iter().flatten());
            }
        }
        let symbols = seen.into_iter().filter_map(|name| self.symbols.get(name));
        symbols.flatten().map(|name| (*name).to_owned()).collect()
    }

    pub fn is_passed_by_value(&self, name: &str) -> bool {
        self.by_value.contains(name)
    }
}
