//! Build systems: one trait, and a folder for each.

pub mod cargo;
pub mod cmake;
pub mod probe;
mod request;

pub use self::request::*;
use crate::profile::schema;

pub trait BuildSystem: probe::Probe {}

pub fn of(name: schema::BuildSystem) -> &'static dyn BuildSystem {
    match name {
        schema::BuildSystem::Cmake => &cmake::Cmake,
        schema::BuildSystem::Cargo => &cargo::Cargo,
    }
}
