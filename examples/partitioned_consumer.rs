//! A consumer that handles each account's events in order, and different accounts in parallel.
//!
//! Account 0 has half of all the events, and the others still finish long before it.
//!
//! ```text
//! cargo run --release --example partitioned_consumer
//! ```

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use forkweave::executor::Executor;

fn main() -> Result<()> {
    let (pool, start) = (Executor::fixed(4)?, Instant::now());
    let (done, handled) = mpsc::channel();
    for offset in 0..400 {
        let account = if offset % 2 == 0 { 0 } else { 1 + offset % 7 };
        let done = done.clone();
        pool.with_key(account).execute(move || {
            thread::sleep(Duration::from_millis(1));
            _ = done.send((account, offset, start.elapsed()));
        })?;
    }
    drop(done);

    let mut latest = BTreeMap::new();
    for (account, offset, when) in handled {
        let previous = latest.insert(account, (offset, when));
        ensure!(
            previous < Some((offset, when)),
            "account {account} is out of order"
        );
    }
    for (account, (offset, when)) in latest {
        println!("account {account} reached offset {offset} after {when:.0?}");
    }
    Ok(())
}
