//! Recipes on a device.

#![allow(unsafe_code)]

use std::sync::{Arc, Mutex, OnceLock};

use super::modules::{Arithmetic, MAX_OPERANDS};
use super::programs;
use super::recipe::{Job, Launch, Path, Planner, Recipe, Slot, require, vector_bytes};
use super::settings::{Settings, Specialize};
use crate::compute::plan::{Plan, Request};
use crate::hal::sync::lock_in_parent_only;
use crate::op::{Arg, Op, Operands};
use crate::{Arg as KernelArg, Context, Event, Kernel, Memory, NdRange, Queue, Result};

/// Executions beyond this many wait for the scratch memory of an earlier one.
const MAX_WORKSPACES: usize = 4;

/// A prepared primitive.
pub(super) struct Pipeline {
    prepared: Arc<Prepared>,
    /// `alpha` and `beta` of a sparse product.
    factors: [f64; 2],
}

struct Prepared {
    op: Op,
    path: Path,
    planner: Planner,
    settings: Settings,
    /// Without the bytes of weights, which planners never read.
    constants: Operands<Vec<u8>>,
    derived: Vec<Memory>,
    alignments: Vec<(Arg, usize)>,
    aligned: Program,
    /// For operands that start where no vector can; built when they first come.
    unaligned: OnceLock<Result<Program>>,
}

impl Pipeline {
    pub fn prepare(request: &Request<'_>, path: Path, planner: Planner) -> Result<Arc<dyn Plan>> {
        let Request {
            op,
            context,
            constants,
            single_use,
        } = *request;
        let mut settings = Settings::from_environment()?;
        if single_use && settings.specialize == Specialize::Auto {
            settings.specialize = Specialize::Never;
        }
        let job = Job {
            op,
            info: context.device().info(),
            settings: &settings,
            path,
            constants,
            aligned: true,
        };
        job.check()?;
        let mut recipe = Recipe::default();
        planner(&job, &mut recipe)?;

        let queue = Queue::with_options(context, Default::default())?;
        let aligned = Program::new(&queue, &recipe, &recipe.launches)?;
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
            Program::new(&queue, &recipe, &recipe.setup)?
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
            path,
            planner,
            settings,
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
        let Self {
            op,
            settings,
            path,
            constants,
            ..
        } = self;
        let job = Job {
            op,
            info: context.device().info(),
            settings,
            path: *path,
            constants,
            aligned: false,
        };
        let mut recipe = Recipe::default();
        (self.planner)(&job, &mut recipe)?;
        Program::new(
            &Queue::with_options(context, Default::default())?,
            &recipe,
            &recipe.launches,
        )
    }
}

impl Plan for Pipeline {
    fn keeps(&self, constant: Arg) -> bool {
        matches!(constant, Arg::RowOffsets | Arg::ColumnIndices)
            || constant == Arg::Weights && !self.prepared.derived.is_empty()
    }

    fn workspace_bytes(&self) -> usize {
        self.prepared.aligned.scratch.iter().sum()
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
        let call = Call {
            queue,
            operands: &operands,
            derived: &self.prepared.derived,
            factors: self.factors,
        };
        self.prepared
            .program(queue.context(), &operands)?
            .submit(&call, after)
    }
}

/// What one execution is given.
struct Call<'a> {
    queue: &'a Queue,
    operands: &'a Operands<Memory>,
    derived: &'a [Memory],
    factors: [f64; 2],
}

/// A launch with its kernel.
struct Stage {
    kernel: Kernel,
    plan: Option<Memory>,
    range: NdRange,
    arguments: Vec<Slot>,
}

impl Stage {
    fn new(queue: &Queue, launch: &Launch) -> Result<Self> {
        let Launch { groups, items, .. } = *launch;
        let limit = queue.device().info().max_work_group_size;
        require(
            items <= limit,
            format_args!("it needs work-groups of {items}, but the device allows {limit}"),
        )?;
        let mut arguments = launch.arguments.clone();
        if let Some(operands) = &launch.step_operands {
            let unused = if launch.specialized {
                0
            } else {
                MAX_OPERANDS - operands.len()
            };
            arguments.extend(
                operands
                    .iter()
                    .copied()
                    .chain(std::iter::repeat_n(Slot::Null, unused)),
            );
        }
        Ok(Self {
            kernel: programs::kernel(queue.context(), launch)?,
            plan: (!launch.specialized)
                .then(|| queue.upload_private(&launch.plan))
                .transpose()?,
            range: NdRange::new([groups * items], [items]),
            arguments,
        })
    }
}

/// The scratch memory of one execution, and who had it last.
struct Workspace {
    memory: Vec<Memory>,
    user: Option<(Queue, Event)>,
}

impl Workspace {
    fn is_free_for(&self, queue: &Queue) -> bool {
        self.user
            .as_ref()
            .is_none_or(|(user, event)| user == queue && queue.is_in_order() || event.is_complete())
    }
}

/// Launches that run one after another.
struct Program {
    stages: Vec<Stage>,
    tables: Vec<Memory>,
    scratch: Vec<usize>,
    /// The least recently used comes first.
    workspaces: Mutex<Vec<Workspace>>,
}

impl Program {
    fn new(queue: &Queue, recipe: &Recipe, launches: &[Launch]) -> Result<Self> {
        Ok(Self {
            stages: launches
                .iter()
                .map(|launch| Stage::new(queue, launch))
                .collect::<Result<_>>()?,
            tables: recipe
                .tables
                .iter()
                .map(|table| queue.upload_private(table))
                .collect::<Result<_>>()?,
            workspaces: Mutex::new(vec![Workspace {
                memory: zeros(queue, &recipe.scratch)?,
                user: None,
            }]),
            scratch: recipe.scratch.clone(),
        })
    }

    fn submit(&self, call: &Call<'_>, after: &[Event]) -> Result<Event> {
        let queue = call.queue;
        if self.scratch.is_empty() {
            return self.launch_all(call, &[], after, &mut None);
        }
        let mut workspaces = lock_in_parent_only(&self.workspaces);
        let mut after = after.to_vec();
        let mut workspace = match workspaces
            .iter()
            .position(|workspace| workspace.is_free_for(queue))
        {
            Some(free) => workspaces.remove(free),
            None if workspaces.len() < MAX_WORKSPACES => {
                let helper = Queue::with_options(queue.context(), Default::default())?;
                Workspace {
                    memory: zeros(&helper, &self.scratch)?,
                    user: None,
                }
            }
            None => {
                after.extend(workspaces[0].user.as_ref().map(|user| user.1.clone()));
                workspaces.remove(0)
            }
        };
        let mut last = None;
        let outcome = self.launch_all(call, &workspace.memory, &after, &mut last);
        workspace.user = last.map(|event| (queue.clone(), event)).or(workspace.user);
        workspaces.push(workspace);
        outcome
    }

    /// `last` follows the launches that were made, even if a later one is refused.
    fn launch_all(
        &self,
        &Call {
            queue,
            operands,
            derived,
            factors,
        }: &Call<'_>,
        scratch: &[Memory],
        after: &[Event],
        last: &mut Option<Event>,
    ) -> Result<Event> {
        let pointer = |memory| {
            if Memory::is_empty(memory) {
                KernelArg::NULL
            } else {
                KernelArg::from(memory)
            }
        };
        for stage in &self.stages {
            let plan = stage.plan.as_ref().map_or(KernelArg::NULL, pointer);
            let rest = stage.arguments.iter().map(|slot| match *slot {
                Slot::Null => KernelArg::NULL,
                Slot::Operand(arg) => pointer(&operands[arg]),
                Slot::Table(index) => pointer(&self.tables[index]),
                Slot::Derived(index) => pointer(&derived[index]),
                Slot::Scratch(index) => pointer(&scratch[index]),
                Slot::Factor(index, Arithmetic::Double) => factors[index].into(),
                Slot::Factor(index, _) => (factors[index] as f32).into(),
            });
            let arguments: Vec<KernelArg<'_>> = [plan].into_iter().chain(rest).collect();
            let command = queue.command().after(if last.is_some() {
                last.as_slice()
            } else {
                after
            });
            let command = stage
                .arguments
                .iter()
                .fold(command, |command, slot| match slot {
                    Slot::Operand(arg) => command.works_on(&operands[*arg]),
                    _ => command,
                });
            // SAFETY: the operands were checked against the operation, and the plan follows from it.
            *last = Some(unsafe { command.launch(&stage.kernel, stage.range, &arguments) }?);
        }
        Ok(last
            .clone()
            .expect("a result that is not empty takes a launch"))
    }
}

fn zeros(queue: &Queue, sizes: &[usize]) -> Result<Vec<Memory>> {
    let allocate = |&bytes: &usize| {
        let memory = queue
            .context()
            .allocate_private(bytes.next_multiple_of(4))?;
        queue
            .command()
            .fill(&memory, 0_u32)?
            .wait()
            .map(|()| memory)
    };
    sizes.iter().map(allocate).collect()
}
