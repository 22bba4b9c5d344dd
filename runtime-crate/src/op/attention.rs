use super::operands::optional_inputs;
use super::rules::{
    check_broadcast, check_float, check_index, check_lengths, check_shape, require,
};
use super::{Arg, Operand};
use crate::Result;
use crate::tensor::TensorDesc;

/// `dst = softmax(scale * query × keyᵀ + mask) × value`, for each head, in memory that is linear
/// in the length.
///
/// Key and value may have fewer heads than the query; each is then shared by consecutive query
/// heads. A query that sees no key gives zeros. A key that is hidden from a query has no effect
/// on it, whatever it holds; its value must be finite unless `lengths` hides it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Attention {
    /// `[B, H, L, D]`: `Arg::Src(0)`.
    pub query: TensorDesc,
    /// `[B, heads, T, D]`: `Arg::Src(1)`.
    pub key: TensorDesc,
    /// `[B, heads, T, E]`: `Arg::Src(2)`.
    pub value: TensorDesc,
    /// `[B, H, L, E]`.
    pub dst: TensorDesc,
    /// The operand [`Arg::Mask`], which broadcasts to `[B, H, L, T]`. Floats are added to the
    /// scores, and -∞ hides a key. In u8 or s8, zero hides it.
    pub mask: Option<TensorDesc>,
    /// The operand [`Arg::Lengths`], s32 or s64: how many of the `T` keys each entry of the batch
    /// has, or all have. The others are never read.
    pub lengths: Option<TensorDesc>,
    /// Whether the last query sees all keys, the one before it all but the last, and so on.
    pub causal: bool,
    /// 1/√D if left out.
    pub scale: Option<f32>,
    /// Unless it is zero, a scaled score `x` becomes `softcap * tanh(x / softcap)` before the mask.
    pub softcap: f32,
}

impl Attention {
    /// Describes attention with no mask.
    pub fn new(query: TensorDesc, key: TensorDesc, value: TensorDesc, dst: TensorDesc) -> Self {
        Self {
            query,
            key,
            value,
            dst,
            mask: None,
            lengths: None,
            causal: false,
            scale: None,
            softcap: 0.0,
        }
    }

    /// What the scores of a valid attention are multiplied by.
    pub(crate) fn factor(&self) -> f64 {
        let usual = (self.query.dims()[3].max(1) as f64).sqrt().recip();
        self.scale.map_or(usual, f64::from)
    }

    /// The query heads that share a key head.
    pub(crate) fn sharers(&self) -> usize {
        self.query.dims()[1] / self.key.dims()[1].max(1)
    }

    /// The mask as `[B, H, L, T]`.
    pub(crate) fn broadcast_mask(&self) -> Option<TensorDesc> {
        self.mask?.broadcast_to(&self.scores())
    }

    fn scores(&self) -> [usize; 4] {
        let query = self.query.dims();
        [query[0], query[1], query[2], self.key.dims()[2]]
    }

    /// How many keys a query may see, of the `length` that its entry has.
    pub(crate) fn visible(&self, query: usize, length: usize) -> usize {
        let later = self.query.dims()[2] - 1 - query;
        length.saturating_sub(if self.causal { later } else { 0 })
    }

    pub(super) fn tensors(&mut self) -> Vec<&mut TensorDesc> {
        let optional = [&mut self.mask, &mut self.lengths].into_iter().flatten();
        let own = [
            &mut self.query,
            &mut self.key,
            &mut self.value,
            &mut self.dst,
        ];
        optional.chain(own).collect()
    }

    pub(super) fn signature(&self) -> Vec<Operand> {
        let inputs = optional_inputs([
            (Arg::SRC, Some(self.query)),
            (Arg::Src(1), Some(self.key)),
            (Arg::Src(2), Some(self.value)),
            (Arg::Mask, self.mask),
            (Arg::Lengths, self.lengths),
        ]);
        inputs
            .chain([Operand::output(Arg::Dst, self.dst)])
            .collect()
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self {
            query,
            key,
            value,
            dst,
            softcap,
            ..
        } = self;
        for (name, desc) in [
            ("query", query),
            ("key", key),
            ("value", value),
            ("dst", dst),
        ] {
            require!(
                desc.rank() == 4 && desc.data_type().is_float(),
                name,
                "{desc} should be floats, as batch, heads, length and width"
            );
        }
        let ([batch, heads, queries, keys], shared) = (self.scores(), key.dims()[1]);
        let (width, value_width) = (query.dims()[3], value.dims()[3]);
        require!(
            heads.is_multiple_of(shared),
            "key",
            "{heads} query heads cannot share {shared} key heads evenly"
        );
        check_shape("key", key, &[batch, shared, keys, width])?;
        check_shape("value", value, &[batch, shared, keys, value_width])?;
        check_shape(Arg::Dst, dst, &[batch, heads, queries, value_width])?;
        if let Some(mask) = &self.mask {
            require!(
                mask.data_type().is_float() || mask.data_type().size() == 1,
                Arg::Mask,
                "{mask} should be floats, u8 or s8"
            );
            check_broadcast(Arg::Mask, mask, &self.scores())?;
        }
        self.lengths
            .map_or(Ok(()), |it| check_lengths(&it, batch))?;
        require!(self.factor().is_finite(), "scale", "it must be finite");
        require!(
            *softcap == 0.0 || (softcap.is_normal() && *softcap > 0.0),
            "softcap",
            "{softcap} must be finite and not negative"
        );
        Ok(())
    }
}

/// Turns pairs `(x, y)` of each head into `(x cos - y sin, x sin + y cos)`.
///
/// With `R` cosines to a row, the pairs are elements `i` and `R + i`, or `2i` and `2i + 1` if they
/// are interleaved. Elements past the first `2R` are copied.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rotary {
    /// `[B, H, L, D]`.
    pub src: TensorDesc,
    /// The operand [`Arg::Cos`]. With positions it is a table `[P, R]`, and without them it
    /// broadcasts to `[B, L, R]`.
    pub cos: TensorDesc,
    /// The operand [`Arg::Sin`], of the same shape.
    pub sin: TensorDesc,
    /// The result, with the shape of `src`.
    pub dst: TensorDesc,
    /// The operand [`Arg::Positions`], s32 or s64, which broadcasts to `[B, L]`. A position that
    /// the table lacks gives NaN.
    pub positions: Option<TensorDesc>,
    /// Whether pairs are neighbours.
    pub interleaved: bool,
}

impl Rotary {
    /// Describes a rotary embedding of halves, without positions.
    pub fn new(src: TensorDesc, cos: TensorDesc, sin: TensorDesc, dst: TensorDesc) -> Self {
        Self {
            src,
            cos,
            sin,
            dst,
            positions: None,
            interleaved: false,
        }
    }

    /// `R`.
    pub(crate) fn pairs(&self) -> usize {
        self.cos.dims()[self.cos.rank() - 1]
    }

    /// The positions of a valid operation as `[B, L]`.
    pub(crate) fn broadcast_positions(&self) -> Option<TensorDesc> {
        self.positions?
            .broadcast_to(&[self.src.dims()[0], self.src.dims()[2]])
    }

    /// The strides of the cosines and of the sines between entries, tokens, positions and pairs.
    pub(crate) fn table_strides(&self) -> [[usize; 4]; 2] {
        let shape = [self.src.dims()[0], self.src.dims()[2], self.pairs()];
        [self.cos, self.sin].map(|table| match self.positions {
            Some(_) => [0, 0, table.strides()[0], table.strides()[1]],
            None => {
                let table = table.broadcast_to(&shape).expect("it was validated");
                [
                    table.strides()[0],
                    table.strides()[1],
                    0,
                    table.strides()[2],
                ]
            }
        })
    }

    /// The row of the tables for a position.
    pub(crate) fn row(&self, position: f64) -> Option<usize> {
        (0.0..self.cos.dims()[0] as f64)
            .contains(&position)
            .then_some(position as usize)
    }

    pub(super) fn tensors(&mut self) -> Vec<&mut TensorDesc> {
        let own = [&mut self.src, &mut self.cos, &mut self.sin, &mut self.dst];
        self.positions.iter_mut().chain(own).collect()
    }

    pub(super) fn signature(&self) -> Vec<Operand> {
        let dst = Operand::output(Arg::Dst, self.dst);
        let others = optional_inputs([
            (Arg::Cos, Some(self.cos)),
            (Arg::Sin, Some(self.sin)),
            (Arg::Positions, self.positions),
        ]);
        let src = Operand::input(Arg::SRC, self.src).overwritable_by(dst);
        [src].into_iter().chain(others).chain([dst]).collect()
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self {
            src, cos, sin, dst, ..
        } = self;
        for (arg, desc) in [
            (Arg::SRC, src),
            (Arg::Cos, cos),
            (Arg::Sin, sin),
            (Arg::Dst, dst),
        ] {
            check_float(arg, desc)?;
        }
        require!(
            src.rank() == 4,
            Arg::SRC,
            "{src} should be batch, heads, length and width"
        );
        let ([batch, _, length, width], pairs) =
            ([0, 1, 2, 3].map(|i| src.dims()[i]), self.pairs());
        require!(
            2 * pairs <= width,
            Arg::Cos,
            "{cos} turns {pairs} pairs, but a head has {width} elements; give one cosine a pair"
        );
        check_shape(Arg::Sin, sin, cos.dims())?;
        check_shape(Arg::Dst, dst, src.dims())?;
        let Some(positions) = &self.positions else {
            return check_broadcast(Arg::Cos, cos, &[batch, length, pairs]);
        };
        require!(
            cos.rank() == 2,
            Arg::Cos,
            "with positions, {cos} should be a matrix"
        );
        check_index(Arg::Positions, positions)?;
        check_broadcast(Arg::Positions, positions, &[batch, length])
    }
}
