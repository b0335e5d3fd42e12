//! Work that makes no tracked job: delays, plain trees of joins, sorts and scans.

use std::time::{Duration, Instant};
use std::{hint, iter, thread};

use forkweave::{blocking, embed, join, par};

use crate::job::Job;
use crate::lineage::without_isolation;
use crate::pools::on_dedicated_worker;

pub fn work(job: &mut Job) {
    let random = &mut job.random.fork();
    let pause = Duration::from_micros(random.u64(..100));
    match random.u16(..400) {
        0..20 => thread::yield_now(),
        20..40 => spin(pause / 4),
        40..43 => thread::sleep(pause),
        43..48 => blocking(|| thread::sleep(pause)),
        48..56 => help_out(job),
        56..100 => {
            let levels = random.u32(1..15);
            let mut visits = vec![0; random.usize(1..1 << levels)];
            visit(&mut visits);
            assert!(visits.iter().all(|&count| count == 1));
            job.ledger().count_forks(visits.len() - 1);
        }
        100 => {
            let len = random.usize(..6000);
            let mut values: Vec<_> = iter::repeat_with(|| random.u16(..)).take(len).collect();
            let mut expected = values.clone();
            expected.sort_unstable();
            match random.u8(..3) {
                0 => par::sort(&mut values),
                1 => par::sort_unstable(&mut values),
                _ => par::sort_by_cached_key(&mut values, |&value| value),
            }
            assert!(values == expected);
        }
        101 | 102 => {
            let mut counts = vec![1; random.usize(1..6000)];
            par::scan(&mut counts, |a, b| a + b);
            assert!(counts.iter().copied().eq(1..=counts.len()));
            let least = random.usize(1..=counts.len());
            let found = par::find_first(&counts, |&&count| count >= least);
            assert_eq!(found, Some(&least));
        }
        // Often enough for the answer to be cached.
        103..140 => (0..100).for_each(|_| job.check_cancellation()),
        _ => {}
    }
}

/// Keeps the thread busy without calling the library or the system.
pub fn spin(duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration {
        hint::spin_loop();
    }
}

fn visit(leaves: &mut [u8]) {
    if let [leaf] = leaves {
        *leaf += 1;
    } else {
        let (left, right) = leaves.split_at_mut(leaves.len() / 2);
        join(|| visit(left), || visit(right));
    }
}

fn help_out(job: &mut Job) {
    // Elsewhere it might pick up a job of an earlier rank, which may wait for this very thread.
    let in_own_pool = job
        .program
        .pools
        .iter()
        .any(|pool| pool.is_current_dedicated());
    if on_dedicated_worker() && in_own_pool {
        let reach = job
            .random
            .choice([embed::Reach::Local, embed::Reach::Anywhere]);
        assert!(embed::has_local_work().is_some());
        assert!(without_isolation(|| embed::run_one(reach.unwrap())).is_some());
    }
}
