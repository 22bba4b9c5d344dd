//! Recipes on a device.

use std::sync::{Arc, OnceLock};

use super::any_size::Kernels;
use super::implementations::{Entry, with_kernels};
use super::program::{Call, Program, zeros};
use super::programs;
use super::recipe::{Job, Launch, Recipe, vector_bytes};
use super::settings::Settings;
use crate::compute::choice::first_to_accept;
use crate::compute::plan::{Chosen, Plan, Request};
use crate::op::{Arg, Op, Operands};
use crate::runtime::Sequence;
use crate::{Context, Error, Event, KernelBundle, Memory, Queue, Result};

/// A prepared primitive.
pub(super) struct Pipeline {
    prepared: Arc<Prepared>,
    /// `alpha` and `beta` of a sparse product.
    factors: [f64; 2],
}

struct Prepared {
    op: Op,
    entry: Entry,
    settings: Settings,
    /// Of an operation with variables.
    kernels: Option<Arc<Kernels>>,
    /// Without the bytes of weights, which planners never read.
    constants: Operands<Vec<u8>>,
    derived: Vec<Memory>,
    alignments: Vec<(Arg, usize)>,
    aligned: Program,
    /// For operands that start where no vector can; built when they first come.
    unaligned: OnceLock<Result<Program>>,
}

impl Pipeline {
    pub fn prepare(
        request: &Request<'_>,
        entry: Entry,
        kernels: Option<Arc<Kernels>>,
    ) -> Result<Arc<dyn Plan>> {
        let Request { op, context, .. } = *request;
        let (settings, constants) = match &kernels {
            // All sizes read the constants as they are.
            Some(kernels) => (kernels.settings.clone(), &Operands(Vec::new())),
            None if request.single_use => (
                Settings::from_environment()?.for_one_use(),
                request.constants,
            ),
            None => (Settings::from_environment()?, request.constants),
        };
        let job = Job {
            op,
            info: context.device().info(),
            settings: &settings,
            path: entry.path,
            constants,
            aligned: true,
            varies: kernels.is_some(),
        };
        job.check()?;
        let mut recipe = Recipe::default();
        (entry.planner)(&job, &mut recipe)?;

        let known = |it: &Kernels| {
            recipe
                .launches
                .iter()
                .map(|launch| it.get(launch))
                .collect()
        };
        let mut built: Vec<KernelBundle> = match kernels.as_deref().map(known) {
            Some(Some(built)) => built,
            Some(None) if !entry.is_last => {
                return Err(Error::unsupported(
                    "this size would need a kernel of its own",
                ));
            }
            _ => build(context, recipe.launches.iter().chain(&recipe.setup))?,
        };
        let for_setup = built.split_off(recipe.launches.len());
        let queue = match &kernels {
            Some(kernels) => kernels.queue.clone(),
            None => Queue::with_options(context, Default::default())?,
        };
        let aligned = Program::new(&queue, &recipe, &recipe.launches, built)?;
        let derived = zeros(&queue, &recipe.derived)?;
        if !recipe.setup.is_empty() {
            let weights = Operands(vec![(
                Arg::Weights,
                queue.upload_private(&constants[Arg::Weights])?,
            )]);
            let call = Call {
                queue: &queue,
                operands: &weights,
                derived: &derived,
                factors: [0.0; 2],
            };
            Program::new(&queue, &recipe, &recipe.setup, for_setup)?
                .submit(&call, &[])?
                .wait()?;
        }
        let structure = |(arg, bytes): &(Arg, Vec<u8>)| match arg {
            Arg::RowOffsets | Arg::ColumnIndices => (*arg, bytes.clone()),
            _ => (*arg, Vec::new()),
        };
        let prepared = Arc::new(Prepared {
            alignments: op
                .operands()
                .iter()
                .map(|(arg, desc)| (*arg, vector_bytes(desc.data_type())))
                .collect(),
            constants: Operands(constants.0.iter().map(structure).collect()),
            op: op.clone(),
            entry,
            settings,
            kernels,
            derived,
            aligned,
            unaligned: OnceLock::new(),
        });
        let factors = if let Op::SparseMatmul(op) = op {
            [op.alpha, op.beta]
        } else {
            [0.0; 2]
        };
        Ok(Arc::new(Self { prepared, factors }))
    }
}

impl Prepared {
    fn program(&self, context: &Context, operands: &Operands<Memory>) -> Result<&Program> {
        let is_aligned = |&(arg, bytes): &(Arg, usize)| {
            operands.get(arg).is_none_or(|memory| {
                memory.is_empty() || memory.as_ptr().addr().is_multiple_of(bytes)
            })
        };
        if self.alignments.iter().all(is_aligned) {
            return Ok(&self.aligned);
        }
        self.unaligned
            .get_or_init(|| self.build_unaligned(context))
            .as_ref()
            .map_err(Clone::clone)
    }

    fn build_unaligned(&self, context: &Context) -> Result<Program> {
        let job = Job {
            op: &self.op,
            info: context.device().info(),
            settings: &self.settings,
            path: self.entry.path,
            constants: &self.constants,
            aligned: false,
            varies: self.kernels.is_some(),
        };
        let mut recipe = Recipe::default();
        (self.entry.planner)(&job, &mut recipe)?;
        let queue = Queue::with_options(context, Default::default())?;
        Program::new(
            &queue,
            &recipe,
            &recipe.launches,
            build(context, &recipe.launches)?,
        )
    }
}

fn build<'a>(
    context: &Context,
    launches: impl IntoIterator<Item = &'a Launch>,
) -> Result<Vec<KernelBundle>> {
    programs::bundles(context, &Vec::from_iter(launches))
        .into_iter()
        .collect()
}

impl Pipeline {
    fn call<'a>(&'a self, queue: &'a Queue, operands: &'a Operands<Memory>) -> Call<'a> {
        Call {
            queue,
            operands,
            derived: &self.prepared.derived,
            factors: self.factors,
        }
    }
}

impl Plan for Pipeline {
    fn keeps(&self, constant: Arg) -> bool {
        matches!(constant, Arg::RowOffsets | Arg::ColumnIndices)
            || constant == Arg::Weights && !self.prepared.derived.is_empty()
    }

    fn workspace_bytes(&self) -> usize {
        self.prepared.aligned.workspace_bytes()
    }

    fn with_factors(&self, alpha: f64, beta: f64) -> Option<Arc<dyn Plan>> {
        Some(Arc::new(Self {
            prepared: self.prepared.clone(),
            factors: [alpha, beta],
        }))
    }

    fn submit(
        self: Arc<Self>,
        queue: &Queue,
        operands: Operands<Memory>,
        after: &[Event],
    ) -> Result<Event> {
        let program = self.prepared.program(queue.context(), &operands)?;
        program.submit(&self.call(queue, &operands), after)
    }

    fn record(
        self: Arc<Self>,
        queue: &Queue,
        operands: Operands<Memory>,
        sequence: &mut Sequence,
    ) -> Result<()> {
        let program = self.prepared.program(queue.context(), &operands)?;
        program.record(&self.call(queue, &operands), sequence)
    }

    fn resized(&self, request: &Request<'_>, _: &'static str) -> Option<Result<Chosen>> {
        let kernels = Some(self.prepared.kernels.clone()?);
        Some(first_to_accept(request, with_kernels(request.op, kernels)))
    }
}
