//! Passing an `FnOnce` to code that is not generic, so that slow paths are compiled only once.

/// A closure that is called through `&mut`, and keeps its result for the caller.
pub(crate) struct Erased<F, R> {
    closure: Option<F>,
    result: Option<R>,
}

impl<F, R> Erased<F, R> {
    #[inline]
    pub(crate) fn new(closure: F) -> Self {
        Self {
            closure: Some(closure),
            result: None,
        }
    }

    #[inline]
    pub(crate) fn call<A>(&mut self, argument: A)
    where
        F: FnOnce(A) -> R,
    {
        self.result = self.closure.take().map(|closure| closure(argument));
    }

    pub(crate) fn was_called(&self) -> bool {
        self.closure.is_none()
    }

    #[inline]
    pub(crate) fn into_result(self) -> R {
        self.result.expect("the closure is called once")
    }
}
