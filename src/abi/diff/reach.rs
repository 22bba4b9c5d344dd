//! Which exported symbols lead to a type, and which types travel by value.

use std::collections::{BTreeMap, BTreeSet};

use crate::abi::release::Release;
use crate::abi::shape::Shape;
use crate::sys::graph::reachable;

#[derive(Default)]
pub struct Reach<'a> {
    /// For each type, the records that mention it.
    records: BTreeMap<&'a str, BTreeSet<&'a str>>,
    /// For each type, the exports that mention it.
    symbols: BTreeMap<&'a str, BTreeSet<&'a str>>,
    by_value: BTreeSet<&'a str>,
    /// The types that an export takes, as a parameter or as its object.
    taken: BTreeSet<&'a str>,
    /// The types that are a base or a field of a record.
    parts: BTreeSet<&'a str>,
    /// The types of exported variables, which programs may have copies of.
    variables: BTreeSet<&'a str>,
    /// The types that the library gives programs pointers to.
    handed_out: BTreeSet<&'a str>,
}

impl<'a> Reach<'a> {
    pub fn new(release: &'a Release) -> Self {
        let mut reach = Self::default();
        let (mut passed, mut given) = (Vec::new(), Vec::new());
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
            let Some(declaration) = release.api.declarations.get(&export.name) else {
                continue;
            };
            let shape = &declaration.shape;
            link(&mut reach.symbols, &export.name, shape);
            reach.variables.extend(shape.element().type_name());
            let mut take =
                |input: &'a Shape| input.walk(&mut |it| reach.taken.extend(it.type_name()));
            if let Shape::Function(signature) = shape {
                for (_, parameter) in &signature.parameters {
                    take(parameter);
                    // A parameter hands out through a second pointer, or to a callback.
                    if let Shape::Pointer(inner) = parameter
                        && inner.type_name().is_none()
                    {
                        given.push(&**inner);
                    }
                }
                given.push(&signature.result);
            } else {
                take(shape);
                given.push(shape);
            }
            if let Some(class) = &declaration.this {
                reach.taken.insert(class);
                reach.symbols.entry(class).or_default().insert(&export.name);
            }
        }
        for (name, record) in &release.api.records {
            let parts = record.parts().filter_map(|it| it.element().type_name());
            reach.parts.extend(parts);
            for shape in record.shapes() {
                link(&mut reach.records, name, shape);
            }
        }
        reach.by_value = reachable(passed, |name| {
            let parts = release.api.parts_of(name);
            parts.filter_map(|shape| shape.element().type_name())
        });
        let mut opened = BTreeSet::new();
        while let Some(shape) = given.pop() {
            shape.walk(&mut |inner| {
                if let Shape::Pointer(target) = inner {
                    reach.handed_out.extend(target.type_name());
                }
                let name = inner.type_name().filter(|it| opened.insert(*it));
                given.extend(name.into_iter().flat_map(|it| release.api.parts_of(it)));
            });
        }
        reach
    }

    pub fn is_handed_out(&self, name: &str) -> bool {
        self.handed_out.contains(name)
    }

    pub fn is_variable(&self, name: &str) -> bool {
        self.variables.contains(name)
    }

    /// The exports that lead to a record or an enum.
    pub fn of(&self, name: &str) -> BTreeSet<String> {
        let users = |name| self.records.get(name).into_iter().flatten().copied();
        let seen = reachable([name], users);
        let symbols = seen.into_iter().filter_map(|name| self.symbols.get(name));
        symbols.flatten().map(|name| (*name).to_owned()).collect()
    }

    /// Whether programs get objects of it from the library, and have no way to pass it their own.
    pub fn is_only_handed_out(&self, name: &str) -> bool {
        self.symbols.contains_key(name)
            && !self.taken.contains(name)
            && !self.records.contains_key(name)
    }

    pub fn is_part(&self, name: &str) -> bool {
        self.parts.contains(name)
    }

    pub fn is_passed_by_value(&self, name: &str) -> bool {
        self.by_value.contains(name)
    }
}
