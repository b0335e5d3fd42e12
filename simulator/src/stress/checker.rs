//! Running jobs while checking the pool's promises.
//!
//! Its own state is in the host's atomics and locks, so that it orders nothing in the simulation.

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use forkweave::Task;

use super::job::{Fork, Job};

machine::thread_local! {
    /// The innermost job that this thread is in.
    static CURRENT: Cell<Option<&'static Job>> = Cell::new(None);
    static HAS_LENT: Cell<bool> = Cell::new(false);
}

pub type Spawned = (&'static Job, Task<()>);

#[derive(Default)]
pub struct Checker {
    /// The pool's size, and one more for each thread that may have resumed after lending its permit.
    bound: AtomicUsize,
    computing: AtomicUsize,
    /// From then on a task may be refused, and a call runs on its caller's thread.
    is_shut_down: AtomicBool,
    detached: Mutex<Vec<Spawned>>,
    /// The numbers of the jobs whose handles said that they did not finish.
    refused: Mutex<Vec<u32>>,
}

impl Checker {
    pub fn new(threads: usize) -> Self {
        Self {
            bound: threads.into(),
            ..Self::default()
        }
    }

    pub fn note_shutdown(&self) {
        self.is_shut_down.store(true, Relaxed);
    }

    pub fn run(&'static self, job: &'static Job) {
        assert_eq!(job.runs.fetch_add(1, Relaxed), 0, "a job ran twice");
        let outer = CURRENT.replace(Some(job));
        let is_awaited = |outer: &Job| outer.numbers.contains(&job.numbers.start);
        assert!(outer.is_none_or(is_awaited), "a waiter ran unrelated work");
        self.compute(job);
        self.fork(job);
        self.compute(job);
        CURRENT.set(outer);
    }

    fn compute(&self, job: &Job) {
        let (computing, bound) = (
            self.computing.fetch_add(1, Relaxed) + 1,
            self.bound.load(Relaxed),
        );
        let is_bounded = computing <= bound || self.is_shut_down.load(Relaxed);
        assert!(
            is_bounded,
            "{computing} threads compute, and only {bound} may"
        );
        machine::work(job.work);
        self.computing.fetch_sub(1, Relaxed);
    }

    fn fork(&'static self, job: &'static Job) {
        let children = &job.children[..];
        let run = |child| self.run(child);
        let spawn = |child| (child, forkweave::spawn(move || self.run(child)));
        match job.fork {
            Fork::Series => children.iter().for_each(run),
            Fork::Join => self.join_all(children),
            Fork::Scope => forkweave::scope(|scope| {
                children
                    .iter()
                    .for_each(|child| scope.spawn(move |_| run(child)));
            }),
            Fork::Loop => {
                forkweave::par::for_each(0..children.len(), |index| run(&children[index]))
            }
            Fork::Detach => children
                .iter()
                .map(spawn)
                .for_each(|task| self.detach(task)),
            Fork::SpawnAndWait => {
                let tasks: Vec<_> = children.iter().map(spawn).collect();
                self.note_lending();
                tasks.into_iter().for_each(|task| self.wait(task));
            }
            Fork::Block => {
                self.note_lending();
                forkweave::blocking(|| machine::thread::sleep(job.work));
                children.iter().for_each(run);
            }
        }
        let is_structured = !matches!(job.fork, Fork::Detach | Fork::SpawnAndWait);
        let has_run = |child: &Job| child.runs.load(Relaxed) == 1;
        assert!(
            !is_structured || children.iter().all(has_run),
            "a call returned early"
        );
    }

    fn join_all(&'static self, jobs: &'static [Job]) {
        match jobs {
            [] => {}
            [job] => self.run(job),
            _ => {
                let (a, b) = jobs.split_at(jobs.len() / 2);
                forkweave::join(|| self.join_all(a), || self.join_all(b));
            }
        }
    }

    fn note_lending(&self) {
        self.bound
            .fetch_add((!HAS_LENT.replace(true)).into(), Relaxed);
    }

    pub fn detach(&self, task: Spawned) {
        self.detached.lock().unwrap().push(task);
    }

    pub fn wait(&self, (job, task): Spawned) {
        if let Err(error) = task.wait() {
            assert!(
                self.is_shut_down.load(Relaxed),
                "an open pool lost a task: {error}"
            );
            self.refused.lock().unwrap().push(job.numbers.start);
        }
    }

    /// Call it once the pool has terminated.
    pub fn check_all_ran(&self, roots: &[Job]) {
        let detached = std::mem::take(&mut *self.detached.lock().unwrap());
        for (job, task) in detached {
            assert!(task.is_finished(), "a task outlived its pool");
            self.wait((job, task));
        }
        let refused = self.refused.lock().unwrap();
        let mut unchecked: Vec<_> = roots.iter().collect();
        while let Some(job) = unchecked.pop() {
            match job.runs.load(Relaxed) {
                0 => assert!(refused.contains(&job.numbers.start), "a job never ran"),
                _ => unchecked.extend(&job.children),
            }
        }
    }
}
