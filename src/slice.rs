//! Parallel chunks, windows and sorts, as methods of a slice. The [`prelude`](crate::prelude) has these.

pub use crate::par::slice::{ParallelSlice, ParallelSliceMut};
