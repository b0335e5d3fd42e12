//! The operating system's scheduler: which thread has which core, and which is due next.
//!
//! A thread that becomes runnable takes the idle core nearest to its last one. If there is none, or it
//! is pinned to a busy one, it queues until another thread sleeps, yields or uses up its time slice.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use rustc_hash::FxHashMap;

use super::time::Picos;
use super::topology::{CoreSet, Topology};

pub(crate) type ThreadId = usize;

const TIME_SLICE: Picos = 3_000_000_000;

/// An event is a time and a thread in one word, which makes the heap twice as fast.
const THREAD_BITS: u32 = 14;
const END_OF_TIME: Picos = Picos::MAX >> THREAD_BITS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Running,
    /// Has been woken or started, and will look for a core when it is due.
    Waking,
    /// Waits for a core.
    Queued,
    /// Waits on the futex at this address.
    Asleep(usize),
    Exited,
}

pub(crate) struct Thread {
    pub(crate) clock: Picos,
    pub(crate) state: State,
    /// The core that it has, or had last.
    pub(crate) core: usize,
    pub(crate) pinned_to: Option<usize>,
    pub(crate) cpu_time: Picos,
    pub(crate) slice_ends: Picos,
    /// When its store buffer is empty.
    pub(crate) drained_at: Picos,
    /// For how long it has polled without seeing anything change.
    pub(crate) polled: Picos,
    /// How many of the machine's barriers it has paid for, or missed by not running.
    pub(crate) barriers_seen: u64,
    pub(crate) is_interruptible: bool,
    /// The time of its one valid event.
    due: Option<Picos>,
}

pub(crate) struct Kernel {
    pub(crate) threads: Vec<Thread>,
    /// How many process-wide barriers there have been.
    pub(crate) barriers: u64,
    topology: Topology,
    idle: CoreSet,
    queued: VecDeque<ThreadId>,
    sleepers: FxHashMap<usize, VecDeque<ThreadId>>,
    events: BinaryHeap<Reverse<u64>>,
}

impl Kernel {
    pub(crate) fn new(topology: Topology) -> Self {
        let mut idle = CoreSet::default();
        (0..topology.cores).for_each(|core| idle.insert(core));
        Self {
            threads: Vec::new(),
            barriers: 0,
            topology,
            idle,
            queued: VecDeque::new(),
            sleepers: FxHashMap::default(),
            events: BinaryHeap::new(),
        }
    }

    pub(crate) fn busy_cores(&self) -> usize {
        self.topology.cores - self.idle.len()
    }

    /// Adds a thread that looks for a core near `core` at time `at`.
    pub(crate) fn add_thread(&mut self, core: usize, at: Picos) -> ThreadId {
        let id = self.threads.len();
        assert!(id < 1 << THREAD_BITS, "too many threads were started");
        self.threads.push(Thread {
            clock: at,
            state: State::Waking,
            core,
            pinned_to: None,
            cpu_time: 0,
            slice_ends: 0,
            drained_at: 0,
            polled: 0,
            barriers_seen: 0,
            is_interruptible: true,
            due: None,
        });
        self.schedule(id, at);
        id
    }

    /// Makes a thread due at time `at`, in place of any earlier plan.
    pub(crate) fn schedule(&mut self, id: ThreadId, at: Picos) {
        self.threads[id].due = Some(at);
        if at < END_OF_TIME {
            self.events.push(Reverse(at << THREAD_BITS | id as u64));
        }
    }

    /// No other thread does anything before this time.
    #[inline]
    pub(crate) fn horizon(&self) -> Picos {
        (self.events.peek()).map_or(END_OF_TIME, |event| event.0 >> THREAD_BITS)
    }

    /// The earliest thread that is due and has a core. `None` if all sleep for good.
    pub(crate) fn next_due(&mut self) -> Option<ThreadId> {
        loop {
            let Reverse(event) = self.events.pop()?;
            let (at, id) = (event >> THREAD_BITS, event as usize % (1 << THREAD_BITS));
            let thread = &mut self.threads[id];
            if thread.due.take_if(|due| *due == at).is_none() {
                continue;
            }
            thread.clock = at;
            match thread.state {
                State::Running if at < thread.slice_ends => return Some(id),
                State::Running => {
                    thread.slice_ends = at + TIME_SLICE;
                    if !self.give_way(id) {
                        return Some(id);
                    }
                }
                State::Asleep(address) => {
                    let sleepers = self.sleepers.entry(address).or_default();
                    sleepers.retain(|&sleeper| sleeper != id);
                    self.place(id);
                }
                State::Waking => self.place(id),
                State::Queued | State::Exited => unreachable!("such a thread is never due"),
            }
        }
    }

    /// Whether a thread is queued that may run on `core`, and if so where in the queue.
    pub(crate) fn queued_for(&self, core: usize) -> Option<usize> {
        let may_run = |&id: &ThreadId| self.threads[id].pinned_to.is_none_or(|only| only == core);
        self.queued.iter().position(may_run)
    }

    /// Passes a running thread's core to a queued one, if there is one, and says whether it did.
    pub(crate) fn give_way(&mut self, id: ThreadId) -> bool {
        let is_wanted = self.queued_for(self.threads[id].core).is_some();
        if is_wanted {
            self.leave_core(id, State::Waking);
            self.place(id);
        }
        is_wanted
    }

    pub(crate) fn leave_core(&mut self, id: ThreadId, state: State) {
        self.threads[id].state = state;
        let Thread { core, clock, .. } = self.threads[id];
        match self.queued_for(core).and_then(|at| self.queued.remove(at)) {
            Some(next) => self.start_running(next, core, clock),
            None => self.idle.insert(core),
        }
    }

    pub(crate) fn sleep(&mut self, id: ThreadId, address: usize, until: Picos) {
        self.leave_core(id, State::Asleep(address));
        self.sleepers.entry(address).or_default().push_back(id);
        self.schedule(id, until.max(self.threads[id].clock));
    }

    pub(crate) fn sleepers_on(&self, address: usize) -> usize {
        self.sleepers.get(&address).map_or(0, VecDeque::len)
    }

    /// The thread that has slept longest on `address`, which the caller must [`wake`](Self::wake).
    pub(crate) fn take_sleeper(&mut self, address: usize) -> Option<ThreadId> {
        self.sleepers.get_mut(&address)?.pop_front()
    }

    pub(crate) fn wake(&mut self, id: ThreadId, at: Picos) {
        self.threads[id].state = State::Waking;
        self.schedule(id, at.max(self.threads[id].clock));
    }

    fn place(&mut self, id: ThreadId) {
        let thread = &self.threads[id];
        let nearness = |&core: &usize| {
            (
                core != thread.core,
                self.topology.distance(thread.core, core),
            )
        };
        let core = match thread.pinned_to {
            Some(core) => self.idle.contains(core).then_some(core),
            None => self.idle.iter().min_by_key(nearness),
        };
        match core {
            Some(core) => self.start_running(id, core, thread.clock),
            None => {
                self.threads[id].state = State::Queued;
                self.queued.push_back(id);
            }
        }
    }

    fn start_running(&mut self, id: ThreadId, core: usize, at: Picos) {
        self.idle.remove(core);
        let thread = &mut self.threads[id];
        let at = at.max(thread.clock);
        thread.state = State::Running;
        thread.core = core;
        thread.slice_ends = at + TIME_SLICE;
        thread.polled = 0;
        thread.barriers_seen = self.barriers;
        self.schedule(id, at);
    }
}
