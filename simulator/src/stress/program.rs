//! A pool's whole life: callers from outside, their jobs, and the way it ends.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use forkweave::ForkJoinPool;
use machine::thread;

use super::checker::Checker;
use super::job::{Fork, Job};

#[derive(Clone, Copy, Debug)]
enum Ending {
    Drop,
    /// While the callers are still at work.
    Shutdown,
    ShutdownNow,
}

pub struct Program {
    pub threads: usize,
    forks: Vec<Fork>,
    /// For each caller, the jobs that it hands in one after another.
    callers: Vec<Vec<Job>>,
    ending: Ending,
    random: Rng,
}

impl Program {
    pub fn random(random: &mut Rng) -> Self {
        let mut forks = vec![Fork::Series, Fork::Scope, Fork::Loop, Fork::Detach];
        // Only without these is the bound on computing threads exact.
        if random.bool() {
            forks.extend([Fork::SpawnAndWait, Fork::Block]);
        }
        forks.retain(|_| random.u32(..3) > 0);
        forks.push(Fork::Join);
        let mut numbers = 0..0;
        let mut job = |random: &mut Rng| {
            numbers = numbers.end..numbers.end + (1 << random.u32(0..=8));
            Job::random(random, &forks, numbers.clone())
        };
        let callers = (0..random.usize(1..=5))
            .map(|_| (0..random.usize(1..=4)).map(|_| job(random)).collect())
            .collect();
        let most_threads = [4, 8, 16, 64][random.usize(..4)];
        Self {
            threads: random.usize(3..=most_threads),
            forks,
            callers,
            ending: [
                Ending::Drop,
                Ending::Drop,
                Ending::Shutdown,
                Ending::ShutdownNow,
            ][random.usize(..4)],
            random: random.fork(),
        }
    }

    pub fn run(mut self) {
        let checker = &*Box::leak(Box::new(Checker::new(self.threads)));
        let jobs = &*self.callers.leak();
        let pool = Arc::new(ForkJoinPool::new(self.threads).expect("the pool starts"));
        let start_caller = |jobs: &'static Vec<Job>| {
            let (pool, mut random) = (Arc::clone(&pool), self.random.fork());
            thread::spawn(move || {
                jobs.iter()
                    .for_each(|job| call(&pool, checker, job, &mut random))
            })
        };
        let callers: Vec<_> = jobs.iter().map(start_caller).collect();
        if let Some(shut_down) = match self.ending {
            Ending::Drop => None,
            Ending::Shutdown => Some(ForkJoinPool::shutdown as fn(&ForkJoinPool)),
            Ending::ShutdownNow => Some(ForkJoinPool::shutdown_now as _),
        } {
            pause(&mut self.random);
            checker.note_shutdown();
            shut_down(&pool);
            assert!(pool.await_termination(Duration::MAX));
        }
        for caller in callers {
            caller.join().expect("a panic ends the run");
        }
        drop(pool);
        jobs.iter().for_each(|roots| checker.check_all_ran(roots));
    }
}

fn call(pool: &ForkJoinPool, checker: &'static Checker, job: &'static Job, random: &mut Rng) {
    pause(random);
    let run = move || checker.run(job);
    match random.u32(..4) {
        0 => checker.wait((job, pool.spawn(run))),
        1 => checker.detach((job, pool.spawn(run))),
        _ => pool.install(run),
    }
}

/// May end while workers are busy, searching, falling asleep or asleep.
fn pause(random: &mut Rng) {
    let longest = 1 << random.u32(..=12);
    match Duration::from_micros(random.u64(..longest)) {
        short if short.as_micros() < 100 => machine::work(short),
        long => thread::sleep(long),
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            threads,
            forks,
            ending,
            ..
        } = self;
        let callers = self.callers.len();
        write!(
            f,
            "{threads} workers, {callers} callers, forks {forks:?}, ending {ending:?}"
        )
    }
}
