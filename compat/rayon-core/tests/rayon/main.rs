//! rayon's documented behaviour, and what forkweave adds to it, through rayon's own API.

#[path = "../../../../tests/support/mod.rs"]
mod support;

mod broadcast;
mod builder;
mod environment;
mod isolation;
mod nesting;
mod order;
mod panics;
mod threads;
mod yielding;

fn pool(threads: usize) -> rayon::ThreadPool {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads);
    builder.build().expect("the pool starts")
}

fn thread_id() -> std::thread::ThreadId {
    std::thread::current().id()
}

/// Runs `f` as the second half of a join, and makes sure that it is stolen.
fn stolen<R: Send>(f: impl FnOnce() -> R + Send) -> R {
    let both = support::Latch::new(2);
    let second = || {
        both.meet();
        f()
    };
    rayon::join(|| both.meet(), second).1
}
