//! Licences: their SPDX expressions as the copyright format spells them, and their texts.

use std::collections::HashSet;
use std::process::Command;

use spdx::expression::{ExprNode, Operator};

use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::{Run, cmd};
use crate::sys::text::{distinct, one_line};

/// The files in /usr/share/common-licenses.
const COMMON: &str = "Apache-2.0 MPL-2.0 LGPL-2.1 LGPL-3 LGPL-2 GPL-2 GPL-3 CC0-1.0";

pub struct Expression {
    pub text: String,
    pub names: Vec<String>,
}

impl Expression {
    /// What is no SPDX expression stays as it is written.
    pub fn parse(spdx: &str) -> Self {
        let mut mode = spdx::ParseMode::LAX;
        (mode.allow_imprecise_license_names, mode.allow_unknown) = (false, true);
        let (parsed, mut stack) = (spdx::Expression::parse_mode(spdx, mode), Vec::new());
        for node in parsed.iter().flat_map(|it| it.iter()) {
            let term = match node {
                ExprNode::Req(it) => (it.req.to_string().replace("-or-later", "+"))
                    .replace("-only", "")
                    .replace("LicenseRef-", "")
                    .replace("AdditionRef-", "")
                    .replace(" WITH ", " with ")
                    .replace("-exception", " exception"),
                ExprNode::Op(operator) => {
                    let terms: Vec<String> = stack.split_off(stack.len() - 2);
                    // The format has no parentheses: a comma makes an operator bind less.
                    let (word, looser) = match operator {
                        Operator::And => ("and", " or "),
                        Operator::Or => ("or", ","),
                    };
                    let comma = terms.iter().any(|it| it.contains(looser)).then_some(",");
                    terms.join(&format!("{} {word} ", comma.unwrap_or_default()))
                }
            };
            stack.push(term);
        }
        let text = stack.pop().unwrap_or(one_line(spdx));
        let names = names(&text);
        Self { text, names }
    }
}

/// The licences in an expression of the copyright format.
pub fn names(expression: &str) -> Vec<String> {
    let flat = expression.replace(',', "").replace(" and ", " or ");
    distinct(flat.split(" or ").map(str::to_owned))
}

fn tag(text: &str) -> Option<String> {
    let mut lines = text.lines().take(20);
    let (_, rest) = lines.find_map(|it| it.split_once("SPDX-License-Identifier:"))?;
    let is_padding = |c: char| c.is_whitespace() || "*/".contains(c);
    Some(rest.trim_matches(is_padding).to_owned())
}

fn all_of(expressions: impl IntoIterator<Item = String>) -> Option<String> {
    let all = distinct(expressions);
    match &all[..] {
        [] | [_] => all.into_iter().next(),
        _ => Some(format!("({})", all.join(") AND ("))),
    }
}

/// The expression that the texts' own SPDX tags make up.
pub fn tagged(texts: &[String]) -> Option<String> {
    all_of(texts.iter().filter_map(|it| tag(it)))
}

/// The expression for some texts, by their tags or else by licensecheck, which `provide` makes runnable.
pub fn identify(
    texts: &[String],
    mut provide: impl FnMut(Command) -> Result<Command>,
) -> Result<String> {
    let (folder, mut found) = (files::temporary_dir()?, Vec::new());
    for text in texts {
        if let Some(tag) = tag(text) {
            found.push(tag);
            continue;
        }
        let path = &folder.path().join("LICENSE");
        files::write(path, text)?;
        let check = cmd!("licensecheck --machine --shortname-scheme=spdx --lines=0 -- {path}");
        let verdict = provide(check)?.read()?;
        let named = verdict.split('\t').nth(1).unwrap_or_default();
        let named = named.replace("*No copyright*", "");
        // Where it cannot tell how several licences combine, all of them bind.
        let named = named.replace("and/or", "AND");
        let named = one_line(&named.replace("[generated file]", ""));
        found.extend((!named.is_empty() && named != "UNKNOWN").then_some(named));
    }
    Ok(all_of(found).unwrap_or("other".to_owned()))
}

fn without_exception(name: &str) -> &str {
    name.split(' ').next().unwrap_or(name).trim_end_matches('+')
}

/// The sentence that stands for a licence which every Debian system has.
pub fn reference(name: &str) -> Option<String> {
    let base = without_exception(name);
    let file = (COMMON.split(' ')).find(|it| *it == base || format!("{it}.0") == base)?;
    Some(format!(
        "On Debian systems, the full text is in /usr/share/common-licenses/{file}."
    ))
}

/// What to quote for a licence, out of the licence files of each work that is under it.
pub fn text(name: &str, works: &[&[String]]) -> String {
    let closest = |texts: &&[String]| {
        let rated = texts.iter().map(|it| (percent_of(name, it), it));
        let best = rated.max_by_key(|(percent, text)| (*percent, std::cmp::Reverse(text.len())));
        best.filter(|it| it.0 > 50).map(|it| it.1.clone())
    };
    // Policy forbids to quote those that Debian keeps.
    let is_quotable = |text: &&String| {
        let is = |name: &str| percent_of(name, text).max(percent_of(&format!("{name}.0"), text));
        COMMON.split(' ').all(|it| is(it) < 90)
    };
    let chosen = reference(name).or_else(|| works.iter().find_map(closest));
    let any = || works.first()?.iter().find(is_quotable).cloned();
    let none = "The source holds no text of this licence.";
    chosen.or_else(any).unwrap_or(none.to_owned())
}

/// How many of the word pairs in a licence's standard wording a text has.
fn percent_of(name: &str, text: &str) -> usize {
    let pairs = |text: &str| {
        let text = text.to_lowercase();
        let words = text.split(|c: char| !c.is_alphanumeric());
        let words = Vec::from_iter(words.filter(|it| !it.is_empty()));
        HashSet::<String>::from_iter(words.windows(2).map(|it| it.join(" ")))
    };
    let standard = pairs(spdx::license_id(without_exception(name)).map_or("", |it| it.text()));
    100 * standard.intersection(&pairs(text)).count() / standard.len().max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expressions_are_spelled_as_debian_does() {
        for (spdx, expected) in [
            ("MIT/Apache-2.0", "MIT or Apache-2.0"),
            ("(MIT OR Zlib) AND ISC", "MIT or Zlib, and ISC"),
            (
                "GPL-2.0+ OR GPL-3.0-only AND Own",
                "GPL-2.0+ or GPL-3.0 and Own",
            ),
            ("MIT WITH LLVM-exception", "MIT with LLVM exception"),
            ("public domain", "public domain"),
            ("other", "other"),
        ] {
            assert_eq!(Expression::parse(spdx).text, expected);
        }
    }

    #[test]
    fn tags_come_first_and_nothing_is_guessed() {
        let texts = ["SPDX-License-Identifier: MIT OR ISC", "A text"].map(str::to_owned);
        for (texts, verdict, expected) in [
            (&texts[..], "UNKNOWN", "MIT or ISC"),
            (&texts[..], "GPL-2", "MIT or ISC, and GPL-2"),
            (&texts[1..], "Zlib and/or NTP", "Zlib and NTP"),
            (&texts[1..], "UNKNOWN", "other"),
        ] {
            let line = &format!("LICENSE\t{verdict}");
            let spdx = identify(texts, |_| Ok(cmd!("echo {line}"))).unwrap();
            assert_eq!(Expression::parse(&spdx).text, expected);
        }
    }

    #[test]
    fn each_licence_is_quoted_from_its_own_file() {
        let standard = |name| spdx::license_id(name).unwrap().text().to_owned();
        let texts = ["Apache-2.0", "Zlib", "MIT"].map(standard);
        assert_eq!(text("MIT", &[&texts]), texts[2]);
        assert!(text("GPL-2.0+", &[&texts]).ends_with("/GPL-2."));
        assert!(text("MIT", &[&texts[..1]]).contains("holds no text"));
    }
}
