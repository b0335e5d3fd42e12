//! An `Arc` that a thread can give a reference count of its own.

use std::ops::Deref;
use std::sync::Arc;

/// Shares a `T`, as an `Arc` does, and is one word too.
///
/// If every worker cloned one `Arc` for each task, they would all write its count's cache line. So
/// each takes a [`local_clone`](Self::local_clone) once, and clones that.
pub(crate) struct LocalArc<T>(Arc<LocalArcInner<T>>);

enum LocalArcInner<T> {
    Original(T),
    Local { original: Arc<Self>, label: u64 },
}

impl<T> LocalArc<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Arc::new(LocalArcInner::Original(value)))
    }

    /// The same value behind a new reference count.
    pub(crate) fn local_clone(&self) -> Self {
        self.labelled_clone(0)
    }

    /// A local clone that bears `label`, as do its clones.
    pub(crate) fn labelled_clone(&self, label: u64) -> Self {
        let original = match &*self.0 {
            LocalArcInner::Original(_) => Arc::clone(&self.0),
            LocalArcInner::Local { original, .. } => Arc::clone(original),
        };
        Self(Arc::new(LocalArcInner::Local { original, label }))
    }

    /// `None` unless this is a local clone.
    pub(crate) fn label(&self) -> Option<u64> {
        match *self.0 {
            LocalArcInner::Original(_) => None,
            LocalArcInner::Local { label, .. } => Some(label),
        }
    }

    /// Whether anything else holds the same reference count.
    #[inline]
    pub(crate) fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// Equal for two that hold the same reference count.
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl<T> Clone for LocalArc<T> {
    #[inline]
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> Deref for LocalArc<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        let mut counted = &*self.0;
        loop {
            match counted {
                LocalArcInner::Original(value) => return value,
                LocalArcInner::Local { original, .. } => counted = original,
            }
        }
    }
}
