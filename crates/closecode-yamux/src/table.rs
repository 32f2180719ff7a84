//! The streams of a connection, and what becomes of each frame that concerns one.
//!
//! yamux emits exactly one frame with FIN or RST per stream, after all of its data: when the
//! stream is closed, or else when it is dropped. That *last frame* marks the place for a reset. A
//! stream that yamux knows to be reset would have none, so the peer's resets reach yamux as FINs.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
    task::{Context, Poll},
};

use closecode::{Origin, ResetCode, ResetInfo};

use crate::{
    Config, Role,
    coalescer::SMALL_BODY,
    frame::{ACK, FIN, Header, Kind, RST, SESSION, SYN, Violation},
    go_away::NOTE_STREAM,
    shared::lock,
    stream_state::{StreamEnd, StreamState, WakerSlot},
    unread::{HalfClosed, StreamActivity},
};

/// How many replies may wait for a peer that does not read, before we stop reading too.
const MAX_REPLIES: usize = 1024;

/// A stream before it has a handle.
pub(crate) struct NewStream {
    pub(crate) inner: yamux::Stream,
    pub(crate) state: Arc<Mutex<StreamState>>,
}

/// What to tell the peer about a stream that the application is done with.
#[derive(Clone, Copy)]
pub(crate) enum Release {
    /// Nothing.
    Finished,
    /// A reset with NONE or its lenient stand-in, if the peer knows the stream.
    Dropped,
    /// A reset with this number.
    Reset(u32),
}

/// What yamux gets of a frame from the peer.
pub(crate) enum Route {
    Forward,
    Replace(Header),
    /// This frame, whose body ends with the peer's.
    Coalesced(Header, Vec<u8>),
    /// This frame, and then the peer's is decided on again.
    First(Header, Vec<u8>),
    Skip,
}

pub(crate) enum Room {
    Free,
    /// Released streams are in the way until their last frames have left.
    Soon,
    Full,
}

#[derive(Default)]
struct Entry {
    state: Arc<Mutex<StreamState>>,
    known_to_peer: bool,
    peer_finished: bool,
    peer_reset: bool,
    last_frame_seen: bool,
    release: Option<Release>,
    activity: StreamActivity,
}

impl Entry {
    /// Decides on a Data frame with a body. A small body is all in `ahead`.
    fn route_data(&self, header: Header, ahead: &[u8]) -> Route {
        let state = &mut *lock(&self.state);
        let joined = |flags, body: &[u8]| Header { flags, length: body.len() as u32, ..header };
        if header.body_len() >= SMALL_BODY {
            let held = state.coalescer.take(1);
            return held.map_or(Route::Forward, |body| Route::First(joined(0, &body), body));
        }
        if !state.coalescer.hold(&ahead[..header.body_len()]) {
            return Route::Forward;
        }
        state.reader.wake();
        match state.coalescer.take(SMALL_BODY) {
            Some(body) => Route::Coalesced(joined(header.flags, &body), body),
            None if header.has(ACK | FIN) => {
                Route::Replace(Header::signal(header.stream, header.flags))
            }
            None => Route::Skip,
        }
    }

    /// What the `yamux` crate sends for a dropped stream.
    fn lenient_final_frame(&self, id: u32) -> Option<Header> {
        if lock(&self.state).finished {
            None
        } else if self.peer_finished {
            Some(Header::signal(id, FIN))
        } else {
            Some(Header { kind: Kind::Data, flags: RST, stream: id, length: 0 })
        }
    }
}

pub(crate) struct Table {
    role: Role,
    config: Config,
    entries: HashMap<u32, Entry>,
    /// How many entries are released, and wait only for their last frame.
    released: usize,
    half_closed: HalfClosed,
    accept_queue: VecDeque<NewStream>,
    acceptor: WakerSlot,
    /// Frames of our own, to go out at the next frame boundary.
    replies: Vec<Header>,
    ended: bool,
}

impl Table {
    pub(crate) fn new(role: Role, config: Config) -> Self {
        Self {
            role,
            config,
            entries: HashMap::new(),
            released: 0,
            half_closed: HalfClosed::default(),
            accept_queue: VecDeque::new(),
            acceptor: WakerSlot::default(),
            replies: Vec::new(),
            ended: false,
        }
    }

    /// The most entries, released ones included.
    pub(crate) fn capacity(config: &Config) -> usize {
        2 * config.max_streams
    }

    pub(crate) fn room(&self) -> Room {
        if self.entries.len() - self.released >= self.config.max_streams {
            Room::Full
        } else if self.entries.len() >= Self::capacity(&self.config) {
            Room::Soon
        } else {
            Room::Free
        }
    }

    pub(crate) fn insert_outbound(&mut self, inner: yamux::Stream) -> NewStream {
        let state = self.entries.entry(inner.id().val()).or_default().state.clone();
        NewStream { inner, state }
    }

    /// Takes the stream that yamux made of a forwarded SYN.
    pub(crate) fn queue_inbound(&mut self, inner: yamux::Stream) {
        if let Some(entry) = self.entries.get(&inner.id().val()) {
            self.accept_queue.push_back(NewStream { inner, state: entry.state.clone() });
            self.acceptor.wake();
        }
    }

    /// The next inbound stream, or `None` if there will be no more.
    pub(crate) fn poll_accept(&mut self, cx: &Context<'_>) -> Poll<Option<NewStream>> {
        match self.accept_queue.pop_front() {
            None if !self.ended => self.acceptor.park(cx),
            next => Poll::Ready(next),
        }
    }

    /// Decides on a Data or WindowUpdate frame from the peer. `ahead` is what has arrived after its
    /// header.
    pub(crate) fn route_inbound(
        &mut self,
        header: Header,
        ahead: &[u8],
    ) -> Result<Route, Violation> {
        if header.has(SYN) && !header.has(RST) {
            return self.admit(header.stream).inspect(|_| self.observe(header));
        }
        let Some(entry) = self.entries.get_mut(&header.stream) else {
            self.half_closed.on_received(header);
            return Ok(Route::Skip);
        };
        entry.activity.on_received(header);
        if entry.peer_reset || entry.release.is_some() {
            return Ok(Route::Skip);
        }
        if header.has(RST) {
            let info = match header.kind {
                Kind::WindowUpdate => ResetInfo::from_wire(Origin::Remote, header.length.into()),
                _ => ResetInfo::remote(ResetCode::NONE),
            };
            let info = info.with_authenticated(self.config.secure_channel);
            entry.peer_reset = true;
            let mut state = lock(&entry.state);
            if self.config.lenient && header.kind == Kind::Data {
                state.record_peer_finished();
            }
            state.record_end(StreamEnd::Reset(info));
            return Ok(Route::Replace(Header::signal(header.stream, FIN)));
        }
        // yamux would hand this to a reader that has already seen end-of-file.
        if entry.peer_finished && header.kind == Kind::Data {
            return Ok(Route::Skip);
        }
        Ok(if header.body_len() > 0 { entry.route_data(header, ahead) } else { Route::Forward })
    }

    /// Takes note of a Data or WindowUpdate frame from the peer, and nothing else.
    pub(crate) fn observe(&mut self, header: Header) {
        match self.entries.get_mut(&header.stream) {
            Some(entry) => entry.activity.on_received(header),
            None => self.half_closed.on_received(header),
        }
    }

    /// Every stream that the peer may still have data of.
    pub(crate) fn activity(&self) -> impl Iterator<Item = &StreamActivity> {
        self.entries.values().map(|entry| &entry.activity).chain(self.half_closed.iter())
    }

    fn admit(&mut self, id: u32) -> Result<Route, Violation> {
        if self.role.opens(id) || id == SESSION || id == NOTE_STREAM {
            return Err(Violation("SYN with a stream number that is not the sender's"));
        }
        if self.entries.contains_key(&id) {
            return Err(Violation("SYN for a stream that is open"));
        }
        let refusal = match self.room() {
            Room::Full | Room::Soon => ResetCode::RESOURCE_ALLOCATION_FAILED,
            Room::Free if self.accept_queue.len() >= self.config.accept_backlog => {
                ResetCode::REJECTED
            }
            Room::Free => {
                self.entries.insert(id, Entry { known_to_peer: true, ..Entry::default() });
                return Ok(Route::Forward);
            }
        };
        tracing::debug!(stream = id, code = %refusal, "refusing a stream");
        self.reply(Header::reset(id, refusal.to_wire()));
        Ok(Route::Skip)
    }

    /// Records a FIN once yamux has taken its whole frame, unless it stood in for a reset.
    pub(crate) fn record_peer_finished(&mut self, id: u32) {
        if let Some(entry) = self.entries.get_mut(&id).filter(|entry| !entry.peer_reset) {
            entry.peer_finished = true;
            lock(&entry.state).record_peer_finished();
        }
    }

    /// What to send for a Data or WindowUpdate frame from yamux. Replies go after it.
    pub(crate) fn route_outbound(&mut self, mut header: Header) -> Option<Header> {
        let entry = self.entries.get_mut(&header.stream)?;
        let is_last = header.has(FIN | RST);
        // Unless the application finished the stream, the last frame is yamux's answer to a drop.
        let send = !is_last || lock(&entry.state).finished;
        if send {
            // yamux leaves SYN off a FIN, and then puts it on a later window update.
            header.flags = header.flags & !SYN | if entry.known_to_peer { 0 } else { SYN };
            entry.known_to_peer = true;
            entry.activity.on_sent(header);
        }
        if is_last {
            entry.last_frame_seen = true;
            self.retire_if_done(header.stream);
        }
        send.then_some(header)
    }

    /// Call this once, just before the yamux stream is dropped.
    pub(crate) fn release(&mut self, id: u32, release: Release) {
        if let Some(entry) = self.entries.get_mut(&id) {
            entry.release = Some(release);
            self.released += 1;
            self.retire_if_done(id);
        }
    }

    fn retire_if_done(&mut self, id: u32) {
        let Some(&Entry { release: Some(release), last_frame_seen: true, known_to_peer, .. }) =
            self.entries.get(&id)
        else {
            return;
        };
        let Some(mut entry) = self.entries.remove(&id) else { return };
        self.released -= 1;
        let earlier_replies = self.replies.len();
        match (release, known_to_peer) {
            (Release::Finished, _) | (Release::Dropped, false) => {}
            (Release::Dropped, true) if self.config.lenient => {
                self.replies.extend(entry.lenient_final_frame(id));
            }
            (Release::Dropped, true) => self.reply(Header::reset(id, ResetCode::NONE.to_wire())),
            (Release::Reset(code), true) => self.reply(Header::reset(id, code)),
            (Release::Reset(code), false) => {
                self.replies.extend([Header::signal(id, SYN), Header::reset(id, code)]);
            }
        }
        self.replies[earlier_replies..].iter().for_each(|reply| entry.activity.on_sent(*reply));
        self.half_closed.insert(id, entry.activity, Self::capacity(&self.config));
    }

    /// Whether a released stream's final frame still waits behind its stream's data.
    pub(crate) fn has_released_streams(&self) -> bool {
        self.released > 0
    }

    pub(crate) fn reply(&mut self, header: Header) {
        self.replies.push(header);
    }

    pub(crate) fn is_backed_up(&self) -> bool {
        self.replies.len() >= MAX_REPLIES
    }

    pub(crate) fn take_replies(&mut self) -> impl Iterator<Item = Header> {
        self.replies.drain(..)
    }

    /// Tells every stream, and whoever waits for one, that the connection has ended.
    pub(crate) fn end(&mut self) {
        self.ended = true;
        self.acceptor.wake();
        for entry in self.entries.values() {
            lock(&entry.state).record_end(StreamEnd::ConnectionEnded);
        }
    }
}
