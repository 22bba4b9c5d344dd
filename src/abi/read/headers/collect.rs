//! Gathers the public declarations of a compiled unit.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use clang::{Accessibility, Entity, EntityKind, Linkage, TemplateArgument};

use super::entities::{children, is_private, name_of};
use super::probes::{self, Probe};
use super::prototype::{declarator, prototype};
use super::types::{Types, own_name, parameter_list, scope_of, spelling};
use super::unit::Unit;
use super::{body, classes, defaults, macros, templates};
use crate::abi::api::{Api, Declaration, Inline, Origin, Typedef};
use crate::abi::{unqualified, words};
use crate::debian::symbol::{is_class_data, without_arguments};

/// What all units so far declare.
#[derive(Default)]
pub struct Findings {
    pub api: Api,
    /// Other symbols of declared functions: variants of constructors, and thunks.
    variants: HashSet<String>,
    /// Qualified names of templates whose instances only the library can make.
    templates: HashSet<String>,
    /// Classes that an `extern template` line leaves to the library.
    extern_templates: HashSet<String>,
    /// Classes whose vtable only the library holds.
    classes: HashSet<String>,
    /// The keys of private inline methods, each with the words by which inline code may use it.
    private_inlines: BTreeMap<String, Vec<String>>,
    private_constants: BTreeSet<String>,
    /// The same for the symbols of private members. Only inline code can lead programs to one.
    private: HashMap<String, Vec<String>>,
    inline_words: HashSet<String>,
    /// As `Headers::out_of_reach`.
    pub out_of_reach: BTreeSet<String>,
}

impl Findings {
    fn is_unused(&self, words: &[String]) -> bool {
        !words.iter().any(|it| self.inline_words.contains(it))
    }

    /// Whether it is a private member that no program can call.
    pub fn hides(&self, symbol: &str) -> bool {
        let words = self.private.get(symbol);
        words.is_some_and(|it| self.is_unused(it))
    }

    pub fn hide(&mut self, symbol: &str) {
        self.private.insert(symbol.to_owned(), Vec::new());
    }

    /// Whether programs can import the symbol, which has these scopes and name.
    pub fn declares(&self, symbol: &str, scopes: &[String]) -> bool {
        let name = scopes.last().map_or("", String::as_str);
        if self.hides(symbol) {
            return false;
        }
        let qualified = scopes.join("::");
        self.api.declarations.contains_key(symbol)
            || self.variants.contains(symbol)
            || self.templates.contains(&qualified) && symbol.starts_with("_Z")
            || is_class_data(symbol) && self.classes.contains(&qualified)
            || scopes.len() > 1 && self.extern_templates.contains(&scopes[scopes.len() - 2])
            || symbol.starts_with("_Z") && self.extern_templates.contains(name)
    }

    pub fn into_api(mut self) -> Api {
        let mut api = std::mem::take(&mut self.api);
        api.declarations.retain(|symbol, _| !self.hides(symbol));
        let is_unused = |key: &String| self.private_inlines.get(key).map(|it| self.is_unused(it));
        api.inlines.retain(|key, _| is_unused(key) != Some(true));
        api.constants.retain(|key, _| {
            self.inline_words.contains(unqualified(key)) || !self.private_constants.contains(key)
        });
        api
    }
}

pub fn first_derailed_probe(unit: &Unit, count: usize) -> Option<usize> {
    let variables = unit.top_level_of(EntityKind::VarDecl);
    let marks = variables.filter_map(|it| probes::identify(&it.get_name()?));
    let ended: HashSet<usize> = marks.filter(|it| it.1).map(|it| it.0).collect();
    (0..count).find(|index| !ended.contains(index))
}

/// Adds what the unit's headers declare, except for those in `done`.
pub fn collect<'a, 'tu>(
    unit: &'a Unit<'a, 'tu>,
    probes: &[Probe],
    done: &BTreeSet<usize>,
    exports: &BTreeSet<String>,
    findings: &mut Findings,
) {
    let mut skipped: HashMap<usize, Vec<(u32, u32)>> = HashMap::new();
    for (header, first, last) in unit.skipped_lines() {
        skipped.entry(header).or_default().push((first, last));
    }
    let mut collector = Collector {
        unit,
        types: Types::new(unit),
        done,
        exports,
        skipped,
        findings,
        inlines: Vec::new(),
    };
    collector.scope(&unit.top_level, false);
    collector.note_replaced();
    let api = &mut collector.findings.api;
    collector.types.describe_into(api);
    macros::collect(unit, probes, done, exports, api);
    macros::note_uses(unit, &collector.inlines, api);
    let covered = unit.covered().into_iter().map(|it| &unit.sources[it]);
    for source in covered.filter(|it| it.is_public) {
        for rest in source.text.code.split("extern template").skip(1) {
            let head = rest.split(['<', '(', ';']).next();
            let name = head.and_then(|it| words(it).last());
            findings.extern_templates.extend(name.map(str::to_owned));
        }
    }
}

struct Collector<'a, 'b, 'tu> {
    unit: &'a Unit<'a, 'tu>,
    types: Types<'a, 'tu>,
    done: &'b BTreeSet<usize>,
    exports: &'b BTreeSet<String>,
    skipped: HashMap<usize, Vec<(u32, u32)>>,
    findings: &'b mut Findings,
    /// The keys of the inline functions that this unit has added.
    inlines: Vec<String>,
}

impl<'tu> Collector<'_, '_, 'tu> {
    fn fresh(&self, entity: Entity<'tu>) -> Option<(usize, Origin)> {
        self.unit.fresh(entity, self.done)
    }

    fn declare(&mut self, entity: Entity<'tu>, symbol: String, declaration: Declaration) {
        let mut around = std::iter::successors(Some(entity), Entity::get_semantic_parent);
        let is_shut =
            |it: Entity| !matches!(it.get_accessibility(), None | Some(Accessibility::Public));
        if !self.exports.contains(&symbol) && around.any(is_shut) {
            self.findings.out_of_reach.insert(symbol.clone());
        }
        let declarations = &mut self.findings.api.declarations;
        declarations.entry(symbol).or_insert(declaration);
    }

    /// Finds the macros that have a missing symbol's name, and do not use the symbol.
    fn note_replaced(&mut self) {
        for definition in self.unit.top_level_of(EntityKind::MacroDefinition) {
            if let Some(name) = definition.get_name()
                && self.findings.api.declarations.contains_key(&name)
                && !self.exports.contains(&name)
                && let Some(tokens) = definition.get_range().map(|it| it.tokenize())
                && tokens.iter().skip(1).all(|it| it.get_spelling() != name)
            {
                self.findings.out_of_reach.insert(name);
            }
        }
    }

    fn scope(&mut self, entities: &[Entity<'tu>], in_template: bool) {
        use EntityKind::*;
        let declarations = entities.iter().filter(|it| !it.is_preprocessing());
        // Typedefs go first, since they name the anonymous types that stand before them.
        let is_typedef = |it: &&Entity| matches!(it.get_kind(), TypedefDecl | TypeAliasDecl);
        for typedef in declarations.clone().filter(is_typedef) {
            self.typedef(*typedef, in_template);
        }
        for entity in declarations.copied() {
            let kind = entity.get_kind();
            // Clang 15 shows `extern "C"` blocks as unexposed. Any header may have opened one.
            if matches!(kind, Namespace | LinkageSpec | UnexposedDecl | FriendDecl) {
                let is_systems = kind == Namespace && entity.is_in_system_header();
                if !is_systems || self.fresh(entity).is_some() {
                    self.scope(&entity.get_children(), in_template);
                }
                continue;
            }
            let Some((header, origin)) = self.fresh(entity) else {
                continue;
            };
            let is_type = classes::is_tag(entity) || classes::is_template(entity);
            match kind {
                FunctionDecl | Method | Constructor | Destructor | ConversionFunction
                | FunctionTemplate => self.function(entity, header, origin, in_template),
                VarDecl => self.variable(entity, origin, in_template),
                _ if is_type && entity.is_definition() => self.tag(entity, origin, in_template),
                _ => {}
            }
        }
    }

    fn typedef(&mut self, typedef: Entity<'tu>, in_template: bool) -> Option<()> {
        self.unit.origin(typedef)?;
        let alias = scope_of(typedef) + &typedef.get_name()?;
        let written = typedef.get_typedef_underlying_type()?;
        let ty = written.get_canonical_type();
        if let Some(tag) = ty.get_declaration().filter(|it| classes::is_tag(*it)) {
            self.types.name(tag, &alias);
        }
        let is_hidden = in_template || is_private(typedef);
        let (_, origin) = self.fresh(typedef).filter(|_| !is_hidden)?;
        let align = |ty: Option<clang::Type>| Some(ty?.get_alignof().ok()? as u64);
        let own = typedef.has_attributes().then(|| typedef.get_type());
        let own = own.and_then(align);
        let described = Typedef {
            text: spelling(written),
            shape: self.types.shape_by_name(written, &alias),
            align: own.filter(|_| own != align(Some(written))),
            origin,
        };
        self.findings.api.typedefs.entry(alias).or_insert(described);
        Some(())
    }

    fn tag(&mut self, tag: Entity<'tu>, origin: Origin, in_template: bool) {
        let name = own_name(tag);
        let in_template = in_template || classes::is_template(tag);
        let qualified = scope_of(tag) + name.as_deref().unwrap_or_default();
        let is_named = name.is_some() || !self.types.name_is_missing(tag);
        if classes::is_class(tag) && is_named && defaults::are_compiled_in(tag) {
            let owner = match in_template {
                true => qualified.clone(),
                false => self.types.name(tag, &qualified),
            };
            for field in children(tag, EntityKind::FieldDecl) {
                self.default(field, format!("{owner}::{}", name_of(field)), &origin);
            }
        }
        if in_template {
            if classes::is_class(tag) && name.is_some() {
                let key = scope_of(tag) + &tag.get_display_name().unwrap_or_default();
                let place = self.findings.api.templates.entry(key);
                place.or_insert_with(|| templates::describe(tag, origin));
            }
        } else if tag.get_kind() == EntityKind::EnumDecl {
            let first = children(tag, EntityKind::EnumConstantDecl).next();
            let first = first.map(name_of).unwrap_or_default();
            let fallback = format!("{}(enum of {first})", scope_of(tag));
            self.types.meet(tag, true, &fallback);
        } else if is_named {
            if !is_private(tag) {
                self.types.meet(tag, true, "");
            }
            if classes::has_key_function(tag) {
                self.findings.classes.insert(without_arguments(&qualified));
            }
        }
        if classes::is_class(tag) {
            self.scope(&tag.get_children(), in_template);
        }
    }

    fn default(&mut self, declaration: Entity<'tu>, key: String, origin: &Origin) {
        if let Some(value) = defaults::initial(declaration, origin) {
            self.findings.api.defaults.entry(key).or_insert(value);
        }
    }

    fn function(
        &mut self,
        function: Entity<'tu>,
        header: usize,
        origin: Origin,
        in_template: bool,
    ) {
        let name = name_of(function);
        let qualified = scope_of(function) + &name;
        let parent = function.get_semantic_parent();
        let owner = parent.filter(|it| classes::is_class(*it));
        let is_template = in_template
            || function.get_kind() == EntityKind::FunctionTemplate
            || owner.is_some_and(classes::is_template);
        let key = signature_of(function);
        let is_private = is_private(function);
        // A class's name is all over inline code, so only a call counts, or a template that may make one.
        let used_by = match function.get_kind() {
            EntityKind::Method if is_private && !function.is_virtual_method() => {
                Some(vec![name.clone()])
            }
            EntityKind::Constructor if is_private || classes::takes_private_type(function) => {
                Some(vec![key.clone(), in_templates(&name)])
            }
            _ => None,
        };
        let parameters = children(function, EntityKind::ParmDecl);
        for (parameter, number) in parameters.zip(1..).filter(|_| !is_private) {
            self.default(parameter, format!("{key} argument {number}"), &origin);
        }
        if let Some(block) = body::of(function) {
            let skipped = self.skipped.get(&header).map_or(&[][..], Vec::as_slice);
            let body = body::normalise(function, block, skipped);
            let known = &mut self.findings.inline_words;
            known.extend(words(&body.tokens).map(str::to_owned));
            known.extend(body.constructs.into_iter().map(signature_of));
            if is_template {
                known.extend(words(&body.tokens).map(in_templates));
            }
            // A template's constructor has no one signature that calls name.
            let is_traceable = !name.starts_with("operator")
                && (!is_template || function.get_kind() == EntityKind::Method);
            if let Some(words) = used_by.clone().filter(|_| is_traceable) {
                self.findings.private_inlines.insert(key.clone(), words);
            }
            if let Entry::Vacant(place) = self.findings.api.inlines.entry(key.clone()) {
                place.insert(Inline {
                    body: body.tokens,
                    expansion: body.expansion,
                    uses: String::new(),
                    origin: origin.clone(),
                });
                self.inlines.push(key);
            }
        }
        let is_defined = function.get_definition().is_some() || function.is_defaulted();
        if classes::is_deleted(function) || function.get_linkage() != Some(Linkage::External) {
            return;
        }
        if is_template {
            if !is_defined {
                let is_sign = !name.ends_with(crate::abi::is_word_char);
                let operator = qualified.find("operator").filter(|_| is_sign);
                let plain = operator.map_or(qualified.as_str(), |at| &qualified[..at + 8]);
                self.findings.templates.insert(without_arguments(plain));
            }
            return;
        }
        let mut symbols: Vec<String> = function.get_mangled_name().into_iter().collect();
        if owner.is_some() {
            symbols.extend(function.get_mangled_names().unwrap_or_default());
        }
        // A C header that lacks `extern "C"` was parsed as C++.
        let is_absent_cxx = |it: &String| it.starts_with("_Z") && !self.exports.contains(it);
        if owner.is_none() && !is_defined && self.exports.contains(&qualified) {
            let is_overloaded = self.findings.api.declarations.contains_key(&qualified);
            if !is_overloaded && symbols.iter().all(is_absent_cxx) {
                symbols = vec![qualified.clone()];
            }
        }
        let exported = symbols.iter().find(|it| self.exports.contains(*it));
        let Some(symbol) = exported.or(symbols.first()).cloned() else {
            return;
        };
        // C++ programs keep their own copy of an inline function. C programs may import one.
        let is_pure = function.is_pure_virtual_method();
        if is_defined && symbol.starts_with("_Z") || (is_defined || is_pure) && exported.is_none() {
            return;
        }
        let Some(shape) = self.types.function(function, &qualified) else {
            return;
        };
        let owner = owner.filter(|_| !function.is_static_method());
        let declaration = Declaration {
            text: prototype(function, &qualified),
            shape,
            this: owner.map(|class| self.types.meet(class, false, &qualified)),
            is_const: false,
            origin,
        };
        if let Some(words) = used_by {
            let uses = symbols.iter().map(|it| (it.clone(), words.clone()));
            self.findings.private.extend(uses);
        }
        self.declare(function, symbol, declaration);
        self.findings.variants.extend(symbols);
    }

    fn variable(&mut self, variable: Entity<'tu>, origin: Origin, in_template: bool) {
        let (Some(name), Some(ty)) = (variable.get_name(), variable.get_type()) else {
            return;
        };
        let qualified = scope_of(variable) + &name;
        let parent = variable.get_semantic_parent();
        if in_template || parent.is_some_and(classes::is_template) {
            return;
        }
        let is_const = ty.get_canonical_type().is_const_qualified();
        if is_const && let Some(value) = probes::value(variable) {
            if is_private(variable) {
                self.findings.private_constants.insert(qualified.clone());
            }
            let constant = defaults::constant(variable, value, origin);
            let constants = &mut self.findings.api.constants;
            constants.entry(qualified).or_insert(constant);
            return;
        }
        if variable.get_linkage() != Some(Linkage::External) {
            return;
        }
        let symbol = variable.get_mangled_name().unwrap_or(name.clone());
        if is_private(variable) {
            self.findings.private.insert(symbol.clone(), vec![name]);
        }
        let declaration = Declaration {
            text: declarator(ty, &qualified),
            shape: self.types.shape(ty, &qualified),
            this: None,
            is_const,
            origin,
        };
        self.declare(variable, symbol, declaration);
    }
}

/// Its qualified name and the types of its parameters.
fn signature_of(function: Entity) -> String {
    let mut signature = scope_of(function) + &name_of(function);
    for argument in function.get_template_arguments().unwrap_or_default() {
        if let TemplateArgument::Type(ty) = argument {
            signature += &format!("<{}>", spelling(ty.get_canonical_type()));
        }
    }
    signature + &parameter_list(function)
}

/// A word as `inline_words` holds it when a template's code has it.
fn in_templates(word: &str) -> String {
    format!("<{word}>")
}
