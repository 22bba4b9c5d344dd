//! What the Itanium C++ ABI makes of a class: its vtable's slots and how calls pass it.

use clang::EntityKind::*;
use clang::{Accessibility, Availability, Entity, Type, TypeKind};

use super::entities::{has_expression, is_private};

pub fn is_record(entity: Entity) -> bool {
    matches!(entity.get_kind(), StructDecl | UnionDecl | ClassDecl)
}

pub fn is_tag(entity: Entity) -> bool {
    is_record(entity) || entity.get_kind() == EnumDecl
}

pub fn is_template(entity: Entity) -> bool {
    let kind = entity.get_kind();
    kind == ClassTemplate || kind == ClassTemplatePartialSpecialization
}

pub fn is_class(entity: Entity) -> bool {
    is_record(entity) || is_template(entity)
}

pub fn is_deleted(function: Entity) -> bool {
    function.get_availability() == Availability::Unavailable
}

pub fn copies(function: Entity) -> bool {
    function.is_copy_constructor() || function.is_move_constructor()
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
    members(class).iter().any(|it| it.get_kind() == FinalAttr)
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
    constructors.retain(|it| it.get_kind() == Constructor);
    let is_closed = |it: &Entity| is_private(*it) || is_deleted(*it);
    !constructors.is_empty() && constructors.iter().all(is_closed)
}

/// Whether a call needs a value that programs cannot name or make: of a private class, or of one
/// that is never defined and is called private, or is named after the class of a protected function.
pub fn takes_private_type(function: Entity) -> bool {
    let is_closed = |parameter: &Entity| {
        let ty = parameter.get_type()?.get_canonical_type();
        let class = ty.get_pointee_type().unwrap_or(ty).get_declaration();
        let class = class.filter(|it| is_record(*it))?;
        let is_nested = class.get_semantic_parent().is_some_and(is_class);
        let name = class.get_name()?;
        let is_protected = function.get_accessibility() == Some(Accessibility::Protected);
        let is_own_part = is_protected && name.starts_with(&function.get_name()?);
        let is_hidden = class.get_definition().is_none()
            && (is_own_part || crate::abi::names::is_internal(&name));
        let is_closed = is_hidden || is_nested && is_private(class.get_canonical_entity());
        Some(is_closed && !has_expression(*parameter))
    };
    let parameters = function.get_arguments().unwrap_or_default();
    !copies(function) && parameters.iter().any(|it| is_closed(it) == Some(true))
}

/// Whether a field is private, and has no initialiser or special members that programs compile in.
pub fn is_out_of_reach(field: Entity) -> bool {
    let is_sized =
        field.is_bit_field() || field.get_type().is_some_and(|it| it.get_size().is_some());
    is_private(field)
        && (!has_expression(field) || is_sized)
        && !field.get_type().is_some_and(is_non_trivial)
}

/// The direct bases that depend on no template parameter, and whether each is virtual.
pub fn bases<'tu>(class: Entity<'tu>) -> Vec<(Type<'tu>, bool)> {
    let mut specifiers = members(class);
    specifiers.retain(|it| it.get_kind() == BaseSpecifier);
    let base = |it: Entity<'tu>| Some((it.get_type()?.get_canonical_type(), it.is_virtual_base()));
    let bases = specifiers.into_iter().filter_map(base);
    Vec::from_iter(bases.filter(|(ty, _)| ty.get_kind() == TypeKind::Record))
}

fn has_vtable(class: Entity) -> bool {
    let is_dynamic =
        |(ty, is_virtual): (Type, bool)| is_virtual || ty.get_declaration().is_some_and(has_vtable);
    members(class).iter().any(Entity::is_virtual_method) || bases(class).into_iter().any(is_dynamic)
}

fn primary_base<'tu>(class: &Entity<'tu>) -> Option<Entity<'tu>> {
    let direct = bases(*class).into_iter().filter(|it| !it.1);
    let mut direct = direct.filter_map(|(ty, _)| ty.get_declaration());
    direct.find(|it| has_vtable(*it))
}

/// The virtual methods that take a new slot: all but those that override the primary base's.
pub fn new_slots(class: Entity) -> Vec<Entity> {
    let primaries = std::iter::successors(primary_base(&class), primary_base);
    let primaries = Vec::from_iter(primaries.map(|it| it.get_canonical_entity()));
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
    let is_record = ty.get_kind() == TypeKind::Record;
    let Some(class) = ty.get_declaration().filter(|_| is_record) else {
        return false;
    };
    let mut special = members(class);
    special.retain(|it| copies(*it) || it.get_kind() == Destructor);
    let runs_code = |it: &Entity| !it.is_defaulted() && !is_deleted(*it);
    let mut copiers = special.iter().filter(|it| copies(**it)).peekable();
    let cannot_copy = copiers.peek().is_some() && copiers.all(|it| is_deleted(*it));
    let fields = ty.get_fields().unwrap_or_default();
    let fields = fields.iter().filter_map(Entity::get_type);
    let mut parts = fields.chain(bases(class).into_iter().map(|it| it.0));
    special.iter().any(runs_code) || cannot_copy || has_vtable(class) || parts.any(is_non_trivial)
}
