//! The simulated machine in simulator/, which behaves as Linux does.

use std::time::Duration;

use machine::os;

pub(crate) fn available_cpus() -> usize {
    os::cores()
}

pub(crate) fn allowed_cpus() -> Vec<usize> {
    (0..os::cores()).collect()
}

pub(crate) fn current_cpu() -> Option<usize> {
    Some(os::current_core())
}

pub(crate) fn pin(cpu: usize) -> bool {
    os::set_affinity(Some(cpu));
    true
}

pub(crate) fn pin_for_now(cpu: usize) -> Option<impl Sized> {
    let own = os::affinity();
    (own.is_none_or(|own| own == cpu) && pin(cpu)).then(|| scopeguard::guard(own, os::set_affinity))
}

pub(crate) fn unpinned<R>(f: impl FnOnce() -> R) -> R {
    let _restore = os::affinity().map(|own| {
        os::set_affinity(None);
        scopeguard::guard(Some(own), os::set_affinity)
    });
    f()
}

pub(super) fn light_barrier() {}

pub(super) fn register_barrier() -> bool {
    true
}

pub(super) fn process_barrier() -> bool {
    os::process_barrier();
    true
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OsThread(pub(crate) u32);

impl OsThread {
    pub(crate) fn current() -> Self {
        Self(os::current_thread() as u32)
    }

    pub(crate) fn cpu_time(self) -> Option<Duration> {
        Some(os::cpu_time(self.0 as usize))
    }

    pub(crate) fn is_runnable(self) -> bool {
        os::is_runnable(self.0 as usize)
    }
}
