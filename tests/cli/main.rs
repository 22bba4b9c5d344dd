//! Tests that drive the real binary. They share one executable, which links once.

mod abi_archive;
mod abi_cases;
mod abi_guard;
mod abi_inputs;
mod abi_rules;
mod audit;
mod audit_builder;
#[cfg(target_arch = "x86_64")]
mod audit_cpu;
mod audit_loading;
mod audit_support;
mod build;
mod coexistence;
mod device_code;
mod generate;
mod init;
mod last_build;
mod lean;
mod plan;
mod plugins;
mod projects;
mod rebuilds;
mod sandbox;
mod set;
mod suites;
mod support;
mod terminal;
mod tiny;
mod waivers;
