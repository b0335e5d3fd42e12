//! Another process that keeps cores busy.
//!
//! Busy threads in this process would count towards its CPU time, which some workloads measure.

use std::hint::black_box;
use std::process::{self, Child, Command, Stdio};
use std::{env, io, thread};

/// Tells the child how many threads to keep busy.
const BUSY_THREADS: &str = "FORKWEAVE_BENCH_BUSY_THREADS";

/// This program again, computing until its input closes. So it never outlives its parent.
pub struct Neighbour(Child);

impl Neighbour {
    /// The program's `main` must begin with [`act_if_asked`](Self::act_if_asked).
    pub fn start(busy_threads: usize) -> Self {
        let child = Command::new(env::current_exe().expect("the program has a path"))
            .env(BUSY_THREADS, busy_threads.to_string())
            .stdin(Stdio::piped())
            .spawn();
        Self(child.expect("the neighbour starts"))
    }

    /// The load of `--loaded`: four busy threads for each core.
    pub fn on_every_core() -> Self {
        Self::start(4 * thread::available_parallelism().map_or(1, usize::from))
    }

    /// If this process was started as a neighbour, plays that part and exits.
    pub fn act_if_asked() {
        let Ok(busy_threads) = env::var(BUSY_THREADS) else {
            return;
        };
        for _ in 0..busy_threads.parse().expect("a number of threads") {
            thread::spawn(|| {
                loop {
                    black_box(());
                }
            });
        }
        io::read_to_string(io::stdin()).expect("the input closes");
        process::exit(0);
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        // Waiting closes the child's input first.
        self.0.wait().expect("the neighbour ends");
    }
}
