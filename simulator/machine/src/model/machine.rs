//! The whole machine, and what the current thread's steps cost it.
//!
//! # Running ahead
//!
//! A step that other cores can observe is taken only when no other thread is due earlier. Switching
//! threads for every access would be slow, so two things are allowed to be late or early by
//! [`Config::tolerance`]: a thread runs ahead while it hits in its cache, and one that has long polled
//! in vain polls less often.

use std::time::Duration;

use super::caches::{Access, Caches};
use super::costs::Costs;
use super::kernel::{Kernel, Thread, ThreadId};
use super::profile::{Activity, Profile, Site};
use super::time::{Picos, picos};
use super::topology::Topology;

/// Everything that decides a run.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    pub topology: Topology,
    pub costs: Costs,
    /// Varies how long wake-ups take, and where delays fall.
    pub seed: u64,
    /// Larger is faster, and zero is exact.
    pub tolerance: Duration,
    /// If set, about one in so many accesses is delayed by up to a quarter of a millisecond, which
    /// brings out rare interleavings.
    pub delay_one_in: Option<u32>,
    /// The virtual time at which a run counts as hung.
    pub time_limit: Duration,
}

impl Config {
    /// A machine with 8 cores to a cache and 64 to a socket.
    pub fn new(cores: usize) -> Self {
        Self {
            topology: Topology {
                cores,
                cores_per_cache: 8,
                cores_per_socket: 64,
            },
            costs: Costs::default(),
            seed: 0,
            tolerance: Duration::from_nanos(100),
            delay_one_in: None,
            time_limit: Duration::from_secs(60),
        }
    }
}

pub(crate) struct Machine {
    pub(crate) config: Config,
    pub(crate) kernel: Kernel,
    pub(crate) profile: Profile,
    pub(crate) current: ThreadId,
    pub(crate) tolerance: Picos,
    /// When the last process-wide barrier that has been asked for ends.
    pub(crate) barrier_free_at: Picos,
    caches: Caches,
    random: fastrand::Rng,
}

impl Machine {
    pub(crate) fn new(config: Config) -> Self {
        Self {
            config,
            kernel: Kernel::new(config.topology),
            profile: Profile::default(),
            current: 0,
            tolerance: picos(config.tolerance),
            barrier_free_at: 0,
            caches: Caches::default(),
            random: fastrand::Rng::with_seed(config.seed),
        }
    }

    #[inline]
    pub(crate) fn thread(&mut self) -> &mut Thread {
        &mut self.kernel.threads[self.current]
    }

    #[inline]
    pub(crate) fn now(&self) -> Picos {
        self.kernel.threads[self.current].clock
    }

    #[inline]
    pub(crate) fn charge(&mut self, activity: Activity, time: Picos) {
        let thread = self.thread();
        thread.clock += time;
        thread.cpu_time += time;
        self.profile.spent[activity as usize] += time;
    }

    #[inline]
    pub(crate) fn charge_until(&mut self, activity: Activity, time: Picos) {
        self.charge(activity, time.saturating_sub(self.now()));
    }

    /// Whether the current thread may go on, being at most `lead` ahead of all others.
    #[inline]
    pub(crate) fn may_continue(&self, lead: Picos) -> bool {
        let thread = &self.kernel.threads[self.current];
        thread.clock <= self.kernel.horizon() + lead && thread.clock < thread.slice_ends
    }

    /// Makes the next thread to run the current one. Returns false if all sleep for good.
    pub(crate) fn advance(&mut self) -> bool {
        while let Some(id) = self.kernel.next_due() {
            self.current = id;
            // Interrupts are charged late and together, so that a barrier is one step to simulate.
            let barriers = self.kernel.barriers;
            let interrupts =
                barriers - std::mem::replace(&mut self.thread().barriers_seen, barriers);
            if interrupts == 0 || !self.thread().is_interruptible {
                return true;
            }
            self.charge(Activity::Barriers, interrupts * self.config.costs.interrupt);
            self.kernel.schedule(id, self.now());
        }
        false
    }

    /// Charges an access. Returns false, having done nothing, if another thread must run first.
    #[inline]
    pub(crate) fn try_access(&mut self, address: usize, access: Access, site: Site) -> bool {
        let core = self.thread().core;
        let line = self.caches.line(address, core);
        let (is_hit, written_at) = (line.is_hit(core, access), line.written_at());
        if !self.may_continue(if is_hit { self.tolerance } else { 0 }) {
            return false;
        }
        if !is_hit {
            self.miss(address, access, site);
        } else if access != Access::Store {
            self.charge_until(Activity::CacheMisses, written_at);
        }
        match access {
            Access::Load | Access::Store => {
                self.charge(Activity::Instructions, self.config.costs.hit)
            }
            Access::ReadModifyWrite => self.fence(),
        }
        if let Some(odds) = self.config.delay_one_in {
            self.delay_at_random(odds);
        }
        true
    }

    #[cold]
    fn miss(&mut self, address: usize, access: Access, site: Site) {
        let (core, now) = (self.thread().core, self.now());
        let Config {
            topology, costs, ..
        } = &self.config;
        let arrives = (self.caches.line(address, core)).fetch(core, access, now, topology, costs);
        (self.profile).note_miss(address, access != Access::Load, site, core, arrives - now);
        let thread = self.thread();
        thread.polled = 0;
        match access {
            Access::Store => thread.drained_at = thread.drained_at.max(arrives),
            _ => self.charge_until(Activity::CacheMisses, arrives),
        }
    }

    /// Charges for a new block, and gives its first line to the core that will fill it in.
    pub(crate) fn allocate(&mut self, address: usize) {
        let (core, now) = (self.thread().core, self.now());
        let Config {
            topology, costs, ..
        } = &self.config;
        (self.caches.line(address, core)).fetch(core, Access::Store, now, topology, costs);
        self.charge(Activity::Instructions, self.config.costs.allocation);
    }

    pub(crate) fn fence(&mut self) {
        let drained_at = self.thread().drained_at;
        self.charge_until(Activity::CacheMisses, drained_at);
        self.charge(Activity::Instructions, self.config.costs.atomic);
    }

    /// Charges one spin hint, and stretches it by an eighth of the time polled in vain.
    pub(crate) fn pause(&mut self) {
        let time = self.config.costs.pause + (self.thread().polled / 8).min(2 * self.tolerance);
        self.thread().polled += time;
        self.charge(Activity::Polling, time);
    }

    /// When a thread can run, within a quarter of the usual time, if it is woken now after sleeping
    /// since `asleep_since`. One that is new to its core passes `None`.
    pub(crate) fn wake_time(&mut self, asleep_since: Option<Picos>) -> Picos {
        /// KVM's default for `halt_poll_ns`.
        const BRIEF: Picos = 200_000_000;
        let usual = match asleep_since.is_some_and(|since| self.now() < since + BRIEF) {
            true => self.config.costs.wake_latency_brief,
            false => self.config.costs.wake_latency,
        };
        self.now() + self.random.u64(usual - usual / 4..=usual + usual / 4)
    }

    fn delay_at_random(&mut self, odds: u32) {
        if self.random.u32(..odds) == 0 {
            let delay = 1000 << self.random.u32(4..=18);
            self.charge(Activity::Instructions, delay);
        }
    }
}
