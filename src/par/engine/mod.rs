//! The one engine behind every parallel loop.
//!
//! A loop runs over the indices `0..len`. The engine hands each index to one thread, and knows
//! nothing of items or results, which it reaches through the [`Part`] trait. So it is compiled once,
//! and a call site adds little more than its sequential loop.
//!
//! | Word | Meaning |
//! |---|---|
//! | part | consecutive indices, and the result of their items so far |
//! | group | indices whose items a reduction folds from left to right; see [`Grouping`] |
//! | cursor | one thread's way through a range, until it ends or another thread wants a share |
//! | batch | indices that a cursor gives to the sequential loop in one call |
//! | block | indices of a batch that are claimed at once, and can then not be stolen |
//! | site | the compiled code of one loop, by which its speed is remembered |

mod batch_sizer;
mod control;
mod cursor;
mod divide;
mod policy;
mod profile;

pub(super) use cursor::{Cursor, Part, Start};
pub(super) use divide::run;
pub(super) use policy::{Grouping, Policy, Stop};
