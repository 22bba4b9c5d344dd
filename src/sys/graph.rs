//! Following edges, such as `#include` lines or dependencies.

use std::collections::BTreeSet;

/// The nodes of `start`, and all that they lead to.
pub fn reachable<T: Ord + Copy, Next: IntoIterator<Item = T>>(
    start: impl IntoIterator<Item = T>,
    mut next: impl FnMut(T) -> Next,
) -> BTreeSet<T> {
    let (mut pending, mut found) = (Vec::from_iter(start), BTreeSet::new());
    while let Some(node) = pending.pop() {
        if found.insert(node) {
            pending.extend(next(node));
        }
    }
    found
}
