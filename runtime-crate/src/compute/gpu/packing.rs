//! Copies the factors of a product into the layout that its kernel reads best.

use super::contraction::{BATCH_RANK, CHANNELS, Contraction, Factor, Plan};
use super::map::copy;
use super::modules::Arithmetic;
use super::output::Tensor;
use super::recipe::{Job, Recipe, check_size};
use crate::Result;
use crate::tensor::{DataType, TensorDesc};

/// The tiled kernel gains from packing in products of this size, for elements that it uses this often.
const MIN_PRODUCTS: usize = 1 << 28;
const MIN_USES: usize = 256;
/// Larger factors are not worth their scratch memory.
const MAX_ELEMENTS: usize = 1 << 28;

/// A dense layout with the channels innermost, and zeros up to a multiple of `width` of them.
#[derive(Clone, Copy)]
pub(super) struct Packing {
    pub data_type: DataType,
    pub width: usize,
    pub is_matmul: bool,
}

impl Packing {
    /// Makes `tensor` its packed copy, and gives the layout of that copy's memory.
    pub fn apply(
        self,
        job: &Job<'_>,
        recipe: &mut Recipe,
        tensor: &mut Tensor,
    ) -> Result<TensorDesc> {
        // What is broadcast is packed once.
        let repeats =
            (0..BATCH_RANK).filter(|&axis| self.is_matmul && tensor.desc.strides()[axis] == 0);
        let distinct = repeats.fold(tensor.desc, |desc, axis| desc.narrowed(axis, 1));
        let channels = distinct.dims()[CHANNELS];
        let pad = |desc: &TensorDesc| {
            [
                &desc.dims()[..CHANNELS],
                &[channels.next_multiple_of(self.width)],
            ]
            .concat()
        };
        let packed = TensorDesc::new(self.data_type, &pad(&distinct))?;
        check_size("a packed factor", packed.len())?;
        let from = Tensor::new(tensor.slot, distinct);
        let constant = job.is_constant_weights(from.slot);
        let slot = recipe.computed(constant, packed.size_in_bytes(), |recipe, slot| {
            let to = Tensor::new(slot, packed.narrowed(CHANNELS, channels));
            match constant {
                true => job.once(|job| copy(job, recipe, from, to)),
                false => copy(job, recipe, from, to),
            }
        });
        let whole = packed.broadcast_to(&pad(&tensor.desc));
        *tensor = Tensor::new(slot, whole.expect("only sizes of one differ"));
        Ok(packed)
    }
}

/// Packs what the tiled kernel would read slowly and often: element by element, or through a
/// conversion that a general kernel has to look up.
pub(super) fn pack_for_tiles(
    job: &Job<'_>,
    recipe: &mut Recipe,
    contraction: &mut Contraction,
    specialized: bool,
) -> Result<()> {
    let plan = contraction.plan(job);
    let Plan {
        m, n, k, channels, ..
    } = plan;
    let factors = [&contraction.a, &contraction.b].map(|factor| factor.desc);
    if job.varies
        || contraction.has_small_weights
        || factors
            .iter()
            .any(|desc| !(1..=MAX_ELEMENTS).contains(&desc.len()))
    {
        return Ok(());
    }
    let widens = !specialized
        && contraction.arithmetic() == Arithmetic::Float
        && factors[0].data_type() != DataType::F32;
    let pays = [n * (k / channels), m].map(|uses| {
        let pays = plan.products() >= MIN_PRODUCTS && uses >= MIN_USES;
        job.settings.tuned("pack", pays.into()) == 1
    });
    let is_slow = |factor: &Factor| widens || !factor.vector;
    let wanted = if channels.is_multiple_of(4) {
        [pays[0] && is_slow(&plan.a), pays[1] && is_slow(&plan.b)]
    } else {
        // Both get the zeros, whose products must stay zero.
        [pays == [true; 2] && channels >= 3 && contraction.zero_points.contains(&0); 2]
    };
    let is_matmul = contraction.window.is_none();
    for (tensor, wanted) in [&mut contraction.a, &mut contraction.b]
        .into_iter()
        .zip(wanted)
    {
        let data_type = if widens {
            DataType::F32
        } else {
            tensor.desc.data_type()
        };
        if wanted {
            Packing {
                data_type,
                width: 4,
                is_matmul,
            }
            .apply(job, recipe, tensor)?;
        }
    }
    Ok(())
}
