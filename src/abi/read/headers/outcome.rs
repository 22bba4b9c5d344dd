//! Sums up the compilations: the state of each header, and what ties each export to them.

use std::collections::{BTreeSet, HashSet};

use super::rounds::Rounds;
use super::scopes::Scopes;
use super::unit::{Language, Source, Unit};
use super::{Header, Headers, text};
use crate::abi::release::Coverage;
use crate::abi::rules::Rule;
use crate::abi::{names, words};
use crate::sys::files;

/// A reading that holds no more than the files that it missed.
pub fn lacking(missing: BTreeSet<String>, sources: &[Source]) -> Headers {
    let is_own = |name: &&String| {
        let (quoted, top) = (format!("\"{name}\""), name.split_once('/').map(|it| it.0));
        sources.iter().any(|it| it.text.code.contains(&quoted))
            || top.is_some() && sources.iter().any(|it| it.name.split('/').next() == top)
    };
    Headers {
        own_missing: missing.iter().filter(is_own).cloned().collect(),
        missing,
        ..Headers::default()
    }
}

impl Rounds<'_> {
    pub fn finish(mut self, scopes: &Scopes) -> Result<Headers, String> {
        let compiler = self.compiler;
        let finds_stddef = || {
            let compiled = compiler.run(Language::C, "#include <stddef.h>\n", &[], &[]);
            compiled.is_ok_and(|it| Unit::new(compiler, &it).missing_files().next().is_none())
        };
        if self.missing.contains("stddef.h") && !finds_stddef() {
            return Err("libclang lacks its own headers, such as stddef.h".to_owned());
        }
        if !self.is_cut_short() {
            self.open_guarded(scopes);
            self.find_private_members(scopes);
        }
        let sources = self.compiler.sources;
        let mut headers = lacking(self.missing.clone(), sources);
        if self.request.options.explains_missing {
            headers.switched_off = self.switched_off();
            headers.out_of_reach = std::mem::take(&mut self.findings.out_of_reach);
        }
        let undeclared = scopes.undeclared(&self.findings);
        let (mut unseen, mut private) = (HashSet::new(), HashSet::new());
        for (index, source) in sources.iter().enumerate() {
            let coverage = if source.is_public && self.parsed.contains(&index) {
                Coverage::Parsed
            } else if self.omitted.get(&index) == Some(&Rule::CxxWrapper) {
                let code: String = source.text.code.split_whitespace().collect();
                Coverage::Wrapper(files::sha256(code)[..16].to_owned())
            } else if let Some(rule) = self.omitted.get(&index) {
                Coverage::Omitted(*rule)
            } else if let Some(rule) = self.rule_for_failed(index, &undeclared) {
                Coverage::SetAside(rule, self.errors[&index].clone())
            } else if !source.is_public {
                Coverage::Private
            } else {
                unseen.extend(source.text.words.iter().map(String::as_str));
                let limit =
                    || "the limit on work for headers that do not compile was reached".to_owned();
                Coverage::Unparsed(self.errors.get(&index).cloned().unwrap_or_else(limit))
            };
            if !matches!(coverage, Coverage::Parsed | Coverage::Unparsed(_)) {
                private.extend(source.text.words.iter().map(String::as_str));
            }
            let header = Header {
                path: self.request.headers[&source.name].0.clone(),
                coverage,
                includes: self.includes.remove(&index).unwrap_or_default(),
            };
            headers.files.insert(source.name.clone(), header);
        }
        for (header, first, last) in self.skipped {
            let source = &sources[header];
            let is_open = |line: u32| {
                source.is_public && !source.text.guards_at(line).any(names::is_internal)
            };
            // A second `#include` skips the whole file, which the first one read.
            let mut lines = source.text.lines(first, last);
            let opening = lines.next().map_or("", |it| it.0);
            if !is_include_guard(source, opening) && !words(opening).eq(["if", "0"]) {
                // A macro that is not defined declares nothing.
                let code = text::with_directives_marked(lines).filter(|it| !it.2 && is_open(it.1));
                unseen.extend(code.flat_map(|it| words(it.0)));
            }
        }
        headers.declared = scopes.declared(&self.findings);
        let exports = self.request.exports.iter();
        let hidden = exports.filter(|it| self.findings.hides(it));
        headers.private_members = hidden.cloned().collect();
        let is_known =
            |it: &String| headers.declared.contains(it) || headers.private_members.contains(it);
        let others = |names: &HashSet<&str>| -> BTreeSet<String> {
            let spelled = scopes.spelled_with(|word| names.contains(word));
            spelled.filter(|it| !is_known(it)).cloned().collect()
        };
        (headers.mentioned, headers.private) = (others(&unseen), others(&private));
        headers.api = self.findings.into_api();
        Ok(headers)
    }
}

fn is_include_guard(source: &Source, condition: &str) -> bool {
    let first = source.text.macros.first();
    first.is_some_and(|first| words(condition).any(|word| word == first.name))
}
