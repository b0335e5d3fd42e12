//! What can become a parallel iterator.

pub(crate) mod bridge;
pub(crate) mod by_reference;
mod collections;
mod option;
mod range;
pub(crate) mod splittable;
pub(crate) mod text;
