pub(super) mod ancestry;
