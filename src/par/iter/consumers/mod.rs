//! The consumers that end a chain.

pub(crate) mod collect;
pub(crate) mod for_each;
mod in_place;
pub(crate) mod reduce;
pub(crate) mod search;
mod sink;
pub(crate) mod until_failure;
