//! Where the two kinds of wait put what is ready.

use std::ffi::c_int;

use crate::abi::{
    SRT_EPOLL_ERR, SRT_EPOLL_EVENT, SRT_EPOLL_IN, SRT_EPOLL_OUT, SRTSOCKET, SYSSOCKET,
};

pub(crate) trait Report {
    /// Whether it has room for SRT sockets, and for system sockets. `None` if it cannot take the latter.
    fn has_room(&self) -> (bool, Option<bool>);

    /// Returns whether the socket counts as reported.
    fn socket(&mut self, id: SRTSOCKET, events: c_int) -> bool;

    fn system_socket(&mut self, _: SYSSOCKET, _: c_int) -> bool {
        false
    }
}

/// Those of `srt_epoll_uwait`. Without any room, it counts them.
#[derive(Debug)]
pub(crate) struct Events<'a> {
    array: &'a mut [SRT_EPOLL_EVENT],
    pub(crate) count: usize,
}

impl<'a> Events<'a> {
    pub(crate) fn new(array: &'a mut [SRT_EPOLL_EVENT]) -> Self {
        Self { array, count: 0 }
    }
}

impl Report for Events<'_> {
    fn has_room(&self) -> (bool, Option<bool>) {
        (!self.array.is_empty(), None)
    }

    fn socket(&mut self, fd: SRTSOCKET, events: c_int) -> bool {
        let slot =
            self.array.get_mut(self.count).map(|slot| *slot = SRT_EPOLL_EVENT { fd, events });
        let is_counted = slot.is_some() || self.array.is_empty();
        self.count += usize::from(is_counted);
        is_counted
    }
}

/// What is to go into one of the program's arrays. They are filled last, since two may be the same.
#[derive(Debug)]
pub(crate) struct Array {
    /// Absent without an array.
    pub(crate) room: Option<usize>,
    pub(crate) ready: Vec<c_int>,
    /// As in libsrt, this includes those that did not fit.
    pub(crate) count: usize,
}

impl Array {
    fn push_if(&mut self, is_ready: bool, socket: c_int) -> bool {
        let Some(room) = self.room.filter(|_| is_ready) else { return false };
        self.ready.extend((self.count < room).then_some(socket));
        self.count += 1;
        self.count <= room.max(1)
    }
}

/// Those of `srt_epoll_wait`: to read and to write, for SRT sockets and then for system sockets.
#[derive(Debug)]
pub(crate) struct Arrays(pub(crate) [Array; 4]);

impl Report for Arrays {
    fn has_room(&self) -> (bool, Option<bool>) {
        let [read, write, system_read, system_write] =
            self.0.each_ref().map(|it| it.room.is_some());
        (read || write, Some(system_read || system_write))
    }

    /// A broken socket goes into both arrays, which is how ffmpeg and GStreamer see a failure.
    fn socket(&mut self, id: SRTSOCKET, events: c_int) -> bool {
        self.0[0].push_if(events & (SRT_EPOLL_IN | SRT_EPOLL_ERR) != 0, id)
            | self.0[1].push_if(events & (SRT_EPOLL_OUT | SRT_EPOLL_ERR) != 0, id)
    }

    fn system_socket(&mut self, descriptor: SYSSOCKET, events: c_int) -> bool {
        self.0[2].push_if(events & SRT_EPOLL_IN != 0, descriptor)
            | self.0[3].push_if(events & SRT_EPOLL_OUT != 0, descriptor)
    }
}
