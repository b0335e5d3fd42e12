//! A heartbeat at a fixed rate, a sweep with a fixed delay, and a job that fails in the open.
//!
//! ```text
//! cargo run --release --example periodic_jobs
//! ```

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use forkweave::executor::ScheduledExecutor;

fn main() -> Result<()> {
    let (ms, start) = (Duration::from_millis, Instant::now());
    let say = move |what: &str| println!("{:>4} ms  {what}", start.elapsed().as_millis());
    let timers = ScheduledExecutor::builder()
        .threads(2)
        .panic_handler(move |panic| say(&format!("a job has stopped: {panic}")))
        .build()?;

    // The slow sweep occupies one thread, and the other keeps the heartbeat on time.
    let heartbeat = timers.schedule_at_fixed_rate(ms(0), ms(100), move || say("heartbeat"))?;
    timers.schedule_with_fixed_delay(ms(50), ms(50), move || {
        thread::sleep(ms(180));
        say("swept the cache");
    })?;
    let mut quota = 2;
    timers.schedule_at_fixed_rate(ms(20), ms(100), move || {
        assert!(quota > 0, "out of quota");
        quota -= 1;
        say("uploaded a report");
    })?;

    timers
        .schedule(ms(450), move || heartbeat.cancel())?
        .wait()?;
    // Dropping the pool lets the sweep in progress finish, and cancels the next.
    Ok(())
}
