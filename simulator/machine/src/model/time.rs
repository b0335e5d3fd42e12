//! The unit of virtual time. A cache hit takes less than a nanosecond.

use std::time::Duration;

pub(crate) type Picos = u64;

pub(crate) fn picos(duration: Duration) -> Picos {
    (duration.as_nanos() * 1000)
        .try_into()
        .unwrap_or(Picos::MAX)
}

pub(crate) fn duration(picos: Picos) -> Duration {
    Duration::from_nanos(picos / 1000)
}
