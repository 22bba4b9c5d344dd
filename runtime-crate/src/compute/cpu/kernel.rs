//! What a CPU implementation provides, and how it becomes a command.

use std::sync::Arc;

use super::arch::Cpu;
use super::workspace::with_workspace;
use crate::compute::plan::{Chosen, Plan, Request};
use crate::hal::cpu::Executor;
use crate::op::{Arg, Op, Operands, Width};
use crate::runtime::Sequence;
use crate::tensor::DataType;
use crate::{Error, Event, Memory, Queue, Result};

/// An address that the workers of one execution share. Each writes only its own part.
#[derive(Clone, Copy)]
pub(super) struct Address(pub *mut u8);

// SAFETY: an address alone gives no access; those who follow it say why they may.
unsafe impl Send for Address {}
// SAFETY: as above.
unsafe impl Sync for Address {}

impl Address {
    /// The address `bytes` further on.
    pub fn at(self, bytes: usize) -> *mut u8 {
        self.0.wrapping_add(bytes)
    }
}

/// One execution.
pub(super) struct Execution<'a> {
    pub executor: Executor,
    /// Gives the start of each operand that the kernel does not keep.
    pub operands: &'a (dyn Fn(Arg) -> *mut u8 + Sync),
    /// [`Kernel::workspace_bytes`] with unspecified contents, starting on a cache line.
    pub workspace: Address,
}

impl Execution<'_> {
    pub fn operand(&self, arg: Arg) -> Address {
        Address((self.operands)(arg))
    }

    /// One element of an operand.
    pub unsafe fn element(&self, arg: Arg, data_type: DataType, offset: usize) -> f64 {
        let size = data_type.size();
        // SAFETY: the caller vouches for the offset.
        data_type.read(
            unsafe { std::slice::from_raw_parts(self.operand(arg).at(offset * size), size) },
            0,
        )
    }
}

pub(super) trait Kernel: Send + Sync + 'static {
    fn workspace_bytes(&self) -> usize {
        0
    }

    /// See [`Plan::keeps`].
    fn keeps(&self, _constant: Arg) -> bool {
        false
    }

    /// See [`Plan::with_factors`].
    fn with_factors(&self, _alpha: f64, _beta: f64) -> Option<Box<dyn Kernel>> {
        None
    }

    /// See [`Plan::resized`].
    fn resized(&self, _request: &Request<'_>) -> Option<Result<Arc<dyn Plan>>> {
        None
    }

    /// # Safety
    /// The operands are valid for the operation that was prepared, outputs overlap others only
    /// as that allows, and the executor has no more threads than the one it was prepared for.
    unsafe fn run(&self, execution: &Execution<'_>);
}

struct CpuPlan(Box<dyn Kernel>);

/// Reserves the kernel's workspace, and makes it a plan.
pub(super) fn plan(kernel: impl Kernel) -> Result<Arc<dyn Plan>> {
    let (isa, bytes) = (Cpu::checked()?.name, kernel.workspace_bytes());
    crate::verbose::log(format_args!(
        "instruction set {isa}, workspace of {bytes} bytes"
    ));
    with_workspace(bytes, |_| ())?;
    Ok(Arc::new(CpuPlan(Box::new(kernel))))
}

pub(super) fn require_f32_arithmetic(op: &Op) -> Result<()> {
    match op.precision().width {
        Width::Single => Ok(()),
        _ => Err(Error::unsupported(
            "it computes in f32, which is too narrow",
        )),
    }
}

/// The most workers that an execution of the request can have.
pub(super) fn threads(request: &Request<'_>) -> usize {
    request
        .context
        .device()
        .executor()
        .map_or(1, Executor::threads)
}

impl Plan for CpuPlan {
    fn keeps(&self, constant: Arg) -> bool {
        self.0.keeps(constant)
    }

    fn workspace_bytes(&self) -> usize {
        self.0.workspace_bytes()
    }

    fn with_factors(&self, alpha: f64, beta: f64) -> Option<Arc<dyn Plan>> {
        Some(Arc::new(Self(self.0.with_factors(alpha, beta)?)))
    }

    fn submit(
        self: Arc<Self>,
        queue: &Queue,
        operands: Operands<Memory>,
        after: &[Event],
    ) -> Result<Event> {
        let command = queue.command().after(after);
        let command = operands
            .0
            .iter()
            .fold(command, |command, (_, memory)| command.works_on(memory));
        command.cpu_task(move |executor| self.run(executor, &operands))
    }

    fn record(
        self: Arc<Self>,
        _: &Queue,
        operands: Operands<Memory>,
        sequence: &mut Sequence,
    ) -> Result<()> {
        sequence.compute(move |executor| self.run(executor, &operands));
        Ok(())
    }

    fn resized(&self, request: &Request<'_>, name: &'static str) -> Option<Result<Chosen>> {
        Some(self.0.resized(request)?.map(|plan| (name, plan)))
    }
}

impl CpuPlan {
    fn run(&self, executor: Executor, operands: &Operands<Memory>) -> Result<()> {
        with_workspace(self.0.workspace_bytes(), |workspace| {
            let (operands, workspace) = (&|arg| operands[arg].as_ptr(), Address(workspace));
            // SAFETY: the primitive has checked the operands, and the command keeps them.
            unsafe {
                self.0.run(&Execution {
                    executor,
                    operands,
                    workspace,
                })
            }
        })
    }
}
