//! The log: the program's handler, or standard error. No worker writes to it, since either may block.

use std::{
    cell::Cell,
    ffi::{CStr, CString, c_int},
    fmt::{Display, Write as _},
    io::Write as _,
    panic::Location,
    sync::{
        Arc, Mutex,
        atomic::{AtomicI32, AtomicU64, Ordering::Relaxed},
    },
};

use crate::{abi::*, library::library, lock, system};

/// Takes the level, the file, the line, the area and the text.
pub(crate) type Handler = Arc<dyn Fn(c_int, &CStr, c_int, &CStr, &CStr) + Send + Sync>;

pub(crate) static LEVEL: AtomicI32 = AtomicI32::new(libc::LOG_WARNING);
pub(crate) static FLAGS: AtomicI32 = AtomicI32::new(0);
/// A bit for each functional area.
pub(crate) static AREAS: AtomicU64 = AtomicU64::new(u64::MAX);
static HANDLER: Mutex<Option<Handler>> = Mutex::new(None);

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Level {
    Error = libc::LOG_ERR as isize,
    Warning = libc::LOG_WARNING as isize,
    Notice = libc::LOG_NOTICE as isize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Area {
    Connection = SRT_LOGFA_CONN as isize,
    Receiving = SRT_LOGFA_API_RECV as isize,
    Sending = SRT_LOGFA_API_SEND as isize,
}

pub(crate) fn bit(area: c_int) -> u64 {
    u32::try_from(area).ok().and_then(|shift| 1_u64.checked_shl(shift)).unwrap_or(0)
}

/// When this returns, no other thread is in the old handler.
pub(crate) fn set_handler(handler: Option<Handler>) {
    exclusively(|| *lock(&HANDLER) = handler);
}

/// As in libsrt, one thread at a time is in the handler. That may call back, and so log again.
pub(crate) fn exclusively(work: impl FnOnce()) {
    let was_inside = IS_INSIDE.replace(true);
    let _guard = (!was_inside).then(|| lock(&library().log));
    work();
    IS_INSIDE.set(was_inside);
}

/// Whether this thread holds the log, and so must not wait for another that may need it.
pub(crate) fn is_in_handler() -> bool {
    IS_INSIDE.get()
}

pub(crate) fn is_enabled(level: Level, area: Area) -> bool {
    level as c_int <= LEVEL.load(Relaxed) && AREAS.load(Relaxed) & bit(area as c_int) != 0
}

/// Any text of a peer's in `text` must be escaped.
#[track_caller]
pub(crate) fn write(level: Level, area: Area, socket: SRTSOCKET, text: impl Display) {
    if !is_enabled(level, area) {
        return;
    }
    let area = match area {
        Area::Connection => c"SRT.cn",
        Area::Receiving => c"SRT.ar",
        Area::Sending => c"SRT.as",
    };
    let (flags, mut line) = (FLAGS.load(Relaxed), String::new());
    if flags & SRT_LOGF_DISABLE_TIME == 0 {
        write!(line, "{} ", system::time_of_day()).ok();
    }
    if flags & SRT_LOGF_DISABLE_SEVERITY == 0 {
        write!(line, "SRT {}: ", format!("{level:?}").to_lowercase()).ok();
    }
    write!(line, "@{socket}: {text}").ok();
    if flags & SRT_LOGF_DISABLE_EOL == 0 {
        line.push('\n');
    }
    let origin = Location::caller();
    exclusively(|| {
        let handler = lock(&HANDLER).clone();
        let Some(handler) = handler else {
            return drop(std::io::stderr().write_all(line.as_bytes()));
        };
        let [file, line] = [origin.file(), &line].map(|it| CString::new(it).unwrap_or_default());
        handler(level as c_int, &file, origin.line() as c_int, area, &line);
    });
}
