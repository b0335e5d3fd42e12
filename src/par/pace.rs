//! How many items a walk claims at a time.
//!
//! Claiming items singly leaves all the others free to be stolen, and costs about a cycle each.
//! A *block* is claimed at once and runs as a plain loop, which the compiler can vectorise but nobody
//! can steal from. The two needs seldom meet: a body that can take long has a call or a loop in it,
//! which stops it from being vectorised.
//!
//! Which kind a body is depends on how it was compiled, so it is measured. Each thread now and then
//! times a few hundred items of a loop at each of three block lengths, and keeps the outcome for
//! later runs of the same code. Blocks are used only while they are clearly faster. A wrong
//! measurement moves the length by one step, until the next.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use super::WORTH_SHARING;

/// The block lengths that are timed. The second is long enough to hide the cost of a claim.
const TIMED_LENS: [usize; 3] = [1, 16, 64];

/// Only a loop that has been vectorised is this many times as fast in blocks.
const VECTORISED_GAIN: u32 = 3;

/// A vectorised loop is slower to start, so its blocks take about this long.
const LONG_BLOCK: Duration = Duration::from_nanos(256);
const MAX_BLOCK_LEN: usize = 4096;

/// How many items each is timed on.
const SAMPLE_LEN: usize = 512;

/// A sample that takes this long singly has too little to gain for blocks to be tried.
const DEAR_SAMPLE: Duration = Duration::from_nanos(256 * SAMPLE_LEN as u64);

/// The number of items between two trials, which grows from the one to the other.
const FIRST_INTERVAL: usize = 1 << 12;
const LAST_INTERVAL: usize = 1 << 22;

/// A shorter walk goes singly throughout.
const MIN_BLOCKED_LEN: usize = 128;

/// At least this many items go singly at each end of a walk. Threads meet there, and it is where a
/// loop whose items have become costly is noticed.
const EDGE: usize = 16;

/// The rest of a walk is cut into about this many blocks at least.
const MIN_BLOCKS: usize = 4;

thread_local! {
    /// By the address of each loop's code.
    static RECORDS: RefCell<BTreeMap<usize, Record>> = const { RefCell::new(BTreeMap::new()) };
}

/// Consecutive items that are claimed alike.
#[derive(Clone, Copy)]
pub(super) struct Leg {
    pub(super) end: usize,
    pub(super) block_len: usize,
}

impl Leg {
    #[inline]
    fn singly_to(end: usize) -> Self {
        Self { end, block_len: 1 }
    }

    /// The end of the block that starts at `next`.
    #[inline(always)]
    pub(super) fn block_end(self, next: usize) -> usize {
        next + self.block_len.min(self.end - next)
    }
}

/// Plans one walk.
pub(super) struct Pace {
    site: usize,
    /// The indices that may go in blocks.
    middle: Range<usize>,
    end: usize,
    /// The length of the current leg and when it began, if it is being timed.
    timed: Option<(usize, Instant)>,
    is_holding_on: bool,
}

impl Pace {
    /// `site` is the same for all walks that run the same code.
    #[inline]
    pub(super) fn new(site: usize, indices: Range<usize>) -> Self {
        let middle = if indices.len() < MIN_BLOCKED_LEN {
            indices.end..indices.end
        } else {
            (indices.start + EDGE).next_multiple_of(EDGE)..(indices.end - EDGE) / EDGE * EDGE
        };
        Self {
            site,
            middle,
            end: indices.end,
            timed: None,
            is_holding_on: false,
        }
    }

    /// The leg from `next`, where the one before has just ended.
    #[inline]
    pub(super) fn next_leg(&mut self, next: usize) -> Leg {
        if next < self.middle.start {
            Leg::singly_to(self.middle.start)
        } else if next < self.middle.end || self.timed.is_some() {
            self.consult_record(next)
        } else {
            Leg::singly_to(self.end)
        }
    }

    fn consult_record(&mut self, next: usize) -> Leg {
        let sample = (self.timed.take()).map(|(len, began)| (len, began.elapsed()));
        let rest = next..self.middle.end;
        let planned = with_record(self.site, |record| {
            if let Some((len, time)) = sample {
                record.add_sample(len, time);
            }
            (!rest.is_empty()).then(|| (record.next_leg(rest), record.timing.is_some()))
        });
        let Some((leg, is_timed)) = planned else {
            return Leg::singly_to(self.end);
        };
        self.timed = is_timed.then(|| (leg.end - next, Instant::now()));
        leg
    }

    /// Whether a walk whose claim was refused should finish its last `len` items all the same.
    #[cold]
    pub(super) fn holds_on(&mut self, len: usize) -> bool {
        self.timed = None;
        self.is_holding_on = with_record(self.site, |record| {
            if self.is_holding_on {
                // They took long enough to be rescued, so the samples were not typical.
                record.crumb_len = 0;
            }
            len <= record.crumb_len
        });
        self.is_holding_on
    }
}

/// How many items of the loop at `site` are believed to take less time than sharing them would.
pub(super) fn crumb_len(site: usize) -> usize {
    with_record(site, |record| record.crumb_len)
}

/// Gives the default if the thread is exiting.
fn with_record<R: Default>(site: usize, f: impl FnOnce(&mut Record) -> R) -> R {
    RECORDS
        .try_with(|records| f(records.borrow_mut().entry(site).or_insert(Record::NEW)))
        .unwrap_or_default()
}

/// What a thread has learnt about one loop's code.
struct Record {
    /// Indexes [`TIMED_LENS`], and is past its end for long blocks.
    choice: usize,
    block_len: usize,
    crumb_len: usize,
    /// Indexes the length that is being timed, during a trial.
    timing: Option<usize>,
    /// How many items remain of the sample, or until the next trial.
    remaining: usize,
    times: [Duration; TIMED_LENS.len()],
    interval: usize,
}

impl Record {
    const NEW: Self = Self {
        choice: 0,
        block_len: 1,
        crumb_len: 0,
        timing: None,
        remaining: 0,
        times: [Duration::ZERO; _],
        interval: FIRST_INTERVAL,
    };

    /// A sample may be spread over several short walks.
    fn next_leg(&mut self, rest: Range<usize>) -> Leg {
        if self.remaining == 0 {
            self.times = Self::NEW.times;
            (self.timing, self.remaining) = (Some(0), SAMPLE_LEN);
        }
        let len = rest.len().min(self.remaining);
        if self.timing.is_none() {
            self.remaining -= len;
        }
        let block_len = self
            .timing
            .map_or(self.block_len, |timing| TIMED_LENS[timing]);
        Leg {
            end: rest.start + len,
            // The same code may be given costlier items than it was timed on.
            block_len: block_len.min(rest.len().div_ceil(MIN_BLOCKS).next_multiple_of(EDGE)),
        }
    }

    fn add_sample(&mut self, len: usize, time: Duration) {
        // A loop that runs inside itself may have ended the trial meanwhile.
        let Some(timing) = self.timing else { return };
        self.times[timing] += time;
        self.remaining = self.remaining.saturating_sub(len);
        if self.times[0] >= DEAR_SAMPLE {
            self.times = [Duration::MAX; _];
            self.end_trial(0);
        } else if self.remaining == 0 && timing + 1 == TIMED_LENS.len() {
            self.end_trial(self.best_choice());
        } else if self.remaining == 0 {
            (self.timing, self.remaining) = (Some(timing + 1), SAMPLE_LEN);
        }
    }

    fn best_choice(&self) -> usize {
        let [singly, short, longer] = self.times;
        // By at least one part in `parts`.
        let beats = |time: Duration, other: Duration, parts| time * parts < other * (parts - 1);
        if longer * VECTORISED_GAIN <= singly && beats(longer, short, 12) {
            TIMED_LENS.len()
        } else if beats(longer, singly.min(short), 7) {
            2
        } else {
            usize::from(beats(short, singly, 7))
        }
    }

    fn end_trial(&mut self, best: usize) {
        let fastest = self.times.into_iter().fold(Duration::MAX, Duration::min);
        let items_in = |time: Duration| {
            (time.as_nanos() * SAMPLE_LEN as u128 / fastest.as_nanos().max(1)) as usize
        };
        self.choice = best.clamp(self.choice.saturating_sub(1), self.choice + 1);
        let long = items_in(LONG_BLOCK)
            .clamp(EDGE, MAX_BLOCK_LEN)
            .next_power_of_two();
        self.block_len = TIMED_LENS
            .get(self.choice)
            .map_or(long, |&len| len.min(long));
        self.crumb_len = items_in(WORTH_SHARING);
        (self.timing, self.remaining) = (None, self.interval);
        self.interval = (4 * self.interval).min(LAST_INTERVAL);
    }
}
