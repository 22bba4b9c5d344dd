//! A class template, or a class inside one. It has no layout until it is used.

use clang::{Entity, EntityKind};

use super::entities::children;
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
            let ty = member.get_type();
            ty.map_or(String::new(), |it| spelling(it.get_canonical_type()))
        };
        let (frame, count) = (&mut template.frame, template.fields.len());
        match member.get_kind() {
            EntityKind::FieldDecl if is_anonymous => frame.push(format!("{} {name}", text())),
            EntityKind::FieldDecl => {
                if member.is_bit_field() {
                    let width = super::expansion::printed(member).pop().unwrap_or_default();
                    frame.push(format!("field {} of {width} bits", count + 1));
                }
                template.fields.push(TemplateField { text: text(), name });
            }
            EntityKind::BaseSpecifier if member.is_virtual_base() => {
                frame.push(format!("virtual base {}", text()))
            }
            EntityKind::BaseSpecifier => frame.push(format!("base {}", text())),
            EntityKind::Destructor if member.is_virtual_method() => frame.push("virtual ~".into()),
            _ if member.is_virtual_method() => {
                frame.push(format!("virtual {name}{}", parameter_list(member)))
            }
            EntityKind::EnumDecl => {
                // An enumerator counts on from the last one that has an expression.
                let (mut base, mut offset) = ("0".to_owned(), 0);
                for enumerator in children(member, EntityKind::EnumConstantDecl) {
                    if let Some(given) = defaults::initial(enumerator, &template.origin) {
                        (base, offset) = (given.value, 0);
                    }
                    let value = base.parse::<i128>().map_or_else(
                        |_| format!("{base} + {offset}"),
                        |it| (it + offset).to_string(),
                    );
                    let constant = enumerator.get_name().map(|it| (it, value));
                    template.constants.extend(constant);
                    offset += 1;
                }
            }
            EntityKind::VarDecl if member.get_type().is_some_and(|it| it.is_const_qualified()) => {
                let value = defaults::initial(member, &template.origin);
                template.constants.extend(value.map(|it| (name, it.value)));
            }
            _ if classes::is_record(member) && member.is_anonymous_record_decl() => {
                frame.push(format!("{:?} after field {count}", member.get_kind()));
                add_members(member, true, template);
            }
            _ => {}
        }
    }
}
