//! Moves a block of a tensor, of any type and layout, to and from rows of f32.
//!
//! Every function here asks that the block lies within its tensor, and that the f32 rows have the
//! block's size.

use std::mem::MaybeUninit;

use super::simd::{Element, Real, Scalar, Stored, for_vectors, multiversion, with_element};

/// The most elements of a block that is worked on in the first-level cache.
pub(super) const BLOCK: usize = 1024;

/// Room for a block, on the stack.
#[repr(align(64))]
pub(super) struct Buffer(MaybeUninit<[f32; BLOCK]>);

impl Buffer {
    #[inline(always)]
    pub const fn new() -> Self {
        Self(MaybeUninit::uninit())
    }

    /// The first `len` elements, each set to `value`.
    pub fn filled(&mut self, value: f32, len: usize) -> &mut [f32] {
        assert!(len <= BLOCK);
        // SAFETY: they fit, and are written before they are lent.
        unsafe {
            (0..len).for_each(|i| self.start().add(i).write(value));
            std::slice::from_raw_parts_mut(self.start(), len)
        }
    }

    pub fn start(&mut self) -> *mut f32 {
        self.0.as_mut_ptr().cast()
    }
}

/// Rows of f32. Steps count elements; a row is dense, or one element repeated.
#[derive(Clone, Copy)]
pub(super) struct Plane {
    pub start: *mut f32,
    pub row_step: usize,
    pub repeats: bool,
}

impl Plane {
    pub fn dense(start: *mut f32, row_step: usize) -> Self {
        Self {
            start,
            row_step,
            repeats: false,
        }
    }

    /// One number everywhere, to be read only.
    pub fn constant(value: &f32) -> Self {
        Self {
            start: std::ptr::from_ref(value).cast_mut(),
            row_step: 0,
            repeats: true,
        }
    }

    #[inline(always)]
    pub fn row(self, row: usize) -> *mut f32 {
        self.start.wrapping_add(row * self.row_step)
    }

    /// `count` elements of a row.
    #[inline(always)]
    pub unsafe fn load<V: super::simd::Vector>(self, row: usize, column: usize, count: usize) -> V {
        // SAFETY: the caller vouches for them.
        unsafe {
            if self.repeats {
                V::splat(*self.row(row))
            } else {
                V::load(self.row(row).add(column), count)
            }
        }
    }
}

/// Two dimensions of a tensor. Steps count elements, between rows and between columns.
#[derive(Clone, Copy)]
pub(super) struct Matrix {
    pub stored: Stored,
    pub start: *mut u8,
    pub steps: [usize; 2],
}

impl Matrix {
    /// The part that starts at this row and column.
    #[inline(always)]
    pub fn at(self, row: usize, column: usize) -> Self {
        let offset = (row * self.steps[0] + column * self.steps[1]) * self.stored.size();
        Self {
            start: self.start.wrapping_add(offset),
            ..self
        }
    }

    #[inline(always)]
    pub fn of_plane(plane: Plane) -> Self {
        Self {
            stored: Stored::F32,
            start: plane.start.cast(),
            steps: [plane.row_step, 1],
        }
    }

    /// The block itself, if it is rows of f32.
    #[inline]
    pub fn as_plane(self, columns: usize) -> Option<Plane> {
        let repeats = self.steps[1] == 0 && columns > 1;
        let fits = self.stored == Stored::F32 && (self.steps[1] <= 1 || columns == 1);
        fits.then_some(Plane {
            start: self.start.cast(),
            row_step: self.steps[0],
            repeats,
        })
    }

    /// The block as rows of f32: where it is if possible, or else copied to `spare`.
    #[inline]
    pub unsafe fn view(self, size: [usize; 2], spare: *mut f32) -> Plane {
        self.as_plane(size[1]).unwrap_or_else(|| {
            let copy = Plane::dense(spare, size[1]);
            // SAFETY: the module's contract.
            unsafe { self.read(size, copy) };
            copy
        })
    }

    /// A copy of the block, as f32.
    #[inline]
    pub unsafe fn copied(self, size: [usize; 2], to: Plane) -> Self {
        // SAFETY: the module's contract.
        unsafe { self.read(size, to) };
        Self::of_plane(to)
    }

    pub unsafe fn read(self, size: [usize; 2], to: Plane) {
        // SAFETY: the module's contract.
        unsafe {
            if self.steps[1] == 1 || size[1] == 1 {
                return self.widen(size, to);
            }
            if self.steps[0] == 1 && self.stored == Stored::F32 {
                return transpose(
                    self.start.cast(),
                    self.steps[1],
                    to.start,
                    to.row_step,
                    [size[1], size[0]],
                );
            }
            let mut buffer = Buffer::new();
            let spare = buffer.start();
            self.for_each_square(size, |part, [row, column], [rows, columns]| {
                let to = Plane::dense(to.row(row).add(column), to.row_step);
                if self.steps[0] == 1 && rows > 1 {
                    part.turned()
                        .widen([columns, rows], Plane::dense(spare, SQUARE));
                    transpose(spare, SQUARE, to.start, to.row_step, [columns, rows]);
                } else {
                    let dense = Self {
                        start: spare.cast(),
                        steps: [SQUARE, 1],
                        ..self
                    };
                    part.copy_to(dense, [rows, columns]);
                    dense.widen([rows, columns], to);
                }
            });
        }
    }

    pub unsafe fn write(self, size: [usize; 2], from: Plane) {
        // SAFETY: the module's contract.
        unsafe {
            if self.steps[1] == 1 || size[1] == 1 {
                return self.narrow(size, from);
            }
            if self.steps[0] == 1 && self.stored == Stored::F32 {
                return transpose(
                    from.start,
                    from.row_step,
                    self.start.cast(),
                    self.steps[1],
                    size,
                );
            }
            let mut buffer = Buffer::new();
            let spare = buffer.start();
            self.for_each_square(size, |part, [row, column], [rows, columns]| {
                let from = Plane::dense(from.row(row).add(column), from.row_step);
                if self.steps[0] == 1 && rows > 1 {
                    transpose(from.start, from.row_step, spare, SQUARE, [rows, columns]);
                    part.turned()
                        .narrow([columns, rows], Plane::dense(spare, SQUARE));
                } else {
                    let dense = Self {
                        start: spare.cast(),
                        steps: [SQUARE, 1],
                        ..self
                    };
                    dense.narrow([rows, columns], from);
                    dense.copy_to(part, [rows, columns]);
                }
            });
        }
    }

    /// Copies to dense rows of f32, or from f64 to f64.
    pub unsafe fn convert_to(self, to: Self, size: [usize; 2]) {
        // SAFETY: the module's contract.
        unsafe {
            match self.stored {
                Stored::F64 if self.steps[1] == 1 => {
                    widen::<f32>(
                        self.start,
                        2 * self.steps[0],
                        Plane::dense(to.start.cast(), 2 * to.steps[0]),
                        [size[0], 2 * size[1]],
                    );
                }
                Stored::F64 => self.copy_to(to, size),
                _ => self.read(size, Plane::dense(to.start.cast(), to.steps[0])),
            }
        }
    }

    /// Copies the bits to a matrix of the same type, which may be f64.
    pub unsafe fn copy_to(self, to: Self, [rows, columns]: [usize; 2]) {
        unsafe fn one_by_one<T>(from: Matrix, to: Matrix, columns: usize) {
            let (start, to_start) = (from.start.cast::<T>(), to.start.cast::<T>());
            for column in 0..columns {
                // SAFETY: the module's contract.
                unsafe {
                    to_start
                        .add(column * to.steps[1])
                        .write(start.add(column * from.steps[1]).read())
                };
            }
        }
        /// Each row is two moves of `T` that may overlap; a call of `memcpy` would take longer.
        unsafe fn short_rows<T>(from: Matrix, to: Matrix, rows: usize, bytes: usize) {
            for row in 0..rows {
                let (from, to) = (from.at(row, 0).start, to.at(row, 0).start);
                for offset in [0, bytes - size_of::<T>()] {
                    // SAFETY: the module's contract.
                    unsafe {
                        to.add(offset)
                            .copy_from_nonoverlapping(from.add(offset), size_of::<T>())
                    };
                }
            }
        }
        let dense_bytes = if self.steps[1] == 1 && to.steps[1] == 1 {
            columns * self.stored.size()
        } else {
            0
        };
        let turns = self.steps[0] == 1 && to.steps[1] == 1 && self.steps[1] != 1;
        // SAFETY: the module's contract.
        unsafe {
            match dense_bytes {
                2..4 => return short_rows::<u16>(self, to, rows, dense_bytes),
                4..8 => return short_rows::<u32>(self, to, rows, dense_bytes),
                8..=16 => return short_rows::<u64>(self, to, rows, dense_bytes),
                _ => {}
            }
            if turns && self.stored == Stored::F64 {
                return transpose::<f64>(
                    self.start.cast(),
                    self.steps[1],
                    to.start.cast(),
                    to.steps[0],
                    [columns, rows],
                );
            }
            for row in 0..rows {
                let (from, to) = (self.at(row, 0), to.at(row, 0));
                match self.stored.size() {
                    size if from.steps[1] == 1 && to.steps[1] == 1 => {
                        to.start
                            .copy_from_nonoverlapping(from.start, columns * size);
                    }
                    1 => one_by_one::<u8>(from, to, columns),
                    2 => one_by_one::<u16>(from, to, columns),
                    4 => one_by_one::<u32>(from, to, columns),
                    _ => one_by_one::<u64>(from, to, columns),
                }
            }
        }
    }

    pub fn turned(self) -> Self {
        Self {
            steps: [self.steps[1], self.steps[0]],
            ..self
        }
    }

    fn for_each_square(
        self,
        [rows, columns]: [usize; 2],
        mut visit: impl FnMut(Self, [usize; 2], [usize; 2]),
    ) {
        for row in (0..rows).step_by(SQUARE) {
            for column in (0..columns).step_by(SQUARE) {
                let size = [SQUARE.min(rows - row), SQUARE.min(columns - column)];
                visit(self.at(row, column), [row, column], size);
            }
        }
    }

    /// [`Self::read`] of dense rows.
    unsafe fn widen(self, size: [usize; 2], to: Plane) {
        // SAFETY: the module's contract.
        with_element!(self.stored, T => unsafe { widen::<<T as Element>::Loaded>(self.start, self.steps[0], to, size) })
    }

    /// [`Self::write`] of dense rows.
    unsafe fn narrow(self, size: [usize; 2], from: Plane) {
        // SAFETY: the module's contract.
        with_element!(self.stored, T => unsafe { narrow::<T>(from, self.start, self.steps[0], size) })
    }
}

/// The side of the largest square in a [`Buffer`].
const SQUARE: usize = BLOCK.isqrt();

multiversion! {
    unsafe fn widen<V, T: Element>(from: *const u8, step: usize, to: Plane, size: [usize; 2]) {
        for row in 0..size[0] {
            let (from, to) = (from.add(row * step * T::SIZE), to.row(row));
            for_vectors!(V, size[1], |i, count| T::load::<V>(from.add(i * T::SIZE), count).store(to.add(i), count));
        }
    }
}

multiversion! {
    unsafe fn narrow<V, T: Element>(from: Plane, to: *mut u8, step: usize, size: [usize; 2]) {
        for row in 0..size[0] {
            let (from, to) = (from.row(row), to.add(row * step * T::SIZE));
            for_vectors!(V, size[1], |i, count| T::store(V::load(from.add(i), count), to.add(i * T::SIZE), count));
        }
    }
}

multiversion! {
    /// `size` is that of `from`.
    unsafe fn transpose<V, T: Scalar>(from: *const T, from_step: usize, to: *mut T, to_step: usize, size: [usize; 2]) {
        let lanes = T::Like::<V>::LANES;
        for row in (0..size[0]).step_by(lanes) {
            for column in (0..size[1]).step_by(lanes) {
                let (from, to) = (from.add(row * from_step + column), to.add(column * to_step + row));
                let part = [lanes.min(size[0] - row), lanes.min(size[1] - column)];
                if part == [lanes; 2] {
                    T::Like::<V>::transpose(from, from_step, to, to_step, [lanes; 2]);
                } else {
                    T::Like::<V>::transpose(from, from_step, to, to_step, part);
                }
            }
        }
    }
}
