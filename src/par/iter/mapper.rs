//! Ways to make exactly one item from each item.

use crate::sync::Mutex;

/// A function from items to items, which may have state on each thread.
pub trait Mapper<T>: Sync {
    type Output: Send;
    type Local;

    fn local(&self) -> Self::Local;

    fn apply(&self, local: &mut Self::Local, item: T) -> Self::Output;
}

/// Implements [`Mapper`] for a type with no state on each thread.
macro_rules! stateless_mapper {
    (
        [$($generics:tt)*] $mapper:ty, |$this:tt, $item:tt: $input:ty| -> $output:ty $body:block
    ) => {
        impl<$($generics)*> $crate::par::iter::mapper::Mapper<$input> for $mapper {
            type Output = $output;
            type Local = ();

            #[inline]
            fn local(&self) {}

            #[inline(always)]
            fn apply(&self, (): &mut (), $item: $input) -> $output {
                let $this = self;
                $body
            }
        }
    };
}
pub(super) use stateless_mapper;

#[derive(Clone, Debug)]
pub struct Call<F>(pub(crate) F);

stateless_mapper!([T, R: Send, F: Fn(T) -> R + Sync] Call<F>, |call, item: T| -> R {
    (call.0)(item)
});

#[derive(Clone, Debug)]
pub struct Cloned;

stateless_mapper!(['a, T: Clone + Send] Cloned, |_, item: &'a T| -> T { item.clone() });

#[derive(Clone, Debug)]
pub struct Copied;

stateless_mapper!(['a, T: Copy + Send] Copied, |_, item: &'a T| -> T { *item });

#[derive(Clone, Debug)]
pub struct Inspect<F>(pub(super) F);

stateless_mapper!([T: Send, F: Fn(&T) + Sync] Inspect<F>, |inspect, item: T| -> T {
    (inspect.0)(&item);
    item
});

#[derive(Clone, Debug)]
pub struct Update<F>(pub(super) F);

stateless_mapper!([T: Send, F: Fn(&mut T) + Sync] Update<F>, |update, item: T| -> T {
    let mut item = item;
    (update.0)(&mut item);
    item
});

/// Makes a value whenever a thread needs one.
pub trait Factory: Sync {
    type Value;

    fn make(&self) -> Self::Value;
}

impl<S, F: Fn() -> S + Sync> Factory for F {
    type Value = S;

    #[inline]
    fn make(&self) -> S {
        self()
    }
}

/// A value to be cloned. It need not be `Sync`, so threads take turns. The lock guards nothing else.
#[derive(Debug)]
pub struct Prototype<S>(Mutex<S>);

impl<S> Prototype<S> {
    pub(super) fn new(value: S) -> Self {
        Self(Mutex::new(value))
    }
}

impl<S: Clone + Send> Factory for Prototype<S> {
    type Value = S;

    fn make(&self) -> S {
        self.0.lock().clone()
    }
}

impl<S: Clone + Send> Clone for Prototype<S> {
    fn clone(&self) -> Self {
        Self::new(self.make())
    }
}

/// Calls a function that also takes scratch state.
#[derive(Clone, Debug)]
pub struct CallWith<N, F> {
    init: N,
    call: F,
}

impl<N: Factory, F> CallWith<N, F> {
    pub(crate) fn new<T, R>(init: N, call: F) -> Self
    where
        F: Fn(&mut N::Value, T) -> R,
    {
        Self { init, call }
    }
}

impl<T, R: Send, N: Factory, F: Fn(&mut N::Value, T) -> R + Sync> Mapper<T> for CallWith<N, F> {
    type Output = R;
    type Local = N::Value;

    #[inline]
    fn local(&self) -> N::Value {
        self.init.make()
    }

    #[inline(always)]
    fn apply(&self, state: &mut N::Value, item: T) -> R {
        (self.call)(state, item)
    }
}
