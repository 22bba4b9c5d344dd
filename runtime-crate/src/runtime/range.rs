//! The index space of a launch.

use crate::hal::driver::Grid;
use crate::{Device, Error, Result};

/// How many work-items a launch has, and how they form work-groups.
///
/// Dimension 0 varies fastest, as in OpenCL and unlike SYCL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NdRange(pub(super) Grid);

/// One to three sizes, padded with ones.
pub(super) fn padded(sizes: &[usize]) -> Result<[usize; 3]> {
    match *sizes {
        [x] => Ok([x, 1, 1]),
        [x, y] => Ok([x, y, 1]),
        [x, y, z] => Ok([x, y, z]),
        _ => Err(Error::invalid(format!(
            "a range has 1 to 3 dimensions, not {}",
            sizes.len()
        ))),
    }
}

pub(super) fn volume(sizes: &[usize]) -> Option<usize> {
    sizes
        .iter()
        .try_fold(1_usize, |volume, size| volume.checked_mul(*size))
}

/// Checks the shape of a work-group, and gives its size.
pub(super) fn check_work_group(local: &[usize], device: &Device) -> Result<usize> {
    let (most, most_each) = (
        device.info().max_work_group_size,
        device.info().max_work_item_sizes,
    );
    let fits = padded(local)?
        .iter()
        .zip(most_each)
        .all(|(size, most)| (1..=most).contains(size));
    volume(local)
        .filter(|size| fits && *size <= most)
        .ok_or_else(|| {
            Error::invalid(format!(
                "{device} has no work-group of {local:?}: it takes 1 to {most} work-items, and at \
             most {most_each:?} along each dimension"
            ))
        })
}

impl NdRange {
    /// `global` work-items in work-groups of `local`, which must divide it. `N` is 1, 2 or 3.
    pub fn new<const N: usize>(global: [usize; N], local: [usize; N]) -> Self {
        Self(Grid {
            local: Some(Self::global(local).0.global),
            ..Self::global(global).0
        })
    }

    /// `global` work-items, in work-groups that the runtime chooses. `N` is 1, 2 or 3.
    pub fn global<const N: usize>(global: [usize; N]) -> Self {
        const { assert!(N >= 1 && N <= 3, "a range has 1 to 3 dimensions") };
        let global = std::array::from_fn(|axis| global.get(axis).copied().unwrap_or(1));
        Self(Grid {
            dimensions: N,
            global,
            local: None,
        })
    }

    pub(crate) fn from_slices(global: &[usize], local: Option<&[usize]>) -> Result<Self> {
        let local = local.map(padded).transpose()?;
        Ok(Self(Grid {
            dimensions: global.len(),
            global: padded(global)?,
            local,
        }))
    }

    /// Checks the range, and gives its number of work-items.
    pub(super) fn check(&self, device: &Device) -> Result<usize> {
        let global = &self.0.global[..self.0.dimensions];
        if let Some(local) = &self.0.local {
            check_work_group(local, device)?;
            let local = &local[..self.0.dimensions];
            if global
                .iter()
                .zip(local)
                .any(|(global, local)| global % local != 0)
            {
                return Err(Error::invalid(format!(
                    "the work-group size {local:?} does not divide the range {global:?}"
                )));
            }
        }
        volume(global).ok_or_else(|| Error::invalid(format!("the range {global:?} overflows")))
    }
}
