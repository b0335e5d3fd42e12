//! A work-stealing fork-join scheduler.
