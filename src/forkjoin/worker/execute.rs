//! Running work that a thread has stolen or taken from a queue. Nothing here unwinds.
//!
//! Such work runs under a [`Label`] of its own, which tells waiters what its forks are part of. Forks
//! that are still queued when it ends are *set aside*, to where their own waiters look. Posting to a
//! scope's inbox is here too, because the drain task runs jobs, and a job that ends may post.

use std::iter::once;
use std::sync::Arc;

use super::context::WorkerContext;
use super::targeted::pop_targeted_task;
use super::tasks::{TaskKind, TaskOwner, offer_required, push_task, run_spawned};
use crate::forkjoin::job::{Ancestry, Job, Label, QueuedTask};
use crate::forkjoin::job::{RawScope, ScopeShare, ScopeState, ScopeToken};
use crate::forkjoin::queue::Item;
use crate::forkjoin::registry::{DedicatedPool, Priority, Registry, Stolen, wake};
use crate::task::{self, CancelScope, OwnedCancelScope, PendingTask, TaskRef};

/// Says when a thread should stop running a stolen batch, and leave the rest to others.
pub(super) type ShouldStop<'a> = &'a dyn Fn() -> bool;

const NEVER: ShouldStop<'static> = &|| false;

pub(super) fn run_stolen(cx: &WorkerContext<'_>, stolen: Stolen<'_>, should_stop: ShouldStop<'_>) {
    match stolen {
        Stolen::Frame {
            frame,
            ancestry,
            victim,
        } => {
            cx.note_start(1);
            let address = frame.address();
            let label = Label::new([address, 0], ancestry);
            let finished = run_labelled(cx, label, || CancelScope::run_stolen(frame));
            cx.permit().complete(address, || {
                finished.release();
                true
            });
            victim.unpark();
        }
        Stolen::Jobs(first, more, ancestry) => {
            cx.note_start(1 + more.len());
            run_jobs(cx, first, more, ancestry, should_stop);
        }
        Stolen::Tasks(first, more) => {
            more.into_iter().rev().for_each(|task| push_task(cx, task));
            run_task(cx, first);
        }
    }
}

/// Runs a task on a thread that is in the middle of nothing else.
pub(crate) fn run_task(cx: &WorkerContext<'_>, task: QueuedTask) {
    match task {
        QueuedTask::Spawned {
            pending,
            generation,
        } => {
            cx.set_generation(generation);
            run_spawned(cx, pending);
        }
        QueuedTask::Required(pending) if pending.task().is_claimed() => {}
        QueuedTask::Required(pending) => {
            cx.note_start(1);
            let ancestry = Ancestry::unknown(cx.local().queue().origin().child());
            let label = Label::new([pending.task().id().address(), 0], ancestry);
            run_labelled(cx, label, || pending.task().run_part());
            provide_for_joiner(cx, pending.task());
        }
    }
}

/// Runs a task on top of other work, whose waiters must not take what it forks for their own.
pub(super) fn run_unrelated_task(cx: &WorkerContext<'_>, task: QueuedTask) {
    match task {
        QueuedTask::Spawned { pending, .. } => {
            let label = Label::root(cx.local().queue().origin());
            run_labelled(cx, label, || run_spawned(cx, pending));
        }
        // It gets a label of its own anyway.
        required => run_task(cx, required),
    }
}

/// Nobody else can run such a task, so it is the one unrelated thing that a waiter does. Returns false
/// if there was none.
pub(super) fn run_targeted_task(cx: &WorkerContext<'_>) -> bool {
    let _alive = cx.keep_alive_if_adopted();
    (pop_targeted_task(cx).map(|task| run_unrelated_task(cx, task))).is_some()
}

fn run_labelled<R>(cx: &WorkerContext<'_>, label: Label, work: impl FnOnce() -> R) -> R {
    cx.local().with_label(label, || {
        let result = work();
        set_aside_unjoined(cx);
        result
    })
}

/// Runs jobs that are of one kind, and of one scope or none.
fn run_jobs(
    cx: &WorkerContext<'_>,
    first: Job,
    more: Vec<Job>,
    ancestry: Ancestry,
    should_stop: ShouldStop<'_>,
) {
    let addresses = first.addresses();
    match first {
        Job::Scoped(ref job) => {
            let token = job.scope().new_token();
            run_in_scope(cx, token, ancestry, first, more, should_stop);
        }
        Job::Fork(fork) if more.is_empty() => {
            if !fork.task().is_claimed() {
                run_labelled(cx, Label::new(addresses, ancestry), || {
                    fork.task().run_part()
                });
                provide_for_joiner(cx, fork.task());
            }
            (fork.finish().into_iter()).for_each(|token| leave_scope(cx, token));
        }
        Job::Fork(_) => run_forks(cx, first, more, ancestry, should_stop),
    }
}

/// Runs a batch of forks newest first, so as to keep out of the way of a loop that joins them in order.
fn run_forks(
    cx: &WorkerContext<'_>,
    first: Job,
    more: Vec<Job>,
    ancestry: Ancestry,
    should_stop: ShouldStop<'_>,
) {
    // The label has the scope's address, so the scope must outlast it.
    let token = first.token().map(|token| token.scope().new_token());
    let label = Label::new(first.batch_addresses(), ancestry.clone());
    run_labelled(cx, label, || {
        (once(first).chain(more)).for_each(|fork| _ = cx.local().push_job(fork));
        while !should_stop()
            && !cx.permit().is_promised()
            && let Some(fork) = cx.local().pop_job()
        {
            run_jobs(cx, fork, Vec::new(), ancestry.clone(), NEVER);
        }
    });
    token.into_iter().for_each(|token| leave_scope(cx, token));
}

/// Runs some of a scope's jobs, oldest first, with all that they spawn here and nobody steals. `token`
/// is an extra one, which keeps the scope open until the label that has its address is gone.
fn run_in_scope(
    cx: &WorkerContext<'_>,
    token: ScopeToken,
    ancestry: Ancestry,
    first: Job,
    more: Vec<Job>,
    should_stop: ShouldStop<'_>,
) {
    let label = Label::new([0, token.scope().address()], ancestry);
    ScopeShare::for_helper(&token, |share| {
        run_labelled(cx, label, || {
            share.note_pushed(more.len());
            (more.into_iter().rev()).for_each(|job| _ = cx.local().push_job(job));
            share.with_handle(cx.registry(), Some(cx.local().steal_id()), |handle| {
                share.under_scope_cancellation(|| {
                    share.run(first, handle, cx.panic_handler());
                    run_queued_jobs(cx, share, handle, should_stop);
                });
            });
        });
    });
    leave_scope(cx, token);
}

/// Releases a token, which may be the scope's last.
fn leave_scope(cx: &WorkerContext<'_>, token: ScopeToken) {
    let (address, owner) = (token.scope().address(), Arc::clone(token.scope().owner()));
    let mut was_last = false;
    cx.permit().complete(address, || {
        was_last = token.release_quietly();
        was_last
    });
    if was_last {
        owner.unpark();
    }
}

/// Passes a permit to the fork's joiner, if that sleeps without one. The fork has unparked it already, so
/// if it wakes first it takes a permit by itself.
fn provide_for_joiner(cx: &WorkerContext<'_>, fork: &TaskRef) {
    if cx.registry().waiters().any_asleep() {
        cx.permit()
            .complete(fork.id().address(), || fork.has_ended());
    }
}

/// Runs the jobs that were pushed through `share`, newest first.
///
/// Thieves take the oldest first. So while any of these may still be queued, whatever else we pop is
/// newer and lies on top of it.
#[inline]
pub(super) fn run_queued_jobs(
    cx: &WorkerContext<'_>,
    share: &ScopeShare<'_>,
    handle: &RawScope,
    should_stop: impl Fn() -> bool,
) {
    while share.may_have_queued()
        && !should_stop()
        && let Some(job) = cx.local().pop_job()
    {
        if share.owns(&job) {
            share.note_popped();
            share.run(job, handle, cx.panic_handler());
        } else {
            set_aside(cx, job);
        }
    }
}

/// Empties the newest level of jobs, once the work that queued them has ended.
#[inline]
pub(super) fn set_aside_unjoined(cx: &WorkerContext<'_>) {
    while let Some(job) = cx.local().pop_job() {
        set_aside(cx, job);
    }
}

#[cold]
fn set_aside(cx: &WorkerContext<'_>, job: Job) {
    if job.is_stale() {
        job.discard();
    } else if let Some(token) = job.token() {
        // Once it is posted, the job may end and release its own token before we have finished.
        let token = token.scope().new_token();
        post(cx.registry(), token.scope(), job);
        token.release();
    } else if let Job::Fork(fork) = job {
        offer_required(cx, fork.into_unscoped());
    }
}

/// Puts one of `scope`'s jobs in its inbox, where both its owner and idle workers will find it.
pub(crate) fn post(registry: &Registry, scope: &ScopeState, job: Job) {
    let new_drain_task = || {
        let token = scope.new_token();
        new_scope_task(registry, scope, move |cx, ancestry| {
            let mut jobs = token.scope().inbox().take_jobs();
            run_in_scope(cx, token, ancestry, jobs.remove(0), jobs, NEVER);
        })
    };
    let Some(drain_task) = scope.inbox().post(job, new_drain_task) else {
        return;
    };
    scope.owner().unpark();
    WorkerContext::with_current_in(registry, |cx| {
        if let Some(cx) = cx {
            offer_required(cx, PendingTask::duplicate(&drain_task));
        } else if let Some(admission) = registry.injector().admit_continuation() {
            let task = QueuedTask::Required(PendingTask::duplicate(&drain_task));
            wake::inject(registry, admission, task, Priority::Normal);
        }
    });
}

/// Like [`post`], for worker `index` alone if the pool is one whose workers can be targeted.
pub(crate) fn post_targeted(registry: &Registry, scope: &ScopeState, job: Job, index: usize) {
    let pool = DedicatedPool::of(registry);
    let admission = pool.and_then(|_| registry.injector().admit_continuation());
    let Some((pool, admission)) = pool.zip(admission) else {
        return post(registry, scope, job);
    };
    let pending = new_scope_task(registry, scope, |cx, ancestry| {
        run_jobs(cx, job, Vec::new(), ancestry, NEVER);
    });
    pool.inject(admission, QueuedTask::Required(pending), index);
}

/// A task that does some of `scope`'s work on whichever thread claims it.
fn new_scope_task(
    registry: &Registry,
    scope: &ScopeState,
    run: impl FnOnce(&WorkerContext<'_>, Ancestry) + Send + 'static,
) -> PendingTask {
    let ancestry = Ancestry::unknown(scope.origin().child());
    let run = move || WorkerContext::expect_current(|cx| run(cx, ancestry));
    let owner = TaskOwner::new(registry, TaskKind::Required);
    task::new(run, owner, OwnedCancelScope::default()).0
}
