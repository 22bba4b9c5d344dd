use std::ops::Index;

use super::Arg;

/// Something for each operand of an operation.
#[derive(Clone, Debug)]
pub(crate) struct Operands<T>(pub Vec<(Arg, T)>);

impl<T> Operands<T> {
    pub fn get(&self, arg: Arg) -> Option<&T> {
        self.0
            .iter()
            .find(|entry| entry.0 == arg)
            .map(|entry| &entry.1)
    }
}

impl<T> Index<Arg> for Operands<T> {
    type Output = T;

    fn index(&self, arg: Arg) -> &T {
        self.get(arg)
            .unwrap_or_else(|| panic!("the operand {arg} was not passed on"))
    }
}
