//! As loom's `UnsafeCell`, whose interface shows each access.

use std::panic::Location;

use crate::engine::access;
use crate::model::Access;

/// An access is charged for the line on which the value begins.
#[derive(Debug)]
#[repr(transparent)]
pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub fn new(value: T) -> Self {
        Self(value.into())
    }

    #[track_caller]
    pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        access(self.0.get().addr(), Access::Load, Location::caller());
        read(self.0.get())
    }

    #[track_caller]
    pub fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get().addr(), Access::Store, Location::caller());
        write(self.0.get())
    }
}
