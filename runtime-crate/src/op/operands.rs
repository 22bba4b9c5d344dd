//! Operands and their roles.

use std::fmt;
use std::ops::Index;

use crate::tensor::TensorDesc;

/// What an operand is to its operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Arg {
    /// A source. The first is [`Arg::SRC`]; attention's are its query, key and value.
    Src(usize),
    /// The result.
    Dst,
    /// The second factor of a matmul, or a convolution's filter.
    Weights,
    /// The bias of a matmul or convolution.
    Bias,
    /// The operand of the binary post-op at this place in
    /// [`Attributes::post_ops`](super::Attributes::post_ops).
    PostOp(usize),
    /// A normalisation's factor per channel.
    Scale,
    /// A normalisation's offset per channel.
    Shift,
    /// Batch normalisation's mean per channel.
    Mean,
    /// Batch normalisation's variance per channel.
    Variance,
    /// Where each row of a sparse matrix starts, and where the last ends.
    RowOffsets,
    /// The column of each value of a sparse matrix.
    ColumnIndices,
    /// The values of a sparse matrix.
    Values,
    /// Which keys attention sees, or which source a select takes.
    Mask,
    /// What a gather takes.
    Indices,
    /// How much of a cache each entry of the batch uses.
    Lengths,
    /// The cosines of a rotary embedding.
    Cos,
    /// Its sines.
    Sin,
    /// The row of those for each token.
    Positions,
    /// [`Attributes::src_scales`](super::Attributes::src_scales).
    SrcScales,
    /// [`Attributes::weights_scales`](super::Attributes::weights_scales).
    WeightsScales,
    /// [`Attributes::weights_zeros`](super::Attributes::weights_zeros).
    WeightsZeros,
    /// [`Attributes::dst_scales`](super::Attributes::dst_scales).
    DstScales,
}

impl Arg {
    /// The first or only source.
    pub const SRC: Self = Self::Src(0);
}

impl fmt::Display for Arg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Src(0) => "src",
            Self::Src(i) => return write!(f, "src{i}"),
            Self::PostOp(i) => return write!(f, "post-op {i}"),
            Self::Dst => "dst",
            Self::Weights => "weights",
            Self::Bias => "bias",
            Self::Scale => "scale",
            Self::Shift => "shift",
            Self::Mean => "mean",
            Self::Variance => "variance",
            Self::RowOffsets => "row_offsets",
            Self::ColumnIndices => "column_indices",
            Self::Values => "values",
            Self::Mask => "mask",
            Self::Indices => "indices",
            Self::Lengths => "lengths",
            Self::Cos => "cos",
            Self::Sin => "sin",
            Self::Positions => "positions",
            Self::SrcScales => "src_scales",
            Self::WeightsScales => "weights_scales",
            Self::WeightsZeros => "weights_zero",
            Self::DstScales => "dst_scales",
        })
    }
}

/// What an operation does with an operand's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    /// The result depends on what the memory held before.
    ReadWrite,
}

/// One entry of an operation's [signature](super::Op::signature).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand {
    pub arg: Arg,
    pub desc: TensorDesc,
    pub access: Access,
    /// The output that may be the very memory of this input.
    pub in_place: Option<Arg>,
}

impl Operand {
    pub fn input(arg: Arg, desc: TensorDesc) -> Self {
        Self {
            arg,
            desc,
            access: Access::Read,
            in_place: None,
        }
    }

    pub fn output(arg: Arg, desc: TensorDesc) -> Self {
        Self {
            access: Access::Write,
            ..Self::input(arg, desc)
        }
    }

    /// The same output, which the operation may read first.
    pub fn read_if(self, is_read: bool) -> Self {
        let access = if is_read {
            Access::ReadWrite
        } else {
            Access::Write
        };
        Self { access, ..self }
    }

    /// The same input, which `output` may overwrite if their descriptors are equal.
    pub fn overwritable_by(self, output: Self) -> Self {
        let in_place = (self.desc == output.desc).then_some(output.arg);
        Self { in_place, ..self }
    }

    /// Whether it says which elements count, and takes no part in the arithmetic.
    pub fn only_chooses(&self) -> bool {
        match self.arg {
            Arg::Indices | Arg::Lengths | Arg::Positions => true,
            Arg::Mask => self.desc.data_type().size() == 1,
            _ => false,
        }
    }

    pub fn is_output(&self) -> bool {
        self.access != Access::Read
    }
}

/// Those of the inputs that are there.
pub(super) fn optional_inputs<const N: usize>(
    inputs: [(Arg, Option<TensorDesc>); N],
) -> impl Iterator<Item = Operand> {
    let present = |(arg, desc): (Arg, Option<TensorDesc>)| Some(Operand::input(arg, desc?));
    inputs.into_iter().filter_map(present)
}

/// Something for each operand of an operation.
#[derive(Clone, Debug)]
pub(crate) struct Operands<T>(pub Vec<(Arg, T)>);

impl<T> Operands<T> {
    pub fn get(&self, arg: Arg) -> Option<&T> {
        self.0
            .iter()
            .find(|entry| entry.0 == arg)
            .map(|entry| &entry.1)
    }
}

impl<T> Index<Arg> for Operands<T> {
    type Output = T;

    fn index(&self, arg: Arg) -> &T {
        self.get(arg)
            .unwrap_or_else(|| panic!("the operand {arg} was not passed on"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::op::{Op, rules};

    #[test]
    fn each_operand_has_its_role() {
        const PRODUCT: &str = "matmul src=f32:2x2 weights=f32:2x2 dst=f32:2x2";
        const SPARSE: &str = "sparse_matmul matrix=f32:s32:2x2x1 src=f32:2 dst=f32:2";
        // `<` reads, `>` writes, and `=` names the output that may take an input's place.
        for (problem, fields, roles) in [
            (PRODUCT, "bias=f32:2", "<src <weights <bias >dst"),
            (PRODUCT, "post=sum", "<src <weights <>dst"),
            (SPARSE, "", "<row_offsets <column_indices <values <src >dst"),
            (
                SPARSE,
                "beta=1",
                "<row_offsets <column_indices <values <src <>dst",
            ),
            (
                "layer_norm",
                "src=f32:2x2 shift=true",
                "<src=dst <shift >dst",
            ),
            ("softmax", "src=f32:2x2 dst=f16:2x2", "<src >dst"),
            (
                "binary",
                "kind=add src=f32:1 src1=f32:2 dst=f32:2",
                "<src <src1=dst >dst",
            ),
            ("reorder", "src=f32:2 dst=f32:2", "<src >dst"),
        ] {
            let op: Op = format!("{problem} {fields}").parse().unwrap();
            let describe = |it: &Operand| {
                let access = match it.access {
                    Access::Read => "<",
                    Access::Write => ">",
                    Access::ReadWrite => "<>",
                };
                let output = it.in_place.map(|output| format!("={output}"));
                format!("{access}{}{}", it.arg, output.unwrap_or_default())
            };
            let described: Vec<_> = op.signature().iter().map(describe).collect();
            assert_eq!(described.join(" "), roles, "{op}");
        }
    }

    #[test]
    fn only_an_input_may_repeat_its_elements() {
        let [dense, repeated] = ["f32:4", "f32:4@0"].map(|text| text.parse().unwrap());
        let dst = Operand::output(Arg::Dst, dense);
        rules::check_outputs(&[Operand::input(Arg::Mean, repeated), dst]).unwrap();
        let error = rules::check_outputs(&[Operand::output(Arg::Mean, repeated), dst]).unwrap_err();
        assert!(error.message().starts_with("mean: the strides"), "{error}");
    }
}
