//! A part of a block as f64, which holds every s32 and long sums of them.
//!
//! Every unsafe function asks that the whole block lies within the matrix that it is given.

use half::{bf16, f16};

use super::super::matrix::Matrix;
use super::super::simd::{Stored, multiversion};
use super::math;
use crate::op::{Activation, BinaryKind};
use crate::reference;

/// The most elements of a piece.
pub(super) const CAPACITY: usize = 256;

pub(in super::super) struct Piece {
    /// The first row and column within the block, and how many there are.
    pub(super) corner: [usize; 2],
    pub(super) size: [usize; 2],
    values: [f64; CAPACITY],
    operand: [f64; CAPACITY],
}

impl Piece {
    pub fn new() -> Self {
        Self {
            corner: [0; 2],
            size: [0; 2],
            values: [0.0; CAPACITY],
            operand: [0.0; CAPACITY],
        }
    }

    /// Becomes each piece of a block of this size.
    pub fn each(&mut self, [rows, columns]: [usize; 2], mut visit: impl FnMut(&mut Self)) {
        let width = columns.clamp(1, CAPACITY);
        for row in (0..rows).step_by(CAPACITY / width) {
            for column in (0..columns).step_by(width) {
                self.corner = [row, column];
                self.size = [
                    (CAPACITY / width).min(rows - row),
                    width.min(columns - column),
                ];
                visit(self);
            }
        }
    }

    pub fn values(&mut self) -> &mut [f64] {
        &mut self.values[..self.size[0] * self.size[1]]
    }

    fn within(&self, matrix: Matrix) -> Matrix {
        matrix.at(self.corner[0], self.corner[1])
    }

    pub unsafe fn take(&mut self, from: Matrix) -> &mut Self {
        // SAFETY: the module's contract.
        unsafe { load(self.within(from), self.size[1], self.values()) };
        self
    }

    /// `x op (factor * y)`.
    pub unsafe fn combine(&mut self, kind: BinaryKind, factor: f64, with: Matrix) -> &mut Self {
        let (len, with) = (self.values().len(), self.within(with));
        let (xs, ys) = (&mut self.values[..len], &mut self.operand[..len]);
        // SAFETY: the module's contract.
        unsafe {
            load(with, self.size[1], ys);
            combine(kind, factor, xs, ys);
        }
        self
    }

    /// Takes `other` where `mask` is zero.
    pub unsafe fn select(&mut self, mask: Matrix, other: Matrix) -> &mut Self {
        let (len, mut others) = (self.values().len(), [0.0; CAPACITY]);
        // SAFETY: the module's contract.
        unsafe {
            load(self.within(mask), self.size[1], &mut self.operand[..len]);
            load(self.within(other), self.size[1], &mut others[..len]);
        }
        for ((x, mask), other) in self.values[..len].iter_mut().zip(self.operand).zip(others) {
            *x = if mask == 0.0 { other } else { *x };
        }
        self
    }

    /// `x * factor + shift`.
    pub fn linear(&mut self, factor: f64, shift: f64) -> &mut Self {
        let values = self.values().iter_mut();
        values.for_each(|x| *x = *x * factor + shift);
        self
    }

    pub fn activate(&mut self, activation: Activation) -> &mut Self {
        math::activate(activation, self.values());
        self
    }

    pub unsafe fn store(&mut self, to: Matrix) {
        // SAFETY: the module's contract.
        unsafe { store(self.within(to), self.size[1], self.values()) }
    }
}

/// Runs `$body` for each value, with `$at` pointing to its element. Dense rows get a loop of their
/// own, which the compiler can turn into vectors.
macro_rules! each_element {
    ($matrix:ident, $columns:ident, $values:ident, $T:ty, |$x:ident, $at:ident| $body:expr) => {
        for (row, values) in $values.chunks_mut($columns).enumerate() {
            let start = $matrix.at(row, 0).start.cast::<$T>();
            if $matrix.steps[1] == 1 {
                for (i, $x) in values.iter_mut().enumerate() {
                    let $at = start.add(i);
                    $body;
                }
            } else {
                for (i, $x) in values.iter_mut().enumerate() {
                    let $at = start.add(i * $matrix.steps[1]);
                    $body;
                }
            }
        }
    };
}

multiversion! {
    pub(super) unsafe fn load<_V>(from: Matrix, columns: usize, values: &mut [f64]) {
        macro_rules! of {
            ($T:ty) => { each_element!(from, columns, values, $T, |x, at| *x = at.read().into()) };
        }
        match from.stored {
            Stored::F32 => of!(f32),
            Stored::F64 => of!(f64),
            Stored::Bf16 => of!(bf16),
            Stored::F16 => of!(f16),
            Stored::S8 => of!(i8),
            Stored::U8 => of!(u8),
            Stored::S16 => of!(i16),
            Stored::S32 => of!(i32),
        }
    }
}

multiversion! {
    unsafe fn store<_V>(to: Matrix, columns: usize, values: &mut [f64]) {
        macro_rules! to {
            ($T:ty, |$x:ident| $result:expr) => { each_element!(to, columns, values, $T, |$x, at| at.write($result)) };
            ($T:ty) => {
                to!($T, |x| {
                    let x = if x.is_nan() { 0.0 } else { x.clamp(<$T>::MIN.into(), <$T>::MAX.into()) };
                    x.round_ties_even().to_int_unchecked::<i32>() as $T
                })
            };
        }
        match to.stored {
            Stored::F32 => to!(f32, |x| *x as f32),
            Stored::F64 => to!(f64, |x| *x),
            Stored::Bf16 => to!(bf16, |x| bf16::from_f32(*x as f32)),
            Stored::F16 => to!(f16, |x| f16::from_f32(*x as f32)),
            Stored::S8 => to!(i8),
            Stored::U8 => to!(u8),
            Stored::S16 => to!(i16),
            Stored::S32 => to!(i32),
        }
    }
}

multiversion! {
    unsafe fn combine<_V>(kind: BinaryKind, factor: f64, xs: &mut [f64], ys: &[f64]) {
        macro_rules! each {
            ($($kind:ident)+) => {
                match kind {
                    $(BinaryKind::$kind => for (x, y) in xs.iter_mut().zip(ys) {
                        *x = reference::combine(BinaryKind::$kind, *x, factor * y);
                    })+
                }
            };
        }
        each!(Add Sub Mul Div Max Min Prelu Eq Ne Lt Le Gt Ge)
    }
}
