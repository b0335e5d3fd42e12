//! Parallel iterators, with rayon's names and meanings.
//!
//! ```
//! use forkweave::prelude::*;
//!
//! let words = vec!["fork", "and", "join"];
//! let long: Vec<_> = words.par_iter().filter(|word| word.len() > 3).collect();
//! assert_eq!(long, [&"fork", &"join"]);
//! ```
//!
//! A chain runs in the pool that it is consumed in, and otherwise in the global one. It takes no grain
//! size: a loop is divided when a worker comes free, wherever it has got to. Chains may be nested, and
//! consumed while holding a lock.
//!
//! # Sources
//!
//! | From | Write |
//! |---|---|
//! | a range of integers or characters | `into_par_iter` |
//! | a slice, an array, a standard collection, an `Option` or a `Result` | `par_iter`, `par_iter_mut`, `into_par_iter` |
//! | a tuple of up to six sequences, to be zipped | `into_par_iter` |
//! | parts of a slice | [`par_chunks`, `par_windows`](crate::slice) |
//! | a string | [`par_chars`, `par_lines`, `par_split_whitespace`](crate::str::ParallelString) |
//! | an ordinary iterator | [`par_bridge`](ParallelBridge) |
//! | a type of your own | [`Splittable`] |
//!
//! # Repeatable results
//!
//! `sum`, `product`, the `reduce` methods and [`par::scan`](crate::par::scan) group their operands by
//! the length of the source and the type of the operands. So they give the same result on every run and
//! with any number of threads, to the last bit of a float. It may differ from that of a sequential sum.
//!
//! Only these depend on timing: the `_any` searches, the accumulators of `fold`, the scratch state of
//! the `_init` and `_with` methods, and the order of the items after `par_bridge`.
//!
//! # Errors and panics
//!
//! A `try_` method, or collecting into a `Result` or an `Option`, gives the failure that a sequential
//! loop would: that of the earliest item. Items before it all run. No more start after it, and later
//! ones that are running see [`checkpoint`](crate::checkpoint) fail.
//!
//! Other loops do all their work even in a cancelled task, so a partial result never looks complete. To
//! make a loop cancellable, use a fallible form and call `checkpoint()?` in its body.
//!
//! The inner sequences of a `flat_map` are loops of their own, and one that has started runs to its end.
//!
//! A panic stops a loop, and reaches the caller once the running items have ended. However a loop ends,
//! each item that it owns and each result that it has made is dropped once.

pub use crate::par::iter::indexed::IndexedParallelIterator;
pub use crate::par::iter::inputs::bridge::ParallelBridge;
pub use crate::par::iter::inputs::by_reference::{
    IntoParallelRefIterator, IntoParallelRefMutIterator, ParallelDrainRange,
};
pub use crate::par::iter::inputs::splittable::{Splittable, from_splittable};
pub use crate::par::iter::parallel::{
    FromParallelIterator, IntoParallelIterator, ParallelExtend, ParallelIterator,
};
