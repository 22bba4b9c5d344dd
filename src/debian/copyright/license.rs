//! Licences: their SPDX expressions as the copyright format spells them, and their texts.

use std::collections::HashSet;
use std::process::Command;

use spdx::expression::{ExprNode, Operator};

use crate::sys::error::Result;
use crate::sys::files::{self, IoContext};
use crate::sys::process::{Run, cmd};
use crate::sys::text::{distinct, one_line};

/// The files in /usr/share/common-licenses.
const COMMON: &str =
    "Apache-2.0 MPL-2.0 MPL-1.1 LGPL-2.1 LGPL-3 LGPL-2 GPL-1 GPL-2 GPL-3 GFDL-1.2 GFDL-1.3 CC0-1.0";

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
        let spelt = || {
            one_line(spdx)
                .replace("-or-later", "+")
                .replace("-only", "")
                .replace(" AND ", " and ")
                .replace(" OR ", " or ")
                .replace(['(', ')'], "")
        };
        let text = stack.pop().unwrap_or_else(spelt);
        let names = names(&text);
        Self { text, names }
    }
}

/// The licences in an expression of the copyright format.
pub fn names(expression: &str) -> Vec<String> {
    let flat = expression.replace(',', "").replace(" and ", " or ");
    distinct(flat.split(" or ").map(str::to_owned))
}

pub(super) fn tag(text: &str) -> Option<String> {
    let mut lines = text.lines().take(60);
    let (_, rest) = lines.find_map(|it| it.split_once("SPDX-License-Identifier:"))?;
    let is_padding = |c: char| !c.is_alphanumeric() && !"()+".contains(c);
    let expression = rest.trim_matches(is_padding);
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " ()+-./".contains(c);
    (!expression.is_empty() && expression.chars().all(is_plain)).then(|| expression.to_owned())
}

pub(super) fn all_of(expressions: impl IntoIterator<Item = String>) -> Option<String> {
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

/// The expression that licensecheck finds in each text, if any. `provide` makes that runnable.
pub fn identify(
    texts: &[&str],
    provide: impl FnOnce(Command) -> Result<Command>,
) -> Result<Vec<Option<String>>> {
    let (folder, mut found) = (files::temporary_dir()?, vec![None; texts.len()]);
    if texts.is_empty() {
        return Ok(found);
    }
    for (index, text) in texts.iter().enumerate() {
        let path = folder.path().join(index.to_string());
        std::fs::write(&path, text).doing("write", &path)?;
    }
    let top = folder.path();
    let check = cmd!(
        "licensecheck --machine --shortname-scheme=spdx --lines=0 --check=. --recursive -- {top}"
    );
    for (path, verdict) in provide(check)?
        .read()?
        .lines()
        .filter_map(|it| it.split_once('\t'))
    {
        let named = verdict
            .replace("*No copyright*", "")
            .replace("[generated file]", "");
        // Where it cannot tell how several licences combine, all of them bind.
        let named = one_line(&named.replace("and/or", "AND"));
        let index = path
            .rsplit('/')
            .next()
            .and_then(|it| it.parse::<usize>().ok());
        if let Some(slot) = index.and_then(|it| found.get_mut(it)) {
            *slot = (!named.is_empty() && named != "UNKNOWN").then_some(named);
        }
    }
    Ok(found)
}

pub(super) fn without_exception(name: &str) -> &str {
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
    // Policy forbids to quote those that Debian keeps.
    let is_quotable = |text: &&String| {
        let is = |name: &str| percent_of(name, text).max(percent_of(&format!("{name}.0"), text));
        text.len() < 4000 || COMMON.split(' ').all(|it| is(it) < 80)
    };
    let closest = |texts: &&[String]| {
        let rated = texts
            .iter()
            .filter(is_quotable)
            .map(|it| (percent_of(name, it), it));
        let best = rated.max_by_key(|(percent, text)| (*percent, std::cmp::Reverse(text.len())));
        best.filter(|it| it.0 > 50).map(|it| it.1.clone())
    };
    let any = || works.first()?.iter().find(is_quotable).cloned();
    let standard = || spdx::license_id(without_exception(name)).map(|it| it.text().to_owned());
    let none = "The source holds no text of this licence.";
    match reference(name) {
        // Only the source has the words of an exception.
        Some(reference) => Vec::from_iter(
            any()
                .filter(|_| name.contains(" with "))
                .into_iter()
                .chain([reference]),
        )
        .join("\n\n"),
        None => works
            .iter()
            .find_map(closest)
            .or_else(standard)
            .or_else(any)
            .unwrap_or(none.to_owned()),
    }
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
    fn each_licence_is_quoted_from_its_own_file() {
        let standard = |name| spdx::license_id(name).unwrap().text().to_owned();
        let texts = ["Apache-2.0", "Zlib", "MIT"].map(standard);
        assert_eq!(text("MIT", &[&texts]), texts[2]);
        assert!(text("GPL-2.0+", &[&texts]).ends_with("/GPL-2."));
        assert!(text("other", &[&texts[..1]]).contains("holds no text"));
        assert_eq!(text("MIT", &[&[texts[0].clone() + &texts[2]]]), texts[2]);
    }
}
