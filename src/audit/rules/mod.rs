//! One rule per file. Each folder prepares what the rules beneath it share.

pub mod adoption;
pub mod builder;
pub mod configs;
pub mod cpu;
pub mod experimental;
pub mod file_conflict;
pub mod flavor_headers;
pub mod gpu_targets;
pub mod headers;
pub mod lintian;
pub mod loading;
pub mod native_flags;
pub mod package_gone;
pub mod package_name;
pub mod runpath;
pub mod runtimes;
pub mod section;
pub mod soname;
pub mod suite_conflict;
pub mod symbol_clash;
pub mod symlinks;
pub mod undefined;
