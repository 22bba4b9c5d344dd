//! Declarations as a header would spell them.

use clang::TypeKind::{ConstantArray, FunctionNoPrototype, IncompleteArray};
use clang::{Entity, EntityKind};

use super::entities::name_of;
use super::types::spelling;

/// A name with its type, in the order that C writes them.
pub fn declarator(ty: clang::Type, name: &str) -> String {
    let text = spelling(ty);
    let is_array = matches!(ty.get_kind(), ConstantArray | IncompleteArray);
    let at = match text.find("(*)") {
        Some(at) if !text.contains('<') => at + 2,
        _ if is_array => text.find('[').unwrap_or(text.len()),
        _ => text.len(),
    };
    let (before, after) = text.split_at(at);
    let is_tight = before.ends_with(['*', '&', ' ']) || name.is_empty();
    let gap = if is_tight { "" } else { " " };
    format!("{before}{gap}{name}{after}")
}

pub fn prototype(function: Entity, name: &str) -> String {
    let parameters = function.get_arguments().unwrap_or_default().into_iter();
    let parameters = parameters.filter_map(|it| Some(declarator(it.get_type()?, &name_of(it))));
    let kind = function.get_type().map(|it| it.get_kind());
    let has_prototype = kind.is_some_and(|it| it != FunctionNoPrototype);
    let dots = (function.is_variadic() && has_prototype).then(|| "...".to_owned());
    let list = parameters.chain(dots).collect::<Vec<_>>().join(", ");
    let is_c = function.get_language() == Some(clang::Language::C) && !name.contains("::");
    let is_void = list.is_empty() && has_prototype && is_c;
    let list = if is_void { "void" } else { &list };
    let call = format!("{name}({list})");
    match (function.get_kind(), function.get_result_type()) {
        (EntityKind::Constructor | EntityKind::Destructor, _) | (_, None) => call,
        (_, Some(result)) => declarator(result, &call),
    }
}
