//! As `std::sync`. Locks are built on futexes and spin first, as std's are on Linux, and none is ever
//! poisoned.

pub mod atomic;
mod condvar;
mod mutex;
mod once_lock;
mod parker;

pub use condvar::Condvar;
pub use mutex::{Mutex, MutexGuard};
pub use once_lock::OnceLock;
pub use parker::{Parker, Unparker};
