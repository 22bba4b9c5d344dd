//! Declarations as a header would spell them.

use clang::{Entity, EntityKind, TypeKind};

use super::types::spelling;

/// A name with its type, in the order that C writes them.
pub fn declarator(ty: clang::Type, name: &str) -> String {
    let text = spelling(ty);
    let is_array = matches!(
        ty.get_kind(),
        TypeKind::ConstantArray | TypeKind::IncompleteArray
    );
    let at = match text.find("(*)") {
        Some(at) if !text.contains('<') => at + 2,
        _ if is_array => text.find('[').unwrap_or(text.len()),
        _ => text.len(),
    };
    let (before, after) = text.split_at(at);
    let gap = if before.ends_with(['*', '&', ' ']) || name.is_empty() {
        ""
    } else {
        " "
    };
    format!("{before}{gap}{name}{after}")
}

pub fn prototype(function: Entity, name: &str) -> String {
    let parameters = function.get_arguments().unwrap_or_default().into_iter();
    let parameters = parameters.filter_map(|it| {
        Some(declarator(
            it.get_type()?,
            &it.get_name().unwrap_or_default(),
        ))
    });
    let has_prototype = function
        .get_type()
        .is_some_and(|it| it.get_kind() != TypeKind::FunctionNoPrototype);
    let dots = (function.is_variadic() && has_prototype).then(|| "...".to_owned());
    let list = parameters.chain(dots).collect::<Vec<_>>().join(", ");
    let is_c = function.get_language() == Some(clang::Language::C) && !name.contains("::");
    let list = if list.is_empty() && has_prototype && is_c {
        "void"
    } else {
        &list
    };
    let call = format!("{name}({list})");
    match (function.get_kind(), function.get_result_type()) {
        (EntityKind::Constructor | EntityKind::Destructor, _) | (_, None) => call,
        (_, Some(result)) => declarator(result, &call),
    }
}
