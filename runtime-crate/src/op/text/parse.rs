use std::fmt::Display;
use std::str::FromStr;

use crate::op::*;
use crate::tensor::{TensorDesc, parse_sizes};
use crate::{Error, Result};

const NAMES: &str = "matmul, inner_product, convolution, deconvolution, eltwise, binary, softmax, \
    log_softmax, layer_norm, rms_norm, batch_norm, group_norm, pooling, reduction, resampling, \
    reorder, concat, sparse_matmul";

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
        Ok(match name {
            "matmul" | "inner_product" | "convolution" | "deconvolution" => self.product(name)?,
            "eltwise" => {
                let (src, dst) = self.src_and_dst()?;
                Eltwise::new(self.required::<Activation>("kind")?, src, dst).into()
            }
            "binary" => {
                let (src, dst) = self.src_and_dst()?;
                Binary::new(self.required("kind")?, src, self.required("src1")?, dst).into()
            }
            "softmax" | "log_softmax" => {
                let (src, dst) = self.src_and_dst()?;
                Softmax {
                    src,
                    dst,
                    axis: self.or("axis", src.rank() - 1)?,
                    log: name != "softmax",
                }
                .into()
            }
            "layer_norm" | "rms_norm" | "batch_norm" | "group_norm" => {
                let (src, dst) = self.src_and_dst()?;
                let mut op = Normalization::new(name.parse()?, src, dst, self.or("epsilon", 1e-5)?);
                op.groups = self.or("groups", 1)?;
                op.scale = self.or("scale", false)?;
                op.shift = self.or("shift", false)?;
                op.into()
            }
            "pooling" => {
                let (src, dst) = self.src_and_dst()?;
                let Sizes(kernel) = self.required("kernel")?;
                Pooling::new(
                    self.required("kind")?,
                    src,
                    dst,
                    &kernel,
                    self.window(&src)?,
                )
                .into()
            }
            "reduction" => Reduction::new(
                self.required("kind")?,
                self.required("src")?,
                self.required("dst")?,
            )
            .into(),
            "resampling" => Resampling::new(
                self.required("kind")?,
                self.required("src")?,
                self.required("dst")?,
            )
            .into(),
            "reorder" => {
                let mut op = Reorder::new(self.required("src")?, self.required("dst")?);
                op.axis = self.or("axis", 0)?;
                op.src_quantization = self.quantization("src")?;
                op.dst_quantization = self.quantization("dst")?;
                op.into()
            }
            "concat" => Concat::new(
                &self.all("src")?,
                self.required("dst")?,
                self.required("axis")?,
            )
            .into(),
            "sparse_matmul" => {
                let mut op = SparseMatmul::new(
                    self.required("matrix")?,
                    self.required("src")?,
                    self.required("dst")?,
                );
                op.transposed = self.or("transposed", false)?;
                op.alpha = self.or("alpha", 1.0)?;
                op.beta = self.or("beta", 0.0)?;
                op.into()
            }
            _ => {
                return Err(Error::invalid(format!(
                    "unknown operation `{name}`; use one of {NAMES}"
                )));
            }
        })
    }

    fn product(&mut self, name: &str) -> Result<Op> {
        let (src, weights, dst) = (
            self.required("src")?,
            self.required("weights")?,
            self.required("dst")?,
        );
        let attributes = Attributes {
            bias: self.optional("bias")?,
            post_ops: self.all("post")?,
            src: self.quantization("src")?,
            weights: self.quantization("weights")?,
            dst: self.quantization("dst")?,
            allow_tf32: self.or("allow_tf32", false)?,
        };
        match name {
            "matmul" => Ok(Matmul::new(src, weights, dst, attributes).into()),
            "inner_product" => Op::inner_product(src, weights, dst, attributes),
            _ => {
                let mut op = Convolution::new(src, weights, dst, self.window(&src)?, attributes);
                op.groups = self.or("groups", op.groups)?;
                op.transposed = name == "deconvolution";
                Ok(op.into())
            }
        }
    }

    /// A missing `dst` is like `src`.
    fn src_and_dst(&mut self) -> Result<(TensorDesc, TensorDesc)> {
        let src = self.required("src")?;
        Ok((src, self.or("dst", src)?))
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
        let scales = self.or(&format!("{operand}_scales"), "1".to_owned())?;
        let scales = scales
            .split_terminator(',')
            .map(number)
            .collect::<Result<_>>()?;
        Ok(Quantization {
            scales,
            zero_point: self.or(&format!("{operand}_zero"), 0)?,
        })
    }

    fn optional<T: FromStr<Err: Display>>(&mut self, key: &str) -> Result<Option<T>> {
        let Some(place) = self
            .0
            .iter()
            .position(|field| field.0.eq_ignore_ascii_case(key))
        else {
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
