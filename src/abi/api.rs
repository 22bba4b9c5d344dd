//! What a release's public headers declare.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::is_default;
use super::shape::Shape;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Api {
    /// Functions and variables that a library must define, by symbol name.
    pub declarations: BTreeMap<String, Declaration>,
    pub records: BTreeMap<String, Record>,
    pub enums: BTreeMap<String, Enum>,
    pub typedefs: BTreeMap<String, Typedef>,
    /// Macros and constant variables.
    pub constants: BTreeMap<String, Constant>,
    /// Code that callers compile into themselves, by name and parameter types.
    pub inlines: BTreeMap<String, Inline>,
    /// Macros that call the library, read a field or fill a struct.
    pub macros: BTreeMap<String, Inline>,
    /// Class templates, and the classes inside them.
    pub templates: BTreeMap<String, Template>,
    /// Default arguments, as `f(int) argument 1`, and the initialisers of fields.
    pub defaults: BTreeMap<String, Constant>,
}

/// Where something is declared.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// As programs name it: relative to `usr/include`. Empty for other packages' types.
    #[serde(default, skip_serializing_if = "is_default")]
    pub header: String,
    /// Zero in a baseline, where line numbers would drown the real changes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub line: u32,
    /// The feature, or else the macro, that turns it on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub feature: Option<String>,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => write!(f, "{}", self.header),
            line => write!(f, "{}:{line}", self.header),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Declaration {
    /// As the header spells it.
    pub text: String,
    pub shape: Shape,
    /// The class whose object a method takes first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub this: Option<String>,
    /// A variable that callers may not write.
    #[serde(default, skip_serializing_if = "is_default", rename = "const")]
    pub is_const: bool,
    #[serde(flatten)]
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Typedef {
    /// As the header spells it.
    pub text: String,
    pub shape: Shape,
    /// In bytes, where an attribute of the typedef sets it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub align: Option<u64>,
    #[serde(flatten)]
    pub origin: Origin,
}

/// A struct, union or class.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Record {
    #[serde(flatten)]
    pub origin: Origin,
    /// A digest of another package's template and all its arguments. Versions of libclang differ in those that they spell out.
    #[serde(skip_serializing_if = "is_default")]
    pub instance: String,
    /// In bytes. An opaque type has none.
    #[serde(skip_serializing_if = "is_default")]
    pub size: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub align: u64,
    /// Calls pass it by address, since copying or destroying it runs code.
    #[serde(skip_serializing_if = "is_default")]
    pub non_trivial: bool,
    /// Its scalars are stored in the byte order that the machine does not use.
    #[serde(skip_serializing_if = "is_default", rename = "reversed")]
    pub is_reversed: bool,
    /// No program can derive from it.
    #[serde(skip_serializing_if = "is_default", rename = "final")]
    pub is_final: bool,
    /// Its constructors are private, so only the library allocates it.
    #[serde(skip_serializing_if = "is_default", rename = "sealed")]
    pub is_sealed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub bases: Vec<Base>,
    /// The members of anonymous structs and unions are listed in their place.
    #[serde(skip_serializing_if = "is_default")]
    pub fields: Vec<Field>,
    /// The slots that it adds to its vtable, in order.
    #[serde(skip_serializing_if = "is_default")]
    pub virtuals: Vec<Virtual>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Base {
    pub shape: Shape,
    #[serde(default, skip_serializing_if = "is_default", rename = "virtual")]
    pub is_virtual: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    /// From the start of the record, in bits.
    pub bit: u64,
    /// A bit-field's width.
    #[serde(default, skip_serializing_if = "is_default")]
    pub width: Option<u64>,
    pub shape: Shape,
    /// The library's typedef that its type is written with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub typedef: Option<String>,
    /// It is private, and no constructor or destructor that the compiler writes for a program sets it.
    #[serde(default, skip_serializing_if = "is_default", rename = "private")]
    pub is_private: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Virtual {
    /// With the parameters' types, which tell overloads apart.
    pub name: String,
    pub shape: Shape,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Enum {
    #[serde(flatten)]
    pub origin: Origin,
    pub bits: u32,
    /// What qualifies its enumerators in C++, such as `ns::Color::`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scope: String,
    pub values: Vec<Enumerator>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Enumerator {
    pub name: String,
    pub value: i64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Constant {
    /// A number or a quoted string. For a macro with parameters, its results on sample arguments.
    pub value: String,
    /// The tokens of a definition that names something.
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: String,
    /// The headers use it in conditions, and nowhere else.
    #[serde(default, skip_serializing_if = "is_default", rename = "tested")]
    pub is_tested: bool,
    #[serde(flatten)]
    pub origin: Origin,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Template {
    #[serde(flatten)]
    pub origin: Origin,
    #[serde(skip_serializing_if = "is_default")]
    pub fields: Vec<TemplateField>,
    /// What else decides its layout, in order: bases, virtual methods, anonymous unions, widths.
    #[serde(skip_serializing_if = "is_default")]
    pub frame: Vec<String>,
    /// Its static constants and enumerators: each one's value, or else its expression.
    #[serde(skip_serializing_if = "is_default")]
    pub constants: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TemplateField {
    /// Empty in a baseline of format 1.
    pub name: String,
    /// Its type, with the template's parameters numbered.
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inline {
    /// Its tokens with a space between them, free of layout and of the names of locals.
    pub body: String,
    /// A digest of a function's body with all macros expanded. It depends on the compiler's version.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expansion: String,
    /// The library's macros that a function uses and that are no constants, each as `NAME:DIGEST`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uses: String,
    #[serde(flatten)]
    pub origin: Origin,
}

impl Enum {
    /// An enumerator's name as programs write it.
    pub fn qualify(&self, enumerator: &str) -> String {
        format!("{}{enumerator}", self.scope)
    }
}

impl Record {
    /// The types of its bases and fields, which lie inside it.
    pub fn parts(&self) -> impl Iterator<Item = &Shape> {
        let bases = self.bases.iter().map(|base| &base.shape);
        bases.chain(self.fields.iter().map(|field| &field.shape))
    }

    /// Those, and the types of its virtual methods.
    pub fn shapes(&self) -> impl Iterator<Item = &Shape> {
        self.parts().chain(self.virtuals.iter().map(|it| &it.shape))
    }
}

impl Api {
    pub fn parts_of(&self, record: &str) -> impl Iterator<Item = &Shape> + use<'_> {
        self.records.get(record).into_iter().flat_map(Record::parts)
    }

    pub fn constants_in(&self, header: &str) -> impl Iterator<Item = (&String, &Constant)> {
        let constants = self.constants.iter();
        constants.filter(move |it| it.1.origin.header == header)
    }

    /// The record that a type is.
    pub fn record(&self, shape: &Shape) -> Option<&Record> {
        self.records.get(shape.type_name()?)
    }

    /// The typedefs that name a record.
    pub fn aliases<'a>(&'a self, record: &'a str) -> impl Iterator<Item = &'a String> {
        let names = move |it: &Typedef| matches!(&it.shape, Shape::Record(name) if name == record);
        let typedefs = self.typedefs.iter();
        typedefs.filter(move |it| names(it.1)).map(|it| it.0)
    }

    /// Takes in a declaration of `other`, with the types that it leads to.
    pub fn adopt(&mut self, symbol: &str, declaration: Declaration, other: &Self) {
        let mut pending = vec![declaration.shape.clone()];
        pending.extend(declaration.this.clone().map(Shape::Record));
        while let Some(shape) = pending.pop() {
            shape.walk(&mut |inner| {
                let name = inner.type_name().unwrap_or_default();
                if let Some(found) = other.enums.get(name) {
                    self.enums.entry(name.to_owned()).or_insert(found.clone());
                } else if let Some(found) = other.records.get(name)
                    && !self.records.contains_key(name)
                {
                    pending.extend(found.parts().cloned());
                    self.records.insert(name.to_owned(), found.clone());
                }
            });
        }
        self.declarations.insert(symbol.to_owned(), declaration);
    }

    pub fn origins_mut(&mut self) -> impl Iterator<Item = &mut Origin> {
        let declarations = self.declarations.values_mut().map(|it| &mut it.origin);
        declarations
            .chain(self.records.values_mut().map(|it| &mut it.origin))
            .chain(self.enums.values_mut().map(|it| &mut it.origin))
            .chain(self.constants.values_mut().map(|it| &mut it.origin))
            .chain(self.typedefs.values_mut().map(|it| &mut it.origin))
            .chain(self.macros.values_mut().map(|it| &mut it.origin))
            .chain(self.templates.values_mut().map(|it| &mut it.origin))
            .chain(self.defaults.values_mut().map(|it| &mut it.origin))
            .chain(self.inlines.values_mut().map(|it| &mut it.origin))
    }
}
