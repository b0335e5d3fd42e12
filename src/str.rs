//! Parallel iterators over a string. The [`prelude`](crate::prelude) has these.

pub use crate::par::iter::inputs::text::ParallelString;
