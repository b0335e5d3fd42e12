//! Parallel sorts and loops.
//!
//! ```
//! use forkweave::par;
//!
//! let mut squares = par::map(0..1000, |i| i * i % 101);
//! par::sort_unstable(&mut squares);
//! assert_eq!(par::map_reduce(&squares, || 0, |&n| n, usize::max), 100);
//! ```
//!
//! Every function runs in the pool that it is called in, and otherwise in the global one. None
//! takes a grain size: a loop is divided when a worker comes free, wherever it has got to.
//! Calls may be nested, and made while holding a lock. [`IntoItems`] lists what a loop can
//! run over.
//!
//! # Errors and cancellation
//!
//! A `try_` loop stops at the first `Err` to occur, which need not be the one with the lowest
//! index, and returns it. No more items start, and those that are running see
//! [`checkpoint`](crate::checkpoint) fail.
//!
//! The other functions do all their work even in a cancelled task, so a partial result never looks
//! complete. To make a loop cancellable, use its `try_` form and call `checkpoint()?` in the body.
//!
//! # Panics
//!
//! A panic in a loop stops it, and reaches the caller once the running items have ended. Results
//! that were already made are dropped.
//!
//! If a sort's comparator panics or contradicts itself, the slice still holds each of its elements
//! exactly once, in an unspecified order. As in the standard library, a contradiction may be
//! reported with a panic.

mod batch;
mod collect;
mod control;
mod cursor;
mod divide;
mod find;
mod items;
mod loops;
mod map;
mod profile;
mod scan;
mod scratch;
mod sort;
mod stream;
mod timing;

pub use find::find_first;
pub use items::{IntoItems, chunks, chunks_mut, enumerate, zip};
pub use loops::{for_each, map_reduce, try_for_each, try_map_reduce};
pub use map::{map, try_map};
pub use scan::scan;
pub use scratch::{for_each_with, map_with};
pub use sort::{
    sort, sort_by, sort_by_cached_key, sort_by_key, sort_unstable, sort_unstable_by,
    sort_unstable_by_key,
};
pub use stream::map_ordered;
