//! Every duration that the loops, sorts and streams go by, each with what is lost without it.

use std::time::Duration;

/// Work that takes a few times as long as handing it to another thread and getting it back. Less is
/// not divided. Without that, a sort or a loop of a thousand numbers takes twice as long.
pub(super) const WORTH_SHARING: Duration = Duration::from_micros(4);

/// How long a block is expected to take at most, and the time for an item from which blocks are not
/// even tried. Without it, a few costly items in a block leave the other threads idle.
pub(super) const MAX_BLOCK_TIME: Duration = Duration::from_nanos(256);

/// A stream's helper takes no more inputs after this long. Without it, another job in the pool waits
/// until the stream's whole window has drained.
pub(super) const TIME_SLICE: Duration = Duration::from_micros(50);
