fn main() {
    // The scenarios are compiled in, and a new file there must trigger a rebuild.
    println!("cargo::rerun-if-changed=scenarios");
}
