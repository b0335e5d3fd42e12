//! A simulated multiprocessor, with std's interface to threads, atomics, locks and time.
//!
//! [`run`] executes a program's threads as coroutines on the calling thread. Each has a virtual clock,
//! which advances by the [`Costs`] of what it does, and the thread whose clock is earliest runs next.
//! So a run is one sequentially consistent interleaving, which the [`Config`] alone decides.
//!
//! `model` keeps the state and the accounts, `engine` switches between threads, and the other modules
//! are what a program calls.

pub mod cell;
mod engine;
mod heap;
pub mod hint;
mod local;
mod model;
pub mod os;
pub mod sync;
#[cfg(test)]
mod tests;
pub mod thread;
pub mod time;

pub use engine::{Failure, measure, run, work};
pub use heap::Heap;
pub use local::LocalKey;
pub use model::{Activity, Config, Cost, Costs, HotSpot, Location, Profile, Topology};
