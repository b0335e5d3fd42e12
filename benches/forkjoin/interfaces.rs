//! One recursion through each of the other things that can carry it, beside rayon's `join`.

use std::hint::black_box;
use std::time::Duration;

use forkweave::{CancelToken, Cancelled, ForkJoinPool, checkpoint, join, spawn};

use crate::fine_grain::{fibonacci_by_loop, on_forkweave, on_rayon};
use crate::harness::{Contender, FORKWEAVE, Group, threads};
use crate::outside::FORKWEAVE_POOL;
use crate::scheduler::on_rayon_worker;

const N: u32 = 25;

pub fn workloads(group: &mut Group<'_>) {
    let mut compare = |name, ours: &dyn Fn(u32) -> u64| {
        group.workload(name, |workload| {
            let expected = fibonacci_by_loop(N);
            workload.compare([
                on_rayon_worker(&expected, || on_rayon::fibonacci((), black_box(N))),
                Contender::new(FORKWEAVE, expected, || ours(black_box(N))),
            ]);
        });
    };
    let under = |token: CancelToken, n| token.run(|| checking(n)).expect("nothing cancels it");
    let carrying = ForkJoinPool::builder().threads(threads());
    let carrying = carrying
        .propagate(|| 1_u64, |_| || ())
        .build()
        .expect("the pool starts");

    compare("pool.join", &|n| by_method(&FORKWEAVE_POOL, n));
    compare("spawn and wait", &|n| {
        FORKWEAVE_POOL.install(|| by_tasks(n))
    });
    compare("join and checkpoint", &|n| under(CancelToken::new(), n));
    compare("the same, with a deadline", &|n| {
        under(CancelToken::with_timeout(Duration::from_hours(1)), n)
    });
    compare("join, carrying a context", &|n| {
        carrying.install(|| on_forkweave::fibonacci((), n))
    });
}

fn by_method(pool: &ForkJoinPool, n: u32) -> u64 {
    if n < 2 {
        return n.into();
    }
    let (a, b) = pool.join(|| by_method(pool, n - 1), || by_method(pool, n - 2));
    a + b
}

fn by_tasks(n: u32) -> u64 {
    if n < 2 {
        return n.into();
    }
    let a = spawn(move || by_tasks(n - 1));
    by_tasks(n - 2) + a.wait().expect("the task ends")
}

fn checking(n: u32) -> Result<u64, Cancelled> {
    checkpoint()?;
    if n < 2 {
        return Ok(n.into());
    }
    let (a, b) = join(|| checking(n - 1), || checking(n - 2));
    Ok(a? + b?)
}
