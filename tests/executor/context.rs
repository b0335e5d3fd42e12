//! Thread-local context that follows submitted work.

use std::cell::Cell;

use crate::fixtures::*;

thread_local!(static REQUEST: Cell<u32> = const { Cell::new(0) });

fn enter(request: u32) -> impl FnOnce() {
    let previous = REQUEST.replace(request);
    move || REQUEST.set(previous)
}

#[test]
fn each_task_sees_its_submitters_context_and_none_stays_behind() {
    watchdog(|| {
        let (seen, left) = (Log::new(), Log::new());
        let builder = sized(2, 2, 9999).propagate(|| REQUEST.get(), enter);
        let pool = builder
            .after_task(with!(left => move |_| left.push(REQUEST.get())))
            .build()
            .unwrap();
        let caller = |request| {
            REQUEST.set(request);
            let piece = with!(seen => move || seen.push(REQUEST.get() == request));
            for _ in 0..500 {
                pool.execute(piece.clone()).unwrap();
                pool.with_key(0).submit(piece.clone()).unwrap();
            }
            pool.execute(|| panic!()).unwrap();
        };
        thread::scope(|scope| [1, 2].map(|request| _ = scope.spawn(move || caller(request))));
        drop(pool);
        assert_eq!((seen.get(), left.get()), (vec![true; 2000], vec![0; 2002]));
    });
}

#[test]
fn timers_and_every_periodic_run_see_the_context() {
    watchdog(|| {
        let timers = ScheduledExecutor::builder()
            .propagate(|| REQUEST.get(), enter)
            .build()
            .unwrap();
        let seen = Log::new();
        REQUEST.set(7);
        assert_eq!(
            timers
                .schedule(ms(1), || REQUEST.get())
                .unwrap()
                .wait()
                .unwrap(),
            7
        );
        let body = with!(seen => move || seen.push(REQUEST.replace(8)));
        timers
            .schedule_with_fixed_delay(ms(0), ms(1), body)
            .unwrap();
        assert_eq!(seen.first(3), [7; 3]);
    });
}

#[cfg(feature = "tracing")]
#[test]
fn a_task_runs_in_its_submitters_span_unless_that_is_switched_off() {
    watchdog(|| {
        let _subscriber = tracing::subscriber::set_default(tracing_subscriber::registry());
        let span_name = || tracing::Span::current().metadata().map(|span| span.name());
        for follows in [true, false] {
            let pool = sized(1, 1, 1).follow_spans(follows).build().unwrap();
            let inside = tracing::info_span!("request").in_scope(|| pool.submit(span_name));
            assert_eq!(
                inside.unwrap().wait().unwrap(),
                follows.then_some("request")
            );
            assert_eq!(pool.submit(span_name).unwrap().wait().unwrap(), None);
        }
    });
}
