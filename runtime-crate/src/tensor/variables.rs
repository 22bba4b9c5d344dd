//! Dimensions whose sizes are given at execution.

use std::fmt;

use super::{DataType, MAX_RANK, TensorDesc};
use crate::Result;

/// One dimension as it was described.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Size {
    Fixed(usize),
    /// A capital letter.
    Variable(char),
}

impl Size {
    /// What a descriptor holds for it.
    fn placeholder(&self) -> usize {
        match self {
            Self::Fixed(size) => *size,
            Self::Variable(_) => 1,
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(size) => size.fmt(f),
            Self::Variable(name) => name.fmt(f),
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Variables {
    /// The letter of each axis, or zero.
    names: [u8; MAX_RANK],
    /// The axes from the outermost, if the strides follow the variables.
    pub dense_order: Option<[u8; MAX_RANK]>,
}

impl Variables {
    pub fn swap(&mut self, a: usize, b: usize) {
        self.names.swap(a, b);
        for axis in self.dense_order.iter_mut().flatten() {
            if [a, b].contains(&usize::from(*axis)) {
                *axis = (a + b) as u8 - *axis;
            }
        }
    }

    /// Adds an axis to `rank` others, as the innermost.
    pub fn insert(&mut self, axis: usize, rank: usize) {
        self.names[axis..].rotate_right(1);
        if let Some(order) = &mut self.dense_order {
            for later in order[..rank].iter_mut().filter(|it| **it >= axis as u8) {
                *later += 1;
            }
            order[rank] = axis as u8;
        }
    }
}

impl TensorDesc {
    /// The letter of `axis`, if its size is given at execution: see
    /// [`Primitive::with_sizes`](crate::Primitive::with_sizes). Until then, the size counts as 1.
    ///
    /// A tensor that was described by an order of axes is dense at every size. Strides that were
    /// given stay as they are, so that the tensor can be the used part of a larger one.
    pub fn variable(&self, axis: usize) -> Option<char> {
        let name = self.variables.names.get(axis).filter(|&&name| name != 0);
        name.map(|&name| name.into())
    }

    pub(crate) fn has_variables(&self) -> bool {
        self.variables.names != [0; MAX_RANK]
    }

    pub(crate) fn sizes(&self) -> Vec<Size> {
        let size = |(axis, &dim)| self.variable(axis).map_or(Size::Fixed(dim), Size::Variable);
        self.dims().iter().enumerate().map(size).collect()
    }

    /// [`Self::with_order`] of sizes that may be variables.
    pub(crate) fn dense(data_type: DataType, sizes: &[Size], order: &[usize]) -> Result<Self> {
        let dims: Vec<usize> = sizes.iter().map(Size::placeholder).collect();
        let mut desc = Self::with_order(data_type, &dims, order)?.named(sizes);
        let place = |i| order.get(i).map_or(i as u8, |&axis| axis as u8);
        desc.variables.dense_order = desc.has_variables().then(|| std::array::from_fn(place));
        Ok(desc)
    }

    /// [`Self::new`] of such sizes.
    pub(crate) fn row_major(data_type: DataType, sizes: &[Size]) -> Result<Self> {
        Self::dense(data_type, sizes, &Vec::from_iter(0..sizes.len()))
    }

    /// [`Self::strided`] of such sizes.
    pub(crate) fn spread(data_type: DataType, sizes: &[Size], strides: &[usize]) -> Result<Self> {
        let dims: Vec<usize> = sizes.iter().map(Size::placeholder).collect();
        Ok(Self::strided(data_type, &dims, strides)?.named(sizes))
    }

    fn named(mut self, sizes: &[Size]) -> Self {
        for (name, size) in self.variables.names.iter_mut().zip(sizes) {
            if let Size::Variable(letter) = size {
                *name = *letter as u8;
            }
        }
        self
    }

    /// The tensor with a size for each variable.
    pub(crate) fn resolved(&self, size_of: impl Fn(char) -> Result<usize>) -> Result<Self> {
        let dim = |size| match size {
            Size::Fixed(size) => Ok(size),
            Size::Variable(name) => size_of(name),
        };
        let dims = self.sizes().into_iter().map(dim);
        let dims = dims.collect::<Result<Vec<_>>>()?;
        match self.variables.dense_order {
            Some(_) => Self::with_order(self.data_type(), &dims, &self.order()),
            None => Self::strided(self.data_type(), &dims, self.strides()),
        }
    }
}
