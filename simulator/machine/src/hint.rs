//! As `std::hint`.

use crate::engine::locally;

pub fn spin_loop() {
    locally(|machine| machine.pause());
}
