//! A start hook and a stack size cover all of a pool's work.

use std::cell::Cell;
use std::hint::black_box;

use forkweave::embed::PoolRef;
use forkweave::{ForkJoinPool, ForkJoinPoolBuilder, RecursiveTask};
use forkweave::{invoke_all, join, par, scope, spawn, try_join, try_scope};

use crate::common::{Call, pool};
use crate::support::{in_own_process, watchdog};

thread_local!(static PREPARED: Cell<bool> = const { Cell::new(false) });

fn with_hook() -> ForkJoinPoolBuilder {
    (ForkJoinPool::builder().threads(2)).on_thread_start(|_| PREPARED.set(true))
}

fn needs_the_hook() {
    assert!(PREPARED.get());
}

fn with_large_stack() -> ForkJoinPoolBuilder {
    ForkJoinPool::builder().threads(2).stack_size(64 << 20)
}

/// Takes 16 MiB without calling the library.
fn needs_the_stack() {
    fn descend(levels: u32) {
        let mut frame = [0_u8; 64 << 10];
        black_box(&mut frame);
        if levels > 0 {
            descend(levels - 1);
        }
        black_box(&mut frame);
    }
    descend(256);
}

fn call_free_functions(work: fn()) {
    let fallible = || (work(), Ok::<_, ()>(())).1;
    join(work, work);
    try_join(fallible, fallible).unwrap();
    scope(|scope| (scope.spawn(|_| work()), scope.fork(Call(work)).join()));
    try_scope(|scope| (scope.spawn(|_| fallible()), Ok(())).1).unwrap();
    spawn(work).wait().unwrap();
    Call(work).fork().join();
    Call(work).invoke();
    invoke_all([Call(work)]);
    par::for_each(0..1, |_| work());
    par::for_each(0..4, |_| work());
    par::scan(&mut [1, 2], |a, b| (work(), a + b).1);
    par::sort_by_key(&mut [2, 1], |&n| (work(), n));
    par::sort_unstable_by_key(&mut [2, 1], |&n| (work(), n));
    par::map_ordered(0..4, 2, |_| work(), |results| results.count());
}

fn check_own_pool(builder: ForkJoinPoolBuilder, work: fn()) {
    watchdog(move || {
        let (configured, other) = (builder.build().unwrap(), pool(2));
        let call_methods = || {
            configured.install(work);
            configured.join(work, work);
            configured.scope(|scope| (work(), scope.spawn(|_| work())));
            configured.invoke(Call(work));
            assert_eq!(PoolRef::from(&configured).broadcast(|_| work()).len(), 2);
            other.install(|| configured.install(work));
        };
        call_methods();
        configured.install(|| call_free_functions(work));
        configured.install(|| Call(work).fork()).join();
        configured.install(|| other.install(|| configured.install(work)));
        configured.shutdown();
        call_methods();
        assert!(!PREPARED.get());
    });
}

fn check_global_pool(builder: ForkJoinPoolBuilder, work: fn()) {
    in_own_process(move || {
        builder.build_global().unwrap();
        call_free_functions(work);
        assert!(!PREPARED.get());
    });
}

#[test]
fn a_start_hook_covers_a_pools_work() {
    check_own_pool(with_hook(), needs_the_hook);
}

#[test]
fn a_start_hook_covers_the_global_pools_work() {
    check_global_pool(with_hook(), needs_the_hook);
}

#[test]
fn a_stack_size_covers_a_pools_work() {
    check_own_pool(with_large_stack(), needs_the_stack);
}

#[test]
fn a_stack_size_covers_the_global_pools_work() {
    check_global_pool(with_large_stack(), needs_the_stack);
}
