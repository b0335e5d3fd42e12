//! User code that panics, or calls back into the pool, wherever it is run.

use crate::asynchronous::poll;
use crate::fixtures::*;

struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// Has `mischief` run from every kind of user code that an executor calls.
fn everywhere(
    door: &Backdoor,
    panics: &Log<String>,
    mischief: impl Fn(&'static str) + Clone + Send + Sync + 'static,
) {
    let at = |site| with!(mischief => move || mischief(site));
    let drops_at = |site| {
        let guard = OnDrop(at(site));
        move || drop(guard)
    };
    let [start, exit, after, backlog] = ["start", "exit", "after", "backlog"].map(at);
    let owned = OnDrop(at("hook's destructor"));
    let builder = (sized(1, 1, 2).rejection(RejectionPolicy::DiscardOldest))
        .on_thread_start(move |_| start())
        .on_thread_exit(move |_| exit())
        .before_task(at("before"))
        .after_task(move |_| (after(), _ = &owned).0)
        .on_backlog(move |_| backlog())
        .on_terminated(at("terminated"))
        .panic_handler(panics.panic_handler());
    let pool = door.build(builder);

    let gate = hold(&pool, 1);
    pool.execute(drops_at("evicted")).unwrap();
    pool.submit(drops_at("cancelled")).unwrap().cancel();
    (0..2).for_each(|_| pool.execute(|| ()).unwrap());
    pool.with_priority(-1)
        .execute(drops_at("discarded"))
        .unwrap();
    let mut waiting = Box::pin(pool.execute_async(|| ()));
    let stale = OnDrop(at("waker's destructor"));
    assert!(poll(&mut waiting, move || _ = &stale).is_pending());
    assert!(poll(&mut waiting, at("waker")).is_pending());
    release(&pool, &gate);
    drop(waiting);

    let unread = OnDrop(at("unread result"));
    pool.submit(|| unread).unwrap();
    pool.execute(at("task")).unwrap();
    assert_eq!(pool.submit(|| 42).is_ok(), !pool.is_shutdown());
    pool.shutdown();
    assert!(pool.await_termination(PATIENCE));
}

const SITES: [&str; 14] = [
    "start",
    "exit",
    "before",
    "after",
    "backlog",
    "terminated",
    "hook's destructor",
    "evicted",
    "cancelled",
    "discarded",
    "waker",
    "waker's destructor",
    "unread result",
    "task",
];

#[test]
fn a_panic_anywhere_is_contained_and_reported() {
    watchdog(|| {
        for target in SITES {
            let panics = Log::new();
            everywhere(&Backdoor::default(), &panics, move |site| {
                assert!(site != target, "{site}")
            });
            assert_eq!(panics.first(1), [target]);
        }
    });
}

#[test]
fn no_user_code_runs_under_the_pools_lock() {
    watchdog(|| {
        let (door, panics, visited) = (Backdoor::default(), Log::new(), Log::new());
        everywhere(
            &door,
            &panics,
            with!(door, visited => move |site| {
                if let Some(pool) = door.pool() {
                    pool.set_max_threads(1).unwrap();
                    assert!(!pool.await_termination(Duration::ZERO));
                }
                visited.push(site);
            }),
        );
        wait_until("every site is visited", || {
            SITES.iter().all(|site| visited.get().contains(site))
        });
        assert_eq!(panics.get(), [""; 0]);
    });
}

#[test]
fn hooks_may_submit_and_wait() {
    watchdog(|| {
        let (door, log) = (Backdoor::default(), Log::new());
        let visit = with!(door, log => move || {
            let pool = door.pool().unwrap();
            log.push(pool.submit(|| ()).is_ok_and(|task| task.wait().is_ok()));
        });
        let builder = sized(1, 1, 4).on_thread_start(with!(visit => move |_| visit()));
        let pool = door.build(
            builder
                .on_thread_exit(with!(visit => move |_| visit()))
                .on_terminated(visit),
        );
        pool.prestart_core_threads();
        log.first(1);
        pool.shutdown();
        assert_eq!(log.first(3), [true, false, false]);
    });
}

#[test]
fn a_panicking_handler_and_payload_cost_no_worker() {
    watchdog(|| {
        let pool = sized(1, 1, 4)
            .panic_handler(|_| panic!("handler"))
            .build()
            .unwrap();
        pool.execute(|| panic!()).unwrap();
        assert_eq!(pool.submit(|| 1).unwrap().wait().unwrap(), 1);
        let pool = self::pool(1, 1, 4);
        pool.execute(|| std::panic::panic_any(OnDrop(|| panic!("payload"))))
            .unwrap();
        assert_eq!(pool.submit(|| 1).unwrap().wait().unwrap(), 1);
    });
}

#[test]
fn a_task_run_by_its_caller_panics_to_the_handler() {
    watchdog(|| {
        let panics = Log::new();
        let builder = sized(1, 1, 0).rejection(RejectionPolicy::CallerRuns);
        let (pool, gate) = grown(builder.panic_handler(panics.panic_handler()), 1);
        pool.execute(|| panic!("here")).unwrap();
        assert_eq!(panics.get(), ["here"]);
        gate.open();
    });
}

#[test]
fn a_timers_destructor_may_panic_however_the_timer_ends() {
    watchdog(|| {
        let panics = Log::new();
        let timers = ScheduledExecutor::builder()
            .panic_handler(panics.panic_handler())
            .build()
            .unwrap();
        let bomb = |name: &'static str| {
            let guard = OnDrop(move || panic!("{name}"));
            move || _ = &guard
        };
        timers
            .schedule_at_fixed_rate(HOUR, HOUR, bomb("cancelled"))
            .unwrap()
            .cancel();
        timers
            .schedule_at_fixed_rate(HOUR, HOUR, bomb("series"))
            .unwrap();
        std::mem::forget(timers.schedule(2 * HOUR, bomb("forgotten")).unwrap());
        drop(timers);
        assert_eq!(panics.get(), ["cancelled", "series", "forgotten"]);
    });
}

#[test]
fn a_thread_locals_destructor_may_use_and_drop_a_pool() {
    watchdog(|| {
        type Farewell = OnDrop<Box<dyn Fn()>>;
        thread_local!(static LOCAL: std::cell::OnceCell<Farewell> = const { std::cell::OnceCell::new() });
        let (ran, host) = (Counter::new(), pool(1, 1, 1));
        host.execute(with!(ran => move || {
            let pool = sized(1, 1, 0).rejection(RejectionPolicy::Block).build().unwrap();
            let farewell = move || (0..9).for_each(|_| pool.submit(ran.job()).unwrap().wait().unwrap());
            LOCAL.with(|local| _ = local.set(OnDrop(Box::new(farewell))));
        })).unwrap();
        drop(host);
        assert_eq!(ran.get(), 9);
    });
}
