//! System calls: affinity, the process-wide barrier and futexes.

use std::time::Duration;

use crate::engine::{current, in_order, locally, suspend, with};
use crate::model::{Activity, Location, Picos, State, duration};
use crate::time::Instant;

pub fn cores() -> usize {
    with(|machine| machine.config.topology.cores)
}

pub fn locate(core: usize) -> Location {
    with(|machine| machine.config.topology.locate(core))
}

pub fn current_core() -> usize {
    with(|machine| machine.thread().core)
}

pub fn current_thread() -> usize {
    current()
}

pub fn cpu_time(thread: usize) -> Duration {
    in_order(|machine| duration(machine.kernel.threads[thread].cpu_time))
}

pub fn is_runnable(thread: usize) -> bool {
    let state = in_order(|machine| machine.kernel.threads[thread].state);
    !matches!(state, State::Asleep(_) | State::Exited)
}

/// The core that the calling thread is pinned to.
pub fn affinity() -> Option<usize> {
    with(|machine| machine.thread().pinned_to)
}

/// Pins the calling thread to a core and moves it there, or unpins it.
pub fn set_affinity(core: Option<usize>) {
    let must_move = in_order(|machine| {
        let costs = machine.config.costs;
        machine.charge(
            Activity::SystemCalls,
            core.map_or(costs.unpin, |_| costs.pin),
        );
        machine.thread().pinned_to = core;
        let must_move = core.is_some_and(|core| core != machine.thread().core);
        if must_move {
            let arrives = machine.wake_time(None);
            machine.kernel.leave_core(machine.current, State::Waking);
            machine.kernel.schedule(machine.current, arrives);
        }
        must_move
    });
    if must_move {
        suspend();
    }
}

/// Linux's `membarrier`: it interrupts every running core, and callers take turns.
pub fn process_barrier() {
    let length = in_order(|machine| {
        let costs = machine.config.costs;
        let length = match machine.kernel.busy_cores() as Picos {
            1 => costs.system_call,
            busy => costs.barrier.max(costs.interrupt) + (busy - 2) * costs.barrier_per_core,
        };
        machine.charge_until(Activity::Barriers, machine.barrier_free_at);
        machine.barrier_free_at = machine.now() + length;
        // Interrupts cost a caller nothing more, since it is only waiting.
        machine.thread().is_interruptible = false;
        length
    });
    in_order(|machine| {
        machine.kernel.barriers += 1;
        machine.profile.barriers += 1;
        machine.charge(Activity::Barriers, length);
    });
    in_order(|machine| {
        machine.thread().barriers_seen = machine.kernel.barriers;
        machine.thread().is_interruptible = true;
    });
}

/// Sleeps until a [`wake`] on the same address, or the deadline, provided that `should_sleep`.
/// That must not be a simulated access.
pub(crate) fn wait(address: usize, deadline: Option<Instant>, should_sleep: impl FnOnce() -> bool) {
    locally(|machine| machine.charge(Activity::SystemCalls, machine.config.costs.system_call));
    let is_asleep = in_order(|machine| {
        let (costs, should_sleep) = (machine.config.costs, should_sleep());
        if should_sleep {
            let until = deadline.map_or(Picos::MAX, Instant::picos);
            machine.charge(Activity::SystemCalls, costs.context_switch);
            (machine.kernel).sleep(
                machine.current,
                address,
                until.saturating_add(costs.timer_slack),
            );
        }
        should_sleep
    });
    if is_asleep {
        suspend();
    }
}

/// Wakes one thread that waits on `address`, and says whether there was one.
pub(crate) fn wake(address: usize) -> bool {
    in_order(|machine| {
        let (costs, sleeper) = (machine.config.costs, machine.kernel.take_sleeper(address));
        if let Some(sleeper) = sleeper {
            let at = machine.wake_time(Some(machine.kernel.threads[sleeper].clock));
            machine.kernel.wake(sleeper, at);
            machine.profile.note_wake_up(machine.current, sleeper);
        }
        let cost = sleeper.map_or(costs.system_call, |_| costs.wake_call);
        machine.charge(Activity::SystemCalls, cost);
        sleeper.is_some()
    })
}

/// Wakes the threads that wait on `address` now, one after another.
pub(crate) fn wake_all(address: usize) {
    for _ in 0..in_order(|machine| machine.kernel.sleepers_on(address)) {
        wake(address);
    }
}
