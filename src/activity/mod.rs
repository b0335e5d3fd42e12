//! What a thread is doing, for the optional timeline.

#[cfg(feature = "timeline")]
pub mod timeline;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Activity {
    Running,
    Stealing,
    Blocked,
    Parked,
}

impl Activity {
    /// Runs `f` as this activity. Without the `timeline` feature, that is a plain call.
    #[inline(always)]
    pub(crate) fn during<R>(self, f: impl FnOnce() -> R) -> R {
        #[cfg(feature = "timeline")]
        let _resume = Resume(timeline::switch_to(Some(self)));
        f()
    }
}

#[cfg(feature = "timeline")]
struct Resume(Option<Activity>);

#[cfg(feature = "timeline")]
impl Drop for Resume {
    fn drop(&mut self) {
        timeline::switch_to(self.0);
    }
}
