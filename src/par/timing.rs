//! Every duration that the loops, sorts and streams go by.

use std::time::Duration;

/// Work that takes a few times as long as handing it to another thread and getting it back.
pub(super) const WORTH_SHARING: Duration = Duration::from_micros(4);

/// About what it costs a thread outside a pool to offer it a loop that no worker then takes.
pub(super) const OFFERING_COST: Duration = Duration::from_nanos(200);

/// How long a block of more than the shortest length is expected to take at most.
pub(super) const MAX_BLOCK_TIME: Duration = Duration::from_nanos(256);

/// A stream's helper takes no more inputs after this long, so that an endless stream lets other jobs
/// run.
pub(super) const TIME_SLICE: Duration = Duration::from_micros(50);

/// A stream's helper also stops after an item this short, as it would only be contending with the
/// reader.
pub(super) const TRIVIAL_ITEM: Duration = Duration::from_nanos(200);
