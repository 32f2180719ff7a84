//! The committed header is what the Rust definitions generate.

#![cfg(target_os = "linux")]

use std::{env, fs, path::Path};

#[test]
fn the_header_is_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    let bindings = cbindgen::Builder::new().with_config(config).with_src(root.join("src/lib.rs"));
    let (mut generated, path) = (Vec::new(), root.join("include/srt/srt.h"));
    bindings.generate().unwrap().write(&mut generated);

    if env::var_os("UPDATE_HEADER").is_some() {
        fs::write(&path, &generated).unwrap();
    }
    assert!(fs::read(&path).unwrap() == generated, "run this test with UPDATE_HEADER=1");
}
