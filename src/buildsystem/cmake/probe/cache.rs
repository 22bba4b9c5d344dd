//! CMakeCache.txt, which a failed run leaves too, unlike the file API's reply.

use indexmap::IndexMap;

use crate::buildsystem::probe::findings::Findings;
use crate::buildsystem::probe::starts_with_any;
use crate::buildsystem::probe::switches::{Choice, switch};

/// By its name, each entry's type, value and help.
#[derive(Debug, Default)]
pub struct Cache(IndexMap<String, [String; 3]>);

impl Cache {
    pub fn parse(text: &str) -> Self {
        let (mut entries, mut help) = (IndexMap::new(), String::new());
        for line in text.lines().filter(|it| !it.starts_with('#')) {
            if let Some(more) = line.strip_prefix("//") {
                help += &more.replace("\\n", " ");
            } else if let Some((key, value)) = line.split_once('=') {
                let (name, kind) = key.rsplit_once(':').unwrap_or((key, ""));
                entries.insert(name.to_owned(), [kind, value, &help].map(str::to_owned));
                help.clear();
            }
        }
        Self(entries)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        Some(self.0.get(name)?[1].as_str()).filter(|it| !it.is_empty())
    }

    /// Notes the project's name, and the options that upstream itself declares.
    pub fn tell(&self, found: &mut Findings) {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        let choice = |(name, [kind, value, help]): (&String, &[String; 3])| {
            let state = match kind.as_str() {
                "BOOL" => switch(value).or(Some(false)),
                "STRING" => switch(value).filter(|_| value.len() > 1),
                _ => return None,
            };
            let is_others = starts_with_any(name, "CMAKE_ CPACK_ CTEST_ FETCHCONTENT_ _");
            (name.chars().all(is_plain) && !is_others).then(|| Choice {
                name: name.clone(),
                value: value.clone(),
                help: help.clone(),
                state,
                words: None,
                is_advanced: self.get(&format!("{name}-ADVANCED")) == Some("1"),
            })
        };
        found.choices = self.0.iter().filter_map(choice).collect();
        found.about.name = self.get("CMAKE_PROJECT_NAME").unwrap_or_default().into();
    }
}
