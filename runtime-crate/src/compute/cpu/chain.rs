//! Takes each element of a block through a chain of activations and binary operations.
//!
//! The chain is interpreted on several vectors at a time, which stay in registers from the first
//! load to the store. Every function asks that the block lies within each operand.

use std::mem::MaybeUninit;

use super::arch::Cpu;
use super::matrix::{BLOCK, Buffer, Matrix, Plane};
use super::simd::{Element, NativeBf16, Stored, Vector, math, multiversion, prefetch};
use crate::op::{Activation, ActivationKind, BinaryKind};

/// The vectors that share the cost of interpreting a link.
const TOGETHER: usize = 8;

/// As many of them as the registers have room for.
#[inline(always)]
const fn together<V: Vector>() -> usize {
    V::LANES / 2
}

/// The start, the three tables of a normalisation, and 16 post-ops.
const MAX_LINKS: usize = 20;

#[derive(Clone, Copy)]
pub(super) enum Action {
    /// Every chain starts with this.
    Take,
    Combine(BinaryKind),
    /// Adds this multiple of the operand.
    Add(f32),
    /// Has no operand.
    Activate(Activation),
}

#[derive(Clone, Copy)]
struct Link(Action, Matrix);

pub(super) struct Chain {
    links: [MaybeUninit<Link>; MAX_LINKS],
    len: usize,
}

impl Chain {
    #[inline(always)]
    pub fn new(first: Matrix) -> Self {
        let (links, len) = ([const { MaybeUninit::uninit() }; MAX_LINKS], 0);
        let mut chain = Self { links, len };
        chain.then(Action::Take, first);
        chain
    }

    #[inline(always)]
    pub fn then(&mut self, action: Action, operand: Matrix) -> &mut Self {
        self.links[self.len].write(Link(action, operand));
        self.len += 1;
        self
    }

    #[inline(always)]
    pub fn activate(&mut self, activation: Activation) -> &mut Self {
        let none = Matrix::of_plane(Plane::dense(std::ptr::null_mut(), 0));
        self.then(Action::Activate(activation), none)
    }

    /// `x * factor + shift`.
    #[inline(always)]
    pub fn linear(&mut self, factor: f32, shift: f32) -> &mut Self {
        if (factor, shift) == (1.0, 0.0) {
            return self;
        }
        self.activate(Activation::new(ActivationKind::Linear, factor, shift))
    }

    fn links(&self) -> &[Link] {
        // SAFETY: `then` has written these.
        unsafe { std::slice::from_raw_parts(self.links.as_ptr().cast(), self.len) }
    }

    /// Stores the results in `to`, which may be an operand too. Unless all matrices are
    /// [direct](is_direct), a row has at most [`BLOCK`] elements.
    pub unsafe fn store(&self, to: Matrix, [rows, columns]: [usize; 2]) {
        let direct = |matrix: Matrix| columns == 1 || is_direct(matrix.stored, matrix.steps);
        let links = self.links();
        // SAFETY: the module's contract; what is copied fits a buffer.
        unsafe {
            if direct(to) && links.iter().all(|link| direct(link.1)) {
                let dense = |matrix: Matrix| matrix.steps == [columns, 1] || matrix.start.is_null();
                let one_row = dense(to) && links.iter().all(|link| dense(link.1));
                return interpret(
                    links,
                    to,
                    if one_row {
                        [1, rows * columns]
                    } else {
                        [rows, columns]
                    },
                );
            }
            let (mut results, mut operand) = (Buffer::new(), Buffer::new());
            let [results, operand] =
                [results.start(), operand.start()].map(|start| Plane::dense(start, columns));
            let most = BLOCK / columns;
            for row in (0..rows).step_by(most) {
                let (size, first) = ([most.min(rows - row), columns], links[0].1.at(row, 0));
                let to = to.at(row, 0);
                if links.len() == 1
                    && let Some(plane) = to.as_plane(columns)
                {
                    first.read(size, plane);
                    continue;
                }
                let mut part = Self::new(match direct(first) {
                    true => first,
                    false => first.copied(size, results),
                });
                let mut operand_in_use = false;
                for &Link(action, whole) in &links[1..] {
                    if direct(whole) {
                        part.then(action, whole.at(row, 0));
                        continue;
                    }
                    if std::mem::replace(&mut operand_in_use, true) {
                        interpret(part.links(), Matrix::of_plane(results), size);
                        part = Self::new(Matrix::of_plane(results));
                    }
                    part.then(action, whole.at(row, 0).copied(size, operand));
                }
                match part.links()[0].1.as_plane(columns) {
                    _ if direct(to) => interpret(part.links(), to, size),
                    Some(plane) if part.len == 1 && !plane.repeats => to.write(size, plane),
                    _ => {
                        interpret(part.links(), Matrix::of_plane(results), size);
                        to.write(size, results);
                    }
                }
            }
        }
    }
}

/// Whether vectors can be loaded from a matrix with these steps.
#[inline]
pub(super) fn is_direct(stored: Stored, steps: [usize; 2]) -> bool {
    steps[1] == 1 || (steps[1] == 0 && stored == Stored::F32)
}

/// Vectors that follow each other along a row, or down the rows.
struct Piece {
    row: usize,
    column: usize,
    down: bool,
    /// Whether they are all there, along a row.
    whole: bool,
    /// Where a block ends, the last vector is repeated.
    places: [usize; TOGETHER],
    count: usize,
}

impl Piece {
    /// The first vector, and the bytes to the next.
    #[inline(always)]
    fn within<V: Vector>(&self, matrix: &Matrix, size: usize) -> (*mut u8, usize) {
        let [rows, columns] = matrix.steps;
        let start = matrix
            .start
            .wrapping_add((self.row * rows + self.column * columns) * size);
        (
            start,
            size * if self.down { rows } else { V::LANES * columns },
        )
    }

    #[inline(always)]
    unsafe fn load<V: Vector>(&self, from: &Matrix) -> [V; TOGETHER] {
        let mut vectors = [V::zero(); TOGETHER];
        macro_rules! each {
            ($T:ty) => {{
                let (start, step) = self.within::<V>(from, <$T>::SIZE);
                // SAFETY: the module's contract.
                unsafe {
                    if const { V::LANES > 4 } && self.whole {
                        for i in 0..together::<V>() {
                            vectors[i] = <$T>::load(start.add(i * V::LANES * <$T>::SIZE), V::LANES);
                        }
                    } else {
                        for i in 0..together::<V>() {
                            vectors[i] = <$T>::load(start.add(self.places[i] * step), self.count);
                        }
                    }
                }
            }};
        }
        match from.stored {
            Stored::F32 if from.steps[1] == 0 => {
                let (start, step) = self.within::<V>(from, 4);
                for (vector, place) in vectors.iter_mut().zip(&self.places[..together::<V>()]) {
                    // SAFETY: the module's contract.
                    *vector = V::splat(unsafe { *start.add(place * step).cast() });
                }
            }
            Stored::F32 if self.down && from.steps[0] == 0 => {
                // SAFETY: the module's contract.
                vectors = [unsafe { f32::load(self.within::<V>(from, 4).0, self.count) }; TOGETHER];
            }
            Stored::F32 | Stored::F64 => each!(f32),
            Stored::Bf16 => each!(half::bf16),
            Stored::F16 => each!(half::f16),
            Stored::S8 => each!(i8),
            Stored::U8 => each!(u8),
            Stored::S16 => each!(i16),
            Stored::S32 => each!(i32),
        }
        vectors
    }

    #[inline(always)]
    unsafe fn store<V: Vector>(&self, vectors: [V; TOGETHER], to: &Matrix, native_bf16: bool) {
        macro_rules! each {
            ($T:ty) => {{
                let (start, step) = self.within::<V>(to, <$T>::SIZE);
                // SAFETY: the module's contract.
                unsafe {
                    if const { V::LANES > 4 } && self.whole {
                        for i in 0..together::<V>() {
                            <$T>::store(vectors[i], start.add(i * V::LANES * <$T>::SIZE), V::LANES);
                        }
                    } else {
                        for i in 0..together::<V>() {
                            let to = start.add(self.places[i] * step);
                            <$T>::store(vectors[i], to, self.count);
                            // The processor does not foresee a walk down the rows.
                            prefetch(to.wrapping_add(2 * TOGETHER * step));
                        }
                    }
                }
            }};
        }
        match to.stored {
            Stored::F32 | Stored::F64 => each!(f32),
            Stored::Bf16 if V::LANES == 16 && native_bf16 => each!(NativeBf16),
            Stored::Bf16 => each!(half::bf16),
            Stored::F16 => each!(half::f16),
            Stored::S8 => each!(i8),
            Stored::U8 => each!(u8),
            Stored::S16 => each!(i16),
            Stored::S32 => each!(i32),
        }
    }
}

multiversion! {
    /// No matrix is f64, and all are direct.
    unsafe fn interpret<V>(links: &[Link], to: Matrix, size: [usize; 2]) {
        let ([rows, columns], native_bf16) = (size, Cpu::get().native_bf16);
        let along = columns - columns % if rows < together::<V>() { V::LANES } else { together::<V>() * V::LANES };
        for down in [false, true] {
            let (first, end, height, width) = match down {
                false => (0, along, 1, together::<V>() * V::LANES),
                true => (along, columns, together::<V>(), V::LANES),
            };
            let mut piece = Piece { row: 0, column: first, down, whole: false, places: [0; TOGETHER], count: 0 };
            let mut vectors = 0;
            while piece.row < rows && first < end {
                if !piece.whole || piece.column + width > end {
                    let left = together::<V>().min(if down { rows - piece.row } else { (end - piece.column) / V::LANES });
                    if left != vectors {
                        vectors = left;
                        for i in 0..together::<V>() {
                            piece.places[i] = i.min(left - 1);
                        }
                    }
                    piece.whole = !down && left == together::<V>();
                    piece.count = V::LANES.min(end - piece.column);
                }
                let mut xs = piece.load::<V>(&links[0].1);
                for Link(action, operand) in &links[1..] {
                    match action {
                        Action::Activate(activation) => activate(activation, &mut xs),
                        _ => combine(action, &mut xs, piece.load(operand)),
                    }
                }
                piece.store(xs, &to, native_bf16);
                piece.column += width;
                if piece.column >= end {
                    (piece.row, piece.column) = (piece.row + height, first);
                }
            }
        }
    }
}

#[inline(always)]
fn combine<V: Vector>(action: &Action, xs: &mut [V; TOGETHER], ys: [V; TOGETHER]) {
    macro_rules! each {
        (|$x:ident, $y:ident| $result:expr) => {
            for i in 0..together::<V>() {
                let ($x, $y) = (xs[i], ys[i]);
                xs[i] = $result;
            }
        };
    }
    let (zero, one) = (V::zero(), V::splat(1.0));
    match *action {
        Action::Add(factor) => each!(|x, y| y.mul_add(V::splat(factor), x)),
        Action::Combine(BinaryKind::Add) => each!(|x, y| x + y),
        Action::Combine(BinaryKind::Sub) => each!(|x, y| x - y),
        Action::Combine(BinaryKind::Mul) => each!(|x, y| x * y),
        Action::Combine(BinaryKind::Div) => each!(|x, y| x / y),
        Action::Combine(BinaryKind::Max) => each!(|x, y| x.max_or_nan(y)),
        Action::Combine(BinaryKind::Min) => each!(|x, y| x.min_or_nan(y)),
        Action::Combine(BinaryKind::Prelu) => each!(|x, y| V::select(x.less(zero), x * y, x)),
        Action::Combine(BinaryKind::Eq) => each!(|x, y| V::select(x.equal(y), one, zero)),
        Action::Combine(BinaryKind::Ne) => each!(|x, y| V::select(x.equal(y), zero, one)),
        Action::Combine(BinaryKind::Lt) => each!(|x, y| V::select(x.less(y), one, zero)),
        Action::Combine(BinaryKind::Gt) => each!(|x, y| V::select(y.less(x), one, zero)),
        Action::Combine(BinaryKind::Le) => each!(|x, y| at_most(x, y)),
        Action::Combine(BinaryKind::Ge) => each!(|x, y| at_most(y, x)),
        Action::Take | Action::Activate(_) => {}
    }
}

#[inline(always)]
fn at_most<V: Vector>(x: V, y: V) -> V {
    let one = V::splat(1.0);
    V::select(x.less(y), one, V::select(x.equal(y), one, V::zero()))
}

#[inline(always)]
fn activate<V: Vector>(activation: &Activation, xs: &mut [V; TOGETHER]) {
    use ActivationKind::*;
    macro_rules! each {
        (|$x:ident| $result:expr) => {
            for i in 0..together::<V>() {
                let $x = xs[i];
                xs[i] = $result;
            }
        };
    }
    let (alpha, beta, zero) = (
        V::splat(activation.alpha),
        V::splat(activation.beta),
        V::zero(),
    );
    match activation.kind {
        Relu if activation.alpha == 0.0 => each!(|x| zero.max(x)),
        Relu => each!(|x| V::select(x.less(zero), alpha * x, x)),
        GeluErf => each!(|x| math::gelu_erf(x)),
        GeluTanh => each!(|x| math::gelu_tanh(x)),
        Tanh => each!(|x| math::tanh(x)),
        Sigmoid => each!(|x| math::times_sigmoid(V::splat(1.0), x)),
        Swish => each!(|x| math::times_sigmoid(x, alpha * x)),
        Exp => each!(|x| math::exp(x)),
        Log => each!(|x| math::log(x)),
        Clip => each!(|x| beta.min(alpha.max(x))),
        Elu => each!(|x| V::select(x.less(zero), alpha * math::exp_minus_one(x.min(zero)), x)),
        Abs => each!(|x| x.abs()),
        Sqrt => each!(|x| x.sqrt()),
        Square => each!(|x| x * x),
        Linear => each!(|x| x.mul_add(alpha, beta)),
        Softplus => each!(|x| math::softplus(x)),
        HardSigmoid => each!(|x| x.mul_add(alpha, beta).clamp(0.0, 1.0)),
        HardSwish => each!(|x| x * x.mul_add(alpha, beta).clamp(0.0, 1.0)),
        Mish => each!(|x| math::mish(x)),
        Round => each!(|x| x.round()),
        Pow if activation.beta == 2.0 => each!(|x| alpha * (x * x)),
        Pow => {
            let mut copy = *xs;
            // SAFETY: vectors are lanes of f32.
            let lanes = unsafe {
                std::slice::from_raw_parts_mut(copy.as_mut_ptr().cast(), together::<V>() * V::LANES)
            };
            powers(lanes, activation);
            *xs = copy;
        }
    }
}

#[inline(never)]
fn powers(lanes: &mut [f32], activation: &Activation) {
    for x in lanes {
        *x = activation.alpha * x.powf(activation.beta);
    }
}
