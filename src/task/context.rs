//! Carrying a user's thread-local context, such as a request id or a span, to where work runs.

use std::fmt;
use std::sync::Arc;

use crate::panic::PanicHandler;
use crate::sync::LocalArc;

/// Undoes an [`Enter`].
type Exit = Box<dyn FnOnce()>;
/// Installs one captured value on the calling thread.
type Enter = Box<dyn FnOnce() -> Exit + Send>;

/// One kind of context.
trait Propagator: Send + Sync {
    fn capture(&self) -> Enter;
    fn local_clone(&self) -> Arc<dyn Propagator>;
}

struct PropagatorFns<C, E> {
    capture: Arc<C>,
    /// Every captured value holds a clone.
    enter: LocalArc<E>,
}

impl<C, E, V, X> Propagator for PropagatorFns<C, E>
where
    C: Fn() -> V + Send + Sync + 'static,
    E: Fn(V) -> X + Send + Sync + 'static,
    V: Send + 'static,
    X: FnOnce() + 'static,
{
    fn capture(&self) -> Enter {
        let (value, enter) = ((self.capture)(), self.enter.clone());
        Box::new(move || Box::new(enter(value)))
    }

    fn local_clone(&self) -> Arc<dyn Propagator> {
        Arc::new(Self {
            capture: Arc::clone(&self.capture),
            enter: self.enter.local_clone(),
        })
    }
}

/// The kinds of context that a pool carries.
#[derive(Clone)]
pub(crate) struct Propagators {
    custom: Vec<Arc<dyn Propagator>>,
    #[cfg(feature = "tracing")]
    pub(crate) follow_spans: bool,
}

#[cfg_attr(not(feature = "tracing"), expect(clippy::derivable_impls))]
impl Default for Propagators {
    fn default() -> Self {
        Self {
            custom: Vec::new(),
            #[cfg(feature = "tracing")]
            follow_spans: true,
        }
    }
}

impl Propagators {
    /// `capture` runs where work is forked. `enter` runs before the work, and what it returns
    /// after.
    pub(crate) fn add<C, X>(
        &mut self,
        capture: impl Fn() -> C + Send + Sync + 'static,
        enter: impl Fn(C) -> X + Send + Sync + 'static,
    ) where
        C: Send + 'static,
        X: FnOnce() + 'static,
    {
        self.custom.push(Arc::new(PropagatorFns {
            capture: Arc::new(capture),
            enter: LocalArc::new(enter),
        }));
    }

    /// The same behind new reference counts, for a thread that captures often.
    pub(crate) fn local_clone(&self) -> Self {
        Self {
            custom: self.custom.iter().map(|kind| kind.local_clone()).collect(),
            ..*self
        }
    }

    /// Whether [`capture`](Self::capture) can find anything.
    #[inline]
    pub(crate) fn is_active(&self) -> bool {
        !self.custom.is_empty() || self.follows_spans()
    }

    /// Only while some subscriber listens.
    #[inline]
    fn follows_spans(&self) -> bool {
        #[cfg(feature = "tracing")]
        return self.follow_spans
            && tracing::level_filters::LevelFilter::current()
                != tracing::level_filters::LevelFilter::OFF;
        #[cfg(not(feature = "tracing"))]
        false
    }

    /// The calling thread's context. A panic in user code goes to `handler`, here and later.
    #[inline]
    pub(crate) fn capture(&self, handler: &PanicHandler) -> CapturedContext {
        if self.is_active() {
            self.capture_values(handler)
        } else {
            CapturedContext(None)
        }
    }

    #[cold]
    fn capture_values(&self, handler: &PanicHandler) -> CapturedContext {
        let custom = self
            .custom
            .iter()
            .filter_map(|kind| handler.contain(|| kind.capture()));
        #[cfg(feature = "tracing")]
        let custom = custom.chain(
            self.follows_spans()
                .then(|| handler.contain(capture_span))
                .flatten()
                .flatten(),
        );
        let values: Vec<_> = custom.collect();
        CapturedContext((!values.is_empty()).then(|| {
            Box::new(CapturedValues {
                values,
                handler: handler.clone(),
            })
        }))
    }
}

/// Carries the subscriber too, since the caller's may be local to its thread.
#[cfg(feature = "tracing")]
fn capture_span() -> Option<Enter> {
    let span = tracing::Span::current();
    let subscriber = span.with_subscriber(|(_, subscriber)| subscriber.clone())?;
    Some(Box::new(move || {
        let default = tracing::dispatcher::set_default(&subscriber);
        let entered = span.entered();
        Box::new(move || drop((entered, default)))
    }))
}

impl Drop for Propagators {
    fn drop(&mut self) {
        for kind in self.custom.drain(..) {
            PanicHandler::default().discard(kind);
        }
    }
}

impl fmt::Debug for Propagators {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Propagators")
            .field("custom", &self.custom.len())
            .finish_non_exhaustive()
    }
}

/// Captured context on its way to another thread: one word, which is null when there is none.
#[derive(Default)]
pub(crate) struct CapturedContext(Option<Box<CapturedValues>>);

struct CapturedValues {
    values: Vec<Enter>,
    handler: PanicHandler,
}

impl CapturedContext {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Runs `f` in the captured context, and leaves it afterwards even if `f` panics.
    #[inline]
    pub(crate) fn run<R>(self, f: impl FnOnce() -> R) -> R {
        let _entered = self.0.map(CapturedValues::enter);
        f()
    }
}

impl CapturedValues {
    #[cold]
    #[expect(
        clippy::boxed_local,
        reason = "keeps the move out of the inlined caller"
    )]
    fn enter(mut self: Box<Self>) -> EnteredContext {
        let Self { values, handler } = &mut *self;
        let exits = values
            .drain(..)
            .filter_map(|enter| handler.contain(enter))
            .collect();
        EnteredContext {
            exits,
            handler: handler.clone(),
        }
    }
}

impl Drop for CapturedValues {
    fn drop(&mut self) {
        self.values
            .drain(..)
            .for_each(|unused| self.handler.discard(unused));
    }
}

struct EnteredContext {
    exits: Vec<Exit>,
    handler: PanicHandler,
}

impl Drop for EnteredContext {
    fn drop(&mut self) {
        while let Some(exit) = self.exits.pop() {
            self.handler.contain(exit);
        }
    }
}
