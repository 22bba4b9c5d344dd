//! Plans as kernels read them: structs that hold nothing but `int`.

use crate::tensor::DataType;

/// A value that is a run of `int` in a kernel.
pub(super) trait Words {
    fn write(&self, words: &mut Vec<i32>);

    fn words(&self) -> Vec<i32> {
        let mut words = Vec::new();
        self.write(&mut words);
        words
    }
}

macro_rules! one_word {
    ($($type:ty: $convert:expr;)+) => {$(
        impl Words for $type {
            fn write(&self, words: &mut Vec<i32>) {
                words.push($convert(*self));
            }
        }
    )+};
}

one_word! {
    i32: i32::from;
    bool: i32::from;
    f32: |x: f32| x.to_bits() as i32;
    // Only the stride of an axis that is never stepped along can be too large.
    usize: |x: usize| i32::try_from(x).unwrap_or(0);
    Option<DataType>: |x: Option<DataType>| x.map_or(0, |x| x as i32);
}

impl<T: Words, const N: usize> Words for [T; N] {
    fn write(&self, words: &mut Vec<i32>) {
        self.iter().for_each(|item| item.write(words));
    }
}

/// Declares the mirror of a struct in the kernels, which say what its fields mean.
macro_rules! mirror {
    ($(#[$meta:meta])* $name:ident { $($field:ident: $type:ty),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Default)]
        pub(in crate::compute::gpu) struct $name {
            $(pub $field: $type),+
        }

        impl super::words::Words for $name {
            fn write(&self, words: &mut Vec<i32>) {
                $(super::words::Words::write(&self.$field, words);)+
            }
        }
    };
}
pub(super) use mirror;
