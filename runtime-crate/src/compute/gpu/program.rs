//! The launches of a recipe, with their kernels and their scratch memory.

#![allow(unsafe_code)]

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use super::modules::{Arithmetic, MAX_OPERANDS};
use super::recipe::{Launch, Recipe, Slot, require};
use crate::hal::sync::{lock, lock_in_parent_only};
use crate::op::Operands;
use crate::runtime::Sequence;
use crate::{Arg as KernelArg, Event, Kernel, KernelBundle, Memory, NdRange, Queue, Result};

/// Executions beyond this many wait for the scratch memory of an earlier one.
const MAX_WORKSPACES: usize = 4;

/// What one execution is given.
pub(super) struct Call<'a> {
    pub queue: &'a Queue,
    pub operands: &'a Operands<Memory>,
    pub derived: &'a [Memory],
    pub factors: [f64; 2],
}

/// How a kernel gets its plan.
enum Passing {
    Baked,
    /// The open words, by value.
    Words(Vec<i32>),
    Stored(Arc<Memory>),
}

/// The plans that are in a context's memory. The layers of a model have equal ones, and at each new
/// size all would otherwise wait for an upload of their own.
#[derive(Default)]
struct StoredPlans(Mutex<HashMap<Vec<i32>, Weak<Memory>>>);

fn stored(queue: &Queue, plan: &[i32]) -> Result<Arc<Memory>> {
    let plans = queue.context().attachment::<StoredPlans>();
    if let Some(known) = lock(&plans.0).get(plan).and_then(Weak::upgrade) {
        return Ok(known);
    }
    let memory = Arc::new(queue.upload_private(plan)?);
    let mut plans = lock(&plans.0);
    if plans.len() == plans.capacity() {
        plans.retain(|_, memory| memory.strong_count() > 0);
    }
    plans.insert(plan.to_vec(), Arc::downgrade(&memory));
    Ok(memory)
}

/// A launch with its kernel.
struct Stage {
    kernel: Kernel,
    plan: Passing,
    range: NdRange,
    arguments: Vec<Slot>,
}

impl Stage {
    fn new(queue: &Queue, launch: &Launch, bundle: &KernelBundle) -> Result<Self> {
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
            kernel: bundle.kernel(launch.kernel)?,
            plan: match &launch.open_words[..] {
                _ if !launch.specialized => Passing::Stored(stored(queue, &launch.plan)?),
                [] => Passing::Baked,
                open => Passing::Words(open.iter().map(|&word| launch.plan[word]).collect()),
            },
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
pub(super) struct Program {
    stages: Vec<Stage>,
    tables: Vec<Memory>,
    scratch: Vec<usize>,
    /// The least recently used comes first.
    workspaces: Mutex<Vec<Workspace>>,
}

impl Program {
    pub fn new(
        queue: &Queue,
        recipe: &Recipe,
        launches: &[Launch],
        bundles: Vec<KernelBundle>,
    ) -> Result<Self> {
        Ok(Self {
            stages: launches
                .iter()
                .zip(&bundles)
                .map(|(launch, bundle)| Stage::new(queue, launch, bundle))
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

    pub fn workspace_bytes(&self) -> usize {
        self.scratch.iter().sum()
    }

    /// The sequence gets scratch memory of its own.
    pub fn record(&self, call: &Call<'_>, sequence: &mut Sequence) -> Result<()> {
        self.add_launches(call, &self.new_workspace(call.queue)?.memory, sequence)
    }

    /// `queue` may be held up, so another clears the memory.
    fn new_workspace(&self, queue: &Queue) -> Result<Workspace> {
        let memory = match self.scratch[..] {
            [] => Vec::new(),
            _ => zeros(
                &Queue::with_options(queue.context(), Default::default())?,
                &self.scratch,
            )?,
        };
        Ok(Workspace { memory, user: None })
    }

    pub fn submit(&self, call: &Call<'_>, after: &[Event]) -> Result<Event> {
        let queue = call.queue;
        if self.scratch.is_empty() {
            return self.launch_all(call, &[], after);
        }
        let mut workspaces = lock_in_parent_only(&self.workspaces);
        let mut after = after.to_vec();
        let mut workspace = match workspaces
            .iter()
            .position(|workspace| workspace.is_free_for(queue))
        {
            Some(free) => workspaces.remove(free),
            None if workspaces.len() < MAX_WORKSPACES => self.new_workspace(queue)?,
            None => {
                after.extend(workspaces[0].user.as_ref().map(|user| user.1.clone()));
                workspaces.remove(0)
            }
        };
        let outcome = self.launch_all(call, &workspace.memory, &after);
        let user = outcome
            .as_ref()
            .ok()
            .map(|event| (queue.clone(), event.clone()));
        workspace.user = user.or(workspace.user);
        workspaces.push(workspace);
        outcome
    }

    fn launch_all(&self, call: &Call<'_>, scratch: &[Memory], after: &[Event]) -> Result<Event> {
        let mut sequence = Sequence::default();
        self.add_launches(call, scratch, &mut sequence)?;
        let (command, operands) = (call.queue.command().after(after), call.operands.0.iter());
        operands
            .fold(command, |command, it| command.works_on(&it.1))
            .run_all(&sequence)
    }

    fn add_launches(
        &self,
        call: &Call<'_>,
        scratch: &[Memory],
        sequence: &mut Sequence,
    ) -> Result<()> {
        let (
            &Call {
                queue,
                operands,
                derived,
                factors,
            },
            mut launches,
        ) = (call, Vec::new());
        let pointer = |memory| {
            if Memory::is_empty(memory) {
                KernelArg::NULL
            } else {
                KernelArg::from(memory)
            }
        };
        for stage in &self.stages {
            let plan = match &stage.plan {
                Passing::Baked => KernelArg::NULL,
                Passing::Words(words) => KernelArg::bytes(bytemuck::cast_slice(words)),
                Passing::Stored(plan) => pointer(plan),
            };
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
            // SAFETY: the operands were checked against the operation, and the plan follows from it.
            launches
                .extend(unsafe { queue.checked_launch(&stage.kernel, stage.range, &arguments) }?);
        }
        sequence.launch(launches);
        Ok(())
    }
}

pub(super) fn zeros(queue: &Queue, sizes: &[usize]) -> Result<Vec<Memory>> {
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
