//! Cooperative cancellation: which requests to stop the running code is subject to.
//!
//! Code runs inside a chain of *scopes*, one for each token, task or `try_` call around it, and is
//! cancelled if any of them is, as far out as the nearest *shield*. The chain has two forms:
//!
//! - [`CancelScope`]s lie on the stacks of the threads that entered them. Work that borrows, such
//!   as a half of a `join`, only points at the chain, so a fork pays nothing.
//! - An [`OwnedCancelScope`] is a copy on the heap, made of [`node`]s, for work that may outlive
//!   those stacks. Nodes can also cache their answer, which keeps a check cheap at any depth.

mod checkpoint;
mod group;
mod group_state;
mod node;
mod owned;
mod scope;
mod source;
#[cfg(all(test, not(forkweave_loom)))]
mod tests;
mod token;

pub use checkpoint::{cancel_reason, checkpoint, shielded};
pub(crate) use group::CancelGroup;
pub(crate) use owned::OwnedCancelScope;
pub(crate) use scope::CancelScope;
pub use token::CancelToken;
