//! Writes the stanzas of control files.

use std::fmt::Write;

use indexmap::IndexMap;

use crate::sys::text::distinct;

#[derive(Default)]
pub struct Stanza(IndexMap<String, String>);

impl Stanza {
    pub fn set(&mut self, field: &str, value: impl AsRef<str>) {
        let known = self.0.keys().find(|it| it.eq_ignore_ascii_case(field));
        let field = known.map_or(field, String::as_str).to_owned();
        self.0.insert(field, value.as_ref().to_owned());
    }

    pub fn set_list(&mut self, field: &str, relations: impl IntoIterator<Item = String>) {
        let value = match &distinct(relations)[..] {
            [sole] => sole.clone(),
            all => all.iter().map(|it| format!("\n{it},")).collect(),
        };
        self.set(field, value);
    }

    /// Each further line of a value is indented, so that none can begin a field.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for (field, value) in self.0.iter().filter(|(_, value)| !value.trim().is_empty()) {
            let mut lines = value.trim_end().split('\n').map(str::trim_end);
            text += format!("{field}: {}", lines.next().unwrap_or_default()).trim_end();
            for line in lines {
                let _ = write!(text, "\n {}", if line.is_empty() { "." } else { line });
            }
            text.push('\n');
        }
        text
    }
}

/// The stanzas of a control file, with each further line of a value as it is written, less its first space.
/// The parsers take a description's indentation away.
pub fn as_written(text: &str) -> Vec<IndexMap<String, String>> {
    let mut stanzas = vec![IndexMap::<String, String>::new()];
    for line in text
        .lines()
        .map(str::trim_end)
        .filter(|it| !it.starts_with('#'))
    {
        let last = stanzas.len() - 1;
        match (
            line.strip_prefix([' ', '\t']),
            stanzas[last].last_mut(),
            line.split_once(':'),
        ) {
            (Some(rest), Some((_, value)), _) => {
                value.extend(["\n", if rest == "." { "" } else { rest }])
            }
            (None, _, Some((name, value))) => {
                drop(stanzas[last].insert(name.to_owned(), value.trim().to_owned()))
            }
            _ => stanzas.push(IndexMap::new()),
        }
    }
    stanzas.retain(|it| !it.is_empty());
    stanzas
}

/// A field of such a stanza, in whichever letter case.
pub fn field<'a>(stanza: &'a IndexMap<String, String>, name: &str) -> Option<&'a str> {
    let found = stanza.iter().find(|it| it.0.eq_ignore_ascii_case(name));
    found.map(|it| it.1.as_str())
}
