//! debflavor

mod abi;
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

pub use cli::main;
