//! Whether a device can run primitives at all.

use crate::{Device, Result};

impl Device {
    /// Checks that the device can build the primitives' kernels. No selector of primula's own
    /// chooses one that cannot; [`Self::select`] still may.
    ///
    /// The first call for a driver's device makes its default context, and builds a small kernel.
    ///
    /// # Errors
    /// [`ErrorKind::Unsupported`](crate::ErrorKind::Unsupported) says why it cannot. Any other
    /// error says why that is not known.
    pub fn check_kernels(&self) -> Result<()> {
        match self.has(crate::Aspect::NativeKernels) {
            #[cfg(gpu)]
            false => crate::compute::gpu::probe(self),
            _ => Ok(()),
        }
    }
}
