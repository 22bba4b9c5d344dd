//! Builds programs with the instructions that only Hopper has.

use crate::{Context, Error, ErrorKind, KernelBundle, Result};

/// What hides a line of PTX from the driver's compiler for OpenCL C.
const MARK: &str = "//sm_90a ";

/// What Hopper's driver lets a kernel declare, less the room for aligning it.
pub(super) const LOCAL_MEMORY: usize = 219 << 10;

/// Operands of inline PTX, as one vector.
pub(super) fn registers(numbers: std::ops::Range<usize>) -> String {
    format!(
        "{{{}}}",
        Vec::from_iter(numbers.map(|number| format!("%{number}"))).join(",")
    )
}

/// NVIDIA's compiler for OpenCL C never targets `sm_90a`, but its binaries are PTX, which may.
pub(crate) fn build(context: &Context, source: &str, options: &str) -> Result<KernelBundle> {
    let binary = KernelBundle::from_source(context, source, options)?.driver_binary()?;
    let ptx = String::from_utf8_lossy(&binary);
    if !(ptx.contains(".target sm_90") && ptx.contains(MARK)) {
        return Err(Error::new(
            ErrorKind::Build,
            "its binary is not PTX for sm_90",
        ));
    }
    let ptx = ptx
        .replace(".target sm_90a", ".target sm_90")
        .replace(".target sm_90", ".target sm_90a");
    KernelBundle::from_binary(context, ptx.replace(MARK, "").as_bytes(), options)
}
