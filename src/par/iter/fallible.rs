//! The types that can stop a loop, as `?` stops a function.

use std::ops::ControlFlow;

/// `Result`, `Option` or `ControlFlow`. It stands in for the standard library's unstable `Try`.
#[diagnostic::on_unimplemented(
    message = "a fallible loop works with `Result`, `Option` or `ControlFlow`, and not with `{Self}`"
)]
pub trait Try: Sized {
    type Output;
    type Failure: Send;

    fn into_result(self) -> Result<Self::Output, Self::Failure>;

    fn from_result(result: Result<Self::Output, Self::Failure>) -> Self;

    /// Tells a success from a failure, and leaves the success as it is.
    #[inline]
    fn checked(self) -> Result<Self, Self::Failure> {
        self.into_result().map(|value| Self::from_result(Ok(value)))
    }

    /// Combines two values, or gives the earlier failure.
    #[inline]
    fn and_combine(
        self,
        later: Self,
        combine: impl Fn(Self::Output, Self::Output) -> Self,
    ) -> Self {
        match (self.into_result(), later.into_result()) {
            (Ok(a), Ok(b)) => combine(a, b),
            (Err(failure), _) | (_, Err(failure)) => Self::from_result(Err(failure)),
        }
    }

    /// This failure, or else the later one, or else this value.
    fn or_later(self, failure: Option<Self::Failure>) -> Self {
        let result = self.into_result();
        Self::from_result(result.and_then(|value| failure.map_or(Ok(value), Err)))
    }
}

impl<T, E: Send> Try for Result<T, E> {
    type Output = T;
    type Failure = E;

    #[inline(always)]
    fn into_result(self) -> Self {
        self
    }

    #[inline(always)]
    fn from_result(result: Self) -> Self {
        result
    }
}

impl<T> Try for Option<T> {
    type Output = T;
    type Failure = ();

    #[inline(always)]
    fn into_result(self) -> Result<T, ()> {
        self.ok_or(())
    }

    #[inline(always)]
    fn from_result(result: Result<T, ()>) -> Self {
        result.ok()
    }
}

impl<B: Send, T> Try for ControlFlow<B, T> {
    type Output = T;
    type Failure = B;

    #[inline(always)]
    fn into_result(self) -> Result<T, B> {
        match self {
            Self::Continue(value) => Ok(value),
            Self::Break(failure) => Err(failure),
        }
    }

    #[inline(always)]
    fn from_result(result: Result<T, B>) -> Self {
        result.map_or_else(Self::Break, Self::Continue)
    }
}
