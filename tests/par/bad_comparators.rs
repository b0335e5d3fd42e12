//! A comparator that panics or contradicts itself loses and duplicates nothing.

use std::cmp::Ordering;
use std::panic::{self, AssertUnwindSafe};

use fastrand::Rng;
use forkweave::par;

use crate::in_pool;
use crate::sorts::both_sorts;
use crate::support::{CountOnDrop, Counter, panic_message, payload_text};

struct Value<const WORDS: usize> {
    id: usize,
    _counted: CountOnDrop,
    _padding: [usize; WORDS],
}

/// Lets `abuse` sort `len` shuffled values, and checks that each is then there, and drops, once.
fn check_survival<const WORDS: usize>(len: usize, abuse: impl FnOnce(&mut [Value<WORDS>])) {
    let drops = Counter::new();
    let value = |id| Value {
        id,
        _counted: drops.on_drop(),
        _padding: [0; WORDS],
    };
    let mut values: Vec<_> = (0..len).map(value).collect();
    Rng::with_seed(1).shuffle(&mut values);
    abuse(&mut values);
    assert_eq!(drops.get(), 0);

    // The pool still works.
    let mut seen = par::map(0..len, |_| false);
    values.drain(..).for_each(|value| seen[value.id] = true);
    assert!(!seen.contains(&false), "an element is missing");
    assert_eq!(drops.get(), len);
}

/// Compares by id, but panics at the call with the given number.
fn failing_at<const WORDS: usize>(
    call: usize,
    calls: &Counter,
) -> impl Fn(&Value<WORDS>, &Value<WORDS>) -> Ordering + Sync {
    move |a, b| {
        if calls.increment() + 1 == call {
            // Not `panic!`, whose hook would print hundreds of backtraces.
            panic::resume_unwind(Box::new("the comparator failed"));
        }
        a.id.cmp(&b.id)
    }
}

#[test]
fn a_panic_reaches_the_caller_and_leaves_every_element() {
    in_pool(4, || {
        for sort in both_sorts::<Value<0>>() {
            for call in [1, 1_000, 100_000] {
                check_survival(100_000, |values| {
                    let message =
                        panic_message(|| sort(values, &failing_at(call, &Counter::new())));
                    assert_eq!(message, "the comparator failed");
                });
            }
        }
    });
}

#[test]
fn a_panic_at_any_stage_leaves_every_element() {
    fn check<const WORDS: usize>(arrange: fn(&mut [Value<WORDS>]), step: usize) {
        for sort in both_sorts::<Value<WORDS>>() {
            for call in (1..).step_by(step) {
                let (calls, mut finished) = (Counter::new(), false);
                check_survival(2_000, |values| {
                    arrange(values);
                    let attempt = AssertUnwindSafe(|| sort(values, &failing_at(call, &calls)));
                    finished = panic::catch_unwind(attempt).is_ok();
                });
                assert_eq!(finished, calls.get() < call);
                if finished {
                    break;
                }
            }
        }
    }
    in_pool(4, || {
        check::<0>(|_| (), 499);
        check::<8>(|_| (), 499);
        // These lead to merges of a short run with a long one, from either side.
        check::<0>(|values| values[40..].sort_by_key(|value| value.id), 97);
        check::<0>(|values| values[..1_960].sort_by_key(|value| value.id), 97);
    });
}

#[test]
fn a_panicking_cached_key_leaves_every_element() {
    in_pool(4, || {
        check_survival::<0>(100_000, |values| {
            let key = |value: &Value<0>| assert!(value.id != 1_000, "the key failed");
            let message = panic_message(|| par::sort_by_cached_key(values, key));
            assert_eq!(message, "the key failed");
        });
    });
}

#[test]
fn a_contradictory_comparator_leaves_every_element() {
    const ANSWERS: [Ordering; 3] = [Ordering::Less, Ordering::Equal, Ordering::Greater];
    // From always wrong to so seldom wrong that the leaves pass and the merges are reached.
    let comparators: [fn(usize, usize, &mut Rng) -> Ordering; 4] = [
        |_, _, _| Ordering::Less,
        |_, _, rng| ANSWERS[rng.usize(..3)],
        |a, b, rng| {
            if a.abs_diff(b) < 3 {
                ANSWERS[rng.usize(..3)]
            } else {
                a.cmp(&b)
            }
        },
        |a, b, rng| {
            if rng.u16(..5_000) == 0 {
                b.cmp(&a)
            } else {
                a.cmp(&b)
            }
        },
    ];
    in_pool(4, move || {
        for sort in both_sorts::<Value<0>>() {
            for comparator in comparators {
                let calls = Counter::new();
                let compare = |a: &Value<0>, b: &Value<0>| {
                    comparator(a.id, b.id, &mut Rng::with_seed(calls.increment() as u64))
                };
                check_survival(100_000, |values| {
                    let attempt = AssertUnwindSafe(|| sort(values, &compare));
                    if let Err(payload) = panic::catch_unwind(attempt) {
                        assert!(payload_text(&*payload).contains("total order"));
                    }
                });
            }
        }
    });
}
