//! One interface over each pool that is compared.

use std::hint::black_box;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use forkweave::Task;
use forkweave::executor::{Executor, RejectionPolicy};

use crate::harness::{FORKWEAVE, threads};

/// The queue of a bounded pool, unless a workload says otherwise. It is that of `Executor::fixed`.
pub const CAPACITY: usize = 10_000;

/// One contender for each pool, from a function that is generic over it.
macro_rules! for_each_pool {
    ($contender:ident $(::<$words:tt>)? ($($argument:expr),*)) => {{
        use $crate::pools::{ChannelPool, Rayon, Threadpool, Tokio};
        [
            $contender::<forkweave::executor::Executor $(, $words)?>($($argument),*),
            $contender::<ChannelPool $(, $words)?>($($argument),*),
            $contender::<Threadpool $(, $words)?>($($argument),*),
            $contender::<Rayon $(, $words)?>($($argument),*),
            $contender::<Tokio $(, $words)?>($($argument),*),
        ]
    }};
}
pub(crate) use for_each_pool;

pub trait Job<T>: FnOnce() -> T + Send + 'static {}

impl<T, F: FnOnce() -> T + Send + 'static> Job<T> for F {}

/// A task's result, which is as large as the workload likes and starts with a number.
pub type Words<const N: usize> = [u64; N];

/// Dropping a pool waits for its workers to end.
pub trait Pool: Send + Sync + Sized + 'static {
    const NAME: &str;
    type Handle<const N: usize>;

    /// Unbounded pools ignore `capacity`. Bounded ones block their producers there.
    fn sized(workers: usize, capacity: usize) -> Self;
    fn execute(&self, job: impl Job<()>);
    fn submit<const N: usize>(&self, job: impl Job<Words<N>>) -> Self::Handle<N>;
    fn sum<const N: usize>(&self, handles: impl Iterator<Item = Self::Handle<N>>) -> u64;

    /// A pool of [`threads`] workers.
    fn new(capacity: usize) -> Self {
        Self::sized(threads(), capacity)
    }

    /// Gives a function that sends one number through the pool and waits for it.
    ///
    /// A pool with no handles does best with one reply channel for all calls, which polls briefly
    /// before it sleeps and allocates nothing.
    fn echo(&self) -> impl Fn(u64) -> u64 {
        let (reply, replies) = crossbeam_channel::bounded(1);
        let reply = &*Box::leak(Box::new(reply));
        move |number| {
            self.execute(move || reply.send(number).unwrap());
            replies.recv().unwrap()
        }
    }
}

impl Pool for Executor {
    const NAME: &str = FORKWEAVE;
    type Handle<const N: usize> = Task<Words<N>>;

    fn sized(workers: usize, capacity: usize) -> Self {
        let builder = Self::builder().core_threads(workers);
        let builder = builder.queue_capacity(capacity);
        builder.rejection(RejectionPolicy::Block).build().unwrap()
    }

    fn execute(&self, job: impl Job<()>) {
        self.execute(job).unwrap();
    }

    fn submit<const N: usize>(&self, job: impl Job<Words<N>>) -> Task<Words<N>> {
        self.submit(job).unwrap()
    }

    fn sum<const N: usize>(&self, handles: impl Iterator<Item = Task<Words<N>>>) -> u64 {
        handles
            .map(|task| black_box(&task.wait().unwrap())[0])
            .sum()
    }

    fn echo(&self) -> impl Fn(u64) -> u64 {
        |number| self.submit(move || number).unwrap().wait().unwrap()
    }
}

/// Handles for a pool that has none, from the lightest one-shot channel.
macro_rules! one_shot_handles {
    () => {
        type Handle<const N: usize> = oneshot::Receiver<Words<N>>;

        fn submit<const N: usize>(&self, job: impl Job<Words<N>>) -> Self::Handle<N> {
            let (result, handle) = oneshot::channel();
            self.execute(move || _ = result.send(job()));
            handle
        }

        fn sum<const N: usize>(&self, handles: impl Iterator<Item = Self::Handle<N>>) -> u64 {
            handles
                .map(|handle| black_box(&handle.recv().unwrap())[0])
                .sum()
        }
    };
}

/// The pool that people write themselves: threads on a bounded crossbeam channel.
pub struct ChannelPool {
    jobs: Option<crossbeam_channel::Sender<Box<dyn Job<()>>>>,
    workers: Vec<JoinHandle<()>>,
}

impl Pool for ChannelPool {
    const NAME: &str = "crossbeam";
    one_shot_handles!();

    fn sized(workers: usize, capacity: usize) -> Self {
        let (jobs, queue) = crossbeam_channel::bounded::<Box<dyn Job<()>>>(capacity);
        let start = |queue: crossbeam_channel::Receiver<Box<dyn Job<()>>>| {
            thread::spawn(move || queue.iter().for_each(|job| job()))
        };
        Self {
            jobs: Some(jobs),
            workers: std::iter::repeat_n(queue, workers).map(start).collect(),
        }
    }

    fn execute(&self, job: impl Job<()>) {
        self.jobs.as_ref().unwrap().send(Box::new(job)).unwrap();
    }
}

impl Drop for ChannelPool {
    fn drop(&mut self) {
        self.jobs = None;
        (self.workers.drain(..)).for_each(|worker| worker.join().unwrap());
    }
}

/// It cannot wait for its threads to end, only for its jobs.
pub struct Threadpool(threadpool::ThreadPool);

impl Pool for Threadpool {
    const NAME: &str = "threadpool";
    one_shot_handles!();

    fn sized(workers: usize, _capacity: usize) -> Self {
        Self(threadpool::ThreadPool::new(workers))
    }

    fn execute(&self, job: impl Job<()>) {
        self.0.execute(job);
    }
}

impl Drop for Threadpool {
    fn drop(&mut self) {
        self.0.join();
    }
}

pub struct Rayon {
    pool: Option<rayon_core::ThreadPool>,
    workers: Vec<JoinHandle<()>>,
}

impl Pool for Rayon {
    const NAME: &str = "rayon";
    one_shot_handles!();

    fn sized(workers: usize, _capacity: usize) -> Self {
        let (started, handles) = mpsc::channel();
        let builder = rayon_core::ThreadPoolBuilder::new().num_threads(workers);
        let builder = builder.spawn_handler(|worker| {
            started.send(thread::spawn(|| worker.run())).unwrap();
            Ok(())
        });
        Self {
            pool: Some(builder.build().unwrap()),
            workers: handles.try_iter().collect(),
        }
    }

    fn execute(&self, job: impl Job<()>) {
        self.pool.as_ref().unwrap().spawn(job);
    }
}

impl Drop for Rayon {
    fn drop(&mut self) {
        self.pool = None;
        (self.workers.drain(..)).for_each(|worker| worker.join().unwrap());
    }
}

/// `spawn_blocking`, on a runtime with no other threads.
pub struct Tokio(pub tokio::runtime::Runtime);

impl Pool for Tokio {
    const NAME: &str = "tokio";
    type Handle<const N: usize> = tokio::task::JoinHandle<Words<N>>;

    fn sized(workers: usize, _capacity: usize) -> Self {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        Self(builder.max_blocking_threads(workers).build().unwrap())
    }

    fn execute(&self, job: impl Job<()>) {
        self.0.spawn_blocking(job);
    }

    fn submit<const N: usize>(&self, job: impl Job<Words<N>>) -> Self::Handle<N> {
        self.0.spawn_blocking(job)
    }

    fn sum<const N: usize>(&self, handles: impl Iterator<Item = Self::Handle<N>>) -> u64 {
        self.0.handle().block_on(async {
            let mut sum = 0;
            for handle in handles {
                sum += black_box(&handle.await.unwrap())[0];
            }
            sum
        })
    }
}
