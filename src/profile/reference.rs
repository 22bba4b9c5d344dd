//! The JSON Schemas of profiles, and the reference of their keys.

use serde_json::{Map, Value, json};

use super::schema::{Flavor, Project};
use super::validate::{choices, describe_type, shapes, type_of};

pub fn project_schema() -> Value {
    schemars::schema_for!(Project).to_value()
}

/// With a project, the schema knows its axes and features; without, it admits any.
pub fn flavor_schema(project: Option<&Project>) -> Value {
    let mut schema = schemars::schema_for!(Flavor).to_value();
    let one_or_many = |one: Value| json!({"anyOf": [one, {"type": "array", "items": one}]});
    let switch = json!({"x-text": "prose", "anyOf": [{"type": "boolean"}, {"type": "string"}]});
    let mut features = json!({
        "description": "`features.NAME`: true, false, or the reason to turn it on, which an experimental one needs.",
        "type": "object",
        "additionalProperties": switch,
    });
    let mut keys = Map::new();
    let mut other_keys = one_or_many(json!({"type": "string"}));
    if let Some(project) = project {
        for (axis, values) in &project.axis {
            let values: Vec<&String> = values.keys().collect();
            let choice = one_or_many(json!({"type": "string", "enum": values}));
            keys.insert(axis.clone(), choice);
        }
        let known = project.feature.keys();
        features["properties"] = known.map(|name| (name.clone(), switch.clone())).collect();
        features["additionalProperties"] = false.into();
        other_keys = false.into();
    }
    keys.insert("features".to_owned(), features);
    for table in ["", "/$defs/Settings"] {
        let Some(table) = schema.pointer_mut(table) else {
            continue;
        };
        table["additionalProperties"] = other_keys.clone();
        if let Some(properties) = table["properties"].as_object_mut() {
            for (name, key) in &keys {
                properties.entry(name).or_insert_with(|| key.clone());
            }
        }
    }
    schema
}

/// Every key, as Markdown.
pub fn markdown() -> String {
    let (project, flavor) = (project_schema(), flavor_schema(None));
    let definitions = &project["$defs"];
    let (settings, part) = (&definitions["Settings"], &definitions["Part"]);
    let none = &Value::Null;
    let of_axis = "`[axis.AXIS.VALUE]`, beside settings";
    let of_feature = "`[feature.NAME]`, beside an axis value's keys";
    let of_flavor = "A flavor's file, beside settings and `AXIS = \"VALUE\"`";
    let sections = [
        ("project.toml", &project, none),
        ("`[source]`", &definitions["Source"], none),
        ("`[[library]]`", &definitions["Library"], none),
        ("`[[program]]`", &definitions["Program"], none),
        (of_axis, part, settings),
        (of_feature, &definitions["Feature"], part),
        ("`[[rule]]`", &definitions["Rule"], none),
        ("`[backend.NAME]`", &definitions["Backend"], none),
        ("`[[example]]`", &definitions["Example"], none),
        ("`[[test]]`", &definitions["TestProgram"], none),
        ("`[package.NAME]`", &definitions["Package"], none),
        ("`[[waiver]]`", &definitions["Waiver"], none),
        ("`[abi]`", &definitions["Abi"], none),
        ("`[[abi.override]]`", &definitions["AbiOverride"], none),
        (of_flavor, &flavor, settings),
        ("Settings", settings, none),
        (
            "`apt-repository.NAME`, in settings",
            &definitions["AptRepository"],
            none,
        ),
    ];
    let mut text = "# Profile keys\n\nThis page is written by `debflavor schema reference`. \
        [Profiles](profiles.md) explains how the keys work together. Keys in bold are required.\n"
        .to_owned();
    for (title, table, shown_elsewhere) in sections {
        text += &format!("\n## {title}\n\n| Key | Type | Meaning |\n|---|---|---|\n");
        let keys = table["properties"].as_object().into_iter().flatten();
        for (name, key) in keys.filter(|(name, _)| shown_elsewhere["properties"][name].is_null()) {
            let shapes = shapes(key, definitions);
            let kind = match choices(&shapes)[..] {
                [] => describe_type(type_of(shapes[0])).to_owned(),
                ref values => values.join(", "),
            };
            let mut required = table["required"].as_array().into_iter().flatten();
            let is_required = required.any(|it| it == name);
            let bold = if is_required { "**" } else { "" };
            let meaning = key["description"].as_str().unwrap_or_default();
            let meaning = meaning.replace("Name <address>", "Name \\<address>");
            text += &format!("| {bold}`{name}`{bold} | {kind} | {meaning} |\n");
        }
    }
    text
}
