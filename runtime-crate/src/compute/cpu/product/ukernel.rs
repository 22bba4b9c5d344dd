//! Experimental: a batch-reduce matrix product, for programs that write their own outer loops.
//!
//! It runs on the calling thread, with no queue. Nothing here is promised to stay.

use super::super::arch::Cpu;
use super::super::kernel::{Address, Execution, Kernel};
use super::super::workspace::with_workspace;
use super::{Problem, Product};
use crate::hal::cpu::Executor;
use crate::op::{Arg, Attributes, Convolution, Op, PostOp, Window};
use crate::tensor::TensorDesc;
use crate::{Error, Result};

/// `c = Σ a[i] × b[i] + beta * c`, with the sums in registers from the first `i` to the last.
///
/// ```
/// use primula::ukernel::Brgemm;
///
/// let kernel = Brgemm::new("f32:2x1x1".parse()?, "f32:2x1x2".parse()?, "f32:1x2".parse()?, 0.0)?;
/// let mut packed = vec![0_u64; kernel.packed_bytes().div_ceil(8)];
/// kernel.pack(&[1.0_f32, 2.0, 3.0, 4.0], &mut packed)?;
/// let mut c = [0.0_f32; 2];
/// kernel.execute(&[10.0_f32, 100.0], &packed, &mut c)?;
/// assert_eq!(c, [310.0, 420.0]);
/// # Ok::<(), primula::Error>(())
/// ```
pub struct Brgemm {
    product: Product,
    tensors: [TensorDesc; 3],
}

impl Brgemm {
    /// `a` is `[batch, M, K]`, `b` is `[batch, K, N]` and `c` is `[M, N]`, none of them empty, with
    /// any strides and the types of a matmul.
    pub fn new(a: TensorDesc, b: TensorDesc, c: TensorDesc, beta: f32) -> Result<Self> {
        let (&[batch, m, k], &[_, _, n]) = (a.dims(), b.dims()) else {
            return Err(Error::invalid(format!(
                "a, b: {a} and {b} should have three dimensions"
            )));
        };
        if b.dims() != [batch, k, n] || c.dims() != [m, n] || a.is_empty() || b.is_empty() {
            return Err(Error::invalid(format!(
                "a, b, c: {a}, {b} and {c} should be BxMxK, BxKxN and MxN, and not empty"
            )));
        }
        // The batch is the height of an image, and of a kernel that covers it.
        let image = |desc: TensorDesc, axes: [Option<usize>; 4]| {
            let dims = axes.map(|axis| axis.map_or(1, |axis| desc.dims()[axis]));
            TensorDesc::strided(
                desc.data_type(),
                &dims,
                &axes.map(|axis| axis.map_or(0, |axis| desc.strides()[axis])),
            )
        };
        let attributes = if beta == 0.0 {
            Attributes::default()
        } else {
            Attributes::default().then(PostOp::Sum(beta))
        };
        let op = Convolution::new(
            image(a, [None, Some(2), Some(0), Some(1)])?,
            image(b, [Some(2), Some(1), Some(0), None])?,
            image(c, [None, Some(1), None, Some(0)])?,
            Window::new(2),
            attributes,
        );
        let general = Op::from(op.clone());
        general.validate()?;
        Cpu::checked()?;
        let product = Product::of(
            &general,
            Problem::convolution(&op),
            super::Constants::WEIGHTS,
            1,
        )?;
        with_workspace(product.workspace_bytes(), |_| ())?;
        Ok(Self {
            product,
            tensors: [a, b, c],
        })
    }

    /// The size of a packed `b`. It depends on the processor.
    pub fn packed_bytes(&self) -> usize {
        self.product.packed_bytes()
    }

    /// The descriptors of `a`, `b` and `c`.
    pub fn tensors(&self) -> &[TensorDesc; 3] {
        &self.tensors
    }

    /// Packs `b` for [`Self::execute`]. `packed` must be aligned to 8 bytes.
    pub fn pack(&self, b: &[impl bytemuck::Pod], packed: &mut [impl bytemuck::Pod]) -> Result<()> {
        self.check("b", Some(1), b)?;
        self.check("packed", None, packed)?;
        // SAFETY: both were checked, and `b` is only read.
        unsafe {
            self.product.pack(
                Executor::SEQ,
                [Address(b.as_ptr().cast_mut().cast()); 3],
                Address(packed.as_mut_ptr().cast()),
            )
        };
        Ok(())
    }

    /// Computes `c`.
    pub fn execute(
        &self,
        a: &[impl bytemuck::Pod],
        packed: &[impl bytemuck::Pod],
        c: &mut [impl bytemuck::Pod],
    ) -> Result<()> {
        self.check("a", Some(0), a)?;
        self.check("packed", None, packed)?;
        self.check("c", Some(2), c)?;
        let starts = [
            a.as_ptr().cast_mut().cast(),
            packed.as_ptr().cast_mut().cast(),
            c.as_mut_ptr().cast(),
        ]
        .map(Address);
        let operands = &|arg| {
            starts[if arg == Arg::SRC {
                0
            } else {
                2 - usize::from(arg == Arg::Weights)
            }]
            .at(0)
        };
        // SAFETY: the operands were checked, and only `c` is written.
        with_workspace(self.product.workspace_bytes(), |workspace| unsafe {
            self.product.run(&Execution {
                executor: Executor::SEQ,
                operands,
                workspace: Address(workspace),
            });
        })
    }

    fn check<T>(&self, name: &str, tensor: Option<usize>, given: &[T]) -> Result<()> {
        let (bytes, alignment) = match tensor.map(|tensor| &self.tensors[tensor]) {
            Some(desc) => (desc.size_in_bytes(), desc.data_type().size()),
            None => (self.packed_bytes(), 8),
        };
        if size_of_val(given) < bytes || !given.as_ptr().addr().is_multiple_of(alignment) {
            return Err(Error::invalid(format!(
                "{name}: needs {bytes} bytes, aligned to {alignment}"
            )));
        }
        Ok(())
    }
}
