//! A release as a file: sorted TOML, with one line for each thing that can change.

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;
use toml_edit::{DocumentMut, Item, Table, Value};

use super::api::{Template, TemplateField};
use super::release::{Export, Release};
use crate::sys::error::{Error, Place, Result};

const FORMAT: i64 = 2;
pub const MAX_BYTES: u64 = 256 << 20;

const PREAMBLE: &str = "\
# The ABI that this flavor has promised. `debflavor abi accept` writes this file.
";

pub fn to_text(release: &Release) -> Result<String> {
    let mut release = release.clone();
    release.api.origins_mut().for_each(|origin| origin.line = 0);
    let enumerators = release.api.enums.values_mut().flat_map(|it| &mut it.values);
    enumerators.for_each(|enumerator| enumerator.line = 0);
    let mut document = toml_edit::ser::to_document(&release)
        .map_err(|cause| Error::input(format!("cannot write the baseline: {cause}")))?;
    lay_out(document.as_table_mut(), 0);
    Ok(format!("{PREAMBLE}format = {FORMAT}\n{document}"))
}

/// Gives the outer tables headings, and each element of a list of tables a line.
fn lay_out(table: &mut Table, depth: usize) {
    table.retain(|_, item| {
        let is_empty_list = item.as_array().is_some_and(|it| it.is_empty());
        let is_empty_table = item.as_inline_table().is_some_and(|it| it.is_empty());
        !(is_empty_list || is_empty_table && depth < 2)
    });
    for (_, item) in table.iter_mut() {
        let Some(inline) = item.as_inline_table() else {
            item.as_value_mut().into_iter().for_each(spread);
            continue;
        };
        let has_list = inline.iter().any(|(_, value)| value.is_array());
        let holds_tables = inline.iter().all(|(_, value)| value.is_inline_table());
        if depth == 0 || depth == 1 && holds_tables || has_list {
            let mut inner = inline.clone().into_table();
            inner.set_implicit(true);
            lay_out(&mut inner, depth + 1);
            *item = Item::Table(inner);
        }
    }
}

fn spread(value: &mut Value) {
    if let Some(list) = value.as_array_mut()
        && list.iter().any(Value::is_inline_table)
    {
        list.iter_mut()
            .for_each(|it| it.decor_mut().set_prefix("\n  "));
        list.set_trailing_comma(true);
        list.set_trailing("\n");
    }
}

pub fn from_text(path: &Path, text: &str) -> Result<Release> {
    let damaged = |message: &str, span: Option<std::ops::Range<usize>>| {
        let (file, message) = (path.display(), super::shorten(message.trim()));
        let place = Place::at_offset(path, text, span.map_or(0, |span| span.start));
        Error::input(format!("{file} is no valid baseline: {message}"))
            .at(&place)
            .hint("restore it from version control, or remove it and run `debflavor abi accept`")
    };
    let mut document: DocumentMut = text
        .parse()
        .map_err(|cause: toml_edit::TomlError| damaged(cause.message(), cause.span()))?;
    let format = document.remove("format").and_then(|it| it.as_integer());
    match format {
        Some(1..=FORMAT) => {}
        Some(newer) if newer > FORMAT => {
            let path = path.display();
            return Err(Error::input(format!(
                "{path} has format {newer}, and this debflavor reads up to format {FORMAT}"
            ))
            .hint("upgrade debflavor"));
        }
        _ => return Err(damaged(&format!("it lacks `format = {FORMAT}`"), None)),
    }
    let mut release = Release::deserialize(toml_edit::de::Deserializer::from(document))
        .map_err(|cause| damaged(&cause.to_string(), cause.span()))?;
    if release.libraries.is_empty() {
        return Err(damaged("it lists no library", None));
    }
    if format == Some(1) {
        migrate_from_1(&mut release);
    }
    for library in release.libraries.values_mut() {
        // A merge in version control may have disturbed the order, which look-ups rely on.
        library.symbols.sort_by(|a, b| key(a).cmp(&key(b)));
    }
    match listed_twice(&release) {
        Some(name) => Err(damaged(&format!("it lists `{name}` twice"), None)),
        None => Ok(release),
    }
}

/// Format 1 kept a class template among the inline functions, as the types of its fields.
fn migrate_from_1(release: &mut Release) {
    release.is_format_1 = true;
    let api = &mut release.api;
    let inlines = std::mem::take(&mut api.inlines).into_iter();
    let (templates, functions) = inlines.partition(|it| it.0.ends_with('>'));
    api.inlines = functions;
    for (name, stored) in templates {
        let types = stored.body.split(" ; ").filter(|it| !it.is_empty());
        let fields = types.map(|text| TemplateField {
            name: String::new(),
            text: text.to_owned(),
        });
        let template = Template {
            fields: fields.collect(),
            origin: stored.origin,
            ..Template::default()
        };
        api.templates.insert(name, template);
    }
}

fn key(export: &Export) -> (&String, &Option<String>) {
    (&export.name, &export.version)
}

/// A symbol or an enumerator of which a merge has kept both sides.
fn listed_twice(release: &Release) -> Option<&String> {
    let libraries = release.libraries.values();
    let mut pairs = libraries.flat_map(|it| it.symbols.windows(2));
    let symbol = pairs.find(|it| key(&it[0]) == key(&it[1]));
    symbol.map(|it| &it[0].name).or_else(|| {
        release.api.enums.values().find_map(|holder| {
            let mut seen = HashSet::new();
            let mut names = holder.values.iter().map(|it| &it.name);
            names.find(|it| !seen.insert(*it))
        })
    })
}
