//! Orders arrive faster than they can be processed. Caller-runs slows the intake down, and none is
//! lost.
//!
//! ```text
//! cargo run --release --example order_processing
//! ```

use std::thread;
use std::time::Duration;

use anyhow::Result;
use forkweave::executor::{Executor, RejectionPolicy};

/// Charges an order, and gives the amount in cents.
fn process(order: u64) -> u64 {
    thread::sleep(Duration::from_millis(5));
    500 + order % 100
}

fn main() -> Result<()> {
    let pool = Executor::builder()
        .core_threads(16)
        .max_threads(32)
        .keep_alive(Duration::from_secs(60))
        .queue_capacity(500)
        .name("order-worker")
        .rejection(RejectionPolicy::CallerRuns)
        .track_latency(true)
        .build()?;

    let orders = (0..3000).map(|order| pool.submit(move || process(order)));
    let mut takings = 0;
    for receipt in orders.collect::<Result<Vec<_>, _>>()? {
        takings += receipt.wait()?;
    }

    pool.shutdown();
    pool.await_termination(Duration::MAX);
    let stats = pool.stats();
    println!("took {takings} cents");
    println!(
        "{} orders ran on {} workers, and {} on the intake thread",
        stats.completed, stats.largest_pool_size, stats.caller_ran
    );
    if let Some(wait) = stats.queue_wait {
        println!("queue wait: median {:.0?}, p99 {:.0?}", wait.p50, wait.p99);
    }
    Ok(())
}
