//! The exported functions, whose comments are those of the header.
//!
//! Each trusts what libsrt does: that a pointer is null or points at as much as its length or type
//! says, and that a callback may be called with its opaque pointer from any thread. "The contract" in
//! a `SAFETY` comment is that.

#![allow(clippy::missing_safety_doc, reason = "the contract is the same for all")]

mod callbacks;
mod closing;
mod connecting;
mod data;
mod epoll;
mod errors;
mod groups;
mod life;
mod logs;
mod pointers;
mod state;

use std::{
    ffi::c_int,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use crate::{
    abi::{SRT_ERRNO::SRT_EUNKNOWN, SRT_ERROR, SRTSOCKET},
    error::Result,
    library::library,
    socket::Socket,
    system::Uncancellable,
};

/// Runs the body of an exported function. An error or a panic becomes the thread's last error.
fn call<T>(on_failure: T, body: impl FnOnce() -> Result<T>) -> T {
    let _uncancellable = Uncancellable::new();
    let outcome = catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|_| Err(SRT_EUNKNOWN.because("the library met a fault of its own")));
    outcome.unwrap_or_else(|error| {
        errors::set_last(&error);
        on_failure
    })
}

/// For a function that returns 0 or `SRT_ERROR`.
fn status(body: impl FnOnce() -> Result<()>) -> c_int {
    call(SRT_ERROR, || body().map(|()| 0))
}

fn socket(id: SRTSOCKET) -> Result<Arc<Socket>> {
    library().socket(id)
}
