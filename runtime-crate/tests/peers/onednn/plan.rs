//! Makes oneDNN's primitive descriptor of each operation.

use primula::op::*;

use super::{Handle, INFERENCE, NONE, OneDnn, Outcome, activation, binary, dims};

impl OneDnn {
    pub(super) fn plan(
        &self,
        op: &Op,
        descs: &[(Arg, Handle)],
        attributes: Handle,
    ) -> Outcome<Handle> {
        let of = |arg| {
            descs
                .iter()
                .find(|desc| desc.0 == arg)
                .map_or(NONE, |desc| desc.1)
        };
        let ([src, weights, bias, dst], engine) = (
            [Arg::SRC, Arg::Weights, Arg::Bias, Arg::Dst].map(of),
            self.engine,
        );
        let window = |it: &Window| {
            let [strides, dilations, before, after] =
                [&it.strides, &it.dilations, &it.pad_before, &it.pad_after]
                    .map(|list| dims(list.clone()));
            [
                strides,
                dilations.map(|dilation| dilation - 1),
                before,
                after,
            ]
        };
        Ok(match op {
            Op::Matmul(_) => create!(
                self,
                dnnl_matmul_primitive_desc_create(engine, src, weights, bias, dst, attributes)
            ),
            Op::Convolution(op) => {
                let [strides, gaps, before, after] = &window(&op.window);
                match op.transposed {
                    false => create!(
                        self,
                        dnnl_convolution_forward_primitive_desc_create(
                            engine, INFERENCE, 1_i32, src, weights, bias, dst, strides, gaps,
                            before, after, attributes
                        )
                    ),
                    true => create!(
                        self,
                        dnnl_deconvolution_forward_primitive_desc_create(
                            engine, INFERENCE, 10_i32, src, weights, bias, dst, strides, gaps,
                            before, after, attributes
                        )
                    ),
                }
            }
            Op::Pooling(op) => {
                let ([strides, gaps, before, after], kernel) =
                    (&window(&op.window), &dims(op.kernel.clone()));
                let kind: i32 = match op.kind {
                    PoolingKind::Max => 0x1ff,
                    PoolingKind::Average => 0x3ff,
                    _ => 0x2ff,
                };
                create!(
                    self,
                    dnnl_pooling_forward_primitive_desc_create(
                        engine, INFERENCE, kind, src, dst, strides, kernel, gaps, before, after,
                        NONE
                    )
                )
            }
            Op::Eltwise(op) => {
                let (kind, alpha, beta) = activation(op.activation);
                create!(
                    self,
                    dnnl_eltwise_forward_primitive_desc_create(
                        engine, INFERENCE, kind, src, dst, alpha, beta, NONE
                    )
                )
            }
            Op::Binary(op) => create!(
                self,
                dnnl_binary_primitive_desc_create(
                    engine,
                    binary(op.kind),
                    src,
                    of(Arg::Src(1)),
                    dst,
                    NONE
                )
            ),
            Op::Softmax(op) => {
                create!(
                    self,
                    dnnl_softmax_forward_primitive_desc_create(
                        engine,
                        INFERENCE,
                        0x30000 + i32::from(op.log),
                        src,
                        dst,
                        op.axis as i32,
                        NONE
                    )
                )
            }
            Op::Normalization(op) => {
                let (flags, epsilon) = (
                    2 * u32::from(op.scale) + 4 * u32::from(op.shift),
                    op.epsilon,
                );
                match op.kind {
                    NormalizationKind::Batch => create!(
                        self,
                        dnnl_batch_normalization_forward_primitive_desc_create(
                            engine,
                            INFERENCE,
                            src,
                            dst,
                            epsilon,
                            flags | 1,
                            NONE
                        )
                    ),
                    NormalizationKind::Group => create!(
                        self,
                        dnnl_group_normalization_forward_primitive_desc_create(
                            engine,
                            INFERENCE,
                            src,
                            dst,
                            op.groups as i64,
                            epsilon,
                            flags,
                            NONE
                        )
                    ),
                    kind => {
                        let flags = flags
                            | if kind == NormalizationKind::Rms {
                                32
                            } else {
                                0
                            };
                        create!(
                            self,
                            dnnl_layer_normalization_forward_primitive_desc_create(
                                engine, INFERENCE, src, dst, NONE, epsilon, flags, NONE
                            )
                        )
                    }
                }
            }
            Op::Reduction(op) => {
                let (offset, power): (i32, f32) = match op.kind {
                    ReductionKind::Max => (0, 0.0),
                    ReductionKind::Min => (1, 0.0),
                    ReductionKind::Sum => (2, 0.0),
                    ReductionKind::Mean => (4, 0.0),
                    ReductionKind::NormL1 => (6, 1.0),
                    _ => (6, 2.0),
                };
                create!(
                    self,
                    dnnl_reduction_primitive_desc_create(
                        engine,
                        0x2fff2 + offset,
                        src,
                        dst,
                        power,
                        0_f32,
                        NONE
                    )
                )
            }
            Op::Resampling(op) => {
                let kind = 0x2fff0 + i32::from(op.kind == ResamplingKind::Linear);
                create!(
                    self,
                    dnnl_resampling_forward_primitive_desc_create(
                        engine, INFERENCE, kind, NONE, src, dst, NONE
                    )
                )
            }
            Op::Reorder(_) => create!(
                self,
                dnnl_reorder_primitive_desc_create(src, engine, dst, engine, attributes)
            ),
            Op::Concat(op) => {
                let srcs: Vec<Handle> = (0..op.srcs.len()).map(|i| of(Arg::Src(i))).collect();
                create!(
                    self,
                    dnnl_concat_primitive_desc_create(
                        engine,
                        dst,
                        srcs.len() as i32,
                        op.axis as i32,
                        srcs.as_ptr(),
                        NONE
                    )
                )
            }
            _ => return Err("it has no counterpart".to_owned()),
        })
    }
}
