//! What only NVIDIA's driver can build.

pub(super) mod sm_90a;
pub(super) mod tensor_attention;
pub(super) mod tensor_cores;
#[cfg(test)]
mod tests;
