//! Living with Linux: wake-ups, CPU masks, thread counts and `fork()`.

use std::fs;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::fixtures::*;

/// For each thread whose name starts with `prefix`: whether it is asleep, and how often it has slept.
fn sleeps(prefix: &str) -> Vec<(bool, u64)> {
    let threads = fs::read_dir("/proc/self/task").unwrap();
    let statuses =
        threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("status")).ok());
    let read = |status: String| {
        let field = |name: &str| {
            status
                .lines()
                .find_map(|line| line.strip_prefix(name))
                .unwrap()
                .trim()
        };
        let count = field("voluntary_ctxt_switches:").parse().unwrap();
        field("Name:")
            .starts_with(prefix)
            .then(|| (field("State:").starts_with('S'), count))
    };
    statuses.filter_map(read).collect()
}

#[test]
fn idle_threads_never_wake_and_a_trickle_wakes_one_for_each_job() {
    in_own_process(|| {
        let pool = sized(4, 4, 9999).name("quiet").build().unwrap();
        let timers = ScheduledExecutor::builder()
            .threads(2)
            .name("quiet")
            .build()
            .unwrap();
        (0..9999).for_each(|_| pool.execute(|| ()).unwrap());
        (0..2).for_each(|_| _ = timers.schedule(HOUR, || ()).unwrap());
        at_rest(&pool);
        let mut before = Vec::new();
        wait_until("every thread is parked", || {
            thread::sleep(ms(20));
            let previous = std::mem::replace(&mut before, sleeps("quiet"));
            previous == before && before.iter().filter(|(is_asleep, _)| *is_asleep).count() == 6
        });
        thread::sleep(ms(500));
        assert_eq!(sleeps("quiet"), before);

        let ran = Counter::new();
        for _ in 0..200 {
            pool.execute(ran.job()).unwrap();
            thread::sleep(ms(2));
        }
        at_rest(&pool);
        let total = |threads: Vec<(bool, u64)>| threads.iter().map(|(_, count)| count).sum::<u64>();
        assert_eq!(ran.get(), 200);
        assert!(total(sleeps("quiet")) - total(before) <= 2 * 200);
    });
}

#[test]
fn threads_that_come_and_go_leave_nothing_behind() {
    in_own_process(|| {
        let mappings = || {
            fs::read_to_string("/proc/self/maps")
                .unwrap()
                .lines()
                .count()
        };
        let churn = sized(0, 4, 0).keep_alive(Duration::ZERO).name("churn");
        let churn = churn.rejection(RejectionPolicy::Block);
        let (lasting, before) = (churn.clone().build().unwrap(), mappings());
        for _ in 0..1000 {
            for pool in [&lasting, &churn.clone().build().unwrap()] {
                pool.submit(|| ()).unwrap().wait().unwrap();
            }
        }
        wait_until("the threads are gone", || sleeps("churn").is_empty());
        assert!(mappings() < before + 200);
    });
}

#[test]
fn workers_started_from_a_pinned_thread_get_the_whole_process_mask() {
    in_own_process(|| {
        let allowed = sched_getaffinity(None).unwrap();
        let mut one = CpuSet::new();
        one.set(
            (0..CpuSet::MAX_CPU)
                .find(|&cpu| allowed.is_set(cpu))
                .unwrap(),
        );
        let default_size = || Executor::builder().build().unwrap().stats().core_threads;
        let size = default_size();
        sched_setaffinity(None, &one).unwrap();

        let mask = || sched_getaffinity(None).unwrap();
        assert_eq!(pool(1, 1, 1).submit(mask).unwrap().wait().unwrap(), allowed);
        assert_eq!(
            ScheduledExecutor::new(1)
                .unwrap()
                .submit(mask)
                .unwrap()
                .wait()
                .unwrap(),
            allowed
        );
        assert_eq!((default_size(), mask()), (size, one));
    });
}

#[test]
#[expect(unsafe_code)]
fn after_fork_a_pool_refuses_by_name_and_a_new_one_works() {
    in_own_process(|| {
        let (old, timers, gate) = (
            pool(1, 1, 9),
            ScheduledExecutor::new(1).unwrap(),
            Gate::new(),
        );
        let running = old.submit(gate.job()).unwrap();
        let queued = old.submit(|| 1).unwrap();
        let timer = timers.schedule(HOUR, || ()).unwrap();
        gate.await_arrivals(1);

        // SAFETY: the other threads of this process are parked or hold only locks of the pools,
        // and the child leaves through `_exit`.
        let child = unsafe { libc::fork() };
        if child == 0 {
            let checks = std::panic::AssertUnwindSafe(|| {
                assert!(old.execute(|| ()).unwrap_err().to_string().contains("fork"));
                assert_eq!(
                    timers.submit(|| ()).unwrap_err().reason(),
                    RejectReason::Forked
                );
                assert!(
                    old.set_max_threads(2)
                        .unwrap_err()
                        .to_string()
                        .contains("fork")
                );
                assert!(queued.wait().is_err() && timer.wait().is_err());
                assert!(panic_message(|| running.wait()).contains("fork"));
                assert!(old.shutdown_now().is_empty() && old.await_termination(Duration::MAX));
                drop((old, timers));
                assert_eq!(pool(1, 1, 1).submit(|| 7).unwrap().wait().unwrap(), 7);
            });
            let failed = std::panic::catch_unwind(checks).is_err();
            // SAFETY: it only ends the process.
            unsafe { libc::_exit(failed.into()) };
        }
        let (_, status) = rustix::process::wait(rustix::process::WaitOptions::empty())
            .unwrap()
            .unwrap();
        assert_eq!(status.exit_status(), Some(0));
        gate.open();
        assert_eq!(queued.wait().unwrap(), 1);
    });
}

#[test]
#[cfg(forkweave_no_recycling)]
#[expect(unsafe_code)]
fn the_sanitizer_sees_a_task_freed() {
    unsafe extern "C" {
        safe fn __sanitizer_get_current_allocated_bytes() -> usize;
    }
    in_own_process(|| {
        let ((pool, gate), ballast) = (held(0, RejectionPolicy::Discard), [0u8; 4096]);
        let task = pool.submit(move || ballast).unwrap();
        let before = __sanitizer_get_current_allocated_bytes();
        assert_discarded(task);
        assert!(__sanitizer_get_current_allocated_bytes() + ballast.len() <= before);
        gate.open();
    });
}
