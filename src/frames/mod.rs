//! Latent frames.
#[derive(Clone, Copy)]
pub(crate) struct Context(pub(crate) *const ());
pub(crate) fn with_context<R>(_: Context, f: impl FnOnce() -> R) -> R {
    f()
}
