//! However a chain ends, each item that it owns is dropped once.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use forkweave::prelude::*;

use crate::support::{CountOnDrop, Counter, panic_message};
use crate::{in_pool, in_pools, invite_thieves};

const LEN: usize = 1_500;

type Item = (usize, CountOnDrop);

/// Panics, without a message, at the item with index `bad`.
fn fail_at(bad: usize) -> impl Fn(&Item) + Copy {
    move |item| {
        invite_thieves();
        if item.0 == bad {
            resume_unwind(Box::new(()));
        }
    }
}

fn error_at(bad: usize) -> impl Fn(Item) -> Result<Item, Item> {
    move |item| if item.0 >= bad { Err(item) } else { Ok(item) }
}

#[test]
fn owned_items_are_dropped_once() {
    let chains: [fn(Vec<Item>, usize); 17] = [
        |all, _| drop(all.into_par_iter().enumerate().rev()),
        |all, at| all.into_par_iter().skip(at).step_by(3).for_each(drop),
        |all, at| all.into_par_iter().zip(0..at).rev().for_each(drop),
        |all, at| drop(all.into_par_iter().find_first(|item| item.0 >= at)),
        |all, at| drop(all.into_par_iter().find_any(|item| item.0 >= at)),
        |all, at| drop(all.into_par_iter().find_last(|item| item.0 <= at)),
        |all, at| {
            drop(
                all.into_par_iter()
                    .map(error_at(at))
                    .collect::<Result<Vec<_>, _>>(),
            )
        },
        |all, at| {
            let results = all.into_par_iter().filter(|_| true).map(error_at(at));
            drop(results.collect::<Result<Vec<_>, _>>());
        },
        |all, at| {
            drop(
                all.into_par_iter()
                    .map(error_at(at))
                    .try_reduce_with(|a, _| Ok(a)),
            )
        },
        |all, at| all.into_par_iter().inspect(fail_at(at)).for_each(drop),
        |all, at| drop(all.into_par_iter().inspect(fail_at(at)).collect::<Vec<_>>()),
        |all, at| {
            drop(
                all.into_par_iter()
                    .inspect(fail_at(at))
                    .collect::<(Vec<_>, Vec<_>)>(),
            )
        },
        |all, at| {
            drop(
                all.into_par_iter()
                    .inspect(fail_at(at))
                    .chunks(7)
                    .max_by_key(Vec::len),
            )
        },
        |all, at| {
            let keep_later = |earlier, later| (fail_at(at)(&earlier), later).1;
            drop(all.into_par_iter().reduce_with(keep_later));
        },
        |all, at| {
            let flattened = all.into_par_iter().chunks(100).flatten();
            drop(flattened.inspect(fail_at(at)).collect::<Vec<_>>());
        },
        |mut all, at| {
            let back = all.split_off(LEN / 2);
            drop(
                all.into_par_iter()
                    .chain(back)
                    .find_first(|item| item.0 >= at),
            );
        },
        |all, at| {
            all.into_iter()
                .par_bridge()
                .inspect(fail_at(at))
                .for_each(drop)
        },
    ];
    in_pools(move || {
        for (number, chain) in chains.iter().enumerate() {
            for at in [0, 1, LEN / 2, LEN - 1, LEN] {
                let drops: Vec<_> = (0..LEN).map(|_| Counter::new()).collect();
                let items = drops.iter().map(Counter::on_drop).enumerate().collect();
                if let Err(payload) = catch_unwind(AssertUnwindSafe(|| chain(items, at))) {
                    assert!(payload.is::<()>(), "chain {number} had another panic");
                }
                assert!(
                    drops.iter().all(|count| count.get() == 1),
                    "chain {number} at {at}"
                );
            }
        }
    });
}

#[test]
fn items_that_a_panic_leaves_behind_may_panic_when_dropped() {
    struct PanicsOnDrop(#[expect(dead_code, reason = "it counts")] CountOnDrop);
    impl Drop for PanicsOnDrop {
        fn drop(&mut self) {
            resume_unwind(Box::new("a destructor failed"));
        }
    }
    in_pool(2, || {
        let dropped = Counter::new();
        let items = Vec::from_iter((0..40).map(|_| PanicsOnDrop(dropped.on_drop())));
        let kept = items.into_par_iter().enumerate().filter_map(|(i, item)| {
            if i == 20 {
                drop(item);
                return None;
            }
            Some(item)
        });
        assert_eq!(
            panic_message(|| kept.collect::<Vec<_>>()),
            "a destructor failed"
        );
        assert_eq!(dropped.get(), 40);
    });
}
