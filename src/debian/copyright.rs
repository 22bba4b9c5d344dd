//! A first debian/copyright, and the stanzas of vendored crates.

use super::control::Stanza;
use crate::sys::text::{distinct, one_line};

/// Files under one licence, with what their licence files say.
#[derive(Clone, Debug, Default)]
pub struct Work {
    pub files: String,
    /// An SPDX expression. Without one, the texts tell.
    pub license: Option<String>,
    pub authors: Vec<String>,
    pub texts: Vec<String>,
}

/// By a phrase that only its text has: a licence's name, and its file in /usr/share/common-licenses.
const KNOWN: [(&str, &str, &str); 16] = [
    ("apache license version 2.0", "Apache-2.0", "Apache-2.0"),
    ("apache license, version 2.0", "Apache-2.0", "Apache-2.0"),
    ("mozilla public license version 2.0", "MPL-2.0", "MPL-2.0"),
    (
        "lesser general public license version 2.1",
        "LGPL-2.1",
        "LGPL-2.1",
    ),
    (
        "lesser general public license version 3",
        "LGPL-3.0",
        "LGPL-3",
    ),
    (
        "library general public license version 2",
        "LGPL-2.0",
        "LGPL-2",
    ),
    ("general public license version 2", "GPL-2.0", "GPL-2"),
    ("general public license version 3", "GPL-3.0", "GPL-3"),
    ("cc0 1.0 universal", "CC0-1.0", "CC0-1.0"),
    ("boost software license", "BSL-1.0", ""),
    ("unicode license v3", "Unicode-3.0", ""),
    ("free and unencumbered software", "Unlicense", ""),
    ("permission is hereby granted, free of charge", "MIT", ""),
    (
        "to use, copy, modify, and/or distribute this software",
        "ISC",
        "",
    ),
    ("altered source versions must be plainly marked", "Zlib", ""),
    (
        "redistribution and use in source and binary forms",
        "BSD-2-Clause",
        "",
    ),
];

/// The licence that a text is. One that quotes others is the first that it names.
pub fn recognise(text: &str) -> Option<String> {
    let tagged = text
        .lines()
        .take(20)
        .find_map(|it| it.split_once("SPDX-License-Identifier:"));
    if let Some((_, expression)) = tagged {
        return Some(
            expression
                .trim_matches(|c: char| c.is_whitespace() || "*/".contains(c))
                .to_owned(),
        );
    }
    let plain = one_line(text).to_lowercase();
    let found = KNOWN
        .iter()
        .filter_map(|(phrase, name, _)| Some((plain.find(phrase)?, *name)));
    let (_, name) = found.min()?;
    let has_third_clause = name == "BSD-2-Clause" && plain.contains("endorse or promote");
    Some(
        if has_third_clause {
            "BSD-3-Clause"
        } else {
            name
        }
        .to_owned(),
    )
}

impl Work {
    /// The expression as the copyright format spells it.
    fn expression(&self) -> String {
        let found = || distinct(self.texts.iter().filter_map(|it| recognise(it))).join(" AND ");
        let spdx = self.license.clone().unwrap_or_else(found);
        let spdx = spdx
            .replace(") AND", ", AND")
            .replace("AND (", ", AND ")
            .replace(['(', ')'], "")
            .replace('/', " OR ");
        let words = spdx.split_whitespace().map(|word| match word {
            "OR" | "AND" | "WITH" => word.to_lowercase(),
            _ => word
                .replace("-or-later", "+")
                .replace("-only", "")
                .replace("-exception", " exception"),
        });
        let expression = words.collect::<Vec<_>>().join(" ").replace(" ,", ",");
        if expression.is_empty() {
            "other".to_owned()
        } else {
            expression
        }
    }

    fn holders(&self) -> Vec<String> {
        let notices = self
            .texts
            .iter()
            .flat_map(|it| it.lines())
            .filter_map(|line| {
                let line = line.trim_matches(|c: char| c.is_whitespace() || "*#/".contains(c));
                let rest = line
                    .strip_prefix("Copyright")?
                    .trim_start_matches([' ', ':', '©']);
                let rest = rest
                    .trim_start_matches("(c)")
                    .trim_start_matches("(C)")
                    .trim_start_matches([' ', '©']);
                let is_notice =
                    rest.starts_with(|c: char| c.is_ascii_digit()) || line.contains("(c)");
                let is_template = rest.contains(['[', '{'])
                    || rest.contains("<year>")
                    || rest.contains("Free Software Foundation");
                (is_notice && !is_template).then(|| rest.to_owned())
            });
        let notices = distinct(notices);
        if notices.is_empty() {
            self.authors.clone()
        } else {
            notices
        }
    }

    fn stanza(&self, fallback_holder: &str) -> String {
        let mut stanza = Stanza::default();
        stanza.set("Files", &self.files);
        let holders = self.holders().join("\n");
        stanza.set(
            "Copyright",
            if holders.is_empty() {
                fallback_holder
            } else {
                &holders
            },
        );
        stanza.set("License", self.expression());
        stanza.text()
    }

    fn text_of(&self, name: &str) -> Option<&String> {
        let mut texts = self.texts.iter();
        texts.find(|it| recognise(it).as_deref() == Some(name))
    }
}

pub fn first(name: &str, homepage: Option<&str>, work: &Work, packager: &str) -> String {
    let mut head = Stanza::default();
    head.set(
        "Format",
        "https://www.debian.org/doc/packaging-manuals/copyright-format/1.0/",
    );
    head.set("Upstream-Name", name);
    head.set("Source", homepage.unwrap_or_default());
    let packaging = Work {
        files: "debian/*".to_owned(),
        license: Some(work.expression()),
        ..Work::default()
    };
    let text = [
        head.text(),
        work.stanza(&format!("the {name} authors")),
        packaging.stanza(packager),
    ]
    .join("\n");
    with_licenses(text, std::slice::from_ref(work))
}

/// A copyright file that also covers these works.
pub fn extended(copyright: &str, works: &[Work]) -> String {
    let stanzas = works
        .iter()
        .map(|it| format!("\n{}", it.stanza("its authors")));
    with_licenses(
        format!("{}\n{}", copyright.trim_end(), stanzas.collect::<String>()),
        works,
    )
}

fn with_licenses(mut copyright: String, works: &[Work]) -> String {
    for work in works {
        let expression = work.expression().replace(',', "").replace(" and ", " or ");
        for name in expression.split(" or ") {
            if copyright.contains(&format!("\n\nLicense: {name}\n")) {
                continue;
            }
            let base = name.split(' ').next().unwrap_or(name).trim_end_matches('+');
            let common = KNOWN
                .iter()
                .find(|(_, known, file)| *known == base && !file.is_empty());
            let is_long = |text: &&String| {
                recognise(text).is_some_and(|it| {
                    KNOWN
                        .iter()
                        .any(|(_, known, file)| *known == it && !file.is_empty())
                })
            };
            let own = works
                .iter()
                .find_map(|it| it.text_of(base))
                .or(work.texts.iter().find(|it| !is_long(it)));
            let text = match (common, own) {
                (Some((_, _, file)), _) => format!(
                    "On Debian systems, the full text is in /usr/share/common-licenses/{file}."
                ),
                (None, Some(text)) => text
                    .replace('\t', "    ")
                    .replace(|c: char| c.is_control() && c != '\n', ""),
                (None, None) => "The source holds no text of this licence.".to_owned(),
            };
            let lines = text.trim().lines().map(|line| {
                if line.starts_with('.') {
                    format!(" {line}")
                } else {
                    line.to_owned()
                }
            });
            let mut stanza = Stanza::default();
            stanza.set(
                "License",
                format!("{name}\n{}", lines.collect::<Vec<_>>().join("\n")),
            );
            copyright += &format!("\n{}", stanza.text());
        }
    }
    copyright
}
