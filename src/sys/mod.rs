//! The machine, apart from Debian: errors, text, the terminal, processes, files and the sandbox.

pub mod cause;
pub mod children;
pub mod error;
pub mod files;
pub mod graph;
pub mod mirror;
pub mod process;
pub mod sandbox;
pub mod signals;
pub mod system;
pub mod text;
pub mod tree;
pub mod ui;
