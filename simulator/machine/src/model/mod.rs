//! The machine's state, and what each operation does to it. Nothing here switches threads.

mod caches;
mod costs;
mod kernel;
mod machine;
mod profile;
mod time;
mod topology;

pub(crate) use caches::Access;
pub use costs::{Cost, Costs};
pub(crate) use kernel::{State, ThreadId};
pub use machine::Config;
pub(crate) use machine::Machine;
pub(crate) use profile::Site;
pub use profile::{Activity, HotSpot, Profile};
pub(crate) use time::{Picos, duration, picos};
pub use topology::{Location, Topology};
