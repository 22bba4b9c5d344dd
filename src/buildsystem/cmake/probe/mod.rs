//! Probes an upstream for `init`.

impl crate::buildsystem::probe::Probe for super::Cmake {}
