//! Parallel iterators. [`crate::iter`] has the user's view of them.
//!
//! A chain is a *source* of items, any number of *adaptors*, and a *consumer*. Each adaptor wraps the
//! consumer, so the chain becomes one loop over the source's indices. The engine gives that loop
//! batches of indices, and the standard library's iterators do the rest.
//!
//! Each line imports only from those above it:
//!
//! | Files | Hold |
//! |---|---|
//! | `consumer`, `mapper`, `fallible`, `inlined` | small traits and helpers that the others share |
//! | `source`, `storage` | sequences whose items are taken by index; most of the `unsafe` code |
//! | `drive` | the hidden traits that each parallel iterator implements |
//! | `consumers/` | reductions, searches and collecting |
//! | `adaptors/` | `map`, `filter`, `flatten`, `fold` and `chain` |
//! | `parallel`, `indexed` | the public traits and their methods |
//! | `inputs/`, `outputs` | what can become a parallel iterator, and what one can be collected into |

mod adaptors;
mod consumer;
pub(super) mod consumers;
pub(super) mod drive;
mod fallible;
pub(crate) mod indexed;
mod inlined;
pub(crate) mod inputs;
pub(super) mod mapper;
mod outputs;
pub(crate) mod parallel;
pub(super) mod source;
pub(super) mod storage;
