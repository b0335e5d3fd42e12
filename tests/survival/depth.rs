//! Deep recursion and long chains. An overflow aborts, so each test has its own process.

use std::sync::{Arc, mpsc};

use forkweave::{CancelToken, RecursiveTask, Task, blocking, checkpoint, invoke_all};
use forkweave::{join, par, scope, spawn, try_join, try_scope};

use crate::pools::{Kind, Pool};
use crate::scaled;

/// Calls its argument through one of the library's functions.
type Link = fn(&(dyn Fn() -> usize + Sync)) -> usize;

/// Recurses through each of the links in turn.
fn descend(links: &[Link], depth: usize) -> usize {
    match depth {
        0 => 0,
        _ => links[depth % links.len()](&|| descend(links, depth - 1)) + 1,
    }
}

struct Call<'a>(&'a (dyn Fn() -> usize + Sync));

impl RecursiveTask for Call<'_> {
    type Output = usize;

    fn compute(self) -> usize {
        self.0()
    }
}

fn a_million_joins_nest_in_a_job(kind: Kind) {
    let depth = scaled(1_000_000);
    let links: [Link; 2] = [|next| join(next, || ()).0, |next| join(|| (), next).1];
    assert_eq!(
        Pool::new(kind, 2).run(move || descend(&links, depth)),
        depth
    );
}

fn every_way_to_fork_nests(kind: Kind) {
    let links: &[Link] = &[
        |next| scope(|scope| scope.fork(Call(next)).join()),
        |next| try_join(|| Ok::<_, ()>(next()), || Ok(())).unwrap().0,
        |next| try_scope(|_| Ok::<_, ()>(next())).unwrap(),
        |next| Call(next).invoke(),
        |next| invoke_all([Call(next), Call(&|| 0)])[0],
        |next| par::map(0..1, |_| next())[0],
        |next| par::map_reduce(0..2, || 0, |n| if n == 0 { next() } else { 0 }, usize::max),
        |next| blocking(|| join(next, || ()).0),
        |next| CancelToken::new().run(|| join(next, checkpoint).0),
    ];
    let (pool, depth) = (Pool::new(kind, 2), scaled(100_000));
    for (index, &link) in links.iter().enumerate() {
        eprintln!("link {index}");
        assert_eq!(pool.run(move || descend(&[link], depth)), depth);
    }
    assert_eq!(pool.run(move || descend(links, depth)), depth);
}

fn waits_for_tasks_nest(kind: Kind) {
    fn wait_for_next(pool: Arc<Pool>, depth: usize) -> usize {
        match depth {
            0 => 0,
            _ => Arc::clone(&pool).run(move || wait_for_next(pool, depth - 1)) + 1,
        }
    }
    // An executor's limit is 100,000.
    let depth = scaled(90_000);
    assert_eq!(wait_for_next(Arc::new(Pool::new(kind, 1)), depth), depth);
}

/// Each task inherits the cancellation of all before it.
fn a_relay_of_tasks_needs_no_stack(kind: Kind) {
    fn relay(left: usize, done: mpsc::Sender<()>) {
        checkpoint().unwrap();
        match left {
            0 => done.send(()).unwrap(),
            _ => CancelToken::new().run(|| drop(spawn(move || relay(left - 1, done)))),
        }
    }
    let (pool, (done, finished)) = (Pool::new(kind, 2), mpsc::channel());
    pool.run(|| relay(scaled(1_000_000), done));
    finished.recv().unwrap();
}

/// Each queued task owns the handle of the one before, which resolves as the pool drops them.
fn a_chain_of_queued_handles_is_discarded_without_recursion(kind: Kind) {
    let pool = Pool::new(kind, 1);
    let gate = pool.hold(1);
    let link = |earlier: Task<bool>, _| pool.submit(|| earlier.wait().is_ok());
    let last = (0..scaled(1_000_000)).fold(pool.submit(|| true), link);
    pool.shutdown_now();
    gate.open();
    assert!(last.wait().is_err());
}

test_kinds!(in_own_process, all:
    a_million_joins_nest_in_a_job,
    every_way_to_fork_nests,
    waits_for_tasks_nest,
    a_relay_of_tasks_needs_no_stack,
    a_chain_of_queued_handles_is_discarded_without_recursion,
);
