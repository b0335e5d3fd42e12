//! The heap that a queued task takes, the allocator's overhead included.

use std::sync::{Arc, Barrier};

use crate::harness::{Contender, Group, Unit, threads};
use crate::pools::{Pool, for_each_pool};
use crate::throughput::Countdown;

const TASKS: u64 = 100_000;

pub fn describe(group: &mut Group<'_>) {
    group.workload("a queued closure of 24 bytes", |workload| {
        workload.compare_figures(Unit::Bytes, for_each_pool!(bytes_per_task()));
    });
}

#[expect(unsafe_code)]
fn heap_in_use() -> usize {
    // SAFETY: the call takes no argument, and only reads the allocator's counters.
    let heap = unsafe { libc::mallinfo2() };
    heap.uordblks + heap.hblkhd
}

fn bytes_per_task<P: Pool>() -> Contender<'static> {
    let countdown = Countdown::leaked();
    Contender::figure(P::NAME, move || {
        // From before the pool exists, since some allocate their whole queue at once.
        let before = heap_in_use();
        let pool = P::new(TASKS as usize);
        let gate = Arc::new(Barrier::new(threads() + 1));
        for gate in std::iter::repeat_n(Arc::clone(&gate), threads()) {
            pool.execute(move || (0..2).for_each(|_| _ = gate.wait()));
        }
        gate.wait();
        let mut used = 0;
        countdown.expect(TASKS, || {
            for number in 0..TASKS {
                let payload = [number; 2];
                pool.execute(move || {
                    std::hint::black_box(payload);
                    countdown.tick();
                });
            }
            used = heap_in_use() - before;
            gate.wait();
        });
        used as f64 / TASKS as f64
    })
}
