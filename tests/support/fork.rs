//! Running part of a test in a child made by `fork()`.

use std::panic::{self, AssertUnwindSafe};

use super::{PATIENCE, payload_text};

/// Fails if `body` panics or hangs. The test must have its process to itself.
#[expect(unsafe_code, reason = "only libc can fork")]
pub fn in_forked_child(body: impl FnOnce()) {
    // SAFETY: the other threads use only the library, whose locks are the thing under test, and
    // the allocator, which is ready for this. The child never returns from here.
    let status = unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(PATIENCE.as_secs() as u32);
            libc::_exit(panic::catch_unwind(AssertUnwindSafe(body)).is_err().into());
        }
        let mut status = 0;
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
        status
    };
    assert_eq!(status, 0, "the child failed, or hung if this is 14");
}

pub fn works_or_names_the_fork(call: impl FnOnce()) {
    if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(call)) {
        assert!(payload_text(&*payload).contains("fork()"));
    }
}
