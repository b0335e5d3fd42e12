//! What a free worker can take from the queue.

use super::route::Key;
use crate::executor::base::Runnable;

pub(super) enum ReadyItem {
    Task(Runnable),
    /// The right to run the first task of this key.
    Turn(Key),
}

impl ReadyItem {
    #[inline]
    pub fn into_task(self) -> Option<Runnable> {
        match self {
            Self::Task(task) => Some(task),
            Self::Turn(_) => None,
        }
    }
}
