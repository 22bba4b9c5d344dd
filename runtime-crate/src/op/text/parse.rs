use std::fmt::Display;
use std::str::FromStr;

use crate::op::*;
use crate::tensor::{DataType, Size, TensorDesc, parse_sizes};
use crate::{Error, Result};

const NAMES: &str = "matmul, inner_product, convolution, deconvolution, eltwise, binary, softmax, \
    log_softmax, layer_norm, rms_norm, batch_norm, group_norm, pooling, reduction, resampling, \
    reorder, concat, sparse_matmul, attention, rotary, gather, append, argmax, argmin, select, sum";

impl FromStr for Op {
    type Err = Error;

    /// Reads and validates a problem string.
    fn from_str(text: &str) -> Result<Self> {
        let mut words = text.trim_start_matches('\u{feff}').split_whitespace();
        let name = words.next().unwrap_or_default().to_ascii_lowercase();
        let field = |word| {
            str::split_once(word, '=')
                .ok_or_else(|| Error::invalid(format!("`{word}` should be key=value")))
        };
        let mut fields = Fields(words.map(field).collect::<Result<_>>()?);
        let op = fields.operation(&name)?;
        if let Some((key, _)) = fields.0.first() {
            return Err(Error::invalid(format!(
                "`{key}` is repeated, or is no field of {name}"
            )));
        }
        op.validate()?;
        Ok(op)
    }
}

/// The fields that have not been read yet.
struct Fields<'a>(Vec<(&'a str, &'a str)>);

impl Fields<'_> {
    fn operation(&mut self, name: &str) -> Result<Op> {
        let (dst, data_type) = match self.optional::<Described>("dst")? {
            Some(Described::Tensor(dst)) => (Some(dst), None),
            Some(Described::Type(data_type)) => (None, Some(data_type)),
            None => (None, None),
        };
        match (name, dst) {
            ("inner_product", _) => self.inner_product(dst, data_type),
            (_, Some(dst)) => self.with_dst(name, dst),
            ("reduction", None) => self.reduction_along_axes(data_type),
            (_, None) => {
                let stand_in = TensorDesc::new(DataType::F32, &[1])?;
                self.with_dst(name, stand_in)?.with_inferred_dst(data_type)
            }
        }
    }

    fn with_dst(&mut self, name: &str, dst: TensorDesc) -> Result<Op> {
        Ok(match name {
            "matmul" => {
                let (src, weights) = (self.required("src")?, self.required("weights")?);
                Matmul::new(src, weights, dst, self.attributes()?).into()
            }
            "convolution" | "deconvolution" => {
                let (src, weights) = (self.required("src")?, self.required("weights")?);
                let mut op =
                    Convolution::new(src, weights, dst, self.window(&src)?, self.attributes()?);
                op.groups = self.or("groups", op.groups)?;
                op.transposed = name == "deconvolution";
                op.into()
            }
            "eltwise" => Eltwise::new(
                self.required::<Activation>("kind")?,
                self.required("src")?,
                dst,
            )
            .into(),
            "binary" => {
                let (src, src1) = (self.required("src")?, self.required("src1")?);
                let mut op = Binary::new(self.required("kind")?, src, src1, dst);
                op.post_ops = self.all("post")?;
                op.into()
            }
            "select" => {
                let (src, src1) = (self.required("src")?, self.required("src1")?);
                Select::new(self.required("mask")?, src, src1, dst).into()
            }
            "sum" => {
                let mut op = Sum::new(&self.all("src")?, dst);
                op.scales = self.or("scales", Numbers(op.scales))?.0;
                op.into()
            }
            "softmax" | "log_softmax" | "argmax" | "argmin" => {
                let src: TensorDesc = self.required("src")?;
                let axis = self.or("axis", src.rank() - 1)?;
                match name {
                    "softmax" => Softmax::new(src, dst, axis).into(),
                    "log_softmax" => Softmax::log(src, dst, axis).into(),
                    "argmax" => Argmax::new(src, dst, axis).into(),
                    _ => Argmax::smallest(src, dst, axis).into(),
                }
            }
            "layer_norm" | "rms_norm" | "batch_norm" | "group_norm" => {
                self.normalization(name.parse()?, dst)?.into()
            }
            "pooling" => {
                let (src, Sizes(kernel)) = (self.required("src")?, self.required("kernel")?);
                Pooling::new(
                    self.required("kind")?,
                    src,
                    dst,
                    &kernel,
                    self.window(&src)?,
                )
                .into()
            }
            "reduction" => {
                Reduction::new(self.required("kind")?, self.required("src")?, dst).into()
            }
            "resampling" => {
                Resampling::new(self.required("kind")?, self.required("src")?, dst).into()
            }
            "reorder" => {
                let mut op = Reorder::new(self.required("src")?, dst);
                op.axis = self.or("axis", 0)?;
                op.src_quantization = self.quantization("src")?;
                op.dst_quantization = self.quantization("dst")?;
                op.into()
            }
            "concat" => Concat::new(&self.all("src")?, dst, self.required("axis")?).into(),
            "sparse_matmul" => {
                let mut op =
                    SparseMatmul::new(self.required("matrix")?, self.required("src")?, dst);
                op.transposed = self.or("transposed", false)?;
                op.alpha = self.or("alpha", 1.0)?;
                op.beta = self.or("beta", 0.0)?;
                op.into()
            }
            "attention" => {
                let (query, key) = (self.required("query")?, self.required("key")?);
                let mut op = Attention::new(query, key, self.required("value")?, dst);
                op.mask = self.optional("mask")?;
                op.lengths = self.optional("lengths")?;
                op.causal = self.or("causal", false)?;
                op.scale = self.optional("scale")?;
                op.softcap = self.or("softcap", 0.0)?;
                op.into()
            }
            "rotary" => {
                let (src, cos) = (self.required("src")?, self.required("cos")?);
                let mut op = Rotary::new(src, cos, self.or("sin", cos)?, dst);
                op.positions = self.optional("positions")?;
                op.interleaved = self.or("interleaved", false)?;
                op.into()
            }
            "gather" => {
                let (src, indices) = (self.required("src")?, self.required("indices")?);
                Gather::new(src, indices, dst, self.or("axis", 0)?).into()
            }
            "append" => {
                let (src, lengths) = (self.required("src")?, self.required("lengths")?);
                Append::new(src, lengths, dst, self.or("axis", 2)?).into()
            }
            _ => {
                return Err(Error::invalid(format!(
                    "unknown operation `{name}`; use one of {NAMES}"
                )));
            }
        })
    }

    fn inner_product(
        &mut self,
        dst: Option<TensorDesc>,
        data_type: Option<DataType>,
    ) -> Result<Op> {
        let (src, weights) = (self.required("src")?, self.required("weights")?);
        let attributes = self.attributes()?;
        let inferred = || attributes.inner_product_dst(&src, &weights, data_type);
        Op::inner_product(src, weights, dst.map_or_else(inferred, Ok)?, attributes)
    }

    fn reduction_along_axes(&mut self, data_type: Option<DataType>) -> Result<Op> {
        let src: TensorDesc = self.required("src")?;
        let missing = || Error::invalid("a reduction needs `dst`, or `axes` such as 2x3");
        let (Sizes(axes), mut sizes) = (self.optional("axes")?.ok_or_else(missing)?, src.sizes());
        for axis in axes {
            rules::check_axis(Arg::SRC, &src, axis)?;
            sizes[axis] = Size::Fixed(1);
        }
        let dst = TensorDesc::dense(data_type.unwrap_or(src.data_type()), &sizes, &src.order())?;
        Ok(Reduction::new(self.required("kind")?, src, dst).into())
    }

    fn normalization(&mut self, kind: NormalizationKind, dst: TensorDesc) -> Result<Normalization> {
        let mut op =
            Normalization::new(kind, self.required("src")?, dst, self.or("epsilon", 1e-5)?);
        op.groups = self.or("groups", 1)?;
        op.post_ops = self.all("post")?;
        Vector(op.scale, op.scale_type) = self.or("scale", Vector(false, None))?;
        Vector(op.shift, op.shift_type) = self.or("shift", Vector(false, None))?;
        Ok(op)
    }

    fn attributes(&mut self) -> Result<Attributes> {
        Ok(Attributes {
            bias: self.optional("bias")?,
            post_ops: self.all("post")?,
            src_scales: self.operand("src_scales")?,
            weights_scales: self.operand("weights_scales")?,
            weights_zeros: self.operand("weights_zero")?,
            dst_scales: self.operand("dst_scales")?,
            group_size: self.optional("group_size")?,
            src: self.quantization("src")?,
            weights: self.quantization("weights")?,
            dst: self.quantization("dst")?,
            allow_tf32: self.or("allow_tf32", false)?,
        })
    }

    /// A tensor in a field that may also hold numbers.
    fn operand(&mut self, key: &str) -> Result<Option<TensorDesc>> {
        self.take(key, |value| value.contains(':'))
    }

    fn window(&mut self, src: &TensorDesc) -> Result<Window> {
        let plain = Window::new(src.rank().saturating_sub(2));
        let mut list = |key, default| self.or(key, Sizes(default)).map(|Sizes(sizes)| sizes);
        let pad_before = list("pad", plain.pad_before)?;
        Ok(Window {
            strides: list("strides", plain.strides)?,
            dilations: list("dilations", plain.dilations)?,
            pad_after: list("pad_after", pad_before.clone())?,
            pad_before,
        })
    }

    fn quantization(&mut self, operand: &str) -> Result<Quantization> {
        let Numbers(scales) = self.or(&format!("{operand}_scales"), Numbers(vec![1.0]))?;
        Ok(Quantization {
            scales,
            zero_point: self.or(&format!("{operand}_zero"), 0)?,
        })
    }

    fn optional<T: FromStr<Err: Display>>(&mut self, key: &str) -> Result<Option<T>> {
        self.take(key, |_| true)
    }

    fn take<T: FromStr<Err: Display>>(
        &mut self,
        key: &str,
        suits: fn(&str) -> bool,
    ) -> Result<Option<T>> {
        let is_wanted = |field: &(&str, &str)| field.0.eq_ignore_ascii_case(key) && suits(field.1);
        let Some(place) = self.0.iter().position(is_wanted) else {
            return Ok(None);
        };
        let value = self.0.remove(place).1.to_ascii_lowercase();
        value
            .parse()
            .map(Some)
            .map_err(|error| Error::invalid(format!("{key}: {error}")))
    }

    fn or<T: FromStr<Err: Display>>(&mut self, key: &str, default: T) -> Result<T> {
        Ok(self.optional(key)?.unwrap_or(default))
    }

    fn required<T: FromStr<Err: Display>>(&mut self, key: &str) -> Result<T> {
        self.optional(key)?
            .ok_or_else(|| Error::invalid(format!("the field `{key}` is missing")))
    }

    fn all<T: FromStr<Err: Display>>(&mut self, key: &str) -> Result<Vec<T>> {
        std::iter::from_fn(|| self.optional(key).transpose()).collect()
    }
}

struct Sizes(Vec<usize>);

impl FromStr for Sizes {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_sizes(text).map(Self)
    }
}

struct Numbers(Vec<f32>);

impl FromStr for Numbers {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.split_terminator(',')
            .map(number)
            .collect::<Result<_>>()
            .map(Self)
    }
}

enum Described {
    Tensor(TensorDesc),
    /// With the shape left to be inferred.
    Type(DataType),
}

impl FromStr for Described {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse()
            .map(Self::Type)
            .or_else(|_| text.parse().map(Self::Tensor))
    }
}

/// Whether a normalisation has a scale or a shift, and its type.
struct Vector(bool, Option<DataType>);

impl FromStr for Vector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let typed = || {
            text.parse()
                .ok()
                .map(|data_type| Self(true, Some(data_type)))
        };
        let vector = text
            .parse()
            .ok()
            .map(|present| Self(present, None))
            .or_else(typed);
        vector.ok_or_else(|| {
            Error::invalid(format!(
                "`{text}` should be true, false or a type such as bf16"
            ))
        })
    }
}

fn number(text: &str) -> Result<f32> {
    text.parse()
        .map_err(|_| Error::invalid(format!("`{text}` is not a number")))
}

impl FromStr for Activation {
    type Err = Error;

    /// Reads `KIND[:ALPHA[:BETA]]`.
    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.splitn(3, ':');
        let usual = Self::from(parts.next().unwrap_or_default().parse::<ActivationKind>()?);
        let mut parameter = |default| parts.next().map_or(Ok(default), number);
        Ok(Self::new(
            usual.kind,
            parameter(usual.alpha)?,
            parameter(usual.beta)?,
        ))
    }
}

impl FromStr for PostOp {
    type Err = Error;

    /// Reads `sum[:FACTOR]`, `BINARY_KIND:TENSOR` or an activation.
    fn from_str(text: &str) -> Result<Self> {
        let (name, rest) = text.split_once(':').unwrap_or((text, ""));
        if name.eq_ignore_ascii_case("sum") {
            return Ok(Self::Sum(if rest.is_empty() { 1.0 } else { number(rest)? }));
        }
        match name.parse() {
            Ok(kind) => Ok(Self::Binary(kind, rest.parse()?)),
            Err(_) => text.parse().map(Self::Eltwise),
        }
    }
}
