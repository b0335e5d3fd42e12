//! Many tasks at once: all of their results, the first good one, or each as it arrives.

mod completion_queue;
mod completion_set;
mod error;
mod invoke_all;
mod invoke_any;
mod notify;
mod submit;

pub use completion_set::Completion;
pub(super) use completion_set::CompletionSet;
pub use error::{Failure, InvokeAnyError};
pub(super) use invoke_all::{AllResults, invoke_all};
pub(super) use invoke_any::invoke_any;
