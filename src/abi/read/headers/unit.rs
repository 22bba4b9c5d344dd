//! One run of the compiler over some headers, and whom its errors implicate.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use clang::diagnostic::Severity;
use clang::source::{File, SourceLocation};
use clang::{Entity, EntityKind, Index, TranslationUnit, Unsaved};

use super::entities::children;
use super::probes::{self, Probe};
use super::text::{Macro, Text};
use super::{Include, Request, Target};
use crate::abi::api::Origin;
use crate::abi::names;

/// Stands for the folder of a program that has a `config.h`, which says nothing of the library.
const PROGRAMS_FOLDER: &str = "/debflavor-program";
const MAIN_FILE: &str = "/debflavor-headers";

/// What careless headers expect a program to have included.
pub const C_PRELUDE: &str = "#include <stddef.h>\n#include <stdint.h>\n#include <stdarg.h>\n\
    #include <stdbool.h>\n#if __STDC_HOSTED__\n#include <stdio.h>\n#include <time.h>\n\
    #include <sys/types.h>\n#endif\n";

/// A header of the tree.
pub struct Source {
    pub name: String,
    /// Absolute, and free of links.
    pub path: PathBuf,
    pub is_public: bool,
    pub text: Text,
}

impl Source {
    pub fn has_word(&self, word: &str) -> bool {
        self.text.words.contains(word)
    }

    pub fn has_cxx_name(&self) -> bool {
        let extension = self.path.extension();
        extension.is_none_or(|it| it != "h" && it != "inl")
    }

    pub fn may_be_c(&self) -> bool {
        // C may call a field `class`, and has no `::`.
        let is_only_cxx = self.text.looks_like_cxx()
            && !self.has_word("__cplusplus")
            && (self.text.code.contains("::") || self.text.code.contains("public:"));
        !self.has_cxx_name() && !is_only_cxx
    }

    /// It has no extension, and only includes headers, which are read on their own.
    pub fn is_hollow(&self) -> bool {
        let Text { code, macros, .. } = &self.text;
        let is_directive =
            |line: &str| line.trim().is_empty() || line.trim_start().starts_with('#');
        let is_guard =
            |it: &Macro| it.body.is_empty() && code.contains(&format!("ifndef {}", it.name));
        let is_header = |name: &String| {
            let extension = Path::new(name).extension();
            extension.is_none_or(|it| super::EXTENSIONS.iter().any(|known| it == *known))
        };
        self.path.extension().is_none()
            && code.lines().all(is_directive)
            && macros.iter().all(is_guard)
            && self.text.includes.iter().all(is_header)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Language {
    C,
    Cxx,
    /// Only for what fails as C++17, since headers choose their code by the standard.
    Cxx20,
}

pub struct Compiler<'a> {
    pub index: &'a Index<'a>,
    pub request: &'a Request,
    pub sources: &'a [Source],
    pub flags: Vec<String>,
}

impl<'a> Compiler<'a> {
    pub fn inclusion(&self, header: usize) -> String {
        format!("#include \"{}\"\n", self.sources[header].path.display())
    }

    /// Compiles the headers with these macros defined.
    pub fn run_defining(
        &self,
        language: Language,
        macros: &[impl std::fmt::Display],
        roots: &[usize],
    ) -> Result<TranslationUnit<'a>, String> {
        let lines = String::from_iter(macros.iter().map(|it| format!("#define {it} 1\n")));
        self.run(language, &(lines + C_PRELUDE), roots, &[])
    }

    /// Compiles `prelude`, then the headers at these indices, then the probes.
    pub fn run(
        &self,
        language: Language,
        prelude: &str,
        roots: &[usize],
        probes: &[Probe],
    ) -> Result<TranslationUnit<'a>, String> {
        let is_cxx = language != Language::C;
        let mut main = prelude.to_owned();
        for root in roots {
            main += &self.inclusion(*root);
        }
        main += &probes::source(probes, is_cxx);
        let mut arguments = match language {
            Language::C => vec!["-xc", "-std=gnu17"],
            Language::Cxx => vec!["-xc++", "-std=gnu++17"],
            Language::Cxx20 => vec!["-xc++", "-std=gnu++20"],
        };
        // Unlike -w, this also admits what older standards allowed, such as `throw(int)`.
        arguments.extend(["-Wno-everything", "-ferror-limit=0", "-fno-spell-checking"]);
        // clang drops this attribute of GCC's, and keeps an annotation.
        arguments.extend([
            "-Dscalar_storage_order(x)=annotate(x)",
            "-D__scalar_storage_order__(x)=annotate(x)",
        ]);
        let fits = |flag: &&str| !flag.starts_with("-std=") || flag.contains("++") == is_cxx;
        arguments.extend(self.flags.iter().map(String::as_str).filter(fits));
        if self.request.options.is_published {
            arguments.extend(["-idirafter", PROGRAMS_FOLDER]);
        }
        let names = crate::sys::text::some_of(roots.iter().map(|it| &self.sources[*it].name));
        crate::sys::ui::detail(format!("Compiling as {language:?}: {names}"));
        let mut parser = self.index.parser(MAIN_FILE);
        parser.arguments(&arguments).unsaved(&[
            Unsaved::new(MAIN_FILE, main),
            Unsaved::new(format!("{PROGRAMS_FOLDER}/config.h"), ""),
        ]);
        let parsed = parser
            .detailed_preprocessing_record(true)
            .keep_going(true)
            .parse();
        parsed.map_err(|cause| format!("libclang gave up: {cause}"))
    }
}

/// A compiled unit, with its files tied to the tree's headers.
pub struct Unit<'a, 'tu> {
    pub compiled: &'tu TranslationUnit<'tu>,
    pub sources: &'a [Source],
    pub top_level: Vec<Entity<'tu>>,
    root: &'a Path,
    pub request: &'a Request,
    by_path: HashMap<&'a Path, usize>,
    by_file: RefCell<HashMap<File<'tu>, Option<usize>>>,
    /// Each `#include`, in order, with the file that holds it and the file that it found.
    inclusions: Vec<(Entity<'tu>, File<'tu>, Option<File<'tu>>)>,
}

impl<'a, 'tu> Unit<'a, 'tu> {
    pub fn new(compiler: &Compiler<'a>, compiled: &'tu TranslationUnit<'tu>) -> Self {
        let top_level = compiled.get_entity().get_children();
        let is_inclusion = |it: &&Entity| it.get_kind() == EntityKind::InclusionDirective;
        let directives = top_level.iter().filter(is_inclusion);
        let inclusions = directives.filter_map(|directive| {
            let holder = directive.get_location()?.get_expansion_location().file?;
            Some((*directive, holder, directive.get_file()))
        });
        let paths = compiler.sources.iter().map(|source| source.path.as_path());
        Self {
            compiled,
            sources: compiler.sources,
            root: &compiler.request.root,
            request: compiler.request,
            by_path: paths.zip(0..).collect(),
            by_file: RefCell::default(),
            inclusions: inclusions.collect(),
            top_level,
        }
    }

    pub fn top_level_of(&self, kind: EntityKind) -> impl Iterator<Item = &Entity<'tu>> {
        self.top_level
            .iter()
            .filter(move |it| it.get_kind() == kind)
    }

    /// The header that a file is, or that includes it if it is a fragment such as `errors.def`.
    pub fn source_of(&self, file: File<'tu>) -> Option<usize> {
        if let Some(known) = self.by_file.borrow().get(&file) {
            return *known;
        }
        self.by_file.borrow_mut().insert(file, None);
        let mut path = file.get_path();
        if path.starts_with(self.root) {
            path = path.canonicalize().unwrap_or(path);
        }
        let found = self.by_path.get(path.as_path()).copied().or_else(|| {
            let is_ours = path.starts_with(self.root);
            let mut inclusions = is_ours.then(|| self.inclusions.iter())?;
            self.source_of(inclusions.find(|it| it.2 == Some(file))?.1)
        });
        self.by_file.borrow_mut().insert(file, found);
        found
    }

    /// The header and the line of a place.
    pub fn locate(&self, location: SourceLocation<'tu>) -> Option<(usize, u32)> {
        let place = location.get_expansion_location();
        Some((self.source_of(place.file?)?, place.line))
    }

    /// Where the tree declares something, and whether that header is public.
    pub fn origin(&self, entity: Entity<'tu>) -> Option<(Origin, bool)> {
        let (index, line) = self.locate(entity.get_location()?)?;
        let source = &self.sources[index];
        let mut guards = source.text.guards_at(line);
        let feature = guards.find(|it| names::is_experimental(it));
        let origin = Origin {
            header: source.name.clone(),
            line,
            feature: feature.map(str::to_owned),
        };
        Some((origin, source.is_public))
    }

    /// The header and origin of what is public, unless its header is among those `done`.
    pub fn fresh(&self, entity: Entity<'tu>, done: &BTreeSet<usize>) -> Option<(usize, Origin)> {
        let (header, _) = self.locate(entity.get_location()?)?;
        let is_fresh = self.sources[header].is_public && !done.contains(&header);
        is_fresh.then(|| Some((header, self.origin(entity)?.0)))?
    }

    /// How many `#include` lines the compiler met.
    pub fn size(&self) -> usize {
        self.inclusions.len()
    }

    /// Whether an attribute or a pragma gives a record the byte order that the machine does not use.
    pub fn is_stored_reversed(&self, record: Entity<'tu>) -> bool {
        let mut notes = children(record, EntityKind::AnnotateAttr).filter_map(|it| it.get_name());
        let stated = notes.find(|it| it.ends_with("-endian"));
        let order = stated.as_deref().or_else(|| {
            let (header, line) = self.locate(record.get_location()?)?;
            let pragmas = &self.sources[header].text.storage_orders;
            Some(pragmas.iter().rfind(|it| it.0 < line)?.1.as_str())
        });
        match self.request.is_big_endian {
            true => order == Some("little-endian"),
            false => order == Some("big-endian"),
        }
    }

    /// The tree's headers that the compiler read.
    pub fn covered(&self) -> BTreeSet<usize> {
        let files = self.inclusions.iter().filter_map(|it| it.2);
        files.filter_map(|file| self.source_of(file)).collect()
    }

    pub fn includes(&self) -> impl Iterator<Item = (usize, Include)> {
        self.inclusions.iter().filter_map(|(directive, _, file)| {
            let (holder, line) = self.locate(directive.get_location()?)?;
            let target = match file.and_then(|file| file.get_path().canonicalize().ok()) {
                None => Target::Missing,
                Some(path) => match path.strip_prefix(self.root) {
                    Ok(inside) => Target::InTree(inside.to_owned()),
                    Err(_) => Target::OnHost(path),
                },
            };
            let name = directive.get_name()?;
            Some((holder, Include { name, line, target }))
        })
    }

    pub fn missing_files(&self) -> impl Iterator<Item = String> {
        let missing = self.inclusions.iter().filter(|it| it.2.is_none());
        missing.filter_map(|it| Some(it.0.get_name()?.trim_start_matches(['.', '/']).to_owned()))
    }

    /// The lines of the main file that hold errors: those of probes that are no constants.
    pub fn failed_probe_lines(&self) -> HashSet<u32> {
        let errors = self.errors().into_iter();
        let in_main = errors.filter(|it| it.0.is_some_and(is_main));
        in_main.map(|it| it.1).collect()
    }

    fn errors(&self) -> Vec<(Option<File<'tu>>, u32, String)> {
        let diagnostics = self.compiled.get_diagnostics().into_iter();
        let errors = diagnostics
            .filter(|it| it.get_severity() >= Severity::Error && !is_about_advice(&it.get_text()));
        let place = |error: clang::diagnostic::Diagnostic<'tu>| {
            // A template that a probe instantiates with numbers fails through the probe's fault.
            let notes = error.get_children().into_iter();
            let uses = notes.filter(|it| it.get_text().contains("instantiation"));
            let mut uses = uses.map(|it| it.get_location().get_expansion_location());
            let probe = uses.find(|it| it.file.is_some_and(is_main));
            let place = error.get_location().get_expansion_location();
            match probe.map(|it| it.line) {
                Some(line) => (self.compiled.get_file(MAIN_FILE), line, error.get_text()),
                None => (place.file, place.line, error.get_text()),
            }
        };
        errors.map(place).collect()
    }

    /// Each of the `roots` that leads to a file with an error, and the first such error.
    /// An error outside all files, as from a bad flag, implicates them all.
    pub fn implicated(&self, roots: &[usize]) -> BTreeMap<usize, String> {
        let mut includers: HashMap<File, Vec<File>> = HashMap::new();
        for (_, holder, file) in &self.inclusions {
            if let Some(file) = file {
                includers.entry(*file).or_default().push(*holder);
            }
        }
        let (mut blamed, mut seen) = (BTreeMap::new(), HashSet::new());
        for (file, line, text) in self.errors() {
            let Some(file) = file else {
                return roots.iter().map(|root| (*root, text.clone())).collect();
            };
            if is_main(file) || seen.contains(&file) {
                continue;
            }
            let place = match self.source_of(file) {
                Some(index) => self.sources[index].name.clone(),
                None => file.get_path().display().to_string(),
            };
            let text = text.replace(&format!("{}/", self.root.display()), "");
            let error = format!("{place}:{line}: {text}");
            let mut pending = vec![file];
            while let Some(file) = pending.pop() {
                if seen.insert(file) {
                    if let Some(root) = self.source_of(file).filter(|it| roots.contains(it)) {
                        blamed.entry(root).or_insert(error.clone());
                    }
                    pending.extend(includers.get(&file).into_iter().flatten());
                }
            }
        }
        blamed
    }

    /// The lines of each header that conditions left out.
    pub fn skipped_lines(&self) -> Vec<(usize, u32, u32)> {
        let ranges = self.compiled.get_skipped_ranges().into_iter();
        let lines = ranges.filter_map(|range| {
            let (header, first) = self.locate(range.get_start())?;
            Some((header, first, range.get_end().get_expansion_location().line))
        });
        lines.collect()
    }
}

fn is_main(file: File) -> bool {
    file.get_path() == Path::new(MAIN_FILE)
}

/// Whether an error only drops an attribute that has no bearing on layouts and calls. GCC's have
/// forms that clang does not know, such as `malloc(free, 1)`.
fn is_about_advice(error: &str) -> bool {
    const BEARING: &str = "aligned packed mode vector_size ext_vector_type transparent_union \
        ms_struct regparm ms_abi sysv_abi stdcall fastcall pcs abi_tag no_unique_address";
    let Some((name, rest)) = error.strip_prefix('\'').and_then(|it| it.split_once('\'')) else {
        return false;
    };
    let name = crate::abi::unqualified(name).trim_matches('_');
    rest.starts_with(" attribute ") && !names::is_in(name, BEARING)
}
