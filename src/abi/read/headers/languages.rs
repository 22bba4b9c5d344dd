//! Chooses the language of each header, by what the libraries export.

use std::collections::BTreeSet;

use clang::{Clang, Index};

use super::rounds::Rounds;
use super::scopes::Scopes;
use super::text::Text;
use super::unit::{Compiler, Language, Source};
use super::{Headers, Request, folders, omissions, outcome, switches};
use crate::abi::rules::Rule;
use crate::sys::files;

const MAX_HEADER_BYTES: u64 = 64 << 20;
/// Words that tell of C++20.
const MODERN_WORDS: &str = "concept requires consteval constinit char8_t span ranges views";

pub fn parse_all(request: &Request) -> Result<Headers, String> {
    let mut sources = read_sources(request)?;
    let scopes = Scopes::new(&request.exports);
    let omitted = omissions::before_compiling(request, &mut sources, &scopes);
    let mut flags = request.options.flags.clone();
    let sysroot = request.options.sysroot.as_deref();
    flags.extend(folders::guess(&sources, sysroot, &request.options.flags));
    flags.extend(switches::experimental(&sources, &request.exports));
    flags.extend(switches::demanded(&sources));
    let mut public = BTreeSet::from_iter(0..sources.len());
    public.retain(|it| sources[*it].is_public && !omitted.contains_key(it));
    let public_sources = || public.iter().map(|it| &sources[*it]);
    if request.options.stops_at_missing_file {
        let is_cxx_library = request.is_cxx();
        let compiled =
            public_sources().filter(|it| !it.is_hollow() && (is_cxx_library || it.may_be_c()));
        let missing = folders::surely_missing(compiled, &flags, request.triplet.as_deref());
        if !missing.is_empty() {
            return Ok(outcome::lacking(missing, &sources));
        }
    }
    let clang = Clang::new()?;
    let index = Index::new(&clang, false, false);
    let compiler = Compiler {
        index: &index,
        request,
        sources: &sources,
        flags,
    };
    let is_cxx = |source: &Source| source.has_cxx_name() || source.text.looks_like_cxx();

    let mut rounds = Rounds::new(&compiler, omitted.clone());
    let mut named = public_sources().flat_map(|it| scopes.named_in(it));
    let names_c = named.any(|it| !it.starts_with("_Z"));
    if scopes.suggest_cxx(&sources, &public) || !names_c && public_sources().any(is_cxx) {
        rounds.compile(Language::Cxx, &public);
        let is_modern = |source: &Source| {
            MODERN_WORDS.split(' ').any(|it| source.has_word(it))
                || source.text.code.contains("<=>")
        };
        if !rounds.left_of(&public, is_modern).is_empty() {
            rounds.compile(Language::Cxx20, &rounds.left_of(&public, |_| true));
        }
        rounds.compile(Language::C, &rounds.left_of(&public, Source::may_be_c));
        let declared = scopes.declared(&rounds.findings);
        if declared.iter().any(|it| it.starts_with("_Z"))
            || !names_c
            || rounds.is_cut_short()
            || !request.may_omit(Rule::CxxWrapper, "")
            || scopes.suggest_cxx(&sources, &rounds.left_of(&public, |_| true))
        {
            return rounds.finish(&scopes);
        }
        rounds = Rounds::new(&compiler, omitted);
    }
    rounds.compile(Language::C, &rounds.left_of(&public, Source::may_be_c));
    let declared = &rounds.findings.api.declarations;
    // What a C header names is its own to declare, even if it did not compile.
    let in_c = Vec::from_iter(sources.iter().filter(|it| !is_cxx(it)));
    let is_in_c =
        |name: &String| declared.contains_key(name) || in_c.iter().any(|it| it.has_word(name));
    let undeclared = Vec::from_iter(request.exports.iter().filter(|it| !is_in_c(it)));
    let declares_more = |source: &Source| undeclared.iter().any(|it| source.has_word(it));
    let adding = rounds.left_of(&public, |it| is_cxx(it) && declares_more(it));
    let only_wrap = !declared.is_empty() && adding.is_empty();
    let wrappers = rounds.left_of(&public, |it| {
        only_wrap && is_cxx(it) && request.may_omit(Rule::CxxWrapper, &it.name)
    });
    let omitted = wrappers.iter().map(|it| (*it, Rule::CxxWrapper));
    rounds.omitted.extend(omitted);
    let rest = &rounds.left_of(&public, |_| true) - &wrappers;
    rounds.compile(Language::Cxx, &rest);
    rounds.finish(&scopes)
}

fn read_sources(request: &Request) -> Result<Vec<Source>, String> {
    let read = |(name, (path, is_public)): (&String, &(std::path::PathBuf, bool))| {
        let path = request.root.join(path);
        let text =
            files::read_lossy(&path, MAX_HEADER_BYTES).map_err(|it| it.message().to_owned())?;
        Ok(Source {
            name: name.clone(),
            path,
            is_public: *is_public,
            text: Text::scan(&text),
        })
    };
    request.headers.iter().map(read).collect()
}
