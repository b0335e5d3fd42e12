//! A fork runs once, and its joiner sees the result, whoever got to it first.

use super::{builder, explore, rendezvous, with_pool};
use crate::sync::model::{Witness, check};
use crate::{RecursiveTask, scope};

struct Call<F>(F);

impl<F: FnOnce() + Send> RecursiveTask for Call<F> {
    type Output = ();

    fn compute(self) {
        self.0();
    }
}

fn touch(witness: &Witness) -> impl RecursiveTask<Output = ()> + use<> {
    let witness = witness.clone();
    Call(move || witness.touch())
}

#[test]
fn forks_that_are_joined_oldest_first_race_with_a_thief() {
    check(1, || {
        with_pool(builder(2).max_spares(0), 1, |pool| {
            let ran = [(); 3].map(|()| Witness::new());
            explore(false);
            pool.install(|| {
                let forks = ran.each_ref().map(|ran| touch(ran).fork());
                explore(true);
                for (fork, ran) in forks.into_iter().zip(&ran) {
                    fork.join();
                    assert_eq!(ran.count(), 1);
                }
                explore(false);
            });
        });
    });
}

#[test]
fn a_joiner_is_woken_by_the_end_of_a_stolen_fork() {
    check(2, || {
        with_pool(builder(2).max_spares(0), 1, |pool| {
            let (ran, (wait_for_theft, stolen)) = (Witness::new(), rendezvous());
            let task = touch(&ran);
            explore(false);
            pool.install(|| {
                let fork = Call(|| (stolen(), explore(true), task.compute()).2).fork();
                wait_for_theft();
                fork.join();
                assert_eq!(ran.count(), 1);
                explore(false);
            });
        });
    });
}

#[test]
fn a_scope_outlasts_its_forks_whether_joined_or_not() {
    check(1, || {
        with_pool(builder(2).max_spares(0), 1, |pool| {
            let ran = [(); 3].map(|()| Witness::new());
            explore(false);
            pool.install(|| {
                scope(|s| {
                    let [oldest, ..] = ran.each_ref().map(|ran| s.fork(touch(ran)));
                    explore(true);
                    oldest.join();
                });
                assert_eq!(ran.each_ref().map(Witness::count), [1; 3]);
                explore(false);
            });
        });
    });
}
