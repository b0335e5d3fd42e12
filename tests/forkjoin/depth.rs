//! Recursion far deeper than a thread's stack.

use std::hint::black_box;
use std::thread;

use forkweave::{RecursiveTask, invoke_all, join, par, scope, spawn};

use crate::common::{Call, check_parallel_sum, fail, in_pools, pool};
use crate::support::{panic_message, watchdog};

fn left_chain(depth: usize) -> usize {
    if depth == 0 {
        return 0;
    }
    let (below, one) = join(|| left_chain(depth - 1), || 1);
    below + one
}

#[test]
fn a_million_joins_nest() {
    watchdog(|| assert_eq!(left_chain(1_000_000), 1_000_000));
}

#[test]
fn joins_nest_in_either_half() {
    fn right_chain(depth: usize) -> usize {
        if depth == 0 {
            return 0;
        }
        let (one, below) = join(|| 1, || right_chain(depth - 1));
        one + below
    }
    in_pools(&[1, 2], || {
        assert_eq!(left_chain(50_000), 50_000);
        assert_eq!(right_chain(50_000), 50_000);
    });
}

#[test]
fn joins_nest_on_a_callers_small_stack() {
    watchdog(|| {
        let caller = thread::Builder::new()
            .stack_size(128 << 10)
            .spawn(|| left_chain(50_000));
        assert_eq!(caller.unwrap().join().unwrap(), 50_000);
    });
}

#[test]
fn scopes_nest() {
    fn chain(depth: usize) -> usize {
        let mut length = 0;
        if depth > 0 {
            scope(|scope| scope.spawn(|_| length = chain(depth - 1) + 1));
        }
        length
    }
    in_pools(&[1, 2], || assert_eq!(chain(20_000), 20_000));
}

#[test]
fn forks_nest() {
    fn chain(depth: usize) -> usize {
        match depth {
            0 => 0,
            _ => Call(move || chain(depth - 1)).fork().join() + 1,
        }
    }
    in_pools(&[1, 2], || assert_eq!(chain(20_000), 20_000));
}

#[test]
fn a_panic_climbs_out_of_a_deep_recursion() {
    fn descend(depth: usize) {
        match depth {
            0 => fail("bottom"),
            _ => join(|| descend(depth - 1), || ()).0,
        }
    }
    in_pools(&[2], || {
        assert_eq!(panic_message(|| descend(20_000)), "bottom");
        check_parallel_sum(1000);
    });
}

#[test]
fn lists_of_one_task_nest() {
    fn chain(depth: usize) -> usize {
        match depth {
            0 => 0,
            _ => invoke_all([Call(move || chain(depth - 1))])[0] + 1,
        }
    }
    watchdog(|| assert_eq!(chain(50_000), 50_000));
    in_pools(&[2], || assert_eq!(chain(50_000), 50_000));
}

#[test]
fn results_of_many_kilobytes_nest() {
    type Large = [u8; 48 << 10];
    type Link = fn(fn(usize) -> Large, usize) -> Large;
    const LINKS: [Link; 7] = [
        |next, n| join(|| next(n), || [0_u8; 48 << 10]).0,
        |next, n| join(|| (), || next(n)).1,
        |next, n| scope(|scope| scope.fork(Call(move || next(n))).join()),
        |next, n| Call(move || next(n)).fork().join(),
        |next, n| spawn(move || next(n)).wait().unwrap(),
        |next, n| invoke_all([Call(|| next(n))])[0],
        |next, n| par::map(0..1, |_| next(n))[0],
    ];
    /// The thousands are the link.
    fn descend(n: usize) -> Large {
        match n % 1000 {
            0 => [7; 48 << 10],
            _ => LINKS[n / 1000](descend, n - 1),
        }
    }
    in_pools(&[1, 2], || {
        (0..LINKS.len()).for_each(|link| assert_eq!(descend(link * 1000 + 100)[0], 7));
    });
}

/// Recurses through frames of `SIZE` bytes, with a fork between each two.
#[inline(never)]
fn with_frames<const SIZE: usize>(depth: usize, bottom: &(dyn Fn() + Sync)) {
    let mut frame = [0_u8; SIZE];
    black_box(&mut frame);
    match depth {
        0 => join(bottom, || ()),
        _ => join(|| with_frames::<SIZE>(depth - 1, bottom), || ()),
    };
    black_box(&mut frame);
}

#[test]
fn code_between_forks_has_its_room_wherever_a_pool_is_entered() {
    watchdog(|| {
        let other = pool(2);
        let large_frames = || with_frames::<{ 120 << 10 }>(12, &|| ());
        for depth in (0..200).step_by(3) {
            with_frames::<{ 16 << 10 }>(depth, &|| other.install(large_frames));
        }
        let small_stack = thread::Builder::new().stack_size(64 << 10);
        let caller = small_stack.spawn(move || join(large_frames, || ()));
        caller.unwrap().join().unwrap();
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_loop_at_the_end_of_a_stack_maps_no_segment_for_each_fork() {
    /// A new segment's first page is a fault.
    fn page_faults() -> u64 {
        let stat = std::fs::read_to_string("/proc/thread-self/stat").unwrap();
        let mut fields = stat.rsplit(") ").next().unwrap().split(' ');
        fields.nth(7).unwrap().parse().unwrap()
    }
    in_pools(&[1], || {
        for depth in 0..60 {
            with_frames::<{ 64 << 10 }>(depth, &|| {
                let mut frame = [0_u8; 100 << 10];
                black_box(&mut frame);
                let before = page_faults();
                (0..1000).for_each(|_| _ = join(|| black_box(1), || black_box(2)));
                assert!(page_faults() - before < 100);
            });
        }
    });
}
