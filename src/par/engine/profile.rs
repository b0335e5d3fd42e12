//! What each thread has learnt about the speed of each loop.
//!
//! Whether a body gains from running in blocks depends on how it was compiled, so it is measured. A
//! *trial* times a few hundred items at each of three block lengths, and its outcome serves later runs
//! of the same code until the next. Blocks are used only while they are clearly faster, and a trial
//! that an interrupt has spoilt moves their length by one step at most.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use crate::par::timing::{MAX_BLOCK_TIME, WORTH_SHARING};
use crate::sync::{Instant, const_thread_local};

/// In a shorter range, every item is claimed singly.
pub(super) const MIN_BLOCKED_LEN: usize = 128;

/// Long enough to hide the cost of a claim.
pub(super) const SHORT_BLOCK_LEN: usize = 16;

/// Without optimisation every cheap loop gains from longer blocks, whether or not it can stall.
const MAX_BLOCK_LEN: usize = if cfg!(debug_assertions) {
    SHORT_BLOCK_LEN
} else {
    4096
};

/// The steps between block lengths. All but the last are timed.
const BLOCK_LENS: [usize; 4] = [1, SHORT_BLOCK_LEN, 4 * SHORT_BLOCK_LEN, usize::MAX];
const TIMED: usize = BLOCK_LENS.len() - 1;

/// How many items each length is timed on.
const SAMPLE_LEN: usize = 512;

/// A loop that is this many times as fast in blocks has been vectorised, or is as cheap as one that has.
const VECTORISED_GAIN: u32 = 2;

/// The number of items between two trials, which grows from the one to the other.
const FIRST_INTERVAL: usize = 1 << 12;
const LAST_INTERVAL: usize = 1 << 22;

const_thread_local! {
    static PROFILES: RefCell<BTreeMap<Site, SiteProfile>> = RefCell::new(BTreeMap::new());
}

/// Identifies the compiled code of a loop.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Site(usize);

impl Site {
    pub(super) fn new(code_address: usize) -> Self {
        Self(code_address)
    }

    /// The same loop where it stores operands and does not fold them, which takes a different time.
    pub(super) fn mid_group(self) -> Self {
        Self(self.0 + 1)
    }

    /// Calls `f` with this thread's profile of the site. Gives the default if the thread is exiting.
    pub(super) fn with_profile<R: Default>(self, f: impl FnOnce(&mut SiteProfile) -> R) -> R {
        let with = |profiles: &RefCell<BTreeMap<_, _>>| {
            f(profiles
                .borrow_mut()
                .entry(self)
                .or_insert(SiteProfile::NEW))
        };
        PROFILES.try_with(with).unwrap_or_default()
    }

    /// How many items are believed to take as long as sharing them would.
    pub(super) fn min_shared_len(self) -> usize {
        self.with_profile(|profile| profile.min_shared_len)
    }

    /// Runs what is left of a range that has just been divided. If that is too short for a trial, this
    /// is the only way to learn that dividing it was a waste.
    #[inline]
    pub(super) fn time_if_short(self, len: usize, run: impl FnOnce()) {
        let began = (len < MIN_BLOCKED_LEN).then(Instant::now);
        run();
        if let Some(time) = began.map(|began| began.elapsed()) {
            self.with_profile(|profile| profile.note_short_run(len, time));
        }
    }
}

/// How to run a loop's next items.
pub(super) struct Advice {
    pub(super) len: usize,
    pub(super) block_len: usize,
    /// Whether their time is wanted for [`SiteProfile::add_sample`].
    pub(super) is_sample: bool,
}

pub(super) struct SiteProfile {
    /// Indexes [`BLOCK_LENS`].
    step: usize,
    /// How many items take [`MAX_BLOCK_TIME`].
    longest_block: usize,
    /// How many items take less time than sharing them would.
    min_shared_len: usize,
    /// The step that is being timed, during a trial.
    sampling: Option<usize>,
    times: [Duration; TIMED],
    /// How many items remain of the sample, or until the next trial.
    remaining: usize,
    interval: usize,
}

impl SiteProfile {
    const NEW: Self = Self {
        step: 0,
        longest_block: 1,
        min_shared_len: 0,
        sampling: None,
        times: [Duration::ZERO; TIMED],
        remaining: 0,
        interval: FIRST_INTERVAL,
    };

    /// Covers `available` items at most. A sample may be spread over several short loops.
    pub(super) fn advise(&mut self, available: usize) -> Advice {
        if self.remaining == 0 {
            self.times = Self::NEW.times;
            (self.sampling, self.remaining) = (Some(0), SAMPLE_LEN);
        }
        let len = available.min(self.remaining);
        let block_len = match self.sampling {
            Some(step) => BLOCK_LENS[step],
            None => {
                self.remaining -= len;
                BLOCK_LENS[self.step].min(self.longest_block)
            }
        };
        Advice {
            len,
            block_len: block_len.min(MAX_BLOCK_LEN),
            is_sample: self.sampling.is_some(),
        }
    }

    pub(super) fn add_sample(&mut self, len: usize, time: Duration) {
        // A loop that runs inside itself may have ended the trial meanwhile.
        let Some(step) = self.sampling else { return };
        self.times[step] += time;
        self.remaining = self.remaining.saturating_sub(len);
        if self.times[0] >= MAX_BLOCK_TIME * SAMPLE_LEN as u32 {
            (self.step, self.min_shared_len) = (0, 0);
            self.begin_interval();
        } else if self.remaining == 0 && step + 1 < TIMED {
            (self.sampling, self.remaining) = (Some(step + 1), SAMPLE_LEN);
        } else if self.remaining == 0 {
            self.conclude();
            self.begin_interval();
        }
    }

    fn note_short_run(&mut self, len: usize, time: Duration) {
        if self.min_shared_len < MIN_BLOCKED_LEN {
            self.min_shared_len = items_in(WORTH_SHARING, len, time).min(MIN_BLOCKED_LEN);
        }
    }

    /// Makes the next request for work succeed, however few items are left.
    pub(super) fn forget_speed(&mut self) {
        self.min_shared_len = 0;
    }

    /// Notes that some items took far longer than they were timed at, and so shortens the blocks.
    pub(super) fn note_stall(&mut self) {
        if self.step > 1 {
            (self.step, self.interval) = (1, FIRST_INTERVAL);
            self.begin_interval();
        }
    }

    fn conclude(&mut self) {
        let [singly, short, longer] = self.times;
        // By at least one part in `parts`.
        let beats = |time: Duration, other: Duration, parts| time * parts < other * (parts - 1);
        let best = if longer * VECTORISED_GAIN < singly && longer <= 2 * short {
            3
        } else if beats(longer, singly.min(short), 7) {
            2
        } else {
            usize::from(beats(short, singly, 7))
        };
        self.step = best.clamp(self.step.saturating_sub(1), self.step + 1);

        let fastest = singly.min(short).min(longer);
        let longest_block = items_in(MAX_BLOCK_TIME, SAMPLE_LEN, fastest);
        self.longest_block = longest_block.max(SHORT_BLOCK_LEN).next_power_of_two();
        self.min_shared_len = items_in(WORTH_SHARING, SAMPLE_LEN, fastest);
    }

    /// Begins the interval before the next trial.
    fn begin_interval(&mut self) {
        (self.sampling, self.remaining) = (None, self.interval);
        self.interval = (4 * self.interval).min(LAST_INTERVAL);
    }
}

/// How many items run in `span`, if `len` of them took `time`.
fn items_in(span: Duration, len: usize, time: Duration) -> usize {
    // A coarse clock may have seen no time pass.
    (span.as_nanos() * len as u128 / time.as_nanos().max(1)) as usize
}

#[cfg(all(test, not(forkweave_loom)))]
mod tests {
    use super::*;

    /// Nanoseconds for a sample at each timed length.
    type Body = [u64; TIMED];

    const VECTORISED: Body = [280, 90, 40];
    const CHEAP: Body = [750, 520, 700];
    const INDIFFERENT: Body = [530, 540, 510];
    const COSTLY: Body = [1_000_000, 1, 1];

    /// Runs up to the end of the next trial, and returns the step that it leads to.
    fn trial(profile: &mut SiteProfile, body: Body) -> usize {
        while !profile.advise(usize::MAX).is_sample {}
        while let Some(step) = profile.sampling {
            // In two parts, as short loops would supply it.
            let len = profile.advise(SAMPLE_LEN / 2).len;
            profile.add_sample(len, Duration::from_nanos(body[step] / 2));
        }
        profile.step
    }

    fn steps<const N: usize>(bodies: [Body; N]) -> [usize; N] {
        let mut profile = SiteProfile::NEW;
        bodies.map(|body| trial(&mut profile, body))
    }

    #[test]
    fn blocks_grow_step_by_step_as_far_as_they_gain() {
        assert_eq!(steps([VECTORISED; 4]), [1, 2, 3, 3]);
        assert_eq!(steps([CHEAP; 3]), [1, 1, 1]);
        assert_eq!(steps([INDIFFERENT; 2]), [0, 0]);
    }

    #[test]
    fn a_body_that_turns_costly_goes_singly_at_once() {
        assert_eq!(steps([VECTORISED, VECTORISED, COSTLY]), [1, 2, 0]);
    }

    #[test]
    fn a_stall_ends_long_blocks_until_they_are_earned_again() {
        let mut profile = SiteProfile::NEW;
        for _ in 0..5 {
            trial(&mut profile, VECTORISED);
        }
        profile.note_stall();
        let advice = profile.advise(usize::MAX);
        assert_eq!(
            (advice.len, advice.block_len),
            (FIRST_INTERVAL, SHORT_BLOCK_LEN)
        );
        assert_eq!(trial(&mut profile, VECTORISED), 2);
    }

    #[test]
    fn a_clock_that_does_not_move_leaves_items_single() {
        assert_eq!(steps([[0; TIMED]; 2]), [0, 0]);
    }
}
