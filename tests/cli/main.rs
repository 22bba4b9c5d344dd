//! Tests that drive the real binary. They share one executable, which links once.

mod support;
