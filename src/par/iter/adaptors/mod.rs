//! Parallel iterators that wrap others. Those that only choose or pair up indices are sources.

pub(super) mod chain;
pub(super) mod filter;
pub(super) mod flatten;
pub(super) mod fold;
pub(super) mod map;
pub(super) mod stage;
