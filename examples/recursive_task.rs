//! A quicksort in the style of Java's `RecursiveTask`: fork the left part, compute the right, join.
//!
//! `cargo run --release --example recursive_task`

use std::error::Error;
use std::iter;
use std::time::Instant;

use forkweave::{ForkJoinPool, RecursiveTask, scope};

/// Parts this short go to std, whose sort beats repeated partitioning.
const SHORT: usize = 100_000;

struct Sort<'a, T>(&'a mut [T]);

impl<T: Ord + Send> RecursiveTask for Sort<'_, T> {
    type Output = ();

    fn compute(self) {
        let Self(items) = self;
        if items.len() <= SHORT {
            return items.sort_unstable();
        }
        let (left, _median, right) = items.select_nth_unstable(items.len() / 2);
        // A task that borrows is forked through a scope. One that owns its data has `task.fork()`.
        scope(|scope| {
            let left = scope.fork(Sort(left));
            Sort(right).compute();
            left.join();
        });
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let pool = ForkJoinPool::builder().name("sort").build()?;
    let mut random = fastrand::Rng::with_seed(1);
    let mut numbers: Vec<u64> = iter::repeat_with(|| random.u64(..))
        .take(10_000_000)
        .collect();

    let start = Instant::now();
    pool.invoke(Sort(&mut numbers));
    println!(
        "sorted {} numbers in {:.0?}",
        numbers.len(),
        start.elapsed()
    );

    assert!(numbers.is_sorted());
    Ok(())
}
