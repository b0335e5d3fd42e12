//! Makes every Rust snippet in the README and the manual a doctest.

macro_rules! pages {
    ($($name:ident: $path:literal,)+) => {$(
        #[doc = include_str!($path)]
        mod $name {}
    )+};
}

pages! {
    readme: "../README.md",
    algorithms: "../docs/algorithms.md",
    iterators: "../docs/iterators.md",
    executor: "../docs/executor.md",
    sizing: "../docs/sizing.md",
    guide: "../docs/guide.md",
    tuning: "../docs/tuning.md",
}
