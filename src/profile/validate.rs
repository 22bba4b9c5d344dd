//! Checks a document against its JSON Schema, with every fault at its place.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::document::{Document, Places};
use super::{FORMAT, kinds};
use crate::sys::error::{Error, Faults, suggest};

/// Reads what is valid in the document. Faulty keys are reported and dropped.
pub fn read<T: DeserializeOwned>(
    document: &mut Document,
    schema: &Value,
    faults: &mut Faults,
) -> Option<T> {
    let format = document.value.get("format").and_then(Value::as_i64);
    if let Some(format) = format.filter(|format| *format != i64::from(FORMAT)) {
        let message =
            format!("this profile has format {format}; this debflavor reads format {FORMAT}");
        let hint = match format > 0 {
            true => "a newer debflavor wrote it: upgrade",
            false => "write `format = 1`",
        };
        faults.add(document.key(["format"]).error(message).hint(hint));
        return None;
    }
    let mut walker = Walker {
        definitions: &schema["$defs"],
        places: &document.places,
        path: Vec::new(),
        faults,
    };
    walker.check(&mut document.value, schema, "line");
    let read = T::deserialize(&document.value);
    faults.keep(read.map_err(|cause| document.root().error(cause.to_string())))
}

struct Walker<'a> {
    definitions: &'a Value,
    places: &'a Places,
    path: Vec<String>,
    faults: &'a mut Faults,
}

/// The shapes that a schema admits, with references followed.
pub fn shapes<'a>(schema: &'a Value, definitions: &'a Value) -> Vec<&'a Value> {
    if let Some(reference) = schema["$ref"].as_str() {
        let name = reference.trim_start_matches("#/$defs/");
        return shapes(&definitions[name], definitions);
    }
    match schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        Some(all) => all.iter().flat_map(|it| shapes(it, definitions)).collect(),
        None if schema["type"] == "null" => Vec::new(),
        None => vec![schema],
    }
}

pub fn type_of(shape: &Value) -> &str {
    let first = shape["type"].get(0).unwrap_or(&shape["type"]);
    first.as_str().unwrap_or("object")
}

/// The values of an enumeration; none for free text.
pub fn choices<'a>(shapes: &[&'a Value]) -> Vec<&'a str> {
    let listed = |shape: &&'a Value| shape["enum"].as_array().into_iter().flatten();
    let constants = shapes.iter().map(|shape| &shape["const"]);
    let all = shapes.iter().flat_map(listed).chain(constants);
    all.filter_map(Value::as_str).collect()
}

pub fn describe_type(name: &str) -> &'static str {
    match name {
        "string" => "text",
        "integer" => "a whole number",
        "boolean" => "true or false",
        "array" => "a list",
        "object" => "a table",
        _ => "a number with a point",
    }
}

fn json_type(value: &Value) -> &'static str {
    match value {
        Value::String(_) => "string",
        Value::Bool(_) => "boolean",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
        number if number.is_i64() => "integer",
        _ => "number",
    }
}

impl Walker<'_> {
    fn fault(&mut self, message: String, hint: impl Into<String>) -> bool {
        let place = self.places.of(&self.path);
        self.faults.add(Error::input(message).at(&place).hint(hint));
        false
    }

    fn key(&self) -> String {
        let mut names = self.path.iter().rev();
        let name = names.find(|part| part.parse::<usize>().is_err());
        name.map_or_else(String::new, |name| name.escape_debug().to_string())
    }

    /// Whether the value can be kept. Its texts are of the `inherited` kind unless the schema names one.
    fn check(&mut self, value: &mut Value, schema: &Value, inherited: &str) -> bool {
        let kind = schema["x-text"].as_str().unwrap_or(inherited);
        let shapes = shapes(schema, self.definitions);
        let admits = |name: &str| shapes.iter().any(|shape| type_of(shape) == name);
        // What has one meaning is taken: 3 for "3", and "a" for ["a"].
        if value.is_i64() && !admits("integer") && (admits("string") || admits("array")) {
            *value = value.to_string().into();
        }
        if value.is_string() && !admits("string") && admits("array") {
            *value = Value::Array(vec![value.take()]);
        }
        let found = json_type(value);
        let Some(shape) = shapes.iter().find(|shape| type_of(shape) == found) else {
            let wanted = shapes.iter().map(|shape| describe_type(type_of(shape)));
            let wanted = crate::sys::text::distinct(wanted).join(" or ");
            let (key, found) = (self.key(), describe_type(found));
            let hint = match value {
                Value::Object(_) if admits("array") => {
                    format!("write [[{key}]], with two brackets")
                }
                Value::Number(_) if admits("string") => "put it in quotes".to_owned(),
                _ => format!("write {wanted}"),
            };
            return self.fault(format!("`{key}` must be {wanted}, but is {found}"), hint);
        };
        match value {
            Value::String(text) => {
                let choices = choices(&shapes);
                let alike = choices.iter().filter(|it| it.eq_ignore_ascii_case(text));
                if let [only] = alike.collect::<Vec<_>>()[..] {
                    *text = (*only).to_owned();
                }
                self.check_text(text, kind, &choices)
            }
            Value::Number(number) if number.as_u64().is_none_or(|it| it > 1_000_000) => {
                let message = format!("`{}` is out of range", self.key());
                self.fault(message, "write a number from 0 to 1000000")
            }
            Value::Array(items) => {
                let mut index = 0;
                items.retain_mut(|item| {
                    self.path.push(index.to_string());
                    index += 1;
                    let keep = self.check(item, &shape["items"], kind);
                    self.path.pop();
                    keep
                });
                true
            }
            Value::Object(table) => self.check_table(table, shape, schema, kind),
            _ => true,
        }
    }

    fn check_text(&mut self, text: &str, kind: &str, choices: &[&str]) -> bool {
        let (key, shown) = (self.key(), text.escape_debug());
        if !choices.is_empty() && !choices.contains(&text) {
            let message = format!("unknown value `{shown}` for `{key}`");
            return self.fault(message, suggest(text, choices));
        }
        let Err(demand) = kinds::check(kind, text) else {
            return true;
        };
        if kind == "architecture" {
            let hint = suggest(text, crate::debian::ARCHITECTURES);
            return self.fault(format!("unknown architecture `{shown}`"), hint);
        }
        let hint = format!("it needs {demand}");
        self.fault(format!("`{shown}` is not valid for `{key}`"), hint)
    }

    fn check_table(
        &mut self,
        table: &mut Map<String, Value>,
        shape: &Value,
        field: &Value,
        kind: &str,
    ) -> bool {
        let required = shape["required"].as_array().into_iter().flatten();
        let required: Vec<&str> = required.filter_map(Value::as_str).collect();
        for name in required.iter().filter(|name| !table.contains_key(**name)) {
            let about = shape["properties"][name]["description"].as_str();
            let hint = format!("add it. {}", about.unwrap_or_default());
            self.fault(format!("the key `{name}` is missing"), hint);
        }
        table.retain(|name, value| {
            let parent = self.key();
            self.path.push(name.clone());
            let keep = match shape["properties"].as_object() {
                Some(known) if known.contains_key(name) => self.check(value, &known[name], "line"),
                Some(known) => {
                    let mut message = format!("unknown key `{}`", name.escape_debug());
                    if !parent.is_empty() {
                        message += &format!(" in `{parent}`");
                    }
                    self.fault(message, suggest(name, known.keys()))
                }
                None => {
                    self.check_text(name, field["x-keys"].as_str().unwrap_or("word"), &[])
                        && self.check(value, &shape["additionalProperties"], kind)
                }
            };
            self.path.pop();
            keep
        });
        required.iter().all(|name| table.contains_key(*name))
    }
}
