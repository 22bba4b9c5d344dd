//! Edits that keep a profile's comments, layout, line ends and byte-order mark.

use toml_edit::visit_mut::VisitMut;
use toml_edit::{
    ArrayOfTables, DocumentMut, Formatted, InlineTable, Item, KeyMut, Table, TableLike, Value,
};

use super::schema::Waiver;
use super::{Document, File};
use crate::sys::error::{Error, Result};
use crate::sys::text::{plain_text, rename_word};

pub struct Editor<'a> {
    file: &'a File,
    document: DocumentMut,
}

/// The parts of a dotted key. A number among them picks from a list of tables.
pub fn parse_key(key: &str) -> Result<Vec<String>> {
    let parts = toml_edit::Key::parse(key.trim()).map_err(|_| {
        Error::input(format!("`{}` is not a TOML key", key.escape_debug()))
            .hint("write it as in the profile, such as `cmake.WITH_FOO`")
    })?;
    Ok(parts.iter().map(|part| part.get().to_owned()).collect())
}

/// A value as typed on a command line, where the shell has often taken its quotes.
pub fn parse_value(text: &str) -> Value {
    match text.parse() {
        Ok(Value::Float(_) | Value::Datetime(_)) | Err(_) => text.into(),
        Ok(value) => value,
    }
}

impl<'a> Editor<'a> {
    pub fn open(file: &'a File) -> Result<Self> {
        Document::parse(file)?;
        let parsed = plain_text(&file.text).parse();
        let document = parsed.map_err(|cause| Error::input(format!("{cause}")))?;
        Ok(Self { file, document })
    }

    pub fn set<S: AsRef<str>>(&mut self, path: &[S], value: impl Into<Value>) -> Result<()> {
        let mut value = value.into();
        // In a file of comments alone, they would otherwise end up below the first key.
        let is_empty = self.document.is_empty();
        let heading = is_empty.then(|| self.document.trailing().clone());
        let (table, name) = self.parent(path)?;
        match table.get_mut(name) {
            Some(Item::Value(old)) => {
                if let (Value::String(_), Value::Integer(number)) = (&*old, &value) {
                    value = number.value().to_string().into();
                }
                *value.decor_mut() = old.decor().clone();
                *old = value;
            }
            Some(_) => return Err(not_a_value(path)),
            None => drop(table.insert(name, Item::Value(value))),
        }
        if let Some(heading) = heading {
            self.document.set_trailing("");
            self.document.decor_mut().set_prefix(heading);
        }
        Ok(())
    }

    /// Replaces one text of a list, which may be written as a text alone.
    pub fn set_item(&mut self, path: &[&str], position: usize, text: &str) -> Result<()> {
        let (table, name) = self.parent(path)?;
        match table.get_mut(name).and_then(Item::as_array_mut) {
            Some(list) if position < list.len() => drop(list.replace(position, text)),
            _ => self.set(path, text)?,
        }
        Ok(())
    }

    /// Removes a key, with the comment above it.
    pub fn unset<S: AsRef<str>>(&mut self, path: &[S]) -> Result<()> {
        let file = self.file.path.display();
        let (table, name) = self.parent(path)?;
        let removed = table.remove(name).map(drop);
        removed.ok_or_else(|| Error::input(format!("{file} does not set `{}`", dotted(path))))
    }

    /// Gives the waiver of this finding and subject its reason, and adds it if there is none.
    pub fn set_waiver(&mut self, waiver: &Waiver) -> Result<()> {
        let waivers = self.document.get("waiver");
        let mut known = (0..).map_while(|index| waivers?.get(index));
        let position = known.position(|it| {
            let text = |key| it.get(key).and_then(Item::as_str);
            text("finding") == Some(&waiver.finding) && text("subject") == waiver.subject.as_deref()
        });
        if let Some(position) = position {
            return self.set(&["waiver", &position.to_string(), "reason"], &waiver.reason);
        }
        let mut keys = vec![("finding", waiver.finding.as_str())];
        keys.extend(waiver.subject.as_deref().map(|it| ("subject", it)));
        keys.push(("reason", &waiver.reason));
        self.append("waiver", &keys);
        Ok(())
    }

    /// Adds a table to the end of a list.
    fn append(&mut self, list: &str, keys: &[(&str, &str)]) {
        let entry = self.document.entry(list);
        match entry.or_insert(Item::ArrayOfTables(ArrayOfTables::new())) {
            Item::ArrayOfTables(tables) => tables.push(keys.iter().copied().collect()),
            Item::Value(Value::Array(values)) => {
                values.push(keys.iter().copied().collect::<InlineTable>());
            }
            _ => {}
        }
    }

    /// Moves a package's table to a new name, and every mention but those that mean the old package.
    pub fn rename_package(&mut self, old: &str, new: &str) {
        let tables = self.document.get_mut("package");
        if let Some(tables) = tables.and_then(Item::as_table_like_mut)
            && let Some(mut table) = tables.remove(old)
        {
            // With it, both packages would have one name.
            table.as_table_like_mut().map(|it| it.remove("rename"));
            tables.insert(new, table);
        }
        Mentions { old, new }.visit_document_mut(&mut self.document);
    }

    fn parent<'p, S: AsRef<str>>(
        &mut self,
        path: &'p [S],
    ) -> Result<(&mut dyn TableLike, &'p str)> {
        let (name, parents) = path.split_last().ok_or_else(|| not_a_value(path))?;
        let mut item = self.document.as_item_mut();
        for part in parents.iter().map(AsRef::as_ref) {
            let next = match part.parse::<usize>() {
                Ok(index) if !item.is_table_like() => item.get_mut(index),
                _ => item.as_table_like_mut().map(|table| {
                    if !table.contains_key(part) {
                        let mut dotted = Table::new();
                        dotted.set_dotted(true);
                        table.insert(part, Item::Table(dotted));
                    }
                    table.entry(part).or_insert(Item::None)
                }),
            };
            item = next.ok_or_else(|| not_a_value(path))?;
        }
        let table = item.as_table_like_mut().ok_or_else(|| not_a_value(path))?;
        Ok((table, name.as_ref()))
    }

    pub fn finish(self) -> File {
        let mut text = self.document.to_string();
        if self.file.text.contains("\r\n") {
            text = text.replace('\n', "\r\n");
        }
        if self.file.text.starts_with('\u{feff}') {
            text.insert(0, '\u{feff}');
        }
        let path = self.file.path.clone();
        File { path, text }
    }
}

struct Mentions<'a> {
    old: &'a str,
    new: &'a str,
}

impl VisitMut for Mentions<'_> {
    fn visit_table_like_kv_mut(&mut self, key: KeyMut<'_>, item: &mut Item) {
        if !["breaks", "replaces", "conflicts"].contains(&key.to_lowercase().as_str()) {
            self.visit_item_mut(item);
        }
    }

    fn visit_string_mut(&mut self, string: &mut Formatted<String>) {
        let mut renamed = Formatted::new(rename_word(string.value(), self.old, self.new));
        if renamed.value() != string.value() {
            *renamed.decor_mut() = string.decor().clone();
            *string = renamed;
        }
    }
}

fn dotted<S: AsRef<str>>(path: &[S]) -> String {
    path.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(".")
}

fn not_a_value<S: AsRef<str>>(path: &[S]) -> Error {
    let hint =
        "name a key inside the table; in a list of tables, count from 0: `library.0.soversion`";
    let key = dotted(path);
    Error::input(format!("`{key}` is not a key that holds a value")).hint(hint)
}
