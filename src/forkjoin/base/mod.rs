pub(super) mod directory;
pub(super) mod pinning;
pub(super) mod stats;
pub(super) mod steal_backoff;
