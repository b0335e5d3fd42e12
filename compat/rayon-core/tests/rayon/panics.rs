//! Where panics go.

use std::any::Any;
use std::sync::mpsc::{self, Receiver};

use rayon::ThreadPoolBuilder;

use crate::support::{Counter, panic_message, payload_text, watchdog};

/// The receiver yields what the panic handler got, and ends when the pool has.
fn with_handler() -> (ThreadPoolBuilder, Receiver<String>) {
    let (report, reports) = mpsc::channel();
    let handler = move |payload: Box<dyn Any + Send>| report.send(payload_text(&*payload)).unwrap();
    let builder = ThreadPoolBuilder::new().num_threads(2);
    (builder.panic_handler(handler), reports)
}

#[test]
fn the_handler_gets_the_panics_that_nobody_waits_for() {
    watchdog(|| {
        let (builder, reports) = with_handler();
        let pool = builder
            .start_handler(|_| panic!("start"))
            .exit_handler(|_| panic!("exit"))
            .build()
            .unwrap();
        pool.spawn(|| panic!("spawn"));
        pool.install(|| rayon::spawn_fifo(|| panic!("fifo")));
        pool.spawn_broadcast(|_| panic!("all"));
        drop(pool);
        let mut reports = Vec::from_iter(reports);
        reports.sort();
        let expected = [
            "all", "all", "exit", "exit", "fifo", "spawn", "start", "start",
        ];
        assert_eq!(reports, expected);
    });
}

#[test]
fn a_waiter_gets_one_panic_and_the_handler_none() {
    watchdog(|| {
        let (builder, reports) = with_handler();
        let (pool, runs) = (builder.build().unwrap(), Counter::new());
        let fail = |message: &str| {
            runs.increment();
            panic!("{message}");
        };
        assert_eq!(panic_message(|| pool.join(|| fail("a"), || fail("b"))), "a");
        assert_eq!(panic_message(|| pool.broadcast(|_| fail("all"))), "all");
        let scope = || pool.in_place_scope(|s| (0..3).for_each(|_| s.spawn(|_| fail("job"))));
        assert_eq!(panic_message(scope), "job");
        let fifo = || pool.scope_fifo(|s| (0..3).for_each(|_| s.spawn_fifo(|_| fail("job"))));
        assert_eq!(panic_message(fifo), "job");
        assert_eq!(runs.get(), 10);
        drop(pool);
        assert_eq!(reports.iter().count(), 0);
    });
}

#[cfg(unix)]
mod aborts {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;
    use std::{env, thread};

    use super::*;
    use crate::support::PATIENCE;

    /// Runs the calling test again in a process of its own, which `body` must abort.
    fn assert_aborts(reason: &str, body: fn()) {
        const IS_CHILD: &str = "FORKWEAVE_TEST_ABORTS";
        const SIGABRT: i32 = 6;
        if env::var_os(IS_CHILD).is_some() {
            body();
            return thread::sleep(PATIENCE);
        }
        let child = Command::new(env::current_exe().unwrap())
            .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
            .env(IS_CHILD, "1")
            .output()
            .unwrap();
        assert_eq!(child.status.signal(), Some(SIGABRT));
        assert!(String::from_utf8_lossy(&child.stderr).contains(reason));
    }

    #[test]
    fn without_a_handler() {
        assert_aborts("no panic handler", || rayon::spawn(|| panic!("job")));
    }

    #[test]
    fn when_the_handler_panics() {
        assert_aborts("panic handler panicked", || {
            let builder = ThreadPoolBuilder::new().panic_handler(|_| panic!("handler"));
            builder.build().unwrap().spawn(|| panic!("job"));
        });
    }
}
