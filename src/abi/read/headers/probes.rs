//! Source lines that make the compiler work out the values of macros.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;

use clang::{Entity, EvaluationResult};

use super::text::Macro;
use crate::abi::words;

/// A macro with parameters is called with each of these lists.
const SAMPLES: [[u32; 6]; 2] = [[3, 5, 7, 11, 13, 17], [1021, 29, 2, 19, 23, 1]];
const PREFIX: &str = "debflavor_probe_";

#[derive(Clone, Debug)]
pub struct Probe {
    pub name: String,
    /// Expressions that use the macro.
    uses: Vec<String>,
    pub takes_arguments: bool,
}

/// Probes for those macros that may be constant expressions.
pub fn plan<'a>(macros: impl Iterator<Item = &'a Macro> + Clone) -> Vec<Probe> {
    let is_statement = |body: &str| {
        let code: String = body.split('"').step_by(2).collect();
        let unbalanced = code.matches('(').count() != code.matches(')').count();
        let is_keyword = |word| matches!(word, "_Pragma" | "__attribute__" | "extern");
        !body.starts_with('\'') && (unbalanced || code.contains(['{', '}', ';']))
            || words(&code).any(is_keyword)
    };
    let statements = macros.clone().filter(|it| is_statement(&it.body));
    let statements: HashSet<&str> = statements.map(|it| it.name.as_str()).collect();
    let mut probes = BTreeMap::new();
    for definition in macros {
        let (name, parameters, body) = (&definition.name, &definition.parameters, &definition.body);
        let mut names = words(body).chain([name.as_str()]);
        if body.is_empty() || name.is_empty() || names.any(|word| statements.contains(word)) {
            continue;
        }
        let uses = match parameters.as_ref().map(Vec::len) {
            // The cast gives a value to pointers such as `((void *) -1)`.
            None if body.contains('(') => vec![name.clone(), format!("(long long) ({name})")],
            None => vec![name.clone()],
            Some(count) if count <= SAMPLES[0].len() => {
                let call = |sample: &[u32; 6]| {
                    let arguments: Vec<_> = sample[..count].iter().map(u32::to_string).collect();
                    format!("{name}({})", arguments.join(", "))
                };
                SAMPLES.iter().map(call).collect()
            }
            Some(_) => continue,
        };
        probes.entry(name).or_insert(Probe {
            name: name.clone(),
            uses,
            takes_arguments: parameters.is_some(),
        });
    }
    probes.into_values().collect()
}

/// Each probe ends with a marker, whose absence shows that the macro derailed the parser.
pub fn source(probes: &[Probe], is_cxx: bool) -> String {
    let mut text = String::new();
    for name in ["LINE", "FILE", "COUNTER", "DATE", "TIME", "TIMESTAMP"] {
        let _ = writeln!(text, "#undef __{name}__");
    }
    let auto = if is_cxx { "auto" } else { "__auto_type" };
    for (index, probe) in probes.iter().enumerate() {
        let _ = writeln!(text, "#ifdef {}", probe.name);
        for (number, expression) in probe.uses.iter().enumerate() {
            text += &format!("static const {auto} {PREFIX}{index}_{number} = {expression};\n");
        }
        let _ = writeln!(text, "#endif\nextern int {PREFIX}{index}_end;");
    }
    text
}

/// The index of the probe that declares this name, and whether the name is its end marker.
pub fn identify(name: &str) -> Option<(usize, bool)> {
    let (index, suffix) = name.strip_prefix(PREFIX)?.split_once('_')?;
    Some((index.parse().ok()?, suffix == "end"))
}

/// The value that a variable starts with, if it is a number or a string.
pub fn value(variable: Entity) -> Option<String> {
    if variable.is_invalid_declaration() {
        return None;
    }
    Some(match variable.evaluate()? {
        EvaluationResult::SignedInteger(value) => value.to_string(),
        EvaluationResult::UnsignedInteger(value) => value.to_string(),
        EvaluationResult::Float(value) => format!("{value:?}"),
        EvaluationResult::String(text) => format!("{:?}", text.to_string_lossy()),
        _ => return None,
    })
}
