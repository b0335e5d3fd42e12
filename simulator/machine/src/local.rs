//! As `std::thread_local`, with a value for each simulated thread.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::mem::{ManuallyDrop, needs_drop};
use std::rc::Rc;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::engine::current;

enum Slot {
    Unused,
    /// A value that has no destructor stays usable while others' destructors run, as in std.
    Live {
        value: Rc<dyn Any>,
        needs_drop: bool,
    },
    Destroyed,
}

std::thread_local! {
    /// By thread, and then by key. The values of abandoned threads cannot be dropped without a machine.
    static SLOTS: RefCell<ManuallyDrop<Vec<Vec<Slot>>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

#[macro_export]
macro_rules! thread_local {
    ($($(#[$meta:meta])* $vis:vis static $name:ident: $type:ty = $value:expr);+ $(;)?) => {
        $($(#[$meta])* $vis static $name: $crate::LocalKey<$type> = $crate::LocalKey::new(|| $value);)+
    };
}

/// The value has been destroyed, because its thread is exiting.
#[derive(Debug)]
pub struct AccessError;

pub struct LocalKey<T> {
    index: LazyLock<usize>,
    init: fn() -> T,
}

impl<T: 'static> LocalKey<T> {
    #[doc(hidden)]
    pub const fn new(init: fn() -> T) -> Self {
        static KEYS: AtomicUsize = AtomicUsize::new(0);
        let index = LazyLock::new((|| KEYS.fetch_add(1, Relaxed)) as fn() -> usize);
        Self { index, init }
    }

    pub fn with<R>(&'static self, f: impl FnOnce(&T) -> R) -> R {
        self.try_with(f).expect("the thread is not exiting")
    }

    pub fn try_with<R>(&'static self, f: impl FnOnce(&T) -> R) -> Result<R, AccessError> {
        let value = value(*self.index, needs_drop::<T>(), &|| Rc::new((self.init)()))?;
        Ok(f(value.downcast_ref().expect("each key has one type")))
    }
}

impl<T: 'static> LocalKey<Cell<T>> {
    pub fn get(&'static self) -> T
    where
        T: Copy,
    {
        self.with(Cell::get)
    }

    pub fn set(&'static self, value: T) {
        self.replace(value);
    }

    pub fn replace(&'static self, value: T) -> T {
        self.with(|cell| cell.replace(value))
    }
}

impl<T: 'static> LocalKey<RefCell<T>> {
    pub fn with_borrow<R>(&'static self, f: impl FnOnce(&T) -> R) -> R {
        self.with(|cell| f(&cell.borrow()))
    }

    pub fn with_borrow_mut<R>(&'static self, f: impl FnOnce(&mut T) -> R) -> R {
        self.with(|cell| f(&mut cell.borrow_mut()))
    }
}

fn value(
    key: usize,
    needs_drop: bool,
    init: &dyn Fn() -> Rc<dyn Any>,
) -> Result<Rc<dyn Any>, AccessError> {
    let known = with_slots(|slots| match slots.get(key) {
        Some(Slot::Live { value, .. }) => Ok(Some(Rc::clone(value))),
        Some(Slot::Destroyed) => Err(AccessError),
        Some(Slot::Unused) | None => Ok(None),
    });
    Ok(known?.unwrap_or_else(|| {
        let value = init();
        with_slots(|slots| {
            slots.resize_with(slots.len().max(key + 1), || Slot::Unused);
            let value = Rc::clone(&value);
            slots[key] = Slot::Live { value, needs_drop };
        });
        value
    }))
}

fn with_slots<R>(f: impl FnOnce(&mut Vec<Slot>) -> R) -> R {
    let thread = current();
    SLOTS.with_borrow_mut(|threads| {
        if threads.len() <= thread {
            threads.resize_with(thread + 1, Vec::new);
        }
        f(&mut threads[thread])
    })
}

/// Drops the current thread's values that have destructors.
pub(crate) fn destroy_all() {
    let take_one = |slots: &mut Vec<Slot>| {
        let live = slots.iter_mut().find(|slot| {
            matches!(
                slot,
                Slot::Live {
                    needs_drop: true,
                    ..
                }
            )
        })?;
        Some(std::mem::replace(live, Slot::Destroyed))
    };
    while let Some(slot) = with_slots(take_one) {
        drop(slot);
    }
}
