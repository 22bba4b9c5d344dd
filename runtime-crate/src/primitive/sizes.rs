//! A primitive with variables, at the sizes of one execution.

use std::sync::{Arc, Mutex};

use super::Primitive;
use super::binding::Slot;
use crate::compute::plan::Request;
use crate::hal::sync::lock;
use crate::op::{Op, Operands, size_of_variable};
use crate::{Result, compute};

/// Planning a size again is quick, so few are remembered.
const MAX_RECENT: usize = 8;

pub(super) struct Variants {
    names: Vec<char>,
    /// The operation, with the layouts that its constants were given.
    template: Op,
    /// The latest comes last.
    recent: Mutex<Vec<(Vec<usize>, Arc<Primitive>)>>,
}

impl Variants {
    pub fn new(names: Vec<char>, template: Op) -> Self {
        Self {
            names,
            template,
            recent: Mutex::default(),
        }
    }
}

impl Primitive {
    /// The primitive with a size for each of its [variables](Op::variables). Other letters are
    /// ignored, so one list can serve a whole model.
    ///
    /// This is meant for every execution: all sizes share the constants and the kernels, so
    /// nothing is packed or compiled.
    ///
    /// ```
    /// # #[cfg(any(feature = "seq", feature = "tbb"))] {
    /// use primula::op::{Arg, Op};
    /// use primula::{Device, Primitive, Queue};
    ///
    /// let queue = Queue::new(&Device::cpu()?)?;
    /// let op: Op = "matmul src=f32:Mx2 weights=s8:2x1".parse()?;
    /// let weights = queue.upload(&[1_i8, 10])?;
    /// let layer = Primitive::with_constants(&queue, op, &[(Arg::Weights, &weights)])?;
    ///
    /// let (src, dst) = (queue.upload(&[1.0_f32, 2.0, 3.0, 4.0])?, queue.upload(&[0.0_f32; 2])?);
    /// let operands = [(Arg::SRC, &src), (Arg::Dst, &dst)];
    /// layer.with_sizes(&[('M', 2)])?.execute(&queue, &operands, &[])?;
    /// assert_eq!(queue.to_vec::<f32>(&dst)?, [21.0, 43.0]);
    /// # }
    /// # Ok::<(), primula::Error>(())
    /// ```
    ///
    /// # Errors
    /// When a variable has no size, or the operation is invalid at these.
    pub fn with_sizes(&self, sizes: &[(char, usize)]) -> Result<Self> {
        self.at_sizes(sizes, |sized| Ok(sized.clone()))
    }

    /// Lends `work` the result of [`Self::with_sizes`].
    pub(crate) fn at_sizes<T>(
        &self,
        sizes: &[(char, usize)],
        work: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let Some(variants) = &self.variants else {
            return work(self);
        };
        let own = variants
            .names
            .iter()
            .map(|&name| size_of_variable(name, sizes));
        let own = own.collect::<Result<Vec<_>>>()?;
        let mut recent = lock(&variants.recent);
        if let Some(place) = recent.iter().rposition(|it| it.0 == own) {
            let sized = recent[place].1.clone();
            recent[place..].rotate_left(1);
            drop(recent);
            return work(&sized);
        }
        drop(recent);
        let sized = Arc::new(self.plan_for(&variants.template, sizes)?);
        let mut recent = lock(&variants.recent);
        let oldest = (recent.len() >= MAX_RECENT).then(|| recent.remove(0));
        recent.push((own, sized.clone()));
        drop((recent, oldest));
        work(&sized)
    }

    fn plan_for(&self, template: &Op, sizes: &[(char, usize)]) -> Result<Self> {
        let op = self.op.with_sizes(sizes)?;
        op.validate()?;
        self.context.require_home()?;
        let request = Request {
            op: &template.with_sizes(sizes)?,
            context: &self.context,
            constants: &Operands(Vec::new()),
            single_use: false,
            template: Some(template),
        };
        let has_work = op.outputs().iter().any(|it| !it.1.is_empty());
        let (implementation, plan) = match self.plan.as_ref().filter(|_| has_work) {
            None => ("empty", None),
            Some(first) => {
                let chosen = first.resized(&request, self.implementation);
                let (name, plan) = chosen.unwrap_or_else(|| compute::choose(&request))?;
                (name, Some(plan))
            }
        };
        let named = op
            .signature()
            .into_iter()
            .filter(|it| self.operand_bytes(it.arg).is_some());
        Ok(Self {
            context: self.context.clone(),
            implementation,
            plan,
            slots: named.map(Slot::new).collect(),
            constants: self.constants.clone(),
            variants: None,
            op,
        })
    }

    pub(super) fn require_sizes(&self) -> Result<()> {
        let mut names = self.variants.iter().flat_map(|it| &it.names);
        names.try_for_each(|&name| size_of_variable(name, &[]).map(drop))
    }
}
