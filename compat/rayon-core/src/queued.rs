//! The closure of a job that waits its turn in a FIFO queue.

/// A `dyn FnMut` that is called once, and lies in its queue if it is small.
pub(crate) type Queued<F> = smallbox::SmallBox<F, smallbox::space::S4>;

/// Makes a [`Queued`] of an `FnOnce`, given the parameters that it takes.
macro_rules! queued {
    ($f:expr $(, $parameter:ident: $type:ty)*) => {{
        let mut f = Some($f);
        smallbox::smallbox!(move |$($parameter: $type),*| {
            f.take().expect("it is called once")($($parameter),*);
        })
    }};
}
pub(crate) use queued;
