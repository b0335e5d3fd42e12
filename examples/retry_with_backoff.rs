//! Retries on timers, so that no thread sleeps through a back-off. What keeps failing goes to a
//! dead-letter queue.
//!
//! ```text
//! cargo run --release --example retry_with_backoff
//! ```

use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::Result;
use forkweave::executor::ScheduledExecutor;

const MAX_ATTEMPTS: u32 = 4;
const FIRST_BACKOFF_MS: u64 = 20;

struct Delivery {
    message: u32,
    attempts: u32,
    timers: Arc<ScheduledExecutor>,
    dead_letters: mpsc::Sender<(u32, String)>,
}

/// A flaky service: message `n` gets through at attempt `n`.
fn send(message: u32, attempt: u32) -> Result<(), String> {
    (attempt >= message)
        .then_some(())
        .ok_or_else(|| "connection refused".into())
}

impl Delivery {
    fn attempt(mut self) {
        self.attempts += 1;
        match send(self.message, self.attempts) {
            Ok(()) => println!("message {} sent at attempt {}", self.message, self.attempts),
            Err(_) if self.attempts < MAX_ATTEMPTS && !self.timers.is_shutdown() => self.retry(),
            Err(error) => _ = self.dead_letters.send((self.message, error)),
        }
    }

    fn retry(self) {
        // The jitter keeps messages that failed together from retrying together.
        let ceiling = FIRST_BACKOFF_MS << (self.attempts - 1);
        let jitter = fastrand::Rng::with_seed(self.message.into()).u64(ceiling / 2..=ceiling);
        let timers = Arc::clone(&self.timers);
        if let Err(refused) = timers.schedule(Duration::from_millis(jitter), || self.attempt()) {
            // The pool is shutting down, so this attempt is the last.
            refused.into_inner()();
        }
    }
}

fn main() -> Result<()> {
    let timers = Arc::new(ScheduledExecutor::new(2)?);
    let (dead_letters, dead) = mpsc::channel();
    for message in 1..=6 {
        let delivery = Delivery {
            message,
            attempts: 0,
            timers: Arc::clone(&timers),
            dead_letters: dead_letters.clone(),
        };
        timers.execute(|| delivery.attempt())?;
    }

    // The queue closes when the last delivery has ended, one way or the other.
    drop(dead_letters);
    for (message, error) in dead {
        println!("message {message} is a dead letter: {error}");
    }
    Ok(())
}
