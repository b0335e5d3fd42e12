//! Using the library from a thread-local's destructor, when its own thread-locals may be gone.
//! A panic there aborts, so each test has its own process.

use std::cell::RefCell;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use forkweave::{CancelToken, blocking, checkpoint, par, spawn, try_join};

use crate::pools::{Kind, Pool, check_forks, fail};
use crate::support::Latch;

struct AtExit(Option<Box<dyn FnOnce()>>);

impl Drop for AtExit {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|action| action());
    }
}

thread_local! {
    static FIRST: RefCell<AtExit> = const { RefCell::new(AtExit(None)) };
    static LAST: RefCell<AtExit> = const { RefCell::new(AtExit(None)) };
}

/// Runs `action` now, and at exit both before and after the thread-locals that it has set up.
fn now_and_at_exit(action: impl Fn() + Clone + 'static) {
    FIRST.set(AtExit(Some(Box::new(action.clone()))));
    action();
    LAST.set(AtExit(Some(Box::new(action))));
}

fn check_on_exiting_threads(kind: Kind, action: fn(Kind, &Pool)) {
    let (pool, done) = (Arc::new(Pool::new(kind, 2)), Latch::new(6));
    let action = {
        let done = done.clone();
        move || {
            action(kind, &pool);
            done.count_down();
        }
    };
    let on_worker = action.clone();
    thread::spawn(|| now_and_at_exit(action)).join().unwrap();
    Pool::new(kind, 1).run(|| now_and_at_exit(on_worker));
    done.wait();
}

fn forks_work(kind: Kind) {
    check_on_exiting_threads(kind, |_, pool| {
        check_forks();
        pool.install(check_forks);
        assert_eq!(blocking(|| spawn(|| 7).wait()).unwrap(), 7);
        let token = CancelToken::with_timeout(Duration::ZERO);
        assert!(token.run(|| try_join(checkpoint, checkpoint)).is_err());
    });
}

fn algorithms_work(kind: Kind) {
    check_on_exiting_threads(kind, |_, pool| {
        pool.install(|| {
            let mut values = par::map_with(0..5000, || 7919, |step, n| n * *step % 5000);
            par::sort(&mut values);
            assert!(values.into_iter().eq(0..5000));
            assert_eq!(par::map_ordered(0..9, 2, |n| n, |all| all.sum::<u32>()), 36);
        });
    });
}

fn tasks_work(kind: Kind) {
    check_on_exiting_threads(kind, |_, pool| {
        let gate = pool.hold(1);
        assert_eq!(pool.run(|| 7), 7);
        let held = pool.submit(gate.job());
        assert!(held.wait_timeout(Duration::from_millis(1)).is_err());
        gate.open();
        assert!(pool.submit::<()>(|| fail("expected")).wait().is_err());
    });
}

fn pools_are_built_and_dropped(kind: Kind) {
    check_on_exiting_threads(kind, |kind, _| Pool::new(kind, 2).run(check_forks));
}

test_kinds!(in_own_process, all: forks_work, algorithms_work, tasks_work, pools_are_built_and_dropped);
