//! Operations whose jobs have all ended by the time that they return or unwind.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use forkweave::embed::{self, PoolRef};
use forkweave::{CancelToken, Cancelled, Forked, RecursiveTask, Scope};
use forkweave::{blocking, invoke_all, join, par, scope, shielded, try_join, try_scope};

use crate::job::{Job, Value};
use crate::ledger::{Id, catch};
use crate::lineage::Lineage;
use crate::pools::{Pool, waiting_elsewhere};

/// The results in the order of the jobs, as far as the operation gives any.
type Outcome = Result<Vec<Value>, Cancelled>;

struct Operation {
    name: &'static str,
    /// Whether a failure cancels or skips the other jobs.
    stops_early: bool,
    waits_on_handles: bool,
    run: fn(Vec<Job>, &mut Rng) -> Outcome,
}

macro_rules! operations {
    ($($run:ident: $stops_early:literal, $waits_on_handles:literal;)*) => {
        &[$(Operation {
            name: stringify!($run),
            stops_early: $stops_early,
            waits_on_handles: $waits_on_handles,
            run: $run,
        }),*]
    };
}

const OPERATIONS: &[Operation] = operations! {
    joins: false, false;
    joins_while_blocking: false, false;
    joins_under_a_token: true, false;
    joins_in_a_shield: false, false;
    scope_spawns_in_a_shield: false, false;
    try_joins: true, false;
    scope_spawns: false, false;
    scope_relay: false, false;
    scope_fed_by_a_stranger: false, false;
    scope_forks: false, true;
    fork_list: false, true;
    fork_joined_by_a_thief: false, true;
    try_scope_spawns: true, false;
    invoke_each: true, false;
    par_for_each: true, false;
    par_map: true, false;
    par_map_reduce: true, false;
    par_try_map: true, false;
    par_map_with: true, false;
    par_map_ordered: true, true;
};

/// Those that are also run on hundreds of jobs, which fill a deque and are stolen in batches.
const CROWD_OPERATIONS: &[Operation] = operations! {
    scope_spawns: false, false;
    scope_fed_by_a_stranger: false, false;
    scope_forks: false, true;
    fork_list: false, true;
    try_scope_spawns: true, false;
    invoke_each: true, false;
};

/// Forks in whichever pool the job is in.
pub fn fork_here(parent: &mut Job) {
    let (operations, counts) = match parent.random.u16(..400) {
        0 => (CROWD_OPERATIONS, 1000..2000),
        1..10 => (CROWD_OPERATIONS, 40..400),
        _ => (OPERATIONS, 2..6),
    };
    let mut operation = parent.random.choice(operations).unwrap();
    if parent.random.u8(..4) == 0 || parent.program.broadcasts && operation.waits_on_handles {
        operation = &OPERATIONS[0];
    }
    let (count, mut random) = (parent.random.usize(counts), parent.random.fork());
    let run = |jobs| (operation.run)(jobs, &mut random);
    check(parent, operation.name, count, operation.stops_early, run);
}

/// Forks in a fork-join pool that may be another one.
pub fn enter_pool(parent: &mut Job) {
    let program = Arc::clone(&parent.program);
    let (kind, rank) = parent.pick_pool(&program);
    let (Pool::ForkJoin(pool, _) | Pool::Dedicated(pool)) = kind else {
        return;
    };
    let (embedded, random) = (PoolRef::from(pool), &mut parent.random.fork());
    let count = pool.num_threads().max(2);
    check(parent, "enter_pool", count, false, |mut jobs| {
        for job in &mut jobs {
            (job.rank, job.setup) = (rank, kind.setup());
        }
        waiting_elsewhere(|| match random.u8(..7) {
            0 => Ok(pool.scope(|scope| spawn_each(scope, jobs))),
            1 => Ok(embedded.in_place_scope(|scope| spawn_each(scope, jobs))),
            2 if program.broadcasts => Ok(embedded.in_place_scope(|scope| {
                for mut job in jobs {
                    job.intrudes = kind.is_dedicated();
                    let worker = random.usize(..pool.num_threads());
                    embed::scope_spawn_on(scope, worker, |_| drop(job.run()));
                }
                Vec::new()
            })),
            3 if program.broadcasts && jobs.len() == pool.num_threads() => {
                jobs.iter_mut()
                    .for_each(|job| job.intrudes = kind.is_dedicated());
                let slots: Vec<_> = slots(jobs).into_iter().map(Mutex::new).collect();
                Ok(embedded.broadcast(|index| {
                    let job = take(&mut slots[index].lock().unwrap());
                    job.run()
                }))
            }
            4 => {
                let first = jobs.remove(0);
                let (first, rest) = pool.join(|| pool.invoke(first), || joins(jobs, random));
                Ok(concat((vec![first], rest?)))
            }
            _ => pool.install(|| joins(jobs, random)),
        })
    });
}

fn check(
    parent: &mut Job,
    name: &'static str,
    count: usize,
    stops_early: bool,
    run: impl FnOnce(Vec<Job>) -> Outcome,
) {
    let (operation, mut jobs) = parent.children(name, count);
    jobs.iter_mut()
        .for_each(|job| job.cancellable |= stops_early);
    let ids: Vec<Id> = jobs.iter().map(Job::id).collect();
    let outcome = catch(|| operation.awaited(|| run(jobs)));
    let ledger = parent.ledger();
    ids.iter().for_each(|&id| ledger.assert_dropped(id));
    match outcome {
        Some(Ok(values)) => {
            let are_in_order = values.iter().map(|value| value.of).eq(ids);
            assert!(values.is_empty() || are_in_order, "{name} mixed up results");
        }
        _ if stops_early => ids.iter().for_each(|&id| ledger.excuse(id)),
        _ => {}
    }
}

fn concat((mut left, right): (Vec<Value>, Vec<Value>)) -> Vec<Value> {
    left.extend(right);
    left
}

fn joins(mut jobs: Vec<Job>, random: &mut Rng) -> Outcome {
    if jobs.len() == 1 {
        return Ok(vec![jobs.remove(0).invoke()]);
    }
    let (right, other) = (
        jobs.split_off(random.usize(1..jobs.len())),
        &mut random.fork(),
    );
    let (left, right) = join(|| joins(jobs, random), || joins(right, other));
    Ok(concat((left?, right?)))
}

fn try_joins(mut jobs: Vec<Job>, random: &mut Rng) -> Outcome {
    if jobs.len() == 1 {
        return Ok(vec![jobs.remove(0).try_run()?]);
    }
    let (right, other) = (
        jobs.split_off(random.usize(1..jobs.len())),
        &mut random.fork(),
    );
    try_join(|| try_joins(jobs, random), || try_joins(right, other)).map(concat)
}

fn joins_while_blocking(jobs: Vec<Job>, random: &mut Rng) -> Outcome {
    blocking(|| joins(jobs, random))
}

fn joins_under_a_token(mut jobs: Vec<Job>, random: &mut Rng) -> Outcome {
    let token = CancelToken::with_timeout(Duration::from_micros(random.u64(..2000)));
    jobs.iter_mut()
        .for_each(|job| job.tokens.push(token.clone()));
    let cancels = random.bool();
    let cancel = || cancels.then(|| token.cancel());
    token.run(|| join(|| joins(jobs, random), cancel).0)
}

fn shield(mut jobs: Vec<Job>) -> Vec<Job> {
    for job in &mut jobs {
        job.cancellable = false;
        job.tokens.clear();
    }
    jobs
}

fn joins_in_a_shield(jobs: Vec<Job>, random: &mut Rng) -> Outcome {
    shielded(|| joins(shield(jobs), random))
}

fn scope_spawns_in_a_shield(jobs: Vec<Job>, _: &mut Rng) -> Outcome {
    Ok(scope(|scope| shielded(|| spawn_each(scope, shield(jobs)))))
}

fn spawn_each(scope: &Scope<'_>, jobs: Vec<Job>) -> Vec<Value> {
    for job in jobs {
        scope.spawn(|_| drop(job.run()));
    }
    Vec::new()
}

fn scope_spawns(jobs: Vec<Job>, _: &mut Rng) -> Outcome {
    Ok(scope(|scope| spawn_each(scope, jobs)))
}

fn scope_relay(jobs: Vec<Job>, _: &mut Rng) -> Outcome {
    fn relay(scope: &Scope<'_>, mut jobs: Vec<Job>) {
        if let Some(job) = jobs.pop() {
            scope.spawn(|scope| relay(scope, jobs));
            job.run();
        }
    }
    scope(|scope| relay(scope, jobs));
    Ok(Vec::new())
}

fn scope_fed_by_a_stranger(jobs: Vec<Job>, _: &mut Rng) -> Outcome {
    Ok(scope(|scope| {
        thread::scope(|threads| threads.spawn(|| spawn_each(scope, jobs)).join().unwrap())
    }))
}

/// Starts each job and finishes it later: the oldest first, the newest first or at random, and
/// either once all have started or whenever a window of them is full.
fn in_some_order<T>(
    jobs: Vec<Job>,
    random: &mut Rng,
    start: impl FnMut(Job) -> Option<T>,
    mut finish: impl FnMut(T),
) {
    let (window, order) = (random.usize(1..=2 * jobs.len()), random.u8(..3));
    let (mut later, mut started) = (jobs.into_iter().filter_map(start), VecDeque::new());
    loop {
        started.extend(later.by_ref().take(window - started.len()));
        let next = match order {
            0 => started.pop_front(),
            1 => started.pop_back(),
            _ => started.swap_remove_back(random.usize(..started.len().max(1))),
        };
        let Some(next) = next else { return };
        finish(next);
    }
}

/// Joins most of the forks and leaves the others to the scope. Some jobs may be spawned among them.
fn scope_forks(jobs: Vec<Job>, random: &mut Rng) -> Outcome {
    let spawn_rate = random.choice([0, 2, 30]).unwrap();
    let (mut spawns, mut joins) = (random.fork(), random.fork());
    let unstarted = Cell::new(jobs.len());
    scope(|scope| {
        let start = |job: Job| {
            unstarted.set(unstarted.get() - 1);
            if spawns.u8(..100) < spawn_rate {
                scope.spawn(|_| drop(job.run()));
                return None;
            }
            Some((job.id(), job.lineage.clone(), scope.fork(job)))
        };
        in_some_order(jobs, random, start, |(id, lineage, fork)| {
            if joins.u8(..5) == 0 {
                return;
            }
            // A panic may leave the scope only once it would take no unstarted job with it.
            if unstarted.get() > 0 {
                catch(|| join_fork(id, &lineage, fork));
            } else {
                join_fork(id, &lineage, fork);
            }
        });
    });
    Ok(Vec::new())
}

fn fork_list(jobs: Vec<Job>, random: &mut Rng) -> Outcome {
    let start = |job: Job| Some((job.id(), job.lineage.clone(), job.fork()));
    in_some_order(jobs, random, start, |(id, lineage, fork)| {
        catch(|| join_fork(id, &lineage, fork));
    });
    Ok(Vec::new())
}

fn join_fork(id: Id, lineage: &Lineage, fork: Forked<'_, Value>) {
    assert_eq!(lineage.awaited(|| fork.join()).of, id);
}

fn fork_joined_by_a_thief(mut jobs: Vec<Job>, random: &mut Rng) -> Outcome {
    // A dedicated worker could steal the join while it is in the middle of the fork.
    if jobs[0].program.pools.iter().any(Pool::is_dedicated) {
        return joins(jobs, random);
    }
    let last = jobs.pop().unwrap();
    scope(|scope| {
        let last = scope.fork(last);
        let (rest, last) = join(|| joins(jobs, random), || Forked::join(last));
        Ok(concat((rest?, vec![last])))
    })
}

fn try_scope_spawns(jobs: Vec<Job>, _: &mut Rng) -> Outcome {
    try_scope(|scope| {
        for job in jobs {
            scope.spawn(|_| job.try_run().map(drop));
        }
        Ok(Vec::new())
    })
}

fn invoke_each(jobs: Vec<Job>, _: &mut Rng) -> Outcome {
    Ok(invoke_all(jobs))
}

fn slots(jobs: Vec<Job>) -> Vec<Option<Job>> {
    jobs.into_iter().map(Some).collect()
}

fn take(slot: &mut Option<Job>) -> Job {
    slot.take().expect("each item is visited once")
}

fn par_for_each(jobs: Vec<Job>, _: &mut Rng) -> Outcome {
    par::for_each(&mut slots(jobs), |slot| drop(take(slot).run()));
    Ok(Vec::new())
}

fn par_map(jobs: Vec<Job>, _: &mut Rng) -> Outcome {
    Ok(par::map(&mut slots(jobs), |slot| take(slot).run()))
}

fn par_map_reduce(jobs: Vec<Job>, _: &mut Rng) -> Outcome {
    let map = |slot: &mut _| Ok(vec![take(slot).try_run()?]);
    par::try_map_reduce(&mut slots(jobs), Vec::new, map, |a, b| concat((a, b)))
}

fn par_try_map(jobs: Vec<Job>, _: &mut Rng) -> Outcome {
    par::try_map(&mut slots(jobs), |slot| take(slot).try_run())
}

fn par_map_with(jobs: Vec<Job>, _: &mut Rng) -> Outcome {
    let ledger = Arc::clone(jobs[0].ledger());
    let scratch = || Arc::clone(&ledger);
    Ok(par::map_with(&mut slots(jobs), scratch, |_, slot| {
        take(slot).run()
    }))
}

fn par_map_ordered(jobs: Vec<Job>, random: &mut Rng) -> Outcome {
    let window = random.usize(1..5);
    Ok(par::map_ordered(jobs, window, Job::run, |values| {
        values.collect()
    }))
}
