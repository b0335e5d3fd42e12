//! The traits that give `par_iter` and its relatives to the standard types. They have rayon's names, so
//! this import can replace `rayon::prelude::*`. See [`iter`](crate::iter).
//!
//! ```
//! use forkweave::prelude::*;
//!
//! assert_eq!((1..=4).into_par_iter().map(|n| n * n).sum::<u32>(), 30);
//! ```

pub use crate::iter::{
    FromParallelIterator, IndexedParallelIterator, IntoParallelIterator, IntoParallelRefIterator,
    IntoParallelRefMutIterator, ParallelBridge, ParallelDrainRange, ParallelExtend,
    ParallelIterator,
};
pub use crate::slice::{ParallelSlice, ParallelSliceMut};
pub use crate::str::ParallelString;
