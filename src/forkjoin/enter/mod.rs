pub(super) mod call;
pub(super) mod external_wait;
pub(super) mod global;
pub(super) mod submit;
