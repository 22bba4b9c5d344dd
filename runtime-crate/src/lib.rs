//! A SYCL-style runtime with oneDNN-style primitives.
