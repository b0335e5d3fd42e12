//! Which core each worker keeps to, and letting go of one that a neighbour is using.
//!
//! A pinned worker that is preempted with work in hand holds up its waiter for a whole time slice,
//! while the waiter's core stands idle. The system would move an unpinned one.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::sync::Mutex;
use crate::sys;

/// A search or a wake-up takes this long only if another thread had the core for a time slice.
const LOST_SLICE: Duration = Duration::from_millis(1);
/// So many slices lost, each soon after the last, mean a neighbour and not a passer-by.
const LOSSES_TO_LET_GO: u32 = 4;
const SOON: Duration = Duration::from_millis(250);
/// How long a worker stays unpinned. Each return to the neighbour costs a slice or two.
const LEAVE: Duration = Duration::from_secs(1);

/// Which cores a pool's workers are pinned to. A caller's own thread is never pinned.
///
/// ```
/// use forkweave::{ForkJoinPool, Pinning};
///
/// let pool = ForkJoinPool::builder().pinning(Pinning::Off).build()?;
/// assert!(pool.stats().workers.iter().all(|worker| worker.core.is_none()));
/// # Ok::<(), forkweave::BuildError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Pinning {
    /// One worker on each core, if there are exactly as many workers as the process has CPUs.
    /// Any other pool is left unpinned, since it cannot know which cores other processes chose.
    ///
    /// On Linux, a worker that keeps losing its core to another thread lets go of it for a second.
    #[default]
    Auto,
    /// Worker `i` on the `i`th of these cores, going round again if there are more workers, whatever
    /// else runs there.
    Cores(Vec<usize>),
    /// The operating system decides.
    Off,
}

impl Pinning {
    pub(super) fn check(&self, allowed: &[usize]) -> Result<(), String> {
        match self {
            Self::Cores(cores) if cores.is_empty() => Err("no core is listed".to_owned()),
            Self::Cores(cores) => match cores.iter().find(|core| !allowed.contains(core)) {
                Some(core) => Err(format!(
                    "core {core} is not among the allowed CPUs {allowed:?}"
                )),
                None => Ok(()),
            },
            Self::Auto | Self::Off => Ok(()),
        }
    }

    pub(super) fn plan(self, threads: usize, allowed: Vec<usize>) -> Plan {
        match self {
            Self::Auto if threads == allowed.len() => Plan {
                cores: allowed,
                may_let_go: true,
            },
            Self::Cores(cores) => Plan {
                cores: cores.into_iter().cycle().take(threads).collect(),
                may_let_go: false,
            },
            Self::Auto | Self::Off => Plan::default(),
        }
    }
}

/// A [`Pinning`], worked out for one pool.
#[derive(Clone, Debug, Default)]
pub(super) struct Plan {
    /// By worker. Empty if the pool is not pinned.
    cores: Vec<usize>,
    may_let_go: bool,
}

/// Where a pool's workers are.
pub(super) struct Pins {
    by_worker: Box<[Pin]>,
    worker_of_core: Box<[Option<usize>]>,
    may_let_go: bool,
}

struct Pin {
    core: usize,
    /// Whether the worker is on the core, from its first try onwards.
    held: OnceLock<AtomicBool>,
    /// How many slices it has lost in a row, and when it lost the last.
    losses: Mutex<Option<(u32, Instant)>>,
    /// When it was called to work, until it has woken.
    called: Mutex<Option<Instant>>,
}

impl Pins {
    pub(super) fn new(Plan { cores, may_let_go }: &Plan) -> Self {
        let mut worker_of_core = vec![None; cores.iter().max().map_or(0, |highest| highest + 1)];
        for (worker, &core) in cores.iter().enumerate() {
            worker_of_core[core] = Some(worker);
        }
        let pin = |&core| Pin {
            core,
            held: OnceLock::new(),
            losses: Mutex::default(),
            called: Mutex::default(),
        };
        Self {
            by_worker: cores.iter().map(pin).collect(),
            worker_of_core: worker_of_core.into(),
            may_let_go: *may_let_go,
        }
    }

    /// Pins the calling thread, which is `worker`, if the plan says so.
    pub(super) fn pin(&self, worker: usize) {
        if let Some(pin) = self.by_worker.get(worker) {
            pin.held.get_or_init(|| sys::pin(pin.core).into());
        }
    }

    /// Blocks until every worker has called [`pin`](Self::pin).
    pub(super) fn await_first_tries(&self) {
        self.by_worker.iter().for_each(|pin| _ = pin.held.wait());
    }

    pub(super) fn core_of(&self, worker: usize) -> Option<usize> {
        let pin = self.by_worker.get(worker)?;
        pin.held.get()?.load(Ordering::Relaxed).then_some(pin.core)
    }

    /// The worker that is meant for the core which the caller is on.
    pub(super) fn local_worker(&self) -> Option<usize> {
        if self.worker_of_core.is_empty() {
            return None;
        }
        *self.worker_of_core.get(sys::current_cpu()?)?
    }

    fn movable(&self, worker: usize) -> Option<&Pin> {
        self.by_worker.get(worker).filter(|_| self.may_let_go)
    }

    /// Comes just before `worker` is unparked.
    pub(super) fn note_call(&self, worker: usize) {
        if let Some(pin) = self.movable(worker) {
            *pin.called.lock() = Some(Instant::now());
        }
    }

    /// The caller is `worker`, and has just woken.
    pub(super) fn review_waking(&self, worker: usize) {
        if let Some(called) = self
            .movable(worker)
            .and_then(|pin| pin.called.lock().take())
        {
            self.review(worker, called.elapsed());
        }
    }

    /// Lets go of the core, or takes it again. The caller is `worker`, which has just taken `time`
    /// over something brief.
    pub(super) fn review(&self, worker: usize, time: Duration) {
        let Some(pin) = self.movable(worker) else {
            return;
        };
        let cores = || Vec::from_iter(self.by_worker.iter().map(|pin| pin.core));
        // Whoever has changed this thread's CPUs or the process's since the start has the last word.
        let let_go = || sys::allowed_cpus() == cores() && sys::replace_cpus(&[pin.core], &cores());
        let go_back = || sys::replace_cpus(&cores(), &[pin.core]);
        match pin.held.get() {
            Some(held) if !held.load(Ordering::Relaxed) => {
                held.store(pin.leave_is_over() && go_back(), Ordering::Relaxed);
            }
            Some(held) if time > LOST_SLICE && pin.note_loss() => {
                held.store(!let_go(), Ordering::Relaxed);
            }
            _ => {}
        }
    }
}

impl Pin {
    /// Returns true if it is time to let go.
    fn note_loss(&self) -> bool {
        let mut losses = self.losses.lock();
        let recent = losses.filter(|(_, last)| last.elapsed() < SOON);
        let count = recent.map_or(1, |(count, _)| count.saturating_add(1));
        *losses = Some((count, Instant::now()));
        count >= LOSSES_TO_LET_GO
    }

    /// The count is kept, so if the neighbour is still there, the first loss will show it.
    fn leave_is_over(&self) -> bool {
        let mut losses = self.losses.lock();
        let over = losses.as_mut().filter(|(_, last)| last.elapsed() > LEAVE);
        over.map(|(_, last)| *last = Instant::now()).is_some()
    }
}

#[cfg(all(
    test,
    target_os = "linux",
    not(any(forkweave_loom, forkweave_portable, miri))
))]
mod tests {
    use super::*;

    /// Pins a new thread as worker 0, lets `meddle` at it, and has it lose many slices. Returns
    /// whether it still has the CPUs that `meddle` left it with.
    fn stays(pinning: Pinning, meddle: fn(&[usize]) -> Vec<usize>) -> bool {
        let allowed = sys::allowed_cpus();
        let pins = Pins::new(&pinning.plan(allowed.len(), allowed.clone()));
        let worker = move || {
            pins.pin(0);
            let cpus = meddle(&allowed);
            assert!(sys::replace_cpus(&allowed[..1], &cpus));
            (0..LOSSES_TO_LET_GO * 3).for_each(|_| pins.review(0, LOST_SLICE * 2));
            sys::replace_cpus(&cpus, &cpus)
        };
        std::thread::spawn(worker).join().unwrap()
    }

    #[test]
    fn a_worker_lets_go_only_of_a_core_that_the_pool_chose() {
        let allowed = sys::allowed_cpus();
        assert_eq!(
            stays(Pinning::Auto, |cpus| vec![cpus[0]]),
            allowed.len() == 1
        );
        assert!(stays(Pinning::Auto, |cpus| vec![cpus[cpus.len() - 1]]));
        assert!(stays(Pinning::Cores(allowed), |cpus| vec![cpus[0]]));
    }
}
