//! libsrt 1.5's C API on `srt-socket`, for Linux. The manual is `docs/c.md`, and the header is
//! `include/srt/srt.h`. There is no Rust API.

#![cfg(target_os = "linux")]

// `api` turns pointers into Rust's types and calls the other modules, which are safe.
//
// Three kinds of thread run this code: the program's, which may block; the workers, which drive the
// ports and never block or call the program; and callback threads, which do what the workers must not.
//
// Locks are taken in this order, and any may be skipped:
//
// 1. the log, a group's `dialing` or the library's `joining`, and then the count of `srt_startup` calls;
// 2. the ports, which no worker takes, so that its holder may wait for one;
// 3. one socket's state;
// 4. the engine's;
// 5. a socket's subscribers;
// 6. an epoll's state, or one of the library's tables.
mod abi;
#[allow(unsafe_code)]
mod api;
mod caller;
mod clock;
mod closing;
mod epoll;
mod error;
mod group;
mod library;
mod listener;
mod log;
mod options;
mod port;
mod reasons;
mod session;
mod settings;
mod signal;
mod socket;
mod stats;
#[allow(unsafe_code)]
mod system;
mod transfer;
mod worker;

/// Goes on after a panic elsewhere, which has already failed its own call.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
