//! debflavor's ABI guard and package audit, for other tools. The rest of debflavor is private.
//!
//! Both start the running executable again, to read headers and to enter a sandbox. So a program
//! must call [`serve_children`] first in `main`; without that, they return an error that says so.
//!
//! ```no_run
//! use debflavor::api::{audit, guard};
//!
//! fn main() -> Result<(), debflavor::Error> {
//!     debflavor::serve_children();
//!     let report = guard::compare("old".as_ref(), "new".as_ref(), &guard::Options::default())?;
//!     println!("{}", report.verdict);
//!     audit::check(&["new".into()], &audit::Options::default())?.judge()
//! }
//! ```
//!
//! They print nothing, read no profiles, and leave the program's signals and current folder alone.
//! A bad verdict is a report, and no error. Reports serialise to the fields of `--json`.

#![deny(missing_docs)]

mod abi;
pub mod api;
mod audit;
mod build;
mod buildsystem;
mod cli;
mod debian;
mod doctor;
mod gpu;
mod init;
mod plan;
mod profile;
mod publish;
mod render;
mod sys;
mod testbed;
mod workspace;

pub use api::serve_children;
#[doc(hidden)]
pub use cli::main;
pub use sys::error::{Error, Kind as ErrorKind};
