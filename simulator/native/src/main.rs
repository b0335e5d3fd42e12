//! Measures the real machine, which must run Linux, have two cores or more, and be quiet.

mod calibrate;
mod host;
mod times;
#[expect(dead_code, reason = "the targets are for the simulator")]
#[path = "../../src/workloads/mod.rs"]
mod workloads;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    match std::env::args().nth(1).as_deref() {
        Some("calibrate") => calibrate::main(),
        Some("times") => times::main(),
        _ => Err("usage: native calibrate | native times".into()),
    }
}
