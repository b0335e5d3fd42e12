//! Whether a loop has lately been so short that it should not even be offered to other threads.
//!
//! Offering a loop means entering a pool and perhaps waking a worker, which takes longer than a short
//! loop does. But a loop that is not offered runs on one thread even if its items have become costly.
//! So a site has to earn that trust with a row of short runs, and is then still timed now and then.
//!
//! An interrupt looks like a long run, so one is not enough to end the trust. The site keeps an account
//! of the offers that it has saved, and pays for long runs from that. If it cannot, it is offered again
//! until the debt is paid. So not offering never loses much more time than it has saved.

use std::time::Duration;

use crate::par::timing::{OFFERING_COST, WORTH_SHARING};

/// How many runs in a row must be short. After that, one run in this many is timed.
const CHECKS: u32 = 16;

/// The most saved offers that count, which is some milliseconds' worth.
const MAX_CREDIT: u32 = 1 << 16;

/// How to run a loop.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Plan {
    pub(super) is_unshared: bool,
    /// Whether its time is wanted for [`History::note_run`].
    pub(super) is_timed: bool,
}

pub(super) struct History {
    /// How many more runs are offered whatever their length. The last [`CHECKS`] are timed.
    probation: u32,
    /// The most items that a run has had, of those timed since the probation began.
    short_len: usize,
    /// How many unshared runs there are until one is timed.
    until_check: u32,
    /// How many offers have been saved, less the worth of the long runs.
    credit: u32,
}

impl History {
    pub(super) const NEW: Self = Self {
        probation: CHECKS,
        short_len: 0,
        until_check: 0,
        credit: 0,
    };

    #[inline]
    pub(super) fn plan(&mut self, len: usize) -> Plan {
        let is_unshared = self.probation == 0 && len <= self.short_len;
        let is_timed = if is_unshared {
            self.credit = MAX_CREDIT.min(self.credit + 1);
            self.until_check = self.until_check.checked_sub(1).unwrap_or(CHECKS - 1);
            self.until_check == CHECKS - 1
        } else if self.probation > CHECKS {
            self.probation -= 1;
            false
        } else {
            true
        };
        Plan {
            is_unshared,
            is_timed,
        }
    }

    /// Notes the time of a run that `plan` asked to be timed.
    pub(super) fn note_run(&mut self, plan: Plan, len: usize, time: Duration) {
        if time <= WORTH_SHARING {
            self.probation = self.probation.saturating_sub(1);
            self.short_len = self.short_len.max(len);
        } else if plan.is_unshared {
            // It stands for the runs that were not timed too.
            self.charge(time * CHECKS);
        } else if self.probation > 0 {
            self.charge(time);
        }
    }

    /// Pays for time in which a loop should have been shared.
    pub(super) fn charge(&mut self, time: Duration) {
        let offers = time.div_duration_f32(OFFERING_COST) as u32;
        match self.credit.checked_sub(offers) {
            Some(credit) => self.credit = credit,
            None => {
                *self = Self {
                    probation: CHECKS.max(offers - self.credit),
                    ..Self::NEW
                };
            }
        }
    }
}

#[cfg(all(test, not(forkweave_loom)))]
mod tests {
    use super::*;

    const SHORT: Duration = Duration::from_micros(1);
    const LONG: Duration = Duration::from_millis(1);

    /// Returns how many of `count` runs were unshared.
    fn run(history: &mut History, count: usize, len: usize, time: Duration) -> usize {
        let is_unshared = |_: &usize| {
            let plan = history.plan(len);
            if plan.is_timed {
                history.note_run(plan, len, time);
            }
            plan.is_unshared
        };
        (0..count).filter(is_unshared).count()
    }

    #[test]
    fn only_a_row_of_short_runs_earns_trust_and_only_for_their_length() {
        let mut history = History::NEW;
        assert_eq!(run(&mut history, 16, 1_000, SHORT), 0);
        assert_eq!(run(&mut history, 100, 1_000, SHORT), 100);
        assert_eq!(run(&mut history, 100, 1_001, LONG), 0);
    }

    #[test]
    fn an_interrupt_is_paid_for_by_earlier_savings() {
        let mut history = History::NEW;
        run(&mut history, 10_000, 1_000, SHORT);
        run(&mut history, 16, 1_000, Duration::from_micros(50));
        assert_eq!(run(&mut history, 100, 1_000, SHORT), 100);
    }

    #[test]
    fn long_runs_are_soon_noticed_and_long_remembered() {
        let mut history = History::NEW;
        run(&mut history, 100, 1_000, SHORT);
        assert!(run(&mut history, 100, 1_000, LONG) <= 16);
        assert_eq!(run(&mut history, 50_000, 1_000, SHORT), 0);
        assert!(run(&mut history, 50_000, 1_000, SHORT) > 0);
    }
}
