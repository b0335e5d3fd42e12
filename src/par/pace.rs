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

/// The second is long enough to hide the cost of a claim, and the last to hide that of starting a
/// vectorised loop.
const BLOCK_LENS: [usize; 4] = [1, 16, 64, 1024];

/// How many of the lengths are timed.
const TIMED: usize = 3;

/// How many items each is timed on.
const SAMPLE_LEN: usize = 512;

/// A sample that takes this long singly has too little to gain for blocks to be tried.
const DEAR_SAMPLE: Duration = Duration::from_nanos(64 * SAMPLE_LEN as u64);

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
pub(super) struct Leg {
    pub(super) len: usize,
    pub(super) block_len: usize,
}

impl Leg {
    #[inline]
    fn singly(len: usize) -> Self {
        Self { len, block_len: 1 }
    }
}

/// Plans one walk.
pub(super) struct Pace {
    site: usize,
    /// The indices that may go in blocks.
    middle: Range<usize>,
    /// The length of the current leg and when it began, if it is being timed.
    timed: Option<(usize, Instant)>,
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
            timed: None,
        }
    }

    /// The leg from `next`, where the one before has just ended. It may reach past the walk's end.
    #[inline]
    pub(super) fn next_leg(&mut self, next: usize) -> Leg {
        if next < self.middle.start {
            Leg::singly(self.middle.start - next)
        } else if next < self.middle.end || self.timed.is_some() {
            self.consult_record(self.middle.end - next)
        } else {
            Leg::singly(usize::MAX)
        }
    }

    fn consult_record(&mut self, available: usize) -> Leg {
        let timed = self.timed.take();
        let sample = timed.map(|(len, began)| (len, began.elapsed()));
        let leg = RECORDS.try_with(|records| {
            let mut records = records.borrow_mut();
            let record = records.entry(self.site).or_insert(Record::NEW);
            if let Some((len, time)) = sample {
                record.add_sample(len, time);
            }
            (available > 0).then(|| record.next_leg(available))
        });
        // The thread may be exiting.
        let Ok(Some((leg, is_timed))) = leg else {
            return Leg::singly(usize::MAX);
        };
        self.timed = is_timed.then(|| (leg.len, Instant::now()));
        leg
    }
}

/// What a thread has learnt about one loop's code.
struct Record {
    /// Indexes [`BLOCK_LENS`].
    choice: usize,
    /// Indexes the length that is being timed, during a trial.
    timing: Option<usize>,
    /// How many items remain of the sample, or until the next trial.
    remaining: usize,
    times: [Duration; TIMED],
    interval: usize,
}

impl Record {
    const NEW: Self = Self {
        choice: 0,
        timing: None,
        remaining: 0,
        times: [Duration::ZERO; TIMED],
        interval: FIRST_INTERVAL,
    };

    /// Also says whether to time the leg. A sample may be spread over several short walks.
    fn next_leg(&mut self, available: usize) -> (Leg, bool) {
        if self.remaining == 0 {
            self.times = [Duration::ZERO; TIMED];
            (self.timing, self.remaining) = (Some(0), SAMPLE_LEN);
        }
        let len = available.min(self.remaining);
        if self.timing.is_none() {
            self.remaining -= len;
        }
        // The same code may be given costlier items than it was timed on.
        let share = (available / MIN_BLOCKS).next_multiple_of(EDGE);
        let block_len = BLOCK_LENS[self.timing.unwrap_or(self.choice)].min(share);
        (Leg { len, block_len }, self.timing.is_some())
    }

    fn add_sample(&mut self, len: usize, time: Duration) {
        // A loop that runs inside itself may have ended the trial meanwhile.
        let Some(timing) = self.timing else { return };
        self.times[timing] += time;
        self.remaining = self.remaining.saturating_sub(len);
        if self.times[0] >= DEAR_SAMPLE {
            self.end_trial(0);
        } else if self.remaining == 0 && timing + 1 == TIMED {
            self.end_trial(self.best_choice());
        } else if self.remaining == 0 {
            (self.timing, self.remaining) = (Some(timing + 1), SAMPLE_LEN);
        }
    }

    fn best_choice(&self) -> usize {
        let [singly, short, longer] = self.times;
        if longer * 5 < singly.min(short) * 4 {
            // Only a vectorised loop still gains this much from length.
            BLOCK_LENS.len() - 1
        } else {
            usize::from(short * 8 < singly * 7)
        }
    }

    fn end_trial(&mut self, best: usize) {
        self.choice = best.clamp(self.choice.saturating_sub(1), self.choice + 1);
        (self.timing, self.remaining) = (None, self.interval);
        self.interval = (4 * self.interval).min(LAST_INTERVAL);
    }
}
