//! Why a pool could not be built.

use std::{error, fmt, io};

/// A pool could not be built or reconfigured. Nothing was changed, and nothing is left running.
///
/// ```
/// let error = forkweave::ForkJoinPool::new(0).unwrap_err();
/// assert!(error.to_string().starts_with("invalid threads = 0"));
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub enum BuildError {
    /// A setting is out of range, or conflicts with another.
    Invalid {
        /// The builder method or environment variable.
        setting: &'static str,
        /// The value that it was given.
        value: String,
        /// The rule that the value breaks.
        reason: String,
    },
    /// The operating system refused to start a thread.
    Spawn(io::Error),
    /// The global pool has already started, and can no longer be configured.
    GlobalPoolStarted,
}

impl BuildError {
    pub(crate) fn invalid(
        setting: &'static str,
        value: impl fmt::Debug,
        reason: impl Into<String>,
    ) -> Self {
        Self::Invalid {
            setting,
            value: format!("{value:?}"),
            reason: reason.into(),
        }
    }
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid {
                setting,
                value,
                reason,
            } => write!(f, "invalid {setting} = {value}: {reason}"),
            Self::Spawn(cause) => write!(f, "could not start a thread: {cause}"),
            Self::GlobalPoolStarted => f.write_str("the global pool has already started"),
        }
    }
}

/// There is no `source`: the message includes the cause, and a reporter that follows the chain would
/// print it twice. To inspect it, match on [`BuildError::Spawn`].
impl error::Error for BuildError {}

#[cfg(all(test, not(forkweave_loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_cause_is_shown_once_whether_or_not_the_chain_is_followed() {
        let error = BuildError::Spawn(io::Error::other("no room"));
        assert_eq!(error.to_string(), "could not start a thread: no room");
        let message = error.to_string();
        assert_eq!(format!("{:#}", anyhow::Error::new(error)), message);
    }
}
