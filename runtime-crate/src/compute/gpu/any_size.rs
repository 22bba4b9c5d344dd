//! What all sizes of an operation with variables share: its kernels, and one form of its weights.

use std::collections::HashMap;

use super::implementations::entries;
use super::programs::{self, Key};
use super::recipe::{Job, Launch, Recipe};
use super::settings::Settings;
use crate::op::{Arg, Op, Operands};
use crate::tensor::TensorDesc;
use crate::{Context, ErrorKind, KernelBundle, Queue, Result};

/// Planners change kernels between a few rows, some and many, and for ragged sizes.
const PROBES: [usize; 3] = [64, 65, 8192];

pub(super) struct Kernels {
    built: HashMap<Key, KernelBundle>,
    pub settings: Settings,
    /// For the plans and the scratch memory of new sizes.
    pub queue: Queue,
}

impl Kernels {
    /// Builds those of the best implementation at a few sizes. The last implementation has kernels
    /// that do not depend on the size, and takes the sizes that would need others.
    pub fn new(context: &Context, template: &Op) -> Result<Self> {
        let (settings, names) = (Settings::from_environment()?, template.variables());
        let all = |size| Vec::from_iter(names.iter().map(|&name| (name, size)));
        let mut probes = vec![all(1), all(PROBES[0])];
        for (place, size) in (0..names.len()).flat_map(|place| PROBES.map(|size| (place, size))) {
            probes.push(all(2));
            probes.last_mut().expect("it was just added")[place].1 = size;
        }
        let mut launches = Vec::new();
        for op in probes
            .iter()
            .filter_map(|sizes| template.with_sizes(sizes).ok())
        {
            let (entries, mut is_served) = (entries(&op), false);
            for (place, entry) in entries.iter().enumerate() {
                if is_served && place + 1 < entries.len() {
                    continue;
                }
                let job = Job {
                    op: &op,
                    info: context.device().info(),
                    settings: &settings,
                    path: entry.path,
                    constants: &Operands(Vec::new()),
                    aligned: true,
                    varies: true,
                };
                let mut recipe = Recipe::default();
                if job
                    .check()
                    .and_then(|()| (entry.planner)(&job, &mut recipe))
                    .is_ok()
                {
                    launches.extend(recipe.launches.into_iter().chain(recipe.spares));
                    is_served = true;
                }
            }
        }
        let distinct: HashMap<_, _> = launches.iter().map(|it| (Key::of(it), it)).collect();
        let launches = Vec::from_iter(distinct.into_values());
        let mut built = HashMap::new();
        for (launch, bundle) in launches.iter().zip(programs::bundles(context, &launches)) {
            match bundle {
                Ok(bundle) => _ = built.insert(Key::of(launch), bundle),
                Err(error) if error.kind() == ErrorKind::Unsupported => {}
                Err(error) => return Err(error),
            }
        }
        Ok(Self {
            built,
            settings,
            queue: Queue::with_options(context, Default::default())?,
        })
    }

    pub fn get(&self, launch: &Launch) -> Option<KernelBundle> {
        self.built.get(&Key::of(launch)).cloned()
    }
}

/// Makes the summed axis the innermost of constant weights, where no kernel will pack them: if
/// they serve many sizes, or are small.
pub(in crate::compute) fn settle_weights(
    op: &mut Op,
    constants: &mut Operands<Vec<u8>>,
) -> Result<()> {
    let Some((_, bytes)) = constants.0.iter_mut().find(|it| it.0 == Arg::Weights) else {
        return Ok(());
    };
    let varies = !op.variables().is_empty();
    let (weights, settled) = match op {
        Op::Matmul(op) if varies || op.has_small_weights() => {
            let turned = op.weights.transposed();
            (
                &mut op.weights,
                TensorDesc::new(turned.data_type(), turned.dims())?.transposed(),
            )
        }
        Op::Convolution(op) if varies => {
            let settled = TensorDesc::channels_last(op.weights.data_type(), op.weights.dims())?;
            (&mut op.weights, settled)
        }
        _ => return Ok(()),
    };
    // A repeated matrix would grow.
    if *weights == settled || settled.span() > weights.span() {
        return Ok(());
    }
    let (data_type, mut moved) = (settled.data_type(), vec![0; settled.size_in_bytes()]);
    let size = data_type.size();
    settled.for_each_index(|index| {
        let (from, to) = (weights.offset(index), settled.offset(index));
        match data_type.bits() {
            4 => data_type.write(&mut moved, to, data_type.read(bytes, from)),
            _ => moved[to * size..][..size].copy_from_slice(&bytes[from * size..][..size]),
        }
    });
    (*weights, *bytes) = (settled, moved);
    Ok(())
}
