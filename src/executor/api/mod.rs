//! The public types. They document and delegate, and hold no scheduling logic.

mod completion_service;
mod control;
mod executor;
mod scheduled;
mod setters;
mod submitter;

pub use completion_service::CompletionService;
pub use executor::{Executor, ExecutorBuilder};
pub use scheduled::{PendingTimers, ScheduledExecutor, ScheduledExecutorBuilder};
pub use submitter::Submitter;
