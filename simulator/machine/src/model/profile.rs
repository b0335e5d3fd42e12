//! Where the time went.

use std::cmp::Reverse;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::caches::LINE_SIZE;
use super::time::{Picos, duration};
use super::topology::CoreSet;

pub(crate) type Site = &'static std::panic::Location<'static>;

/// What a core's time is charged to. The rest of it is idle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// The program's own [`work`](crate::work).
    Work,
    /// Accesses that hit, fences and allocation.
    Instructions,
    CacheMisses,
    /// Spin hints, yields and reading the clock.
    Polling,
    /// Sleeping, waking, pinning and starting threads.
    SystemCalls,
    /// Waiting for a turn at the process-wide barrier, running it, and being interrupted by it.
    Barriers,
}

impl Activity {
    pub const ALL: [Self; 6] = [
        Self::Work,
        Self::Instructions,
        Self::CacheMisses,
        Self::Polling,
        Self::SystemCalls,
        Self::Barriers,
    ];
}

/// The waits at one call site, or for one cache line.
#[derive(Clone, Copy)]
pub struct HotSpot {
    /// For a line, where it was last written with a miss, or else first read with one.
    pub site: Site,
    pub count: u64,
    waited: Picos,
    cores: CoreSet,
}

impl HotSpot {
    /// Summed over all cores.
    pub fn waited(&self) -> Duration {
        duration(self.waited)
    }

    /// How many cores waited.
    pub fn cores(&self) -> usize {
        self.cores.len()
    }
}

#[derive(Default)]
struct HotSpots(FxHashMap<usize, HotSpot>);

impl HotSpots {
    fn add(&mut self, key: usize, site: Site, core: usize, waited: Picos) -> &mut HotSpot {
        let spot = self.0.entry(key).or_insert(HotSpot {
            site,
            count: 0,
            waited: 0,
            cores: CoreSet::default(),
        });
        spot.count += 1;
        spot.waited += waited;
        spot.cores.insert(core);
        spot
    }

    fn add_at(&mut self, site: Site, core: usize, waited: Picos) {
        // Generic code has a copy of its sites for each instance, so their addresses would not do.
        let key = (site.file().bytes()).fold(0_usize, |key, byte| {
            key.wrapping_mul(31) ^ usize::from(byte)
        });
        self.add(key << 16 | site.line() as usize, site, core, waited);
    }

    fn hottest_first(&self) -> Vec<HotSpot> {
        let mut spots: Vec<_> = self.0.values().copied().collect();
        spots.sort_by_key(|spot| (Reverse(spot.waited), spot.site, spot.count));
        spots
    }
}

/// What happened during one [`measure`](crate::measure).
#[derive(Default)]
pub struct Profile {
    pub elapsed: Duration,
    pub barriers: u64,
    pub wake_ups: u64,
    pub threads_started: u64,
    pub(crate) began: Picos,
    pub(crate) spent: [Picos; Activity::ALL.len()],
    /// By thread: how many wake-ups, each made by the thread woken before, led to its first.
    pub(crate) wake_depths: FxHashMap<usize, usize>,
    /// By thread: when it first did work.
    pub(crate) first_work: FxHashMap<usize, Picos>,
    misses: HotSpots,
    lines: HotSpots,
    locks: HotSpots,
}

impl Profile {
    /// Summed over all cores.
    pub fn time_in(&self, activity: Activity) -> Duration {
        duration(self.spent[activity as usize])
    }

    /// The most wake-ups in series that it took to reach a thread for the first time.
    pub fn wake_chain(&self) -> usize {
        self.wake_depths.values().copied().max().unwrap_or(0)
    }

    /// How long each thread that did any work took to start, in ascending order.
    pub fn ramp_up(&self) -> Vec<Duration> {
        let since_start = |&time: &Picos| duration(time.saturating_sub(self.began));
        let mut delays: Vec<_> = self.first_work.values().map(since_start).collect();
        delays.sort();
        delays
    }

    pub fn misses_by_site(&self) -> Vec<HotSpot> {
        self.misses.hottest_first()
    }

    pub fn misses_by_line(&self) -> Vec<HotSpot> {
        self.lines.hottest_first()
    }

    /// Waits for a lock that was held.
    pub fn lock_waits(&self) -> Vec<HotSpot> {
        self.locks.hottest_first()
    }

    pub(crate) fn note_miss(
        &mut self,
        address: usize,
        is_write: bool,
        site: Site,
        core: usize,
        waited: Picos,
    ) {
        self.misses.add_at(site, core, waited);
        let line = self.lines.add(address / LINE_SIZE, site, core, waited);
        if is_write {
            line.site = site;
        }
    }

    pub(crate) fn note_lock_wait(&mut self, site: Site, core: usize, waited: Picos) {
        self.locks.add_at(site, core, waited);
    }

    pub(crate) fn note_wake_up(&mut self, waker: usize, sleeper: usize) {
        self.wake_ups += 1;
        let depth = *self.wake_depths.entry(waker).or_insert(0) + 1;
        self.wake_depths.entry(sleeper).or_insert(depth);
    }
}
