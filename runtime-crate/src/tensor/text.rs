//! Tensors as text.

use std::fmt;
use std::str::FromStr;

use super::{Size, TensorDesc};
use crate::{Error, Result};

/// Sizes as `2x3x4`.
pub(crate) fn format_sizes(sizes: &[impl ToString]) -> String {
    let sizes: Vec<String> = sizes.iter().map(ToString::to_string).collect();
    sizes.join("x")
}

/// Reads what [`format_sizes`] writes.
pub(crate) fn parse_sizes<T: FromStr>(text: &str) -> Result<Vec<T>> {
    let sizes: std::result::Result<_, _> = text.split(['x', 'X']).map(str::parse).collect();
    sizes.map_err(|_| Error::invalid(format!("`{text}` is not a list of sizes such as 2x3x4")))
}

impl FromStr for Size {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match *text.as_bytes() {
            [letter] if letter.is_ascii_alphabetic() => {
                Ok(Self::Variable(letter.to_ascii_uppercase().into()))
            }
            _ => text.parse().map(Self::Fixed),
        }
    }
}

impl fmt::Display for TensorDesc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (data_type, sizes, order) = (self.data_type(), self.sizes(), self.order());
        write!(f, "{data_type}:{}", format_sizes(&sizes))?;
        let is = |other: Result<Self>| other.is_ok_and(|other| other == *self);
        if is(Self::row_major(data_type, &sizes)) {
            Ok(())
        } else if is(Self::dense(data_type, &sizes, &order)) {
            let letters = order.iter().map(|&axis| char::from(b'a' + axis as u8));
            write!(f, ":{}", String::from_iter(letters))
        } else {
            write!(f, "@{}", format_sizes(self.strides()))
        }
    }
}

impl fmt::Debug for TensorDesc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for TensorDesc {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((data_type, shape)) = text.split_once(':') else {
            return Err(Error::invalid(format!(
                "`{text}` is not a tensor such as f32:2x3"
            )));
        };
        let data_type = data_type.parse()?;
        if let Some((dims, strides)) = shape.split_once('@') {
            Self::spread(data_type, &parse_sizes(dims)?, &parse_sizes(strides)?)
        } else if let Some((dims, letters)) = shape.split_once(':') {
            let axis = |letter: u8| usize::from(letter.to_ascii_lowercase().wrapping_sub(b'a'));
            let order: Vec<usize> = letters.bytes().map(axis).collect();
            Self::dense(data_type, &parse_sizes(dims)?, &order)
        } else {
            Self::row_major(data_type, &parse_sizes(shape)?)
        }
    }
}
