//! Telling the user when the queue is filling up, and when it has recovered.

use crate::error::BuildError;

/// What [`on_backlog`](crate::executor::ExecutorBuilder::on_backlog) is told. The two alternate.
///
/// ```
/// use forkweave::executor::{Backlog, Executor};
///
/// let pool = Executor::builder()
///     .queue_capacity(100)
///     .on_backlog(|event| match event {
///         Backlog::High { depth } => eprintln!("falling behind: {depth} tasks wait"),
///         Backlog::Cleared { .. } => eprintln!("caught up"),
///     })
///     .build()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backlog {
    /// The queue's depth has risen to the high threshold.
    High {
        /// The depth at that moment.
        depth: usize,
    },
    /// The queue's depth has fallen to the low threshold.
    Cleared {
        /// The depth at that moment.
        depth: usize,
    },
}

/// A pair of thresholds with hysteresis, whose events are delivered one at a time and in order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BacklogMonitor {
    high: usize,
    low: usize,
    is_raised: bool,
    /// The depth at the latest crossing.
    depth: usize,
    /// What the callback last heard.
    reported_raised: bool,
    is_reporting: bool,
}

impl BacklogMonitor {
    /// The monitor that a builder's settings call for, if any.
    pub fn from_settings(
        has_callback: bool,
        thresholds: Option<(usize, usize)>,
        capacity: Option<usize>,
    ) -> Result<Option<Self>, BuildError> {
        let invalid = |reason: String| {
            Err(BuildError::invalid(
                "backlog_thresholds",
                thresholds,
                reason,
            ))
        };
        let (high, low) = match (has_callback, thresholds, capacity) {
            (false, None, _) => return Ok(None),
            (false, Some(_), _) => return invalid("there is no on_backlog to call".into()),
            (true, _, Some(0)) => {
                return invalid("on_backlog needs a queue_capacity above 0".into());
            }
            (true, None, None) => {
                return invalid("on_backlog with an unbounded_queue needs them".into());
            }
            (true, Some(thresholds), _) => thresholds,
            (true, None, Some(capacity)) => {
                let high = capacity - capacity / 5;
                (high, high / 2)
            }
        };
        match capacity {
            _ if low >= high => invalid("the high one must be above the low one".into()),
            Some(capacity) if high > capacity => {
                invalid(format!("the high one is above queue_capacity = {capacity}"))
            }
            _ => Ok(Some(Self::new(high, low))),
        }
    }

    fn new(high: usize, low: usize) -> Self {
        Self {
            high,
            low,
            is_raised: false,
            depth: 0,
            reported_raised: false,
            is_reporting: false,
        }
    }

    /// The depth up to which the queue may grow with nothing to report.
    pub fn quiet_up_to(&self) -> usize {
        if self.is_raised {
            usize::MAX
        } else {
            self.high - 1
        }
    }

    /// Whether a threshold may have been crossed, given only that the depth is `at_most`.
    pub fn needs_exact_depth(&self, at_most: usize) -> bool {
        self.is_raised || at_most >= self.high
    }

    /// Gives an event that the caller must deliver, and then confirm with `reported`.
    pub fn observe(&mut self, depth: usize) -> Option<Backlog> {
        let crosses = if self.is_raised {
            depth <= self.low
        } else {
            depth >= self.high
        };
        if crosses {
            (self.is_raised, self.depth) = (!self.is_raised, depth);
        }
        if self.is_reporting || self.reported_raised == self.is_raised {
            return None;
        }
        (self.is_reporting, self.reported_raised) = (true, self.is_raised);
        let depth = self.depth;
        Some(if self.is_raised {
            Backlog::High { depth }
        } else {
            Backlog::Cleared { depth }
        })
    }

    pub fn reported(&mut self) {
        self.is_reporting = false;
    }
}
