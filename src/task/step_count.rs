//! Lets tests measure the cost of cancellation without a clock.

#[cfg(all(test, not(forkweave_loom)))]
std::thread_local! {
    /// How many scopes and nodes this thread has visited.
    pub(super) static STEPS: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

#[inline(always)]
pub(super) fn note_step() {
    #[cfg(all(test, not(forkweave_loom)))]
    STEPS.set(STEPS.get() + 1);
}
