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
