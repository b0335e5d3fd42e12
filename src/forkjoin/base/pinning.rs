//! Which core each worker keeps to, and when.
//!
//! Threads and processes inherit a pin, and so does `available_parallelism()`. A library that sized
//! its own pool inside a pinned job would keep one thread for ever. So by default a worker is pinned
//! only while it sleeps. It then wakes on its own core, and a quiet system leaves it there.

use crate::sync::OnceLock;
use crate::sys;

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
    /// Each worker sleeps and wakes on a core of its own, and runs jobs with all the process's CPUs.
    ///
    /// This needs exactly as many workers as the process has CPUs. Any other pool is left unpinned,
    /// since it cannot know which cores other processes chose.
    #[default]
    Auto,
    /// Like [`Cores`](Self::Cores), with every CPU that the process may use.
    Strict,
    /// Worker `i` stays on the `i`th of these cores, going round again if there are more workers.
    ///
    /// Jobs run pinned too, so the threads and processes that they start inherit the one core,
    /// unless they are started inside [`blocking`](crate::blocking).
    Cores(Vec<usize>),
    /// The operating system decides.
    Off,
}

impl Pinning {
    pub(crate) fn check(&self, allowed: &[usize]) -> Result<(), String> {
        match self {
            Self::Cores(cores) if cores.is_empty() => Err("no core is listed".to_owned()),
            Self::Cores(cores) => match cores.iter().find(|core| !allowed.contains(core)) {
                Some(core) => Err(format!(
                    "core {core} is not among the allowed CPUs {allowed:?}"
                )),
                None => Ok(()),
            },
            Self::Auto | Self::Strict | Self::Off => Ok(()),
        }
    }

    pub(crate) fn plan(self, threads: usize, allowed: Vec<usize>) -> PinningPlan {
        let throughout = |cores: Vec<usize>| PinningPlan {
            cores: cores.into_iter().cycle().take(threads).collect(),
            is_throughout: true,
        };
        match self {
            Self::Auto if threads == allowed.len() => PinningPlan {
                cores: allowed,
                is_throughout: false,
            },
            Self::Strict => throughout(allowed),
            Self::Cores(cores) => throughout(cores),
            Self::Auto | Self::Off => PinningPlan::default(),
        }
    }
}

/// A [`Pinning`], worked out for one pool.
#[derive(Clone, Debug, Default)]
pub(crate) struct PinningPlan {
    /// By worker. Empty if the pool is not pinned.
    cores: Vec<usize>,
    /// Whether jobs run pinned too.
    is_throughout: bool,
}

/// Where a pool's workers are.
pub(crate) struct Pins {
    plan: PinningPlan,
    /// By worker: whether the system agreed to its first pin.
    granted: Box<[OnceLock<bool>]>,
    worker_of_core: Box<[Option<usize>]>,
}

impl Pins {
    pub(crate) fn new(plan: PinningPlan) -> Self {
        let cores = &plan.cores;
        let mut worker_of_core = vec![None; cores.iter().max().map_or(0, |highest| highest + 1)];
        for (worker, &core) in cores.iter().enumerate() {
            worker_of_core[core] = Some(worker);
        }
        Self {
            granted: cores.iter().map(|_| OnceLock::new()).collect(),
            worker_of_core: worker_of_core.into(),
            plan,
        }
    }

    /// Moves the calling thread, which is `worker` and is starting, to its core.
    pub(crate) fn start(&self, worker: usize) {
        if let Some(&core) = self.plan.cores.get(worker) {
            self.granted[worker].get_or_init(|| match self.plan.is_throughout {
                true => sys::pin(core),
                false => sys::pin_for_now(core).is_some(),
            });
        }
    }

    /// Runs `sleep` with the calling thread, which is `worker`, on its core.
    pub(crate) fn while_asleep(&self, worker: usize, sleep: impl FnOnce()) {
        let core = self.core_of(worker).filter(|_| !self.plan.is_throughout);
        let _pinned = core.and_then(sys::pin_for_now);
        sleep();
    }

    /// Blocks until every worker has called [`start`](Self::start).
    pub(crate) fn await_starts(&self) {
        self.granted.iter().for_each(|granted| _ = granted.wait());
    }

    pub(crate) fn core_of(&self, worker: usize) -> Option<usize> {
        let granted = self.granted.get(worker)?.get()?;
        granted.then(|| self.plan.cores[worker])
    }

    /// The worker that is meant for the core which the caller is on.
    pub(crate) fn local_worker(&self) -> Option<usize> {
        if self.worker_of_core.is_empty() {
            return None;
        }
        *self.worker_of_core.get(sys::current_cpu()?)?
    }
}
