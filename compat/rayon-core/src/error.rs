//! Why a pool could not be built.

use std::{error, fmt, io};

use forkweave::BuildError;

/// A pool could not be built. Any threads that had started will exit.
#[derive(Debug)]
pub struct ThreadPoolBuildError(pub(crate) Cause);

#[derive(Debug)]
pub(crate) enum Cause {
    GlobalPoolStarted,
    ThreadInPool,
    Spawn(io::Error),
    Settings(BuildError),
}

impl ThreadPoolBuildError {
    /// Whether the platform cannot start threads at all.
    pub(crate) fn is_unsupported(&self) -> bool {
        matches!(&self.0, Cause::Spawn(cause) if cause.kind() == io::ErrorKind::Unsupported)
    }
}

impl fmt::Display for ThreadPoolBuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            // Programs match on this text, since the error has no public kind.
            Cause::GlobalPoolStarted => {
                f.write_str("The global thread pool has already been initialized.")
            }
            Cause::ThreadInPool => f.write_str("This thread already belongs to a pool."),
            Cause::Spawn(cause) => cause.fmt(f),
            Cause::Settings(cause) => cause.fmt(f),
        }
    }
}

impl error::Error for ThreadPoolBuildError {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        match &self.0 {
            Cause::GlobalPoolStarted | Cause::ThreadInPool => None,
            Cause::Spawn(cause) => Some(cause),
            Cause::Settings(cause) => Some(cause),
        }
    }
}
