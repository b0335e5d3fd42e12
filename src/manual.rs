//! Makes every Rust snippet in the README and the manual a doctest.

macro_rules! pages {
    ($($name:ident: $path:literal,)+) => {$(
        #[doc = include_str!($path)]
        mod $name {}
    )+};
}

pages! {
    readme: "../README.md",
    guide: "../docs/guide.md",
    tuning: "../docs/tuning.md",
}
