//! Compiles the one C++ function, and links the shared library as libsrt's users expect it.

fn main() {
    println!("cargo::rerun-if-changed=src/api/catch.cpp");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        cc::Build::new().cpp(true).file("src/api/catch.cpp").compile("catch");
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libsrt.so.1.5");
        // A plug-in may be unloaded while our threads and thread-local destructors still need the code.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
}
