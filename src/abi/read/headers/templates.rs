//! A class template, or a class inside one. It has no layout until it is used.

use clang::{Entity, EntityKind};

use super::types::{own_name, parameter_list, spelling};
use super::{classes, defaults};
use crate::abi::api::{Origin, Template, TemplateField};

pub fn describe(class: Entity, origin: Origin) -> Template {
    let mut template = Template {
        origin,
        ..Template::default()
    };
    add_members(class, false, &mut template);
    template
}

fn add_members(class: Entity, is_anonymous: bool, template: &mut Template) {
    for member in class.get_children() {
        let name = own_name(member).unwrap_or_default();
        let text = || {
            member
                .get_type()
                .map(|it| spelling(it.get_canonical_type()))
                .unwrap_or_default()
        };
        match member.get_kind() {
            EntityKind::FieldDecl if is_anonymous => {
                template.frame.push(format!("{} {name}", text()))
            }
            EntityKind::FieldDecl => {
                if member.is_bit_field() {
                    let width = super::expansion::printed(member).pop().unwrap_or_default();
                    template.frame.push(format!(
                        "field {} of {width} bits",
                        template.fields.len() + 1
                    ));
                }
                template.fields.push(TemplateField { text: text(), name });
            }
            EntityKind::BaseSpecifier => {
                let kind = if member.is_virtual_base() {
                    "virtual base"
                } else {
                    "base"
                };
                template.frame.push(format!("{kind} {}", text()));
            }
            EntityKind::Destructor if member.is_virtual_method() => {
                template.frame.push("virtual ~".to_owned())
            }
            _ if member.is_virtual_method() => template
                .frame
                .push(format!("virtual {name}{}", parameter_list(member))),
            EntityKind::EnumDecl => {
                // An enumerator counts on from the last one that has an expression.
                let (mut base, mut offset) = ("0".to_owned(), 0);
                for enumerator in member
                    .get_children()
                    .into_iter()
                    .filter(|it| it.get_kind() == EntityKind::EnumConstantDecl)
                {
                    if let Some(given) = defaults::initial(enumerator, &template.origin) {
                        (base, offset) = (given.value, 0);
                    }
                    let value = base.parse::<i128>().map_or_else(
                        |_| format!("{base} + {offset}"),
                        |it| (it + offset).to_string(),
                    );
                    template
                        .constants
                        .extend(enumerator.get_name().map(|it| (it, value)));
                    offset += 1;
                }
            }
            EntityKind::VarDecl if member.get_type().is_some_and(|it| it.is_const_qualified()) => {
                let value = defaults::initial(member, &template.origin);
                template.constants.extend(value.map(|it| (name, it.value)));
            }
            _ if classes::is_record(member) && member.is_anonymous_record_decl() => {
                template.frame.push(format!(
                    "{:?} after field {}",
                    member.get_kind(),
                    template.fields.len()
                ));
                add_members(member, true, template);
            }
            _ => {}
        }
    }
}
