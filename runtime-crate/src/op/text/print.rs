use std::fmt::{self, Display, Formatter};

use crate::op::{Activation, Attributes, Op, PostOp, Quantization, Window};
use crate::tensor::{DataType, format_sizes};

impl Display for Activation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if *self == self.kind.into() {
            return self.kind.fmt(f);
        }
        write!(f, "{}:{}:{}", self.kind, self.alpha, self.beta)
    }
}

impl Display for PostOp {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Eltwise(activation) => activation.fmt(f),
            Self::Sum(factor) => write!(f, "sum:{factor}"),
            Self::Binary(kind, desc) => write!(f, "{kind}:{desc}"),
        }
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let dst = self.dst();
        match self {
            Self::Matmul(op) => {
                write!(f, "matmul src={} weights={} dst={dst}", op.src, op.weights)?;
                attributes(f, &op.attributes)
            }
            Self::Convolution(op) => {
                let name = if op.transposed {
                    "deconvolution"
                } else {
                    "convolution"
                };
                write!(f, "{name} src={} weights={} dst={dst}", op.src, op.weights)?;
                unless(f, "groups", op.groups, 1)?;
                window(f, &op.window)?;
                attributes(f, &op.attributes)
            }
            Self::Eltwise(op) => {
                write!(f, "eltwise kind={} src={} dst={dst}", op.activation, op.src)
            }
            Self::Binary(op) => {
                write!(
                    f,
                    "binary kind={} src={} src1={} dst={dst}",
                    op.kind, op.src, op.src1
                )?;
                each(f, "post", &op.post_ops)
            }
            Self::Select(op) => write!(
                f,
                "select mask={} src={} src1={} dst={dst}",
                op.mask, op.src, op.src1
            ),
            Self::Sum(op) => {
                f.write_str("sum")?;
                each(f, "src", &op.srcs)?;
                write!(f, " dst={dst}")?;
                unless(
                    f,
                    "scales",
                    list(&op.scales),
                    list(&vec![1.0; op.srcs.len()]),
                )
            }
            Self::Attention(op) => {
                write!(
                    f,
                    "attention query={} key={} value={} dst={dst}",
                    op.query, op.key, op.value
                )?;
                each(f, "mask", op.mask)?;
                each(f, "lengths", op.lengths)?;
                unless(f, "causal", op.causal, false)?;
                each(f, "scale", op.scale)?;
                unless(f, "softcap", op.softcap, 0.0)
            }
            Self::Rotary(op) => {
                write!(
                    f,
                    "rotary src={} cos={} sin={} dst={dst}",
                    op.src, op.cos, op.sin
                )?;
                each(f, "positions", op.positions)?;
                unless(f, "interleaved", op.interleaved, false)
            }
            Self::Gather(op) => write!(
                f,
                "gather src={} indices={} dst={dst} axis={}",
                op.src, op.indices, op.axis
            ),
            Self::Append(op) => write!(
                f,
                "append src={} lengths={} dst={dst} axis={}",
                op.src, op.lengths, op.axis
            ),
            Self::Argmax(op) => {
                let name = if op.smallest { "argmin" } else { "argmax" };
                write!(f, "{name} src={} dst={dst} axis={}", op.src, op.axis)
            }
            Self::Softmax(op) => {
                let name = if op.log { "log_softmax" } else { "softmax" };
                write!(f, "{name} src={} dst={dst} axis={}", op.src, op.axis)
            }
            Self::Normalization(op) => {
                write!(
                    f,
                    "{} src={} dst={dst} epsilon={}",
                    op.kind, op.src, op.epsilon
                )?;
                unless(f, "groups", op.groups, 1)?;
                for (key, present, data_type) in [
                    ("scale", op.scale, op.scale_type),
                    ("shift", op.shift, op.shift_type),
                ] {
                    each(
                        f,
                        key,
                        present.then_some(data_type.map_or("true", DataType::name)),
                    )?;
                }
                each(f, "post", &op.post_ops)
            }
            Self::Pooling(op) => {
                let kernel = format_sizes(&op.kernel);
                write!(
                    f,
                    "pooling kind={} src={} dst={dst} kernel={kernel}",
                    op.kind, op.src
                )?;
                window(f, &op.window)
            }
            Self::Reduction(op) => write!(f, "reduction kind={} src={} dst={dst}", op.kind, op.src),
            Self::Resampling(op) => {
                write!(f, "resampling kind={} src={} dst={dst}", op.kind, op.src)
            }
            Self::Reorder(op) => {
                write!(f, "reorder src={} dst={dst}", op.src)?;
                unless(f, "axis", op.axis, 0)?;
                quantization(f, "src", &op.src_quantization)?;
                quantization(f, "dst", &op.dst_quantization)
            }
            Self::Concat(op) => {
                f.write_str("concat")?;
                each(f, "src", &op.srcs)?;
                write!(f, " dst={dst} axis={}", op.axis)
            }
            Self::SparseMatmul(op) => {
                write!(
                    f,
                    "sparse_matmul matrix={} src={} dst={dst}",
                    op.matrix, op.src
                )?;
                unless(f, "transposed", op.transposed, false)?;
                unless(f, "alpha", op.alpha, 1.0)?;
                unless(f, "beta", op.beta, 0.0)
            }
        }
    }
}

/// Writes a field unless it has its default value.
fn unless<T: Display + PartialEq>(
    f: &mut Formatter<'_>,
    key: &str,
    value: T,
    default: T,
) -> fmt::Result {
    if value == default {
        Ok(())
    } else {
        write!(f, " {key}={value}")
    }
}

fn window(f: &mut Formatter<'_>, window: &Window) -> fmt::Result {
    let plain = Window::new(window.strides.len());
    let lists = [
        ("strides", &window.strides, &plain.strides),
        ("dilations", &window.dilations, &plain.dilations),
        ("pad", &window.pad_before, &plain.pad_before),
        ("pad_after", &window.pad_after, &window.pad_before),
    ];
    lists.into_iter().try_for_each(|(key, list, default)| {
        unless(f, key, format_sizes(list), format_sizes(default))
    })
}

/// Writes a field for each value.
fn each(f: &mut Formatter<'_>, key: &str, values: impl IntoIterator<Item: Display>) -> fmt::Result {
    values
        .into_iter()
        .try_for_each(|value| write!(f, " {key}={value}"))
}

fn list(numbers: &[f32]) -> String {
    Vec::from_iter(numbers.iter().map(f32::to_string)).join(",")
}

fn quantization(f: &mut Formatter<'_>, operand: &str, quantization: &Quantization) -> fmt::Result {
    let scales = list(&quantization.scales);
    unless(f, &format!("{operand}_scales"), scales.as_str(), "1")?;
    unless(f, &format!("{operand}_zero"), quantization.zero_point, 0)
}

fn attributes(f: &mut Formatter<'_>, attributes: &Attributes) -> fmt::Result {
    each(f, "bias", attributes.bias)?;
    each(f, "post", &attributes.post_ops)?;
    for operand in attributes.quantization_operands() {
        write!(f, " {}={}", operand.arg, operand.desc)?;
    }
    each(f, "group_size", attributes.group_size)?;
    unless(f, "allow_tf32", attributes.allow_tf32, false)?;
    quantization(f, "src", &attributes.src)?;
    quantization(f, "dst", &attributes.dst)?;
    quantization(f, "weights", &attributes.weights)
}
