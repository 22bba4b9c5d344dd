//! Work-group and sub-group collectives, against plain loops.

use std::fmt::Debug;

use half::f16;
use primula::{Arg, Aspect, Group, GroupOp, Item, Kernel, MemoryKind, NdRange, Number, Result};

use crate::rig::{Outcome, Rig, checks};

checks!("collectives":
    of::<i8>, of::<u8>, of::<i16>, of::<u16>, of::<i32>, of::<u32>, of::<i64>, of::<u64>,
    of::<f16>, of::<f32>, of_f64, votes_and_places,
);

/// In the order of their numbers in the header. The first four take any type.
const OPS: [GroupOp; 7] = [
    GroupOp::Plus,
    GroupOp::Multiplies,
    GroupOp::Minimum,
    GroupOp::Maximum,
    GroupOp::BitAnd,
    GroupOp::BitOr,
    GroupOp::BitXor,
];
/// Whole sub-groups; and two dimensions with a partial last sub-group.
const SHAPES: [[usize; 2]; 2] = [[128, 1], [8, 5]];
const GROUPS: usize = 3;

/// The linear ids of each sub-group of a work-group.
type SubGroups = Vec<std::ops::Range<usize>>;

trait Sample: Number + PartialEq + Debug {
    const NAME: &str;
    const OPS: usize;
    fn sample(random: u64, op: GroupOp) -> Self;
    fn fold(values: &[Self], op: GroupOp) -> Self;
}

macro_rules! integers {
    ($($type:ident)*) => {$(
        impl Sample for $type {
            const NAME: &str = stringify!($type);
            const OPS: usize = 7;

            fn sample(random: u64, op: GroupOp) -> Self {
                // Values that keep a long fold from settling on all zeros or all ones.
                let bit: Self = 1 << (random >> 32) as u32 % Self::BITS;
                match op {
                    GroupOp::Multiplies => random as Self | 1,
                    GroupOp::BitAnd => !bit,
                    GroupOp::BitOr => bit,
                    _ => random as Self,
                }
            }

            fn fold(values: &[Self], op: GroupOp) -> Self {
                let values = values.iter().copied();
                match op {
                    GroupOp::Plus => values.fold(0, Self::wrapping_add),
                    GroupOp::Multiplies => values.fold(1, Self::wrapping_mul),
                    GroupOp::Minimum => values.fold(Self::MAX, Self::min),
                    GroupOp::Maximum => values.fold(Self::MIN, Self::max),
                    GroupOp::BitAnd => values.fold(!0, |a, b| a & b),
                    GroupOp::BitOr => values.fold(0, |a, b| a | b),
                    _ => values.fold(0, |a, b| a ^ b),
                }
            }
        }
    )*};
}
integers!(i8 u8 i16 u16 i32 u32 i64 u64);

macro_rules! reals {
    ($($type:ident: $narrow:expr;)*) => {$(
        impl Sample for $type {
            const NAME: &str = stringify!($type);
            const OPS: usize = 4;

            /// Sums and products of these are exact in any order.
            fn sample(random: u64, op: GroupOp) -> Self {
                $narrow(match op {
                    GroupOp::Multiplies => [1.0, -1.0, 2.0, -0.5][(random >> 32) as usize % 4],
                    _ => ((random >> 32) % 2001) as f64 / 4.0 - 250.0,
                })
            }

            fn fold(values: &[Self], op: GroupOp) -> Self {
                let values = values.iter().map(|&value| f64::from(value));
                $narrow(match op {
                    GroupOp::Plus => values.sum(),
                    GroupOp::Multiplies => values.product(),
                    GroupOp::Minimum => values.fold(f64::INFINITY, f64::min),
                    _ => values.fold(f64::NEG_INFINITY, f64::max),
                })
            }
        }
    )*};
}
reals! {
    f16: f16::from_f64;
    f32: |value: f64| value as f32;
    f64: |value: f64| value;
}

fn random(seed: usize) -> u64 {
    let mixed = (seed as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

fn expected<T: Sample>(group: &[T], own: usize, op: GroupOp) -> [T; 8] {
    let from = |place: usize| *group.get(place).unwrap_or(&group[own]);
    [
        from(3),
        from(own * 7 % 11),
        from(own ^ 5),
        from(own + 2),
        from(own.wrapping_sub(3)),
        T::fold(group, op),
        T::fold(&group[..=own], op),
        T::fold(&group[..own], op),
    ]
}

fn computed<T: Sample>(group: Group<'_>, own: T, op: GroupOp) -> [T; 8] {
    [
        group.broadcast(own, 3),
        group.shuffle(own, group.local_id() * 7 % 11),
        group.shuffle_xor(own, 5),
        group.shift_left(own, 2),
        group.shift_right(own, 3),
        group.reduce(own, op),
        group.inclusive_scan(own, op),
        group.exclusive_scan(own, op),
    ]
}

fn kernel(rig: &Rig, name: &str) -> Result<Option<Kernel>> {
    let build = || rig.build("collectives", include_str!("collectives.cl"));
    let kernel = || rig.collectives.get_or_init(build).clone()?.kernel(name);
    (!rig.is_native()).then(kernel).transpose()
}

/// Runs `kernel`, or else `native`, and gives `N` results for each input, and the sub-groups.
fn run<T: Number, const N: usize>(
    rig: &Rig,
    (kernel, extra): (&Option<Kernel>, Option<i32>),
    native: impl Fn(&Item<'_>, T) -> [T; N] + Send + Sync + 'static,
    local: [usize; 2],
    inputs: &[T],
) -> Result<(Vec<T>, SubGroups)> {
    let queue = rig.context.queue()?;
    let input = queue.upload(inputs)?;
    let output = queue.allocate(MemoryKind::Device, N * input.len())?;
    let range = NdRange::new([GROUPS * local[0], local[1]], local);
    let size = local[0] * local[1];
    let (width, run) = if let Some(kernel) = kernel {
        let mut arguments = vec![Arg::from(&input), Arg::from(&output)];
        arguments.extend(extra.map(Arg::from));
        // SAFETY: the memory has room for every work-item.
        unsafe { queue.command().launch(kernel, range, &arguments) }?;
        let width = kernel.sub_group_size(&local)?;
        let filled = kernel.sub_group_count(&local)? == size.div_ceil(width);
        (width, if filled { size } else { local[0] })
    } else {
        let (from, to) = (input.view::<T>()?, output.view::<T>()?);
        queue.command().parallel_for(range, 0, move |item| {
            let place = item.group_id(0) * item.work_group().size() + item.local_linear_id();
            let results = (N * place..).zip(native(item, from.get(place)));
            results.for_each(|(index, result)| to.set(index, result));
            Ok(())
        })?;
        (rig.device.info().sub_group_sizes[0], size)
    };
    assert!(width > 1, "sub-groups have one work-item");
    let starts = (0..size).filter(|own| own % run % width == 0);
    let parts = starts.map(|first| first..first + width.min(run - first % run));
    Ok((queue.to_vec(&output)?, parts.collect()))
}

/// The work-group and the sub-group of `place`, each with the place in it.
fn groups_of<'a, T>(inputs: &'a [T], place: usize, parts: &SubGroups) -> [(&'a [T], usize); 2] {
    let size = inputs.len() / GROUPS;
    let (whole, own) = (&inputs[place / size * size..][..size], place % size);
    let part = parts
        .iter()
        .find(|it| it.contains(&own))
        .expect("it is there");
    [(whole, own), (&whole[part.clone()], own - part.start)]
}

fn of<T: Sample>(rig: &Rig) -> Outcome {
    let kernel = kernel(rig, &format!("all_{}", T::NAME))?;
    for local in SHAPES {
        for (number, &op) in (1..).zip(&OPS[..T::OPS]) {
            let inputs = (0..GROUPS * local[0] * local[1]).map(|seed| T::sample(random(seed), op));
            let inputs: Vec<T> = inputs.collect();
            let native = move |item: &Item<'_>, own| -> [T; 16] {
                let both = [item.work_group(), item.sub_group()].map(|it| computed(it, own, op));
                std::array::from_fn(|index| both[index / 8][index % 8])
            };
            let (results, parts) = run(rig, (&kernel, Some(number)), native, local, &inputs)?;
            for (place, results) in results.chunks(16).enumerate() {
                let wanted =
                    groups_of(&inputs, place, &parts).map(|(it, own)| expected(it, own, op));
                let context = (op, local, place, &parts);
                assert_eq!(results, wanted.as_flattened(), "{context:?}");
            }
        }
    }
    Ok(())
}

fn of_f64(rig: &Rig) -> Outcome {
    rig.need(Aspect::Fp64)?;
    of::<f64>(rig)
}

fn votes_and_places(rig: &Rig) -> Outcome {
    let kernel = kernel(rig, "votes")?;
    for local in SHAPES {
        let size = local[0] * local[1];
        // One work-group says no, one yes, and one has a single yes.
        let inputs = (0..GROUPS * size).map(|at| u32::from(at / size == 1 || at == 3 * size - 2));
        let inputs: Vec<u32> = inputs.collect();
        let native = |item: &Item<'_>, own: u32| {
            let (own, part) = (own != 0, item.sub_group());
            let votes =
                [item.work_group(), part].map(|it| [it.any(own), it.all(own), it.none(own)]);
            let places = [part.id(), part.count(), part.local_id(), part.size()];
            std::array::from_fn::<_, 10, _>(|index| match index {
                0..6 => u32::from(votes[index / 3][index % 3]),
                _ => places[index - 6] as u32,
            })
        };
        let (results, parts) = run(rig, (&kernel, None), native, local, &inputs)?;
        for (place, results) in results.chunks(10).enumerate() {
            let groups = groups_of(&inputs, place, &parts);
            let votes = groups.map(|(it, _)| [it.contains(&1), !it.contains(&0), !it.contains(&1)]);
            let votes = votes.as_flattened().iter().map(|&vote| u32::from(vote));
            let (part, own) = groups[1];
            let id = parts.partition_point(|it| it.end <= place % size);
            let places = [id, parts.len(), own, part.len()];
            let wanted: Vec<_> = votes.chain(places.map(|number| number as u32)).collect();
            assert_eq!(results, wanted, "{local:?}, work-item {place}");
        }
    }
    Ok(())
}
