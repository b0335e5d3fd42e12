//! Scopes, whose jobs may borrow.

mod fifo;
mod lifo;

pub use fifo::{ScopeFifo, in_place_scope_fifo, scope_fifo};
pub use lifo::{Scope, in_place_scope, scope};
