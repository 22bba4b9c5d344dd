//! The results so far of a reduction, one for each place of a piece.

use super::super::simd::multiversion;
use super::piece::{CAPACITY, Piece};
use crate::op::{BinaryKind, ReductionKind};
use crate::reference::{ExactSum, combine};
use crate::tensor::DataType;

/// f64 holds every sum of so many s32.
const EXACT_TERMS: usize = 1 << 22;

pub(super) struct Totals {
    kind: ReductionKind,
    len: usize,
    plain: [f64; CAPACITY],
    /// In place of `plain`, for integers whose sum f64 could round.
    exact: Option<[ExactSum; CAPACITY]>,
}

impl Totals {
    pub fn new(kind: ReductionKind, src: DataType, terms: usize) -> Self {
        use ReductionKind::*;
        let rounds = !src.is_float() && terms > EXACT_TERMS && matches!(kind, Sum | Mean);
        Self {
            kind,
            len: 0,
            plain: [0.0; CAPACITY],
            exact: rounds.then(|| [ExactSum::default(); CAPACITY]),
        }
    }

    /// Starts afresh, with `len` places.
    pub fn restart(&mut self, len: usize) {
        self.len = len;
        self.exact
            .iter_mut()
            .for_each(|sums| sums.fill(ExactSum::default()));
        self.plain[..len].fill(match self.kind {
            ReductionKind::Min => f64::INFINITY,
            ReductionKind::Max => f64::NEG_INFINITY,
            _ => 0.0,
        });
    }

    /// Folds each value into the total of its place.
    pub fn add(&mut self, values: &[f64]) {
        match &mut self.exact {
            Some(sums) => sums.iter_mut().zip(values).for_each(|(sum, &x)| sum.add(x)),
            // SAFETY: it touches only the slices.
            None => unsafe { fold(self.kind, &mut self.plain, values) },
        }
    }

    fn finish(&self, total: f64, terms: usize) -> f64 {
        match self.kind {
            ReductionKind::Mean => total / terms as f64,
            ReductionKind::NormL2 => total.sqrt(),
            _ => total,
        }
    }

    /// The result of all places together, which are a power of two and have had `terms` values.
    pub fn of_all(&mut self, terms: usize) -> f64 {
        let joining = match self.kind {
            ReductionKind::Min | ReductionKind::Max => self.kind,
            _ => ReductionKind::Sum,
        };
        for half in (0..self.len.ilog2()).rev().map(|step| 1 << step) {
            let (kept, rest) = self.plain.split_at_mut(half);
            // SAFETY: it touches only the slices.
            unsafe { fold(joining, kept, rest) };
        }
        let exact = self.exact.as_ref().map(|sums| ExactSum::total(sums));
        self.finish(exact.unwrap_or(self.plain[0]), terms)
    }

    /// Gives each place of `piece` its own result, of `terms` values.
    pub fn of_each<'a>(&mut self, piece: &'a mut Piece, terms: usize) -> &'a mut Piece {
        for (total, sum) in self.plain.iter_mut().zip(self.exact.iter().flatten()) {
            *total = ExactSum::total(&[*sum]);
        }
        let places = piece.values().iter_mut().zip(&self.plain);
        places.for_each(|(x, &total)| *x = self.finish(total, terms));
        piece
    }
}

multiversion! {
    unsafe fn fold<_V>(kind: ReductionKind, totals: &mut [f64], values: &[f64]) {
        macro_rules! each {
            (|$total:ident, $x:ident| $result:expr) => {
                for ($total, &$x) in totals.iter_mut().zip(values) {
                    *$total = $result;
                }
            };
        }
        match kind {
            ReductionKind::Sum | ReductionKind::Mean => each!(|total, x| *total + x),
            ReductionKind::NormL1 => each!(|total, x| *total + x.abs()),
            ReductionKind::NormL2 => each!(|total, x| *total + x * x),
            ReductionKind::Min => each!(|total, x| combine(BinaryKind::Min, *total, x)),
            ReductionKind::Max => each!(|total, x| combine(BinaryKind::Max, *total, x)),
        }
    }
}
