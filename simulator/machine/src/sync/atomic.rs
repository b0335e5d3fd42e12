//! As `std::sync::atomic`, with the same layout. Each access is charged to its caller's line of code.

use std::panic::Location;
use std::sync::atomic as real;

pub use real::{Ordering, compiler_fence};

use crate::engine::{access, locally};
use crate::model::Access;

pub fn fence(order: Ordering) {
    if order == Ordering::SeqCst {
        locally(|machine| machine.fence());
    }
}

/// Defines each of `$method` as a read-modify-write.
macro_rules! read_modify_write {
    ($value:ty: $($method:ident)+) => {$(
        #[track_caller]
        pub fn $method(&self, value: $value, order: Ordering) -> $value {
            self.charged(Access::ReadModifyWrite).$method(value, order)
        }
    )+};
}

macro_rules! atomic {
    ($name:ident $(<$pointee:ident>)?, $value:ty $(, $method:ident)*) => {
        #[derive(Debug, Default)]
        #[repr(transparent)]
        pub struct $name$(<$pointee>)?(pub(crate) real::$name$(<$pointee>)?);

        impl$(<$pointee>)? $name$(<$pointee>)? {
            pub const fn new(value: $value) -> Self {
                Self(real::$name::new(value))
            }

            pub fn get_mut(&mut self) -> &mut $value {
                self.0.get_mut()
            }

            pub fn into_inner(self) -> $value {
                self.0.into_inner()
            }

            #[inline]
            #[track_caller]
            fn charged(&self, kind: Access) -> &real::$name$(<$pointee>)? {
                access(std::ptr::from_ref(self).addr(), kind, Location::caller());
                &self.0
            }

            #[inline]
            #[track_caller]
            pub fn load(&self, order: Ordering) -> $value {
                self.charged(Access::Load).load(order)
            }

            #[inline]
            #[track_caller]
            pub fn store(&self, value: $value, order: Ordering) {
                let kind = match order {
                    Ordering::SeqCst => Access::ReadModifyWrite,
                    _ => Access::Store,
                };
                self.charged(kind).store(value, order);
            }

            #[track_caller]
            pub fn compare_exchange(
                &self,
                old: $value,
                new: $value,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$value, $value> {
                self.charged(Access::ReadModifyWrite).compare_exchange(old, new, success, failure)
            }

            #[track_caller]
            pub fn compare_exchange_weak(
                &self,
                old: $value,
                new: $value,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$value, $value> {
                self.compare_exchange(old, new, success, failure)
            }

            #[track_caller]
            pub fn fetch_update(
                &self,
                success: Ordering,
                failure: Ordering,
                mut update: impl FnMut($value) -> Option<$value>,
            ) -> Result<$value, $value> {
                let mut old = self.load(failure);
                while let Some(new) = update(old) {
                    match self.compare_exchange(old, new, success, failure) {
                        Ok(old) => return Ok(old),
                        Err(newer) => old = newer,
                    }
                }
                Err(old)
            }

            read_modify_write!($value: swap $($method)*);
        }
    };
}

macro_rules! integers {
    ($($name:ident $value:ty),+) => {$(
        atomic!($name, $value, fetch_add, fetch_sub, fetch_and, fetch_or, fetch_xor, fetch_max, fetch_min);
    )+};
}

atomic!(AtomicBool, bool, fetch_and, fetch_or, fetch_xor);
atomic!(AtomicPtr<T>, *mut T);
integers!(AtomicU8 u8, AtomicU16 u16, AtomicU32 u32, AtomicU64 u64, AtomicUsize usize);
integers!(AtomicI32 i32, AtomicI64 i64, AtomicIsize isize);

impl AtomicU32 {
    /// Sleeps until woken or the deadline, unless the value has changed from `expected`.
    pub(crate) fn wait(&self, expected: u32, deadline: Option<crate::time::Instant>) {
        crate::os::wait(self.address(), deadline, || {
            self.0.load(Ordering::Relaxed) == expected
        });
    }

    pub(crate) fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}
