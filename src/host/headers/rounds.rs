//! Finds a language and an order in which each header compiles.
//!
//! Headers are compiled together, outermost first. Those that fail are dropped, then tried after
//! the ones that worked, and then alone.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;
use std::rc::Rc;

use clang::{Clang, Index};

use super::collect::{self, Findings};
use super::scopes::Scopes;
use super::text::Text;
use super::unit::{Compiler, Language, Source, Unit};
use super::{Header, Headers, Include, Request, State};
use super::{probes, switches};
use crate::abi::{names, words};
use crate::host::files;

/// Bounds the time that a package full of broken headers can take.
const MAX_COMPILATIONS: usize = 300;
/// The most headers that are compiled again, for declarations under a macro.
const MAX_GUARDED: usize = 16;
const MAX_HEADER_BYTES: u64 = 64 << 20;

/// What careless headers expect a program to have included.
const C_PRELUDE: &str = "#include <stddef.h>\n#include <stdint.h>\n#include <stdarg.h>\n\
    #include <stdbool.h>\n#if __STDC_HOSTED__\n#include <stdio.h>\n#include <time.h>\n\
    #include <sys/types.h>\n#endif\n";

pub fn parse_all(request: &Request) -> Result<Headers, String> {
    let sources = read_sources(request)?;
    let clang = Clang::new()?;
    let index = Index::new(&clang, false, false);
    let scopes = Scopes::new(&request.exports);
    let mut flags = request.flags.clone();
    flags.extend(guessed_folders(&sources, &request.flags));
    flags.extend(switches::experimental(&sources, &request.exports));
    let compiler = Compiler {
        index: &index,
        root: &request.root,
        sources: &sources,
        flags,
    };
    let public: BTreeSet<usize> = (0..sources.len())
        .filter(|it| sources[*it].is_public)
        .collect();

    let mut rounds = Rounds::new(&compiler, request);
    if scopes.suggest_cxx(&sources, &public) {
        rounds.compile(Language::Cxx, &public);
        let is_modern = |source: &Source| {
            let words = [
                "concept",
                "requires",
                "consteval",
                "constinit",
                "char8_t",
                "span",
                "ranges",
            ];
            words.iter().any(|it| source.text.words.contains(*it))
                || source.text.code.contains("<=>")
        };
        if !rounds.left_of(&public, is_modern).is_empty() {
            rounds.compile(Language::Cxx20, &rounds.left_of(&public, |_| true));
        }
        rounds.compile(
            Language::C,
            &rounds.left_of(&public, |it| !has_cxx_name(it)),
        );
        let declared = scopes.declared(&rounds.findings);
        let is_cxx = declared.iter().any(|it| it.starts_with("_Z"));
        if is_cxx
            || request.wrappers
            || scopes.suggest_cxx(&sources, &rounds.left_of(&public, |_| true))
        {
            return rounds.finish(&scopes);
        }
        rounds = Rounds::new(&compiler, request);
    }
    rounds.compile(
        Language::C,
        &rounds.left_of(&public, |it| !has_cxx_name(it)),
    );
    let declared = &rounds.findings.api.declarations;
    let is_cxx = |source: &Source| has_cxx_name(source) || source.text.looks_like_cxx();
    // What a C header names is its own to declare, even if it did not compile.
    let is_in_c = |name: &String| {
        let mut in_c = sources.iter().filter(|it| !is_cxx(it));
        declared.contains_key(name) || in_c.any(|it| it.text.words.contains(name))
    };
    let undeclared = Vec::from_iter(request.exports.iter().filter(|it| !is_in_c(it)));
    let declares_more =
        |source: &Source| undeclared.iter().any(|it| source.text.words.contains(*it));
    let only_wrap = !declared.is_empty()
        && rounds
            .left_of(&public, |it| is_cxx(it) && declares_more(it))
            .is_empty();
    if only_wrap && !request.wrappers {
        rounds.wrappers = rounds.left_of(&public, is_cxx);
    }
    let rest = &rounds.left_of(&public, |_| true) - &rounds.wrappers;
    rounds.compile(Language::Cxx, &rest);
    rounds.finish(&scopes)
}

fn read_sources(request: &Request) -> Result<Vec<Source>, String> {
    let read = |(name, (path, is_public)): (&String, &(std::path::PathBuf, bool))| {
        use std::io::Read;
        let (path, mut bytes) = (request.root.join(path), Vec::new());
        let file = std::fs::File::open(&path);
        file.and_then(|file| file.take(MAX_HEADER_BYTES).read_to_end(&mut bytes))
            .map_err(|cause| format!("{name}: {cause}"))?;
        Ok(Source {
            name: name.clone(),
            path,
            is_public: *is_public,
            text: Text::scan(&String::from_utf8_lossy(&bytes)),
        })
    };
    request.headers.iter().map(read).collect()
}

fn has_cxx_name(source: &Source) -> bool {
    source
        .path
        .extension()
        .is_some_and(|it| it != "h" && it != "inl")
}

/// Folders in the tree that would make its `#include` lines work, for want of a .pc file.
fn guessed_folders(sources: &[Source], flags: &[String]) -> BTreeSet<String> {
    let known: Vec<&Path> = flags
        .iter()
        .filter_map(|it| it.strip_prefix("-I"))
        .map(Path::new)
        .collect();
    let names: BTreeSet<&String> = sources.iter().flat_map(|it| &it.text.includes).collect();
    let mut guesses = BTreeSet::new();
    for name in names {
        if known.iter().any(|folder| folder.join(name).exists()) {
            continue;
        }
        let holder = sources.iter().find(|source| source.path.ends_with(name));
        let depth = Path::new(name).iter().count();
        let folder = holder.and_then(|source| source.path.ancestors().nth(depth));
        // They come after the system's folders, so that a `foo/time.h` hides nothing.
        guesses.extend(folder.map(|folder| format!("-idirafter{}", folder.display())));
    }
    guesses
}

struct Rounds<'a> {
    compiler: &'a Compiler<'a>,
    request: &'a Request,
    findings: Findings,
    parsed: BTreeSet<usize>,
    wrappers: BTreeSet<usize>,
    /// The first error of each header that failed.
    errors: BTreeMap<usize, String>,
    includes: BTreeMap<usize, Vec<Include>>,
    /// Ranges of lines that conditions left out, by header.
    skipped: BTreeSet<(usize, u32, u32)>,
    /// How each header was compiled: the language, and the headers that were included.
    homes: BTreeMap<usize, (Language, Rc<[usize]>)>,
    compilations: usize,
}

impl<'a> Rounds<'a> {
    fn new(compiler: &'a Compiler<'a>, request: &'a Request) -> Self {
        Self {
            compiler,
            request,
            findings: Findings::default(),
            parsed: BTreeSet::new(),
            wrappers: BTreeSet::new(),
            errors: BTreeMap::new(),
            includes: BTreeMap::new(),
            skipped: BTreeSet::new(),
            homes: BTreeMap::new(),
            compilations: 0,
        }
    }

    /// Those of the headers that are not yet parsed and pass the test.
    fn left_of(
        &self,
        headers: &BTreeSet<usize>,
        test: impl Fn(&Source) -> bool,
    ) -> BTreeSet<usize> {
        let left = headers.difference(&self.parsed).copied();
        left.filter(|it| test(&self.compiler.sources[*it]))
            .collect()
    }

    fn compile(&mut self, language: Language, headers: &BTreeSet<usize>) {
        let (mut pending, mut good) = (headers.clone(), Vec::new());
        while !pending.is_empty() {
            let batch = self.outermost(&pending);
            pending.retain(|header| !batch.contains(header));
            good.extend(self.attempt(language, "", &[], batch));
            pending.retain(|header| !self.parsed.contains(header));
        }
        // No order brings a missing file, nor makes C of C++.
        let may_recover = |rounds: &Self| -> Vec<usize> {
            let left = rounds.left_of(headers, |source| {
                language != Language::C
                    || !source.text.looks_like_cxx()
                    || source.text.words.contains("__cplusplus")
            });
            let lacks_file = |it: &usize| {
                rounds
                    .errors
                    .get(it)
                    .is_some_and(|it| it.ends_with("file not found"))
            };
            left.into_iter().filter(|it| !lacks_file(it)).collect()
        };
        loop {
            let recovered = self.attempt(language, C_PRELUDE, &good, may_recover(self));
            if recovered.is_empty() {
                break;
            }
            good.extend(recovered);
        }
        for header in may_recover(self) {
            if !self.parsed.contains(&header) {
                // The error after the other headers is the one that no order mends.
                let error = self.errors.get(&header).cloned();
                self.attempt(language, C_PRELUDE, &[], vec![header]);
                self.errors.extend(error.map(|it| (header, it)));
            }
        }
    }

    /// The headers that no other of them includes; in a cycle, all.
    fn outermost(&self, headers: &BTreeSet<usize>) -> Vec<usize> {
        let sources = self.compiler.sources;
        let mut included: BTreeMap<_, Vec<(usize, &str)>> = BTreeMap::new();
        for holder in headers {
            for name in &sources[*holder].text.includes {
                let name = name.trim_start_matches(['.', '/']);
                included
                    .entry(Path::new(name).file_name())
                    .or_default()
                    .push((*holder, name));
            }
        }
        let is_inner = |header: &usize| {
            let path = &sources[*header].path;
            let mut uses = included.get(&path.file_name()).into_iter().flatten();
            uses.any(|(holder, name)| holder != header && path.ends_with(name))
        };
        let outer: Vec<usize> = headers.iter().copied().filter(|it| !is_inner(it)).collect();
        if outer.is_empty() {
            headers.iter().copied().collect()
        } else {
            outer
        }
    }

    /// Compiles `roots` after `context`, dropping those that fail. Returns the ones that work.
    fn attempt(
        &mut self,
        language: Language,
        prelude: &str,
        context: &[usize],
        mut roots: Vec<usize>,
    ) -> Vec<usize> {
        let sources = self.compiler.sources;
        let fresh =
            (0..sources.len()).filter(|it| sources[*it].is_public && !self.parsed.contains(it));
        let fresh: Vec<usize> = fresh.collect();
        let mut probes = probes::plan(fresh.iter().flat_map(|it| &sources[*it].text.macros));
        let mut context = context.to_vec();
        while !roots.is_empty() && self.compilations < MAX_COMPILATIONS {
            self.compilations += 1;
            let all = [&context[..], &roots[..]].concat();
            let compiled = match self.compiler.run(language, prelude, &all, &probes) {
                Ok(compiled) => compiled,
                Err(cause) => {
                    self.errors
                        .extend(roots.iter().map(|root| (*root, cause.clone())));
                    break;
                }
            };
            let unit = Unit::new(self.compiler, &compiled);
            for (holder, include) in unit.includes() {
                let known = self.includes.entry(holder).or_default();
                if !known.iter().any(|it| it.line == include.line) {
                    known.push(include);
                }
            }
            let mut blamed = unit.implicated(&all);
            match collect::first_derailed_probe(&unit, probes.len()) {
                // A header that leaves a brace open swallows all that follows it.
                Some(0) if blamed.is_empty() && !self.swallows_nothing(language, prelude, &all) => {
                    let cause = "it ends inside a declaration".to_owned();
                    blamed.extend(roots.iter().map(|root| (*root, cause.clone())));
                }
                Some(index) if blamed.is_empty() => {
                    probes.remove(index);
                    continue;
                }
                _ => {}
            }
            if blamed.is_empty() {
                collect::collect(
                    &unit,
                    &probes,
                    &self.parsed,
                    &self.request.exports,
                    &mut self.findings,
                );
                let skipped = unit.skipped_lines().into_iter();
                self.skipped
                    .extend(skipped.filter(|it| !self.parsed.contains(&it.0)));
                let home = (language, Rc::from(all));
                for header in unit.covered() {
                    self.parsed.insert(header);
                    self.homes.entry(header).or_insert_with(|| home.clone());
                }
                return roots;
            }
            context.retain(|header| !blamed.contains_key(header));
            roots.retain(|header| !blamed.contains_key(header));
            for (header, error) in blamed {
                // C++ that was only tried as C has a more telling error as C++.
                if language == Language::C || sources[header].text.looks_like_cxx() {
                    self.errors.remove(&header);
                }
                self.errors.entry(header).or_insert(error);
            }
        }
        Vec::new()
    }

    /// Reads the exports that a header declares only alone, or only under a macro.
    fn open_guarded(&mut self, scopes: &Scopes) {
        let sources = self.compiler.sources;
        let mut missing = scopes.undeclared_names(&self.findings);
        let homes = self.homes.iter().filter(|it| sources[*it.0].is_public);
        let candidates = homes.filter_map(|(header, home)| {
            Some((
                *header,
                home.clone(),
                switches::around(&sources[*header], &missing)?,
            ))
        });
        for (header, (language, home), switches) in Vec::from_iter(candidates.take(MAX_GUARDED)) {
            let alone = [header];
            let mut attempts = vec![(&alone[..], Vec::new())];
            if !switches.is_empty() {
                let all = Vec::from_iter(&switches);
                attempts = vec![(&alone[..], all.clone()), (&home[..], all)];
                let single = switches.iter().filter(|_| switches.len() > 1).take(4);
                attempts.extend(single.map(|it| (&alone[..], vec![it])));
                attempts.push((&alone[..], Vec::new()));
            } else if home[..] == alone {
                continue;
            }
            for (roots, defined) in attempts {
                if switches::around(&sources[header], &missing).is_none() {
                    break;
                }
                let prelude: String = defined
                    .iter()
                    .map(|it| format!("#define {it} 1\n"))
                    .collect();
                let Ok(compiled) = self
                    .compiler
                    .run(language, &(prelude + C_PRELUDE), roots, &[])
                else {
                    continue;
                };
                let unit = Unit::new(self.compiler, &compiled);
                if unit.implicated(roots).is_empty() {
                    self.adopt_exports(&unit, &defined);
                    missing = scopes.undeclared_names(&self.findings);
                    if defined.len() == switches.len() {
                        break;
                    }
                }
            }
        }
    }

    fn adopt_exports(&mut self, unit: &Unit, defined: &[&String]) {
        let (mut found, exports) = (Findings::default(), &self.request.exports);
        collect::collect(unit, &[], &BTreeSet::new(), exports, &mut found);
        let (found, api) = (found.into_api(), &mut self.findings.api);
        for (symbol, declaration) in &found.declarations {
            if exports.contains(symbol) && !api.declarations.contains_key(symbol) {
                let mut declaration = declaration.clone();
                let origin = &mut declaration.origin;
                let source = unit.sources.iter().find(|it| it.name == origin.header);
                let mut guards = source
                    .into_iter()
                    .flat_map(|it| it.text.guards_at(origin.line));
                let guard = guards.find(|guard| defined.iter().any(|it| it == guard));
                origin.feature = origin.feature.clone().or(guard.map(str::to_owned));
                api.adopt(symbol, declaration, &found);
            }
        }
    }

    fn swallows_nothing(&self, language: Language, prelude: &str, roots: &[usize]) -> bool {
        let compiled = self.compiler.run(language, prelude, roots, &[]);
        compiled.is_ok_and(|it| {
            Unit::new(self.compiler, &it)
                .failed_probe_lines()
                .is_empty()
        })
    }

    fn finish(mut self, scopes: &Scopes) -> Result<Headers, String> {
        if self
            .errors
            .values()
            .any(|it| it.ends_with("'stddef.h' file not found"))
        {
            return Err("libclang lacks its own headers, such as stddef.h".to_owned());
        }
        self.open_guarded(scopes);
        let sources = self.compiler.sources;
        let mut headers = Headers::default();
        let (mut unseen, mut private) = (HashSet::new(), HashSet::new());
        for (index, source) in sources.iter().enumerate() {
            let state = if !source.is_public {
                private.extend(source.text.words.iter().map(String::as_str));
                State::Private
            } else if self.parsed.contains(&index) {
                State::Parsed
            } else if self.wrappers.contains(&index) {
                State::Wrapper
            } else {
                unseen.extend(source.text.words.iter().map(String::as_str));
                let limit = || format!("the limit of {MAX_COMPILATIONS} compilations was reached");
                State::Unparsed(self.errors.remove(&index).unwrap_or_else(limit))
            };
            let code: String = source.text.code.split_whitespace().collect();
            let header = Header {
                path: self.request.headers[&source.name].0.clone(),
                state,
                digest: files::sha256(code)[..16].to_owned(),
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
                unseen.extend(lines.filter(|it| is_open(it.1)).flat_map(|it| words(it.0)));
            }
        }
        headers.declared = scopes.declared(&self.findings);
        let others = |names: &HashSet<&str>| -> BTreeSet<String> {
            let spelled = scopes.spelled_with(|word| names.contains(word));
            spelled
                .filter(|it| !headers.declared.contains(*it))
                .cloned()
                .collect()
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
