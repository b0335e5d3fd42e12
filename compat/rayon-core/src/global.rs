//! The global pool's defaults, which hold whichever API uses that pool first.

use forkweave::{ForkJoinPool, embed};

use crate::builder::ThreadPoolBuilder;
use crate::thread::ThreadSpawn;

// This runs before `main`, so that a `forkweave::join` ahead of the first use of rayon cannot start
// a pool that breaks rayon's promises. That is safe because it only stores a function pointer.
ctor::declarative::ctor! {
    #[ctor(unsafe)]
    fn register_default() {
        embed::set_global_default(|| start_or_go_solo(ThreadPoolBuilder::new()));
    }
}

/// On a platform without threads, the calling thread becomes the only worker.
fn start_or_go_solo(mut builder: ThreadPoolBuilder<impl ThreadSpawn>) -> ForkJoinPool {
    let pool = match builder.start_as_global() {
        Err(error) if error.is_unsupported() => builder
            .num_threads(1)
            .use_current_thread()
            .start_as_global(),
        started => started,
    };
    pool.unwrap_or_else(|error| panic!("cannot start the global thread pool: {error}"))
}

#[cfg(test)]
mod tests {
    use std::{io, thread};

    use super::*;
    use crate::ThreadPool;

    #[test]
    fn without_threads_the_caller_does_the_work() {
        let builder =
            ThreadPoolBuilder::new().spawn_handler(|_| Err(io::ErrorKind::Unsupported.into()));
        let pool = ThreadPool(start_or_go_solo(builder));
        let id = || thread::current().id();
        assert_eq!(pool.join(id, id), (id(), id()));

        let (send, receive) = std::sync::mpsc::channel();
        crate::spawn(move || send.send(id()).unwrap());
        assert_eq!(crate::broadcast(|_| id()), [id()]);
        assert_eq!(receive.try_recv(), Ok(id()));
    }
}
