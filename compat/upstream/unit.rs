//! A crate root for the unit tests of the published rayon-core. It puts our crate, and stand-ins for
//! two private helpers, at the paths where those tests look.

#![allow(dead_code, reason = "helpers of the tests that are left out")]

use rayon_core::*;

mod test;

mod broadcast {
    mod test;
}

mod join {
    use crate::unwind;
    use rayon_core::{join, join_context};
    mod test;
}

mod scope {
    mod test;
}

mod spawn {
    use rayon_core::{spawn, spawn_fifo};
    mod test;
}

mod thread_pool {
    mod test;
}

mod unwind {
    pub fn halt_unwinding<R>(f: impl FnOnce() -> R) -> std::thread::Result<R> {
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(f))
    }
}

mod registry {
    pub fn in_worker(f: impl FnOnce((), ()) + Send) {
        rayon_core::scope(|_| f((), ()));
    }
}
