//! Concurrent containers, generic in their items.
//!
//! | Container | Holds | Because |
//! |---|---|---|
//! | [`ChaseLev`] | a thread's spawned tasks | stealing one takes no lock |
//! | [`TheDeque`] | a level's scope jobs and forks | a thief can inspect them first, and the owner can take back any |
//! | [`Fifo`] | tasks from outside | they start in order |

mod chase_lev;
mod fifo;
#[cfg(forkweave_loom)]
mod model;
mod the_deque;

pub(crate) use chase_lev::{ChaseLev, ChaseLevStealer, batch_size, free_outgrown_buffers};
pub(crate) use fifo::Fifo;
pub(crate) use the_deque::{Item, NOWHERE, Position, TheDeque, TheStealer};
