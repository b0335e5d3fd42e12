//! Threads that keep every core busy, as other programs on the machine might.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{hint, thread};

use fastrand::Rng;

/// Runs `body` beside one to four busy threads for each core.
pub fn during<T>(seed: u64, body: impl FnOnce() -> T) -> T {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let done = AtomicBool::new(false);
    thread::scope(|threads| {
        for _ in 0..cores * Rng::with_seed(seed).usize(1..=4) {
            threads.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    hint::spin_loop();
                }
            });
        }
        let result = body();
        done.store(true, Ordering::Relaxed);
        result
    })
}
