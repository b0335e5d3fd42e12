fn main() {
    println!("cargo::rustc-cfg=forkweave_sim");
    println!("cargo::rerun-if-changed=build.rs");
}
