//! What the Itanium C++ ABI makes of a class: its vtable's slots and how calls pass it.

use clang::{Accessibility, Availability, Entity, EntityKind, Type, TypeKind};

pub fn is_record(entity: Entity) -> bool {
    use EntityKind::*;
    matches!(entity.get_kind(), StructDecl | UnionDecl | ClassDecl)
}

pub fn is_tag(entity: Entity) -> bool {
    is_record(entity) || entity.get_kind() == EntityKind::EnumDecl
}

pub fn is_template(entity: Entity) -> bool {
    use EntityKind::*;
    matches!(
        entity.get_kind(),
        ClassTemplate | ClassTemplatePartialSpecialization
    )
}

pub fn is_class(entity: Entity) -> bool {
    is_record(entity) || is_template(entity)
}

pub fn is_deleted(function: Entity) -> bool {
    function.get_availability() == Availability::Unavailable
}

/// libclang shows no members of a template's instance, so the template's stand in.
fn members(class: Entity) -> Vec<Entity> {
    let own = class.get_definition().unwrap_or(class).get_children();
    let has_members = own.iter().any(|it| it.is_declaration());
    match class.get_template().filter(|_| !has_members) {
        Some(template) => template.get_definition().unwrap_or(template).get_children(),
        None => own,
    }
}

pub fn is_final(class: Entity) -> bool {
    members(class)
        .iter()
        .any(|it| it.get_kind() == EntityKind::FinalAttr)
}

/// Whether it has a virtual method that the library defines. Without one, each program that needs
/// its vtable makes its own.
pub fn has_key_function(class: Entity) -> bool {
    members(class).iter().any(|it| {
        let is_inline = it.get_definition().is_some() || it.is_defaulted();
        it.is_virtual_method() && !it.is_pure_virtual_method() && !is_inline
    })
}

/// Whether it has constructors, and programs can call none.
pub fn is_sealed(class: Entity) -> bool {
    let mut constructors = members(class);
    constructors.retain(|it| it.get_kind() == EntityKind::Constructor);
    let is_closed =
        |it: &Entity| it.get_accessibility() == Some(Accessibility::Private) || is_deleted(*it);
    !constructors.is_empty() && constructors.iter().all(is_closed)
}

/// Whether a call needs a value that programs cannot name or make: of a private class, or of one
/// that is never defined and is called private, or is named after the class of a protected function.
pub fn takes_private_type(function: Entity) -> bool {
    let is_private = |parameter: &Entity| {
        let ty = parameter.get_type()?.get_canonical_type();
        let class = ty
            .get_pointee_type()
            .unwrap_or(ty)
            .get_declaration()
            .filter(|it| is_record(*it))?;
        let is_nested = class.get_semantic_parent().is_some_and(is_class);
        let (name, is_protected) = (
            class.get_name()?,
            function.get_accessibility() == Some(Accessibility::Protected),
        );
        let is_own_part = is_protected && name.starts_with(&function.get_name()?);
        let is_hidden = class.get_definition().is_none()
            && (is_own_part || crate::abi::names::is_internal(&name));
        let has_default = parameter.get_children().iter().any(Entity::is_expression);
        Some(
            (is_hidden
                || is_nested
                    && class.get_canonical_entity().get_accessibility()
                        == Some(Accessibility::Private))
                && !has_default,
        )
    };
    let copies = function.is_copy_constructor() || function.is_move_constructor();
    !copies
        && function
            .get_arguments()
            .unwrap_or_default()
            .iter()
            .any(|it| is_private(it) == Some(true))
}

/// Whether a field is private, and has no initialiser or special members that programs compile in.
pub fn is_out_of_reach(field: Entity) -> bool {
    let is_initialised = field.get_children().iter().any(|it| it.is_expression());
    let is_sized =
        field.is_bit_field() || field.get_type().is_some_and(|it| it.get_size().is_some());
    field.get_accessibility() == Some(Accessibility::Private)
        && (!is_initialised || is_sized)
        && !field.get_type().is_some_and(is_non_trivial)
}

/// The direct bases that depend on no template parameter, and whether each is virtual.
pub fn bases(class: Entity) -> Vec<(Type, bool)> {
    let specifiers = members(class)
        .into_iter()
        .filter(|it| it.get_kind() == EntityKind::BaseSpecifier);
    let bases = specifiers
        .filter_map(|it| Some((it.get_type()?.get_canonical_type(), it.is_virtual_base())));
    bases
        .filter(|(ty, _)| ty.get_kind() == TypeKind::Record)
        .collect()
}

fn has_vtable(class: Entity) -> bool {
    let is_dynamic =
        |(ty, is_virtual): (Type, bool)| is_virtual || ty.get_declaration().is_some_and(has_vtable);
    members(class).iter().any(Entity::is_virtual_method) || bases(class).into_iter().any(is_dynamic)
}

/// The virtual methods that take a new slot: all but those that override the primary base's.
pub fn new_slots(class: Entity) -> Vec<Entity> {
    let mut primaries = Vec::new();
    let mut current = class;
    loop {
        let direct = bases(current)
            .into_iter()
            .filter(|(_, is_virtual)| !is_virtual);
        match direct
            .filter_map(|(ty, _)| ty.get_declaration())
            .find(|it| has_vtable(*it))
        {
            Some(primary) => current = primary,
            None => break,
        }
        primaries.push(current.get_canonical_entity());
    }
    let is_in_primary = |method: &Entity| {
        let owner = method.get_semantic_parent();
        owner.is_some_and(|owner| primaries.contains(&owner.get_canonical_entity()))
    };
    let mut methods = members(class);
    methods.retain(|method| {
        let overridden = method.get_overridden_methods().unwrap_or_default();
        method.is_virtual_method() && !overridden.iter().any(is_in_primary)
    });
    methods
}

/// Whether calls must pass a value of this type by address.
pub fn is_non_trivial(ty: Type) -> bool {
    let ty = ty.get_canonical_type();
    if let Some(element) = ty.get_element_type() {
        return is_non_trivial(element);
    }
    let Some(class) = ty
        .get_declaration()
        .filter(|_| ty.get_kind() == TypeKind::Record)
    else {
        return false;
    };
    let members = members(class);
    let copies = |it: &&Entity| it.is_copy_constructor() || it.is_move_constructor();
    let is_special = |it: &&Entity| copies(it) || it.get_kind() == EntityKind::Destructor;
    let runs_code = members
        .iter()
        .filter(is_special)
        .any(|it| !it.is_defaulted() && !is_deleted(*it));
    let mut copiers = members.iter().filter(copies).peekable();
    let cannot_copy = copiers.peek().is_some() && copiers.all(|it| is_deleted(*it));
    let fields = ty.get_fields().unwrap_or_default();
    let mut parts = fields
        .iter()
        .filter_map(Entity::get_type)
        .chain(bases(class).into_iter().map(|it| it.0));
    runs_code || cannot_copy || has_vtable(class) || parts.any(is_non_trivial)
}
