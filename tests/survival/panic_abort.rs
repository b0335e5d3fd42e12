//! Everything that stops early must do so without unwinding.
//!
//! This file is also a program of its own, which `.ci/survival` builds with `panic = "abort"`.

use std::sync::mpsc;
use std::time::Duration;

use forkweave::executor::{Executor, ScheduledExecutor};
use forkweave::{CancelToken, Cancelled, ForkJoinPool, TaskError};
use forkweave::{blocking, checkpoint, join, par, try_join, try_scope};

fn chain(depth: usize) -> usize {
    match depth {
        0 => 0,
        _ => join(|| chain(depth - 1), || ()).0 + 1,
    }
}

fn until_cancelled() -> Result<(), Cancelled> {
    loop {
        checkpoint()?;
        std::thread::yield_now();
    }
}

fn stop_forks_early() {
    assert_eq!(chain(50_000), 50_000);
    assert!(try_join(|| Err::<(), _>(Cancelled), until_cancelled).is_err());
    let failed = try_scope(|scope| {
        (0..9).for_each(|_| scope.spawn(|_| until_cancelled()));
        Err::<(), _>(Cancelled)
    });
    assert!(failed.is_err());
    let overdue = CancelToken::with_timeout(Duration::from_millis(1));
    assert!(
        overdue
            .run(|| par::try_for_each(0..99, |_| until_cancelled()))
            .is_err()
    );
    assert_eq!(par::find_first(0..usize::MAX, |&n| n == 9999), Some(9999));
    assert_eq!(
        blocking(|| par::map_ordered(0.., 4, |n| n, |all| all.nth(99))),
        Some(99)
    );
}

#[cfg_attr(test, test)]
fn main() {
    stop_forks_early();
    let pool = ForkJoinPool::new(3).unwrap();
    pool.install(stop_forks_early);
    let spinner = pool.spawn(until_cancelled);
    pool.shutdown_now();
    assert!(matches!(
        spinner.wait(),
        Ok(Err(Cancelled)) | Err(TaskError::Discarded | TaskError::Cancelled)
    ));

    let (executor, (started, running)) = (Executor::single().unwrap(), mpsc::channel());
    let spinner = executor.submit(move || (started.send(()), until_cancelled()).1);
    let queued = executor.submit(|| ()).unwrap();
    running.recv().unwrap();
    assert_eq!(executor.shutdown_now().len(), 1);
    assert!(matches!(queued.wait(), Err(TaskError::Discarded)));
    assert!(matches!(spinner.unwrap().wait(), Ok(Err(Cancelled))));

    let (timers, tick) = (
        ScheduledExecutor::new(1).unwrap(),
        Duration::from_micros(50),
    );
    let series = timers.schedule_at_fixed_rate(tick, tick, || ()).unwrap();
    assert!(matches!(
        series.cancel_and_wait(),
        Err(TaskError::Cancelled)
    ));
}
