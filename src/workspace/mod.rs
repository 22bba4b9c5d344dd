//! The user's tree: which of its files are source, its orig tarball, and the record of its last build.

mod git;
pub mod inputs;
pub mod orig;
pub mod own_files;
pub mod record;
pub mod source;
