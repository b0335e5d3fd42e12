//! Advice to the system about large buffers.
#![cfg_attr(target_os = "linux", expect(unsafe_code))]

/// Asks for huge pages under a buffer that is about to be filled, if it is large.
///
/// Faulting in small pages is otherwise most of the cost of queueing a million jobs.
pub(crate) fn expect_to_fill<T>(buffer: &[T]) {
    const HUGE_PAGE: usize = 2 << 20;
    if size_of_val(buffer) >= 2 * HUGE_PAGE && !cfg!(miri) {
        #[cfg(target_os = "linux")]
        // SAFETY: the advice changes no contents, so it is harmless to the rest of the first and last
        // pages. Leaving those out would split the mapping, and the allocator could not then grow it.
        unsafe {
            let offset = buffer.as_ptr().addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let start = buffer.as_ptr().wrapping_byte_sub(offset).cast_mut().cast();
            libc::madvise(start, offset + size_of_val(buffer), libc::MADV_HUGEPAGE);
        }
    }
}
