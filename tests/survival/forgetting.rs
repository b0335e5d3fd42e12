//! Handles, futures and pools that are forgotten instead of dropped.

use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use forkweave::executor::{CompletionService, Executor, RejectionPolicy};

use crate::pools::{Kind, Pool};
use crate::support::{Counter, Gate, PATIENCE, wait_until, watchdog};

fn poll_once(future: &mut (impl Future + Unpin)) {
    let state = Pin::new(future).poll(&mut Context::from_waker(Waker::noop()));
    assert!(state.is_pending());
}

fn forgotten_handles_hold_up_nothing(kind: Kind) {
    let (pool, runs, drops) = (Pool::new(kind, 1), Counter::new(), Counter::new());
    let gate = pool.hold(1);
    let [plain, mut polled, cancelled] = [(); 3].map(|()| {
        let (job, capture) = (runs.job(), drops.on_drop());
        pool.submit(move || {
            let _capture = capture;
            job();
        })
    });
    poll_once(&mut polled);
    assert!(cancelled.cancel());
    mem::forget((plain.canceller(), plain, polled, cancelled));
    gate.open();
    pool.shutdown();
    assert!(pool.await_termination(PATIENCE));
    assert_eq!((runs.get(), drops.get()), (2, 3));
}

fn a_forgotten_pool_does_its_work(kind: Kind) {
    let pool = Pool::new(kind, 1);
    let (gate, task) = (pool.hold(1), pool.submit(|| 7));
    mem::forget(pool);
    gate.open();
    assert_eq!(task.wait().unwrap(), 7);
}

test_kinds!(watchdog, all: forgotten_handles_hold_up_nothing, a_forgotten_pool_does_its_work);

fn full_executor() -> (Executor, Gate) {
    let builder = Executor::builder().core_threads(1).queue_capacity(1);
    let pool = builder.rejection(RejectionPolicy::Block).build().unwrap();
    let gate = Gate::new();
    pool.execute(gate.job()).unwrap();
    gate.await_arrivals(1);
    pool.execute(|| ()).unwrap();
    (pool, gate)
}

#[test]
fn a_forgotten_wait_for_room_does_not_strand_those_behind_it() {
    watchdog(|| {
        let ((pool, gate), runs) = (full_executor(), Counter::new());
        let mut forgotten = Box::pin(pool.execute_async(|| ()));
        poll_once(&mut forgotten);
        mem::forget(forgotten);

        let wakes = Counter::new();
        let waker = Waker::from(Arc::new(CountWakes(wakes.clone())));
        let mut next = Box::pin(pool.execute_async(runs.job()));
        assert!(
            next.as_mut()
                .poll(&mut Context::from_waker(&waker))
                .is_pending()
        );
        gate.open();
        wait_until("the second producer hears of the room", || wakes.get() > 0);
        assert!(
            next.as_mut()
                .poll(&mut Context::from_waker(&waker))
                .is_ready()
        );
        wait_until("its job has run", || runs.get() == 1);
    });
}

struct CountWakes(Counter);

impl Wake for CountWakes {
    fn wake(self: Arc<Self>) {
        self.0.increment();
    }
}

#[test]
fn forgotten_runnables_and_services_do_not_delay_termination() {
    watchdog(|| {
        let (pool, gate) = (Executor::single().unwrap(), Gate::new());
        let mut service = CompletionService::new(&pool);
        (0..3).for_each(|_| _ = service.submit(gate.job()).unwrap());
        gate.await_arrivals(1);
        mem::forget(service);
        let unstarted = pool.shutdown_now();
        assert_eq!(unstarted.len(), 2);
        mem::forget(unstarted);
        gate.open();
        assert!(pool.await_termination(PATIENCE));
    });
}
