//! What every function of the C ABI does at its door: catch panics, and check pointers and enums.
//!
//! The unsafe functions here all ask the same of their caller: a pointer is null, or valid for
//! its type and count.

use std::ffi::{CStr, c_char, c_int};
use std::mem::{MaybeUninit, transmute_copy};

pub(super) use super::status::prim_status;
use super::status::report;
use crate::error::catch_panic;
use crate::{Error, ErrorKind, Result};

/// Runs the body of an exported function.
pub(super) fn entry(body: impl FnOnce() -> Result<()>) -> prim_status {
    match catch_panic(ErrorKind::Internal, body) {
        Ok(()) => prim_status::PRIM_SUCCESS,
        Err(error) => report(&error),
    }
}

/// Refuses a null or misaligned pointer.
pub(super) fn check<T>(pointer: *const T, name: &str) -> Result<()> {
    if pointer.is_null() {
        Err(Error::invalid(format!("`{name}` is null")))
    } else if !pointer.is_aligned() {
        Err(Error::invalid(format!(
            "`{name}` is not aligned to {} bytes",
            align_of::<T>()
        )))
    } else {
        Ok(())
    }
}

/// A handle or structure that the caller lends.
pub(super) unsafe fn borrow<'a, T>(pointer: *const T, name: &str) -> Result<&'a T> {
    check(pointer, name)?;
    // SAFETY: the module's contract.
    Ok(unsafe { &*pointer })
}

/// An array that the caller lends. An empty one may be null.
pub(super) unsafe fn slice<'a, T>(pointer: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    check(pointer, name)?;
    if std::alloc::Layout::array::<T>(count).is_err() {
        return Err(Error::invalid(format!(
            "the size of `{name}`, {count} elements, overflows"
        )));
    }
    // SAFETY: the module's contract.
    Ok(unsafe { std::slice::from_raw_parts(pointer, count) })
}

/// A string that the caller lends.
pub(super) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    check(pointer, name)?;
    // SAFETY: the module's contract.
    let text = unsafe { CStr::from_ptr(pointer) }.to_str();
    text.map_err(|error| Error::invalid(format!("`{name}` is not UTF-8: {error}")))
}

/// Decodes an enum. C may pass any integer, so enums arrive as `MaybeUninit`, which the header
/// shows as the plain enum.
pub(super) unsafe fn choice<C, T: Clone>(
    raw: MaybeUninit<C>,
    name: &str,
    table: &[(C, T)],
) -> Result<T> {
    const { assert!(size_of::<C>() == size_of::<c_int>()) };
    // SAFETY: a `repr(C)` enum is an `int`, and the caller has passed one.
    let (number, found) = unsafe {
        let number: c_int = transmute_copy(&raw);
        (
            number,
            table
                .iter()
                .find(|(key, _)| transmute_copy::<C, c_int>(key) == number),
        )
    };
    found.map(|(_, value)| value.clone()).ok_or_else(|| {
        let kind = std::any::type_name::<C>()
            .rsplit("::")
            .next()
            .unwrap_or_default();
        Error::invalid(format!(
            "`{name}` is {number}, which is not a valid {kind} here"
        ))
    })
}

/// Stores a result.
pub(super) unsafe fn put<T>(out: *mut T, name: &str, value: T) -> Result<()> {
    check(out, name)?;
    // SAFETY: the module's contract.
    unsafe { out.write(value) };
    Ok(())
}

/// Stores how many `values` there are, and as many of them as `out` has room for.
pub(super) unsafe fn put_list<T: Copy>(
    values: &[T],
    capacity: usize,
    out: *mut T,
    count: *mut usize,
) -> Result<()> {
    // SAFETY: the module's contract.
    unsafe {
        put(count, "count", values.len())?;
        if capacity > 0 {
            check(out, "the list")?;
            out.copy_from_nonoverlapping(values.as_ptr(), capacity.min(values.len()));
        }
    }
    Ok(())
}

/// Encodes `value` by the table that [`choice`] decodes with.
pub(super) fn encode<C: Copy, T: PartialEq>(value: T, table: &[(C, T)]) -> C {
    let found = table.iter().find(|(_, known)| *known == value);
    found.expect("a table has every value").0
}

/// Makes a handle for the caller to release. `*out` is null after a failure.
pub(super) unsafe fn create<T>(
    out: *mut *mut T,
    name: &str,
    make: impl FnOnce() -> Result<T>,
) -> Result<()> {
    // SAFETY: the module's contract.
    unsafe {
        put(out, name, std::ptr::null_mut())?;
        put(out, name, Box::into_raw(Box::new(make()?)))
    }
}

/// Ends a handle made by [`create`]. Null is allowed.
pub(super) unsafe fn release<T>(handle: *mut T) {
    if !handle.is_null() {
        entry(|| {
            // SAFETY: `create` boxed it, and the caller gives it up.
            drop(unsafe { Box::from_raw(handle) });
            Ok(())
        });
    }
}
