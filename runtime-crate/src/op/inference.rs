//! The result that follows from the other operands.

use super::rules::{check_axis, check_images, require};
use super::{Arg, Attributes, Op, Window};
use crate::tensor::{DataType, Size, TensorDesc};
use crate::{Error, Result};

impl Op {
    /// The operation with the `dst` that its other operands imply; the one it has is ignored.
    ///
    /// A result that could take the place of `src` gets its layout. Any other is dense, with its
    /// axes in the order of those of `src` if they correspond. Unless a type is given, it is that of `src`,
    /// but u8 for a comparison and s32 for argmax. That of an 8-bit product is s32, or f32 if it
    /// has scales, a bias or post-ops.
    ///
    /// # Errors
    /// For a reduction, a resampling and an append, whose `dst` says what they do.
    pub fn with_inferred_dst(mut self, data_type: Option<DataType>) -> Result<Self> {
        let signature = self.signature();
        let Some(src) = signature.iter().find(|it| it.arg == Arg::SRC) else {
            return Err(Error::invalid("the field `src` is missing"));
        };
        let (src, sizes) = (src.desc, self.inferred_sizes()?);
        let data_type = data_type.unwrap_or(self.inferred_type(src.data_type()));
        let keeps_order = sizes.len() == src.rank()
            && !matches!(
                self,
                Self::Matmul(_) | Self::Gather(_) | Self::SparseMatmul(_)
            );
        let is_like_src = keeps_order && sizes == src.sizes() && src.has_distinct_elements();
        *self.dst_mut() = match self {
            Self::Eltwise(_)
            | Self::Binary(_)
            | Self::Select(_)
            | Self::Sum(_)
            | Self::Softmax(_)
            | Self::Normalization(_)
            | Self::Rotary(_)
                if is_like_src =>
            {
                src.with_data_type(data_type)
            }
            _ if keeps_order => TensorDesc::dense(data_type, &sizes, &src.order())?,
            _ => TensorDesc::row_major(data_type, &sizes).map_err(|it| it.during(Arg::Dst))?,
        };
        Ok(self)
    }

    fn inferred_type(&self, src: DataType) -> DataType {
        match (self, self.attributes()) {
            (Self::Binary(op), _) if op.kind.compares() && src != DataType::F64 => DataType::U8,
            (Self::Argmax(_), _) => DataType::S32,
            (_, Some(attributes)) => attributes.inferred_type(src),
            _ => src,
        }
    }

    /// What does not fit is left for validation to name.
    fn inferred_sizes(&self) -> Result<Vec<Size>> {
        let last = |desc: &TensorDesc| desc.sizes()[desc.rank() - 1];
        Ok(match self {
            Self::Eltwise(op) => op.src.sizes(),
            Self::Softmax(op) => op.src.sizes(),
            Self::Normalization(op) => op.src.sizes(),
            Self::Reorder(op) => op.src.sizes(),
            Self::Rotary(op) => op.src.sizes(),
            Self::Binary(op) => broadcast([op.src, op.src1].map(|it| it.sizes())),
            Self::Select(op) => broadcast([op.src, op.src1, op.mask].map(|it| it.sizes())),
            Self::Sum(op) => broadcast(op.srcs.iter().map(TensorDesc::sizes)),
            Self::Matmul(op) => {
                let [mut rows, mut columns] = [op.src, op.weights].map(|it| it.sizes());
                rows[op.src.rank() - 1] = Size::Fixed(1);
                columns[op.weights.rank().saturating_sub(2)] = Size::Fixed(1);
                broadcast([rows, columns])
            }
            Self::Convolution(op) => {
                let kernel = op.weights.dims().get(2..).unwrap_or_default();
                let mut sizes = windowed(&op.src, kernel, &op.window, op.transposed)?;
                sizes[1] = op.weights.sizes()[0];
                sizes
            }
            Self::Pooling(op) => windowed(&op.src, &op.kernel, &op.window, false)?,
            Self::Attention(op) => {
                [&op.query.sizes()[..op.query.rank() - 1], &[last(&op.value)]].concat()
            }
            Self::Gather(op) => {
                check_axis(Arg::SRC, &op.src, op.axis)?;
                op.splice(&op.src.sizes(), &op.indices.sizes())
            }
            Self::Argmax(op) => with_size(&op.src, op.axis, 1)?,
            Self::Concat(op) => {
                let parts = op.srcs.iter().filter_map(|src| src.dims().get(op.axis));
                with_size(
                    &op.srcs[0],
                    op.axis,
                    parts.fold(0, |sum, &it| it.saturating_add(sum)),
                )?
            }
            Self::SparseMatmul(op) => {
                let sides = [op.matrix.rows(), op.matrix.columns()];
                with_size(&op.src, 0, sides[usize::from(op.transposed)])?
            }
            Self::Reduction(_) | Self::Resampling(_) | Self::Append(_) => {
                return Err(Error::invalid(
                    "dst: its shape cannot be inferred here; give it",
                ));
            }
        })
    }
}

impl Attributes {
    /// The `dst` of [`Op::inner_product`].
    pub(crate) fn inner_product_dst(
        &self,
        src: &TensorDesc,
        weights: &TensorDesc,
        data_type: Option<DataType>,
    ) -> Result<TensorDesc> {
        let data_type = data_type.unwrap_or(self.inferred_type(src.data_type()));
        TensorDesc::row_major(data_type, &[src.sizes()[0], weights.sizes()[0]])
    }

    /// That of a product's result.
    fn inferred_type(&self, src: DataType) -> DataType {
        let is_unscaled = self.src.scales == [1.0] && self.weights.scales == [1.0];
        let is_bare = self.bias.is_none()
            && self.post_ops.is_empty()
            && self.quantization_operands().next().is_none();
        match src.is_float() {
            true => src,
            false if is_unscaled && is_bare && self.dst.is_identity() => DataType::S32,
            false => DataType::F32,
        }
    }
}

fn with_size(desc: &TensorDesc, axis: usize, size: usize) -> Result<Vec<Size>> {
    check_axis(Arg::SRC, desc, axis)?;
    let mut sizes = desc.sizes();
    sizes[axis] = Size::Fixed(size);
    Ok(sizes)
}

fn broadcast(shapes: impl IntoIterator<Item = Vec<Size>>) -> Vec<Size> {
    let mut all = Vec::new();
    for shape in shapes {
        while all.len() < shape.len() {
            all.insert(0, Size::Fixed(1));
        }
        for (known, size) in all.iter_mut().rev().zip(shape.into_iter().rev()) {
            if *known == Size::Fixed(1) {
                *known = size;
            }
        }
    }
    all
}

/// A deconvolution gets the smallest of its sizes.
fn windowed(
    src: &TensorDesc,
    kernel: &[usize],
    window: &Window,
    transposed: bool,
) -> Result<Vec<Size>> {
    check_images(src, src)?;
    let rank = src.rank() - 2;
    require!(
        kernel.len() == rank,
        "kernel",
        "{kernel:?} should have {rank} entries"
    );
    window.check(kernel)?;
    let mut sizes = src.sizes();
    for (axis, size) in sizes[2..].iter_mut().enumerate() {
        if let Size::Fixed(size) = size {
            let reach = size.saturating_sub(1).saturating_mul(window.strides[axis]);
            let extent = (kernel[axis] - 1) * window.dilations[axis] + 1;
            let padding = window.pad_before[axis] + window.pad_after[axis];
            *size = match transposed {
                true => reach.saturating_add(extent).saturating_sub(padding),
                false => window.places(axis, *size, kernel[axis]),
            };
        }
    }
    Ok(sizes)
}
