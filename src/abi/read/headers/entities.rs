//! Small questions that are asked of any kind of declaration.

use clang::{Accessibility, Entity, EntityKind};

pub fn children(parent: Entity, kind: EntityKind) -> impl Iterator<Item = Entity> {
    let children = parent.get_children().into_iter();
    children.filter(move |it| it.get_kind() == kind)
}

pub fn has_expression(declaration: Entity) -> bool {
    declaration.get_children().iter().any(Entity::is_expression)
}

pub fn is_private(member: Entity) -> bool {
    member.get_accessibility() == Some(Accessibility::Private)
}

/// Empty if it has none.
pub fn name_of(entity: Entity) -> String {
    entity.get_name().unwrap_or_default()
}
