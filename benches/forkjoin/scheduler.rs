//! Compiles one piece of fork-join code for every scheduler, and times the versions side by side.
//!
//! Macros do this, not a trait: even a wrapper that is always inlined moves the point at which the
//! compiler cuts a recursion, which changes a tree sum's time by up to 1.8x. `join!` expands to just
//! the call that a user would write.
//!
//! Each peer is used at its best: its pool is entered once for a whole sample, so neither rayon's
//! hand-over to a worker nor the creation of chili's scope is timed. forkweave gets no such help.
//! It is called through the plain `join`, from the main thread.

use std::hint::black_box;
use std::num::NonZero;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use crate::harness::{self, Contender};

pub const RAYON: &str = "rayon";
const CHILI: &str = "chili";

pub static RAYON_POOL: LazyLock<rayon_core::ThreadPool> = LazyLock::new(|| {
    rayon_core::ThreadPoolBuilder::new()
        .num_threads(harness::threads())
        // Room for the deep UTS tree.
        .stack_size(64 << 20)
        .build()
        .expect("rayon's pool starts")
});

/// chili counts the calling thread as one of its own, and adds a heartbeat thread.
static CHILI_POOL: LazyLock<chili::ThreadPool> = LazyLock::new(|| {
    chili::ThreadPool::with_config(chili::Config {
        thread_count: NonZero::new(harness::threads()),
        ..chili::Config::default()
    })
});

/// Defines the given functions in one module per scheduler.
///
/// They take a `Context` first, and fork with `join!(context, a, b)`, where `a` and `b` are
/// expressions that may use `context`. It is chili's scope, and `()` for every other scheduler.
macro_rules! for_every_scheduler {
    (@module $name:ident, $context:ty, $join:ident, $($function:item)*) => {
        #[allow(unused_variables, clippy::only_used_in_recursion, reason = "only chili needs a context")]
        pub mod $name {
            use super::*;
            use $crate::scheduler::$join as join;

            type Context<'a, 'pool> = $context;

            $($function)*
        }
    };
    ($($function:item)*) => {
        for_every_scheduler!(@module sequential, (), sequential_join, $($function)*);
        for_every_scheduler!(@module on_rayon, (), rayon_join, $($function)*);
        for_every_scheduler!(@module on_chili, &'a mut chili::Scope<'pool>, chili_join, $($function)*);
        for_every_scheduler!(@module on_forkweave, (), forkweave_join, $($function)*);
    };
}

macro_rules! sequential_join {
    ($context:ident, $a:expr, $b:expr $(,)?) => {
        ($a, $b)
    };
}

macro_rules! rayon_join {
    ($context:ident, $a:expr, $b:expr $(,)?) => {
        $crate::scheduler::plain_join!(rayon_core::join, $context, $a, $b)
    };
}

macro_rules! forkweave_join {
    ($context:ident, $a:expr, $b:expr $(,)?) => {
        $crate::scheduler::plain_join!(forkweave::join, $context, $a, $b)
    };
}

/// Each half binds `context` afresh, or it would capture a reference to it.
macro_rules! plain_join {
    ($join:path, $context:ident, $a:expr, $b:expr) => {
        $join(
            || {
                let $context = ();
                $a
            },
            || {
                let $context = ();
                $b
            },
        )
    };
}

macro_rules! chili_join {
    ($context:ident, $a:expr, $b:expr $(,)?) => {
        $context.join(|$context| $a, |$context| $b)
    };
}

/// Times a call of a function from [`for_every_scheduler`], which must return `expected`.
macro_rules! compare {
    ($workload:expr, $function:ident$(::<$size:literal>)?($($argument:expr),*), $expected:expr) => {{
        use std::hint::black_box;
        use $crate::harness::{FORKWEAVE, SEQUENTIAL};
        use $crate::scheduler::{in_chili_scope, on_main_thread, on_rayon_worker};

        let expected = $expected;
        $workload.compare([
            on_main_thread(SEQUENTIAL, &expected, || {
                sequential::$function$(::<$size>)?((), $(black_box($argument)),*)
            }),
            on_rayon_worker(&expected, || on_rayon::$function$(::<$size>)?((), $(black_box($argument)),*)),
            in_chili_scope(&expected, |scope| on_chili::$function$(::<$size>)?(scope, $(black_box($argument)),*)),
            on_main_thread(FORKWEAVE, &expected, || {
                on_forkweave::$function$(::<$size>)?((), $(black_box($argument)),*)
            }),
        ]);
    }};
}

pub(crate) use {
    chili_join, compare, for_every_scheduler, forkweave_join, plain_join, rayon_join,
    sequential_join,
};

pub fn on_main_thread<'a, T: PartialEq>(
    name: &'static str,
    expected: &'a T,
    routine: impl Fn() -> T + 'a,
) -> Contender<'a> {
    Contender::timed(name, move |runs| time(name, runs, expected, &routine))
}

pub fn on_rayon_worker<'a, T: PartialEq + Sync>(
    expected: &'a T,
    routine: impl Fn() -> T + Sync + 'a,
) -> Contender<'a> {
    Contender::timed(RAYON, move |runs| {
        RAYON_POOL.install(|| time(RAYON, runs, expected, &routine))
    })
}

pub fn in_chili_scope<'a, T: PartialEq>(
    expected: &'a T,
    routine: impl Fn(&mut chili::Scope<'_>) -> T + 'a,
) -> Contender<'a> {
    Contender::timed(CHILI, move |runs| {
        let mut scope = CHILI_POOL.scope();
        time(CHILI, runs, expected, || routine(&mut scope))
    })
}

fn time<T: PartialEq>(
    name: &str,
    runs: u64,
    expected: &T,
    mut routine: impl FnMut() -> T,
) -> Duration {
    let start = Instant::now();
    for _ in 0..runs {
        assert!(black_box(routine()) == *expected, "{name} is wrong");
    }
    start.elapsed()
}
