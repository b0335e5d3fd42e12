//! A point in time that may be "never".

use std::time::Duration;

use super::Instant;

/// When to give up waiting. Earlier deadlines compare as less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Deadline {
    At(Instant),
    Never,
}

impl Deadline {
    /// A timeout too long for the clock means never.
    pub(crate) fn after(timeout: Duration) -> Self {
        Self::since(Instant::now(), timeout)
    }

    pub(crate) fn since(start: Instant, timeout: Duration) -> Self {
        start.checked_add(timeout).map_or(Self::Never, Self::At)
    }

    pub(crate) fn instant(self) -> Option<Instant> {
        match self {
            Self::At(instant) => Some(instant),
            Self::Never => None,
        }
    }

    /// The time left, which is `None` for never.
    pub(crate) fn remaining(self) -> Option<Duration> {
        match self {
            Self::At(instant) => Some(instant.saturating_duration_since(Instant::now())),
            Self::Never => None,
        }
    }

    #[inline]
    pub(crate) fn has_passed(self) -> bool {
        matches!(self, Self::At(instant) if Instant::now() >= instant)
    }
}
