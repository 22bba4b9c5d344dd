//! A parsed profile that remembers where each key stands.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;

use serde_json::Value;
use toml_edit::{Item, TableLike};

use super::File;
use crate::sys::error::{Error, Place, Result};
use crate::sys::text::plain_text;

#[derive(Debug)]
pub struct Document {
    pub value: Value,
    pub places: Places,
}

#[derive(Debug)]
pub struct Places {
    file: PathBuf,
    line_starts: Vec<usize>,
    offsets: HashMap<Vec<String>, usize>,
}

/// A key of a document, or an element of one of its lists.
#[derive(Clone, Debug)]
pub struct Key<'a> {
    document: &'a Document,
    path: Vec<String>,
}

impl Document {
    pub fn parse(file: &File) -> Result<Self> {
        let text = plain_text(&file.text);
        let parsed = toml_edit::Document::parse(text.as_str()).map_err(|cause| {
            let offset = cause.span().map_or(0, |span| span.start);
            Error::input(format!("this is not valid TOML: {}", cause.message()))
                .at(&Place::at_offset(&file.path, &text, offset))
                .hint(syntax_hint(&text, offset))
        })?;
        let breaks = text.match_indices('\n').map(|(offset, _)| offset + 1);
        let mut places = Places {
            file: file.path.clone(),
            line_starts: std::iter::once(0).chain(breaks).collect(),
            offsets: HashMap::new(),
        };
        let value = places.table(parsed.as_table(), &[]);
        Ok(Self { value, places })
    }

    pub fn key<S: ToString>(&self, path: impl IntoIterator<Item = S>) -> Key<'_> {
        Key {
            document: self,
            path: path.into_iter().map(|part| part.to_string()).collect(),
        }
    }

    pub fn root(&self) -> Key<'_> {
        self.key::<&str>([])
    }
}

/// Names what editors and web pages put into a line unseen.
fn syntax_hint(text: &str, offset: usize) -> &'static str {
    let mut lines = text.split_inclusive('\n');
    let breaks = text.bytes().take(offset).filter(|it| *it == b'\n');
    let line = lines.nth(breaks.count()).unwrap_or_default();
    if line.contains('\r') {
        "the line ends with a lone carriage return: save the file with LF or CRLF"
    } else if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
        "the line holds a no-break space or its like: type a plain one"
    } else if line.starts_with("```") {
        "remove this Markdown fence"
    } else {
        "text needs straight quotes, and a key stands once in its table"
    }
}

impl Places {
    /// Where a key stands or, if it is absent, the table that lacks it.
    pub fn of(&self, path: &[String]) -> Place {
        let mut ancestors = (0..=path.len()).rev();
        let offset = ancestors.find_map(|length| self.offsets.get(&path[..length]));
        let offset = offset.copied().unwrap_or(0);
        let line = self.line_starts.partition_point(|start| *start <= offset);
        Place {
            file: self.file.clone(),
            line,
            column: offset - self.line_starts[line - 1] + 1,
        }
    }

    fn enter(&mut self, parent: &[String], part: String, at: Option<Range<usize>>) -> Vec<String> {
        let path = [parent, &[part]].concat();
        self.offsets
            .extend(at.map(|span| (path.clone(), span.start)));
        path
    }

    fn table(&mut self, table: &dyn TableLike, parent: &[String]) -> Value {
        let mut object = serde_json::Map::new();
        for (name, item) in table.iter() {
            let span = table.key(name).and_then(toml_edit::Key::span);
            let path = self.enter(parent, name.to_owned(), span);
            let value = match item {
                Item::None => continue,
                Item::Value(value) => self.value(value, &path),
                Item::Table(table) => self.table(table, &path),
                Item::ArrayOfTables(tables) => (tables.iter().enumerate())
                    .map(|(index, table)| {
                        let path = self.enter(&path, index.to_string(), table.span());
                        self.table(table, &path)
                    })
                    .collect(),
            };
            object.insert(name.to_owned(), value);
        }
        object.into()
    }

    fn value(&mut self, value: &toml_edit::Value, path: &[String]) -> Value {
        use toml_edit::Value as Toml;
        match value {
            Toml::String(text) => text.value().as_str().into(),
            Toml::Integer(number) => (*number.value()).into(),
            Toml::Float(number) => (*number.value()).into(),
            Toml::Boolean(switch) => (*switch.value()).into(),
            Toml::Datetime(date) => date.value().to_string().into(),
            Toml::InlineTable(table) => self.table(table, path),
            Toml::Array(values) => (values.iter().enumerate())
                .map(|(index, value)| {
                    let path = self.enter(path, index.to_string(), value.span());
                    self.value(value, &path)
                })
                .collect(),
        }
    }
}

impl<'a> Key<'a> {
    pub fn join(&self, part: impl ToString) -> Self {
        let mut key = self.clone();
        key.path.push(part.to_string());
        key
    }

    pub fn place(&self) -> Place {
        self.document.places.of(&self.path)
    }

    pub fn value(&self) -> Option<&'a Value> {
        let mut parts = self.path.iter();
        parts.try_fold(&self.document.value, |value, part| match value {
            Value::Array(items) => items.get(part.parse::<usize>().ok()?),
            _ => value.get(part),
        })
    }

    /// Whether the file holds it, even if it was dropped as invalid.
    pub fn was_written(&self) -> bool {
        self.document.places.offsets.contains_key(&self.path)
    }

    /// A fault of the input at this key.
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::input(message).at(&self.place())
    }
}
