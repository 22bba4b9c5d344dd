use super::DataType;
use super::variables::Variables;
use crate::{Error, Result};

/// The most dimensions that a tensor can have.
pub const MAX_RANK: usize = 6;

/// No dimension, stride, element count or span may pass this, so that index arithmetic on valid
/// descriptors, times the size of any element, cannot overflow.
const LIMIT: usize = isize::MAX as usize / 64;

/// The element type, shape and strides of a dense tensor.
///
/// Dimensions are always in logical order (`N, C, H, W` for an image); the strides, counted in
/// elements, give the layout. A dimension may be zero, and a source may have zero strides.
///
/// As text it is `TYPE:DIMS`, then optionally `:ORDER` (dimensions as letters, outermost first) or
/// `@STRIDES`: `f32:8x3x32x32`, `f32:8x3x32x32:acdb` for NHWC, `bf16:4x5@16x1`.
///
/// There a letter may stand for a size, as in `f32:Mx576`. It is a [variable](Self::variable).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TensorDesc {
    data_type: DataType,
    rank: usize,
    dims: [usize; MAX_RANK],
    strides: [usize; MAX_RANK],
    pub(super) variables: Variables,
}

impl TensorDesc {
    /// A dense row-major tensor (NCHW for an image).
    pub fn new(data_type: DataType, dims: &[usize]) -> Result<Self> {
        check_rank(dims.len())?;
        Self::with_order(data_type, dims, &[0, 1, 2, 3, 4, 5][..dims.len()])
    }

    /// A dense tensor whose second dimension is innermost (NHWC for an image).
    pub fn channels_last(data_type: DataType, dims: &[usize]) -> Result<Self> {
        check_rank(dims.len())?;
        let mut order: Vec<usize> = (0..dims.len()).collect();
        if dims.len() > 1 {
            order[1..].rotate_left(1);
        }
        Self::with_order(data_type, dims, &order)
    }

    /// A dense tensor whose dimensions lie in memory in the given order, outermost first.
    pub fn with_order(data_type: DataType, dims: &[usize], order: &[usize]) -> Result<Self> {
        check_rank(dims.len())?;
        if order.len() != dims.len() || (0..dims.len()).any(|axis| !order.contains(&axis)) {
            return Err(Error::invalid(format!(
                "the order {order:?} must name each of the {} dimensions once",
                dims.len()
            )));
        }
        let mut strides = [0; MAX_RANK];
        let mut stride = 1_usize;
        for &axis in order.iter().rev() {
            strides[axis] = stride;
            stride = stride.saturating_mul(dims[axis].max(1));
        }
        Self::strided(data_type, dims, &strides[..dims.len()])
    }

    /// A tensor with any strides, counted in elements.
    pub fn strided(data_type: DataType, dims: &[usize], strides: &[usize]) -> Result<Self> {
        let rank = dims.len();
        check_rank(rank)?;
        if strides.len() != rank {
            let given = strides.len();
            return Err(Error::invalid(format!(
                "{rank} dimensions need {rank} strides, not {given}"
            )));
        }
        let count = dims
            .iter()
            .fold(1_usize, |n, &d| n.saturating_mul(d.max(1)));
        let extents = dims
            .iter()
            .zip(strides)
            .map(|(&d, &s)| s.saturating_mul(d.max(2) - 1));
        if count > LIMIT || extents.fold(0, usize::saturating_add) > LIMIT {
            return Err(Error::invalid(format!(
                "the size of a tensor with dimensions {dims:?} overflows: at most {LIMIT} elements fit"
            )));
        }
        let mut desc = Self {
            data_type,
            rank,
            dims: [1; MAX_RANK],
            strides: [0; MAX_RANK],
            variables: Variables::default(),
        };
        desc.dims[..rank].copy_from_slice(dims);
        desc.strides[..rank].copy_from_slice(strides);
        Ok(desc)
    }

    /// The type of the elements.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// The number of dimensions.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The size of each dimension.
    pub fn dims(&self) -> &[usize] {
        &self.dims[..self.rank]
    }

    /// The distance in elements between neighbours along each dimension.
    pub fn strides(&self) -> &[usize] {
        &self.strides[..self.rank]
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.dims().iter().product()
    }

    /// Whether some dimension is zero.
    pub fn is_empty(&self) -> bool {
        self.dims().contains(&0)
    }

    /// The bytes from the start of the first element to the end of the last.
    pub fn size_in_bytes(&self) -> usize {
        (self.span() * self.data_type.bits()).div_ceil(8)
    }

    /// The offset in elements of the element at `index`.
    pub fn offset(&self, index: &[usize]) -> usize {
        index
            .iter()
            .zip(self.strides())
            .map(|(i, stride)| i * stride)
            .sum()
    }

    /// Calls `visit` with the index of each element, the last dimension running fastest.
    pub fn for_each_index(&self, mut visit: impl FnMut(&[usize])) {
        let mut index = [0; MAX_RANK];
        for _ in 0..self.len() {
            visit(&index[..self.rank]);
            for axis in (0..self.rank).rev() {
                index[axis] += 1;
                if index[axis] < self.dims[axis] {
                    break;
                }
                index[axis] = 0;
            }
        }
    }

    /// The same memory with the last two dimensions exchanged. A vector stays as it is.
    pub fn transposed(mut self) -> Self {
        if self.rank > 1 {
            self.dims.swap(self.rank - 2, self.rank - 1);
            self.strides.swap(self.rank - 2, self.rank - 1);
            self.variables.swap(self.rank - 2, self.rank - 1);
        }
        self
    }

    /// The same shape and strides with another element type.
    pub fn with_data_type(mut self, data_type: DataType) -> Self {
        self.data_type = data_type;
        self
    }

    /// A view with the shape `dims` by NumPy's rule: dimensions are aligned at the right, and
    /// missing ones and those of size one repeat. `None` if the shapes do not fit.
    pub fn broadcast_to(&self, dims: &[usize]) -> Option<Self> {
        let added = dims.len().checked_sub(self.rank)?;
        let mut strides = [0; MAX_RANK];
        let strides = strides.get_mut(..dims.len())?;
        for (axis, &dim) in self.dims().iter().enumerate() {
            if dim != 1 {
                (dim == dims[added + axis]).then_some(())?;
                strides[added + axis] = self.strides[axis];
            }
        }
        Self::strided(self.data_type, dims, strides).ok()
    }

    /// The elements from the first to the last, gaps included.
    pub(crate) fn span(&self) -> usize {
        if self.is_empty() {
            return 0;
        }
        1 + self
            .dims()
            .iter()
            .zip(self.strides())
            .map(|(d, s)| (d - 1) * s)
            .sum::<usize>()
    }

    /// The axes from the largest stride to the smallest.
    pub(crate) fn order(&self) -> Vec<usize> {
        if let Some(order) = self.variables.dense_order {
            return order[..self.rank].iter().map(|&axis| axis.into()).collect();
        }
        let mut axes: Vec<usize> = (0..self.rank).collect();
        axes.sort_by_key(|&axis| std::cmp::Reverse((self.strides[axis], self.dims[axis] > 1)));
        axes
    }

    /// Whether each dimension steps over all those inside it, so that no two elements coincide.
    pub(crate) fn has_distinct_elements(&self) -> bool {
        let mut span = 1;
        self.is_empty()
            || self
                .order()
                .into_iter()
                .rev()
                .filter(|&axis| self.dims[axis] > 1)
                .all(|axis| {
                    let clear = self.strides[axis] >= span;
                    span += (self.dims[axis] - 1) * self.strides[axis];
                    clear
                })
    }

    /// The same memory with a dimension of size one inserted before `axis`.
    pub(crate) fn with_unit_axis(mut self, axis: usize) -> Self {
        self.dims[axis..].rotate_right(1);
        self.strides[axis..].rotate_right(1);
        self.variables.insert(axis, self.rank);
        self.rank += 1;
        if self.variables.dense_order.is_some() {
            self.strides[axis] = 1;
        }
        self
    }

    /// Of this layout, a view with another shape, which has been checked to lie within it.
    pub(crate) fn view(&self, dims: &[usize], strides: &[usize]) -> Self {
        Self::strided(self.data_type, dims, strides).expect("a view of a valid tensor")
    }

    /// An image of one to three spatial dimensions as `N, C, D, H, W`.
    pub(crate) fn to_5d(self) -> Self {
        (self.rank..5).fold(self, |desc, _| desc.with_unit_axis(2))
    }

    /// The same strides with another size, no larger, along `axis`.
    pub(crate) fn narrowed(mut self, axis: usize, size: usize) -> Self {
        self.dims[axis] = size;
        self
    }
}

fn check_rank(rank: usize) -> Result<()> {
    if (1..=MAX_RANK).contains(&rank) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "a tensor has 1 to {MAX_RANK} dimensions, not {rank}"
    )))
}
