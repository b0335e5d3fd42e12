//! Each dependency has a small pool of its own, so a slow one cannot take the threads of the others.
//! A circuit breaker stops calling it until it recovers.
//!
//! ```text
//! cargo run --release --example bulkheads
//! ```

use std::thread;
use std::time::{Duration, Instant};

use forkweave::executor::Executor;
use forkweave::{BuildError, WaitError};

const TIMEOUT: Duration = Duration::from_millis(40);
const FAILURES_TO_OPEN: u32 = 3;
const COOL_OFF: Duration = Duration::from_millis(150);

#[derive(Debug)]
enum Fault {
    CircuitOpen,
    BulkheadFull,
    TimedOut,
    Failed,
}

struct Dependency {
    pool: Executor,
    failures: u32,
    last_failure: Instant,
}

impl Dependency {
    fn new(name: &str) -> Result<Self, BuildError> {
        let builder = Executor::builder().name(name).core_threads(2);
        Ok(Self {
            pool: builder.queue_capacity(0).build()?,
            failures: 0,
            last_failure: Instant::now(),
        })
    }

    /// After the cool-off one call goes through, and its outcome closes or reopens the circuit.
    fn call(&mut self, latency: Duration) -> Result<(), Fault> {
        if self.failures >= FAILURES_TO_OPEN && self.last_failure.elapsed() < COOL_OFF {
            return Err(Fault::CircuitOpen);
        }
        let outcome = self.attempt(move || thread::sleep(latency));
        match outcome {
            Ok(()) => self.failures = 0,
            Err(_) => (self.failures, self.last_failure) = (self.failures + 1, Instant::now()),
        }
        outcome
    }

    fn attempt(&self, request: impl FnOnce() + Send + 'static) -> Result<(), Fault> {
        let reply = self.pool.submit(request).map_err(|_| Fault::BulkheadFull)?;
        reply.wait_timeout(TIMEOUT).map_err(|error| match error {
            WaitError::Timeout(reply) => {
                reply.cancel();
                Fault::TimedOut
            }
            WaitError::Failed(_) => Fault::Failed,
        })
    }
}

fn main() -> Result<(), BuildError> {
    let (fast, slow) = (Duration::from_millis(1), Duration::from_millis(250));
    let mut inventory = Dependency::new("inventory")?;
    let mut reviews = Dependency::new("reviews")?;
    for page in 0..12 {
        let stock = inventory.call(fast);
        let stars = reviews.call(if (2..6).contains(&page) { slow } else { fast });
        println!("page {page:>2}: inventory {stock:?}, reviews {stars:?}");
        thread::sleep(Duration::from_millis(40));
    }
    Ok(())
}
