//! A type as the machine sees it: no typedefs and no qualifiers.
//!
//! Its text, which baselines keep, reads from left to right: `*[4]i32` points to four 32-bit
//! integers, `{point}` is a struct, and `fn(n: u64, ...) -> void` is a function.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Deeper types are refused, so that recursion over one is bounded.
pub const MAX_DEPTH: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Shape {
    Void,
    Integer {
        bits: u32,
        signed: bool,
    },
    Float {
        bits: u32,
    },
    Enum {
        bits: u32,
        name: String,
    },
    Record(String),
    /// A pointer or a reference.
    Pointer(Box<Shape>),
    Array(Option<u64>, Box<Shape>),
    Function(Box<Signature>),
    /// Anything else, such as a vector or a complex number. Only equal text is the same type.
    Other(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    /// Each with its name, which may be empty.
    pub parameters: Vec<(String, Shape)>,
    pub variadic: bool,
    pub result: Shape,
    /// Empty for the platform's own calling convention.
    pub convention: String,
}

impl Shape {
    /// Calls `visit` on this type and on every type written inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Shape)) {
        visit(self);
        match self {
            Self::Pointer(inner) | Self::Array(_, inner) => inner.walk(visit),
            Self::Function(signature) => signature.values().for_each(|it| it.walk(visit)),
            _ => {}
        }
    }

    pub fn type_name(&self) -> Option<&str> {
        match self {
            Self::Record(name) | Self::Enum { name, .. } => Some(name),
            _ => None,
        }
    }

    /// What is left without pointers and arrays.
    pub fn core(&self) -> &Self {
        match self {
            Self::Array(_, inner) | Self::Pointer(inner) => inner.core(),
            other => other,
        }
    }

    /// The type itself, or the element of an array of any rank.
    pub fn element(&self) -> &Self {
        match self {
            Self::Array(_, inner) => inner.element(),
            other => other,
        }
    }
}

impl Signature {
    /// It is written `()` in C, which says nothing of its parameters.
    pub fn is_open(&self) -> bool {
        self.variadic && self.parameters.is_empty()
    }

    /// The types of the parameters and of the result.
    pub fn values(&self) -> impl Iterator<Item = &Shape> {
        let parameters = self.parameters.iter().map(|(_, shape)| shape);
        parameters.chain([&self.result])
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => write!(f, "void"),
            Self::Integer { bits, signed: true } => write!(f, "i{bits}"),
            Self::Integer { bits, .. } => write!(f, "u{bits}"),
            Self::Float { bits } => write!(f, "f{bits}"),
            Self::Enum { bits, name } => write!(f, "enum{bits}{{{name}}}"),
            Self::Record(name) => write!(f, "{{{name}}}"),
            Self::Pointer(inner) => write!(f, "*{inner}"),
            Self::Array(Some(length), inner) => write!(f, "[{length}]{inner}"),
            Self::Array(None, inner) => write!(f, "[]{inner}"),
            Self::Other(text) => write!(f, "other{{{text}}}"),
            Self::Function(signature) => {
                let parameters = signature.parameters.iter();
                let parameters = parameters.map(|(name, shape)| match name.is_empty() {
                    true => shape.to_string(),
                    false => format!("{name}: {shape}"),
                });
                let dots = signature.variadic.then(|| "...".to_owned());
                let list = parameters.chain(dots).collect::<Vec<_>>().join(", ");
                f.write_str("fn")?;
                if !signature.convention.is_empty() {
                    write!(f, "{{{}}}", signature.convention)?;
                }
                write!(f, "({list}) -> {}", signature.result)
            }
        }
    }
}

impl From<Shape> for String {
    fn from(shape: Shape) -> Self {
        shape.to_string()
    }
}

impl TryFrom<String> for Shape {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut reader = Reader(&text);
        let shape = reader.shape(0).filter(|_| reader.0.is_empty());
        shape.ok_or_else(|| format!("`{}` is no type", crate::abi::shorten(&text)))
    }
}

struct Reader<'a>(&'a str);

impl Reader<'_> {
    fn eat(&mut self, prefix: &str) -> bool {
        let rest = self.0.strip_prefix(prefix);
        rest.map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, prefix: &str) -> Option<()> {
        self.eat(prefix).then_some(())
    }

    fn number<T: FromStr>(&mut self) -> Option<T> {
        let end = self.0.bytes().take_while(u8::is_ascii_digit).count();
        let number = self.0[..end].parse().ok()?;
        self.0 = &self.0[end..];
        Some(number)
    }

    fn braced(&mut self) -> Option<String> {
        let (name, rest) = self.0.strip_prefix('{')?.split_once('}')?;
        self.0 = rest;
        Some(name.to_owned())
    }

    fn shape(&mut self, depth: usize) -> Option<Shape> {
        if depth > MAX_DEPTH {
            return None;
        }
        Some(if self.eat("void") {
            Shape::Void
        } else if self.eat("*") {
            Shape::Pointer(Box::new(self.shape(depth + 1)?))
        } else if self.eat("[") {
            let length = self.number();
            self.expect("]")?;
            Shape::Array(length, Box::new(self.shape(depth + 1)?))
        } else if self.eat("fn") {
            Shape::Function(Box::new(self.signature(depth + 1)?))
        } else if self.eat("enum") {
            let (bits, name) = (self.number()?, self.braced()?);
            Shape::Enum { bits, name }
        } else if self.eat("other") {
            Shape::Other(self.braced()?)
        } else if self.eat("f") {
            let bits = self.number()?;
            Shape::Float { bits }
        } else if self.0.starts_with('{') {
            Shape::Record(self.braced()?)
        } else {
            let signed = self.eat("i");
            let bits = (signed || self.eat("u")).then(|| self.number())??;
            Shape::Integer { bits, signed }
        })
    }

    fn signature(&mut self, depth: usize) -> Option<Signature> {
        let convention = self.braced().unwrap_or_default();
        self.expect("(")?;
        let (mut parameters, mut variadic) = (Vec::new(), false);
        while !self.eat(") -> ") {
            if !parameters.is_empty() {
                self.expect(", ")?;
            }
            if !variadic && self.eat("...") {
                variadic = true;
                continue;
            }
            let end = self.0.find(|c| !crate::abi::is_word_char(c))?;
            let mut name = String::new();
            if let Some(rest) = self.0[end..].strip_prefix(": ") {
                name = self.0[..end].to_owned();
                self.0 = rest;
            }
            parameters.push((name, self.shape(depth)?));
        }
        Some(Signature {
            parameters,
            variadic,
            result: self.shape(depth)?,
            convention,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_round_trips() {
        for text in [
            "fn() -> void",
            "fn(...) -> f64",
            "fn{Win64}(i32: u8, *fn(enum32{a::b<1, 2>}) -> *[]{p}, ...) -> other{long double}",
            "[3][4]*i128",
        ] {
            assert_eq!(Shape::try_from(text.to_owned()).unwrap().to_string(), text);
        }
    }

    #[test]
    fn malformed_and_deep_text_is_refused() {
        let deep = "*".repeat(100_000) + "void";
        for text in ["", "i", "fn(i32", "[x]i8", "{a", "i32 ", &deep] {
            assert!(Shape::try_from(text.to_owned()).is_err());
        }
    }
}
