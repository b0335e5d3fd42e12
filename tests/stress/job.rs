//! A job, which takes a few random steps that make more jobs.

use std::sync::Arc;

use fastrand::Rng;
use forkweave::{CancelToken, Cancelled, RecursiveTask, checkpoint};

use crate::ledger::{Id, Kind, Ledger, Tracked};
use crate::lineage::Lineage;
use crate::pools::Pool;
use crate::program::Program;
use crate::setup::Setup;
use crate::{forks, leaves, locks, tasks};

const ROOT: &str = "a caller";
/// How many of one operation's jobs do any work.
const MOST_WORKING: usize = 8;

pub struct Job {
    pub program: Arc<Program>,
    pub random: Rng,
    pub lineage: Lineage,
    /// How many descendants it may have.
    fuel: usize,
    /// Whether it only makes up the numbers in a crowd.
    is_filler: bool,
    /// The first pool that it may wait for.
    pub rank: usize,
    /// The first lock that it may take. Above zero, an earlier one may be held on its account.
    pub first_lock: usize,
    /// That of the pool that it runs in.
    pub setup: Setup,
    /// Whether it or an ancestor may be cancelled.
    pub cancellable: bool,
    /// The tokens whose cancellation it must see.
    pub tokens: Vec<CancelToken>,
    /// Whether it is documented to start on a thread that waits for something else.
    pub intrudes: bool,
    entry: Tracked,
}

/// A job's result.
pub struct Value {
    pub of: Id,
    _entry: Tracked,
}

impl Job {
    pub fn root(program: &Arc<Program>, mut random: Rng) -> Self {
        Self {
            program: Arc::clone(program),
            lineage: Lineage::default(),
            fuel: random.usize(20..500),
            is_filler: false,
            random,
            rank: 0,
            first_lock: 0,
            setup: Setup::default(),
            tokens: Vec::new(),
            cancellable: program.stops,
            intrudes: false,
            entry: program.ledger.open(Kind::Job, ROOT),
        }
    }

    pub fn id(&self) -> Id {
        self.entry.id
    }

    pub fn is_root(&self) -> bool {
        self.entry.origin == ROOT
    }

    pub fn is_under_a_lock(&self) -> bool {
        self.first_lock > 0
    }

    pub fn ledger(&self) -> &Arc<Ledger> {
        &self.program.ledger
    }

    /// Makes the jobs of one operation, and gives them most of the fuel.
    pub fn children(&mut self, origin: &'static str, count: usize) -> (Lineage, Vec<Self>) {
        let operation = self.lineage.child();
        let working = count.min(MOST_WORKING);
        let share = self.fuel * self.random.usize(1..4) / 4 / working;
        self.fuel = self.fuel.saturating_sub((share + 1) * working);
        // An executor cannot tell that a thread of another pool is waiting on its worker's behalf.
        let rank = self.rank + usize::from(self.program.pools[self.rank].is_executor());
        let child = |index: usize| Self {
            program: Arc::clone(&self.program),
            random: self.random.fork(),
            lineage: operation.child(),
            fuel: share,
            is_filler: !index.is_multiple_of(count.div_ceil(working)),
            rank,
            first_lock: self.first_lock,
            setup: self.setup,
            tokens: self.tokens.clone(),
            cancellable: self.cancellable,
            intrudes: false,
            entry: self.program.ledger.open(Kind::Job, origin),
        };
        let children = (0..count).map(child).collect();
        (operation, children)
    }

    /// Picks a pool that this job may wait for, and gives the rank of that pool's jobs.
    pub fn pick_pool<'p>(&mut self, program: &'p Program) -> (&'p Pool, usize) {
        let mut any = || self.random.usize(self.rank..program.pools.len());
        // The lesser of two, or most jobs would soon sink to the last rank.
        let index = any().min(any());
        (&program.pools[index], index.min(program.last_rank))
    }

    pub fn run(mut self) -> Value {
        self.entry.use_once();
        let origin = self.entry.origin;
        let is_isolated = self.intrudes || self.lineage.may_start_here();
        assert!(
            is_isolated,
            "a job of {origin} started in an unrelated wait"
        );
        self.setup.assert_covers_this_thread(origin);
        self.check_cancellation();

        self.lineage.clone().awaited(|| {
            if self.is_filler {
                return;
            }
            leaves::work(&mut self);
            while self.fuel > 0 {
                self.step();
                self.check_cancellation();
            }
        });
        if self.fails() {
            self.entry.throw();
        }
        Value {
            of: self.id(),
            _entry: self.ledger().open(Kind::Value, origin),
        }
    }

    /// Checks that `checkpoint` fails if it must, and only if it may.
    pub fn check_cancellation(&self) {
        let (origin, must_fail) = (
            self.entry.origin,
            self.tokens.iter().any(CancelToken::is_cancelled),
        );
        match checkpoint() {
            Ok(()) => assert!(!must_fail, "a job of {origin} missed a cancellation"),
            Err(Cancelled) => assert!(
                self.cancellable,
                "a job of {origin} saw a stranger's cancellation"
            ),
        }
    }

    /// Like [`run`](Self::run), for the `try_` forms.
    pub fn try_run(mut self) -> Result<Value, Cancelled> {
        let fails = self.fails();
        let value = self.run();
        checkpoint()?;
        if fails { Err(Cancelled) } else { Ok(value) }
    }

    fn fails(&mut self) -> bool {
        self.random.u8(..100) < self.program.failure_rate
    }

    pub fn step(&mut self) {
        let pool = &self.program.pools[self.random.usize(..self.program.pools.len())];
        match self.random.u16(..400) {
            0 if self.program.stops => pool.stop(&mut self.random),
            ..20 => pool.adjust(&mut self.random),
            20..60 => locks::hold(self),
            60..200 => forks::fork_here(self),
            200..260 => forks::enter_pool(self),
            260..310 => tasks::spawn_here(self),
            _ => tasks::submit(self),
        }
    }
}

impl RecursiveTask for Job {
    type Output = Value;

    fn compute(self) -> Value {
        self.run()
    }
}
