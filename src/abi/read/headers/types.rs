//! Turns the compiler's types into shapes, and describes the records and enums that they name.

use std::collections::{HashMap, HashSet};

use clang::{CallingConvention, Entity, EntityKind, RefQualifier, Type, TypeKind};

use super::classes;
use super::unit::Unit;
use crate::abi::api::{Api, Base, Enum, Enumerator, Field, Record, Virtual};
use crate::abi::shape::{MAX_DEPTH, Shape, Signature};
use crate::sys::text::sha256;

pub struct Types<'a, 'tu> {
    unit: &'a Unit<'a, 'tu>,
    /// What stands in for the name of a type that has none: its typedef, or its first use.
    given_names: HashMap<Entity<'tu>, String>,
    /// Types met and not yet described, and whether they were met by value.
    pending: Vec<(Entity<'tu>, bool)>,
    met: HashSet<(Entity<'tu>, bool)>,
}

/// What qualifies a name in C++, such as `ns::Class::`. Empty in C.
pub fn scope_of(entity: Entity) -> String {
    let Some(parent) = entity.get_semantic_parent() else {
        return String::new();
    };
    let is_cxx = parent.get_language() == Some(clang::Language::Cpp);
    let is_scope = parent.get_kind() == EntityKind::Namespace
        || classes::is_class(parent) && (is_cxx || !classes::is_tag(entity));
    match own_name(parent).filter(|_| is_scope) {
        // Each specialisation has members of its own. An instance shows none.
        Some(name) if is_specialisation(parent) => {
            let name = parent.get_display_name().unwrap_or(name);
            format!("{}{name}::", scope_of(parent))
        }
        Some(name) => format!("{}{name}::", scope_of(parent)),
        None => scope_of(parent),
    }
}

fn is_specialisation(class: Entity) -> bool {
    class.get_template().is_some() && class.get_children().iter().any(Entity::is_declaration)
}

/// Newer versions of libclang make up names such as `(unnamed struct at ...)`.
pub fn own_name(entity: Entity) -> Option<String> {
    let name = entity.get_name()?;
    (!name.contains("(unnamed") && !name.contains("(anonymous")).then_some(name)
}

/// A type's spelling, without the paths that name anonymous types.
pub fn spelling(ty: Type) -> String {
    let mut text = ty.get_display_name().replace('{', "(").replace('}', ")");
    while let Some(start) = text.find(" at /") {
        let end = text[start..].find(')').map_or(text.len(), |at| start + at);
        text.replace_range(start..end, "");
    }
    text
}

/// What tells a function from its overloads, as in `(int, char *) const`.
pub fn parameter_list(function: Entity) -> String {
    let ty = function.get_type();
    let types = ty.and_then(|it| it.get_canonical_type().get_argument_types());
    let types = Vec::from_iter(types.unwrap_or_default().into_iter().map(spelling));
    let is_const = function.is_const_method();
    let qualifier = if is_const { " const" } else { "" };
    let reference = match ty.and_then(|it| it.get_ref_qualifier()) {
        Some(RefQualifier::LValue) => " &",
        Some(RefQualifier::RValue) => " &&",
        None => "",
    };
    format!("({}){qualifier}{reference}", types.join(", "))
}

/// `_Atomic` changes no scalar's representation. Our libclang interface has no name for it.
fn atomic_scalar(ty: Type) -> Option<Shape> {
    let text = spelling(ty.get_canonical_type()).replace("volatile ", "");
    let (inner, bits) = (text.strip_prefix("_Atomic(")?.strip_suffix(')')?, bits(ty));
    Some(match inner {
        _ if inner.ends_with('*') => Shape::Pointer(Box::new(Shape::Void)),
        "float" | "double" => Shape::Float { bits },
        _ if inner.contains("struct") || inner.contains("union") => return None,
        _ => Shape::Integer {
            bits,
            signed: !inner.contains("unsigned") && inner != "_Bool",
        },
    })
}

fn bits(ty: Type) -> u32 {
    ty.get_sizeof().map_or(0, |bytes| bytes as u32 * 8)
}

/// Removes typedefs from the outside only. Canonical types have lost parameters' array bounds.
fn peel(ty: Type) -> Type {
    let inner = match ty.get_kind() {
        TypeKind::Typedef => ty
            .get_declaration()
            .and_then(|it| it.get_typedef_underlying_type()),
        TypeKind::Elaborated => ty.get_elaborated_type(),
        TypeKind::Attributed => ty.get_modified_type(),
        _ => None,
    };
    let canonical = ty.get_canonical_type();
    match inner.filter(|it| *it != ty) {
        Some(inner) if inner.get_canonical_type().get_kind() == canonical.get_kind() => peel(inner),
        _ if ty.get_kind() == canonical.get_kind() => ty,
        _ => canonical,
    }
}

impl<'a, 'tu> Types<'a, 'tu> {
    pub fn new(unit: &'a Unit<'a, 'tu>) -> Self {
        Self {
            unit,
            given_names: HashMap::new(),
            pending: Vec::new(),
            met: HashSet::new(),
        }
    }

    /// The name of a record or an enum. One that has none takes `fallback`, for good.
    pub fn name(&mut self, tag: Entity<'tu>, fallback: &str) -> String {
        let tag = tag.get_canonical_entity();
        match (own_name(tag), tag.get_template().and(tag.get_type())) {
            (Some(_), Some(instance)) => spelling(instance.get_canonical_type()),
            (Some(name), None) => scope_of(tag) + &name,
            (None, _) => {
                let given = self.given_names.entry(tag);
                given.or_insert_with(|| fallback.to_owned()).clone()
            }
        }
    }

    /// Whether a type has no name of its own and has been given none.
    pub fn name_is_missing(&self, tag: Entity<'tu>) -> bool {
        own_name(tag).is_none() && !self.given_names.contains_key(&tag.get_canonical_entity())
    }

    /// Asks for a record or an enum to be described. Returns its name.
    pub fn meet(&mut self, tag: Entity<'tu>, by_value: bool, fallback: &str) -> String {
        let key = (tag.get_canonical_entity(), by_value);
        if self.met.insert(key) {
            self.pending.push(key);
        }
        self.name(tag, fallback)
    }

    /// `user` names what has the type, and so any anonymous type in it.
    pub fn shape(&mut self, ty: Type<'tu>, user: &str) -> Shape {
        self.shape_within(ty, user, true, 0)
    }

    /// As `shape`, for a type that is only named, and so may stay opaque.
    pub fn shape_by_name(&mut self, ty: Type<'tu>, user: &str) -> Shape {
        self.shape_within(ty, user, false, 0)
    }

    fn shape_within(&mut self, ty: Type<'tu>, user: &str, by_value: bool, depth: usize) -> Shape {
        let ty = peel(ty);
        let mut inner = |inner: Option<Type<'tu>>, by_value| {
            inner.map_or(Shape::Void, |it| {
                self.shape_within(it, user, by_value, depth + 1)
            })
        };
        let other = || Shape::Other(spelling(ty.get_canonical_type()).replace("const ", ""));
        match ty.get_kind() {
            _ if depth >= MAX_DEPTH => Shape::Other("nested too deep".to_owned()),
            TypeKind::Void => Shape::Void,
            TypeKind::Float | TypeKind::Double => Shape::Float { bits: bits(ty) },
            TypeKind::Pointer | TypeKind::LValueReference | TypeKind::RValueReference => {
                Shape::Pointer(Box::new(inner(ty.get_pointee_type(), false)))
            }
            TypeKind::ConstantArray | TypeKind::IncompleteArray | TypeKind::VariableArray => {
                // `[0]` is the older spelling of `[]`.
                let length = ty.get_size().filter(|it| *it > 0).map(|it| it as u64);
                Shape::Array(length, Box::new(inner(ty.get_element_type(), by_value)))
            }
            TypeKind::Vector | TypeKind::ExtVector => {
                let element = inner(ty.get_element_type(), true);
                let length = ty.get_size().unwrap_or(0);
                Shape::Other(format!("vector of {length} {element}"))
            }
            TypeKind::FunctionPrototype | TypeKind::FunctionNoPrototype => {
                let parameters = ty.get_argument_types().unwrap_or_default().into_iter();
                let parameters = parameters.map(|it| (String::new(), inner(Some(it), true)));
                let convention = ty.get_calling_convention();
                let convention = convention.filter(|it| *it != CallingConvention::Cdecl);
                Shape::Function(Box::new(Signature {
                    parameters: parameters.collect(),
                    variadic: ty.get_kind() == TypeKind::FunctionNoPrototype || ty.is_variadic(),
                    result: inner(ty.get_result_type(), true),
                    convention: convention.map(|it| format!("{it:?}")).unwrap_or_default(),
                }))
            }
            kind @ (TypeKind::Record | TypeKind::Enum) => match ty.get_declaration() {
                Some(tag) if kind == TypeKind::Enum => Shape::Enum {
                    bits: bits(ty),
                    name: self.meet(tag, true, user),
                },
                Some(tag) => Shape::Record(self.meet(tag, by_value, user)),
                None => other(),
            },
            _ if ty.is_integer() => Shape::Integer {
                bits: bits(ty),
                signed: ty.is_signed_integer(),
            },
            _ => atomic_scalar(ty).unwrap_or_else(other),
        }
    }

    /// A function's shape, with its parameters' names.
    pub fn function(&mut self, function: Entity<'tu>, name: &str) -> Option<Shape> {
        let mut shape = self.shape(function.get_type()?, name);
        if let Shape::Function(signature) = &mut shape {
            let declared = function.get_arguments().unwrap_or_default();
            for (parameter, declared) in signature.parameters.iter_mut().zip(declared) {
                parameter.0 = declared.get_name().unwrap_or_default();
            }
        }
        Some(shape)
    }

    /// Describes every type met so far, and those that they lead to.
    pub fn describe_into(&mut self, api: &mut Api) {
        while let Some((tag, by_value)) = self.pending.pop() {
            let name = self.name(tag, "");
            let tag = tag.get_definition().unwrap_or(tag);
            if tag.get_kind() == EntityKind::EnumDecl {
                if let Some(described) = self.describe_enum(tag) {
                    api.enums.entry(name).or_insert(described);
                }
            } else if api.records.get(&name).is_none_or(|it| it.size.is_none()) {
                let record = self.describe_record(tag, &name, by_value);
                api.records.insert(name, record);
            }
        }
    }

    fn describe_enum(&mut self, tag: Entity<'tu>) -> Option<Enum> {
        let (origin, _) = self.unit.origin(tag).filter(|(_, is_public)| *is_public)?;
        let underlying = tag.get_enum_underlying_type()?.get_canonical_type();
        let is_unsigned = underlying.is_unsigned_integer();
        let values = tag.get_children().into_iter().filter_map(|child| {
            let (signed, unsigned) = child.get_enum_constant_value()?;
            Some(Enumerator {
                name: child.get_name()?,
                value: if is_unsigned { unsigned as i64 } else { signed },
                line: child.get_location()?.get_expansion_location().line,
            })
        });
        Some(Enum {
            origin,
            bits: bits(underlying),
            scope: match tag.is_scoped() {
                true => self.name(tag, "") + "::",
                false => scope_of(tag),
            },
            values: values.collect(),
        })
    }

    /// A private or foreign type is opaque behind a pointer. By value, a foreign one has only a size.
    fn describe_record(&mut self, tag: Entity<'tu>, name: &str, by_value: bool) -> Record {
        let place = self.unit.origin(tag);
        let (is_ours, is_public) = (place.is_some(), place.as_ref().is_some_and(|it| it.1));
        let mut record = Record {
            origin: place.map(|it| it.0).unwrap_or_default(),
            ..Record::default()
        };
        if let Some(usr) = tag.get_template().and(tag.get_usr()).filter(|_| !is_ours) {
            record.instance = sha256(usr.0)[..12].to_owned();
        }
        // The C library's own, such as `timespec`, grow with the widths of a 32-bit build.
        let is_c = tag.get_language() == Some(clang::Language::C);
        let follows_widths = self.unit.request.is_32_bit && !is_ours && is_c;
        let is_seen = is_public || by_value || follows_widths;
        let Some(ty) = tag.get_type().filter(|_| is_seen) else {
            return record;
        };
        let (Ok(size), Ok(align)) = (ty.get_sizeof(), ty.get_alignof()) else {
            return record;
        };
        (record.size, record.align) = (Some(size as u64), align as u64);
        record.non_trivial = classes::is_non_trivial(ty);
        if !is_ours {
            return record;
        }
        (record.is_final, record.is_sealed) = (classes::is_final(tag), classes::is_sealed(tag));
        record.is_reversed = self.unit.is_stored_reversed(tag);
        self.add_fields(ty, 0, name, &mut record.fields);
        for (base, is_virtual) in classes::bases(tag) {
            let shape = self.shape(base, name);
            record.bases.push(Base { shape, is_virtual });
        }
        for method in classes::new_slots(tag) {
            let name = match method.get_kind() {
                EntityKind::Destructor => "~".to_owned(),
                _ => method.get_name().unwrap_or_default() + &parameter_list(method),
            };
            if let Some(shape) = self.function(method, &name) {
                record.virtuals.push(Virtual { name, shape });
            }
        }
        record
    }

    /// The name of our typedef that a type is written with, unless that only names a record.
    fn typedef_in(&self, ty: Type<'tu>) -> Option<String> {
        if let Some(inner) = ty.get_elaborated_type() {
            return self.typedef_in(inner);
        }
        match ty.get_kind() {
            TypeKind::Typedef if ty.get_canonical_type().get_declaration().is_none() => {
                let typedef = ty.get_declaration()?;
                self.unit.origin(typedef).and(typedef.get_name())
            }
            TypeKind::Pointer => self.typedef_in(ty.get_pointee_type()?),
            TypeKind::ConstantArray => self.typedef_in(ty.get_element_type()?),
            _ => None,
        }
    }

    fn add_fields(&mut self, ty: Type<'tu>, start: u64, owner: &str, fields: &mut Vec<Field>) {
        for field in ty.get_canonical_type().get_fields().unwrap_or_default() {
            let (Some(ty), Ok(offset)) = (field.get_type(), field.get_offset_of_field()) else {
                continue;
            };
            let bit = start + offset as u64;
            match own_name(field) {
                None => self.add_fields(ty, bit, owner, fields),
                Some(name) => fields.push(Field {
                    shape: self.shape(ty, &format!("{owner}.{name}")),
                    name,
                    bit,
                    typedef: self.typedef_in(ty),
                    is_private: classes::is_out_of_reach(field),
                    width: field.get_bit_field_width().map(|width| width as u64),
                }),
            }
        }
    }
}
