//! Other libraries to compare with, opened at run time from the folder in `PRIMULA_PEERS`.

#![allow(dead_code, reason = "the test and the benchmark each use a part")]

use std::ffi::{CStr, CString, c_void};

/// Calls a C function of a [`Library`]. The arguments' Rust types must be those that it declares.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr),*) $(-> $result:ty)?) => {{
        let function: unsafe extern "C" fn($($crate::peers::call!(@ $argument)),*) $(-> $result)? =
            std::mem::transmute($library.symbol(stringify!($name)));
        function($($argument),*)
    }};
    (@ $argument:expr) => { _ };
}
pub(crate) use call;

pub mod onednn;

#[derive(Clone, Copy)]
pub struct Library(*mut c_void);

impl Library {
    pub fn open(name: &str) -> Self {
        let folder =
            std::env::var("PRIMULA_PEERS").expect("PRIMULA_PEERS is set by tests/with-cpu-peers");
        let path = CString::new(format!("{folder}/lib/{name}")).unwrap();
        // SAFETY: the path is a C string, and so is the error.
        unsafe {
            let handle = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
            assert!(!handle.is_null(), "{:?}", CStr::from_ptr(libc::dlerror()));
            Self(handle)
        }
    }

    pub fn symbol(self, name: &str) -> *mut c_void {
        // SAFETY: the library is never closed.
        let address = unsafe { libc::dlsym(self.0, CString::new(name).unwrap().as_ptr()) };
        assert!(!address.is_null(), "the library lacks {name}");
        address
    }
}
