//! Checks the arguments, and reports a bad one as the program's own BLAS would.

use std::ffi::{CStr, c_char, c_int};
use std::io::Write;

const ROW_MAJOR: c_int = 101;
const COLUMN_MAJOR: c_int = 102;
const NO_TRANS: c_int = 111;
const CONJ_TRANS: c_int = 113;

pub struct Fault {
    name: &'static str,
    value: c_int,
    /// Netlib's handlers expect a row-major call's place as if it had been turned column-major.
    position: c_int,
    row_major: bool,
}

struct Call {
    row_major: bool,
}

impl Call {
    fn new(layout: c_int) -> Result<Self, Fault> {
        let call = Self {
            row_major: layout == ROW_MAJOR,
        };
        call.require(
            call.row_major || layout == COLUMN_MAJOR,
            "layout",
            layout,
            [1, 1],
        )?;
        Ok(call)
    }

    /// `positions` holds the one to report for a column-major call, and for a row-major one.
    fn require(
        &self,
        holds: bool,
        name: &'static str,
        value: c_int,
        positions: [c_int; 2],
    ) -> Result<(), Fault> {
        let (position, row_major) = (positions[usize::from(self.row_major)], self.row_major);
        if holds {
            Ok(())
        } else {
            Err(Fault {
                name,
                value,
                position,
                row_major,
            })
        }
    }

    fn transposes(&self, name: &'static str, value: c_int, position: c_int) -> Result<bool, Fault> {
        self.require(
            (NO_TRANS..=CONJ_TRANS).contains(&value),
            name,
            value,
            [position; 2],
        )?;
        Ok(value != NO_TRANS)
    }

    fn size(
        &self,
        name: &'static str,
        value: c_int,
        positions: [c_int; 2],
    ) -> Result<usize, Fault> {
        self.require(value >= 0, name, value, positions)
            .map(|()| value as usize)
    }

    /// The steps of a matrix that has this size once it is transposed or not.
    fn steps(
        &self,
        size: [usize; 2],
        transposed: bool,
        name: &'static str,
        leading: c_int,
        positions: [c_int; 2],
    ) -> Result<[usize; 2], Fault> {
        let by_rows = self.row_major != transposed;
        self.require(
            leading >= 1 && leading as usize >= size[usize::from(by_rows)],
            name,
            leading,
            positions,
        )?;
        Ok(if by_rows {
            [leading as usize, 1]
        } else {
            [1, leading as usize]
        })
    }
}

/// The sizes `[m, n, k]`, and the steps of the three matrices.
#[inline(always)]
pub fn gemm(
    layout: c_int,
    trans: [c_int; 2],
    [m, n, k]: [c_int; 3],
    [lda, ldb, ldc]: [c_int; 3],
) -> Result<([usize; 3], [[usize; 2]; 3]), Fault> {
    let call = Call::new(layout)?;
    let (trans_a, trans_b) = (
        call.transposes("trans_a", trans[0], 2)?,
        call.transposes("trans_b", trans[1], 3)?,
    );
    let (m, n, k) = (
        call.size("m", m, [4, 5])?,
        call.size("n", n, [5, 4])?,
        call.size("k", k, [6, 6])?,
    );
    let steps = [
        call.steps([m, k], trans_a, "lda", lda, [9, 11])?,
        call.steps([k, n], trans_b, "ldb", ldb, [11, 9])?,
        call.steps([m, n], false, "ldc", ldc, [14, 14])?,
    ];
    Ok(([m, n, k], steps))
}

/// The size and the steps of `op(A)`.
pub fn gemv(
    layout: c_int,
    trans: c_int,
    [m, n]: [c_int; 2],
    lda: c_int,
    [inc_x, inc_y]: [c_int; 2],
) -> Result<([usize; 2], [usize; 2]), Fault> {
    let call = Call::new(layout)?;
    let transposed = call.transposes("trans", trans, 2)?;
    let (m, n) = (call.size("m", m, [3, 4])?, call.size("n", n, [4, 3])?);
    let size = if transposed { [n, m] } else { [m, n] };
    let steps = call.steps(size, transposed, "lda", lda, [7, 7])?;
    call.require(inc_x != 0, "inc_x", inc_x, [9, 9])?;
    call.require(inc_y != 0, "inc_y", inc_y, [12, 12])?;
    Ok((size, steps))
}

impl Fault {
    /// Calls the program's `cblas_xerbla` if it has one, and else writes to stderr.
    #[cold]
    pub fn report(self, routine: &CStr) {
        type Handler = unsafe extern "C" fn(c_int, *const c_char, *const c_char, ...);
        // SAFETY: CBLAS gives these two names their types.
        unsafe {
            let [handler, row_major] = [c"cblas_xerbla", c"RowMajorStrg"]
                .map(|name| libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()));
            if handler.is_null() {
                let (routine, Self { name, value, .. }) = (routine.to_string_lossy(), self);
                let _ = writeln!(
                    std::io::stderr(),
                    "{routine}: `{name}` cannot be {value}; nothing was computed"
                );
                return;
            }
            if !row_major.is_null() {
                *row_major.cast::<c_int>() = self.row_major.into();
            }
            std::mem::transmute::<*mut libc::c_void, Handler>(handler)(
                self.position,
                routine.as_ptr(),
                c"".as_ptr(),
            );
        }
    }
}
