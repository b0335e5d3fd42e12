//! A scope ends after all of its jobs, wherever their tokens went.

use super::{builder, explore, rendezvous, with_pool};
use crate::embed::PoolRef;
use crate::join;
use crate::sync::model::{Witness, check};

#[test]
fn a_scope_outlasts_what_a_stolen_job_spawns() {
    check(1, || {
        with_pool(builder(2).max_spares(0), 1, |pool| {
            let (parent, child) = (Witness::new(), Witness::new());
            let (wait_for_theft, stolen) = rendezvous();
            explore(false);
            pool.install(|| {
                crate::scope(|s| {
                    s.spawn(|s| {
                        stolen();
                        explore(true);
                        s.spawn(|_| child.touch());
                        parent.touch();
                    });
                    wait_for_theft();
                });
                assert_eq!((parent.count(), child.count()), (1, 1));
                explore(false);
            });
        });
    });
}

#[test]
fn a_job_that_the_owner_and_a_thief_both_reach_for_runs_once() {
    check(2, || {
        with_pool(builder(2).max_spares(0), 1, |pool| {
            let ran = [Witness::new(), Witness::new()];
            pool.scope(|s| ran.iter().for_each(|ran| s.spawn(|_| ran.touch())));
            assert_eq!(ran.map(|ran| ran.count()), [1, 1]);
        });
    });
}

#[test]
fn a_job_posted_from_a_stolen_frame_runs_once() {
    check(1, || {
        with_pool(builder(2).max_spares(0), 1, |pool| {
            let (ran, (wait_for_theft, stolen)) = (Witness::new(), rendezvous());
            explore(false);
            pool.scope(|s| {
                join(wait_for_theft, || {
                    stolen();
                    explore(true);
                    s.spawn(|_| ran.touch());
                });
            });
            assert_eq!(ran.count(), 1);
        });
    });
}

#[test]
fn an_owner_outside_the_pool_is_woken_by_the_last_token() {
    check(3, || {
        with_pool(builder(1), 0, |pool| {
            let ran = Witness::new();
            PoolRef::from(&**pool).in_place_scope(|s| s.spawn(|_| ran.touch()));
            assert_eq!(ran.count(), 1);
        });
    });
}
