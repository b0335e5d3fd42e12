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
//! The loops are shorthand for [parallel iterators](crate::iter), whose rules on results, errors,
//! cancellation and panics they share.
//!
//! # Panics
//!
//! If a sort's comparator panics or contradicts itself, the slice still holds each of its elements
//! exactly once, in an unspecified order. As in the standard library, a contradiction may be
//! reported with a panic.

mod engine;
mod items;
pub(crate) mod iter;
mod loops;
mod scan;
mod scratch;
pub(crate) mod slice;
mod sort;
mod stream;
mod timing;

pub use items::{IntoItems, chunks, chunks_mut, enumerate, zip};
pub use loops::{find_first, for_each, map, map_reduce, try_for_each, try_map, try_map_reduce};
pub use scan::scan;
pub use scratch::{for_each_with, map_with};
pub use sort::{
    sort, sort_by, sort_by_cached_key, sort_by_key, sort_unstable, sort_unstable_by,
    sort_unstable_by_key,
};
pub use stream::map_ordered;
