//! A running node, and what its application sees.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard},
};

use futures::{StreamExt, future::poll_fn};
use libp2p::{
    Multiaddr, PeerId, Stream, StreamProtocol, Swarm,
    core::transport::ListenerId,
    request_response::{self, Message, OutboundFailure, ResponseChannel},
    swarm::{ConnectionError, SwarmEvent},
};
use libp2p_stream::{Control, IncomingStreams};
use tokio::{
    sync::{Notify, mpsc},
    task::JoinHandle,
};

use crate::build::{App, AppEvent};

pub(crate) const PROTOCOL: StreamProtocol = StreamProtocol::new("/streams/1");
/// The one request that a node never answers. It echoes all others.
pub(crate) const UNANSWERED: &[u8] = b"unanswered";

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Seen {
    Listening(Multiaddr),
    ListenerClosed,
    Established,
    ClosedOnRequest,
    ClosedIdle,
    ClosedWithError,
    DialFailed,
    CallerFailed,
    Request(Vec<u8>),
    Response(Vec<u8>),
    RequestUndialed,
    /// Stock reports this as `ConnectionClosed` on yamux and as `Io` on QUIC.
    RequestLost,
    RequestFailed(String),
}

pub(crate) struct Node {
    pub(crate) id: PeerId,
    pub(crate) control: Control,
    incoming: IncomingStreams,
    swarm: Arc<Mutex<Swarm<App>>>,
    was_used: Arc<Notify>,
    events: mpsc::Receiver<(Option<PeerId>, Seen)>,
    passed_over: VecDeque<(Option<PeerId>, Seen)>,
    task: JoinHandle<()>,
}

impl Node {
    pub(crate) fn start(swarm: Swarm<App>) -> Self {
        let (id, mut control) = (*swarm.local_peer_id(), swarm.behaviour().streams.new_control());
        let incoming = control.accept(PROTOCOL).unwrap();
        let (swarm, was_used) = (Arc::new(Mutex::new(swarm)), Arc::new(Notify::new()));
        let (outbox, events) = mpsc::channel(1024);
        let task = tokio::spawn(drive(swarm.clone(), was_used.clone(), outbox));
        Self { id, control, incoming, swarm, was_used, events, passed_over: VecDeque::new(), task }
    }

    /// The swarm is not polled while this is held.
    pub(crate) fn swarm(&self) -> MutexGuard<'_, Swarm<App>> {
        let swarm = self.swarm.lock().expect("the swarm has panicked");
        self.was_used.notify_one();
        swarm
    }

    pub(crate) async fn listen_on(&mut self, address: Multiaddr) -> (ListenerId, Multiaddr) {
        let listener = self.swarm().listen_on(address).unwrap();
        let is_address = |_, seen: &Seen| matches!(seen, Seen::Listening(_));
        let Seen::Listening(address) = self.take(is_address).await else { unreachable!() };
        (listener, address.with_p2p(self.id).unwrap())
    }

    pub(crate) fn request(&self, peer: &Self, request: &[u8]) {
        self.swarm().behaviour_mut().requests.send_request(&peer.id, request.to_vec());
    }

    /// Asserts that these are the next events about `peer`, in any order.
    pub(crate) async fn sees(&mut self, peer: PeerId, expected: impl Into<Vec<Seen>>) {
        let mut expected = expected.into();
        while !expected.is_empty() {
            let seen = self.take(|about, _| about == Some(peer)).await;
            let index = expected.iter().position(|event| *event == seen);
            expected
                .remove(index.unwrap_or_else(|| panic!("{seen:.99?} is not in {expected:.99?}")));
        }
    }

    pub(crate) async fn take(&mut self, matches: impl Fn(Option<PeerId>, &Seen) -> bool) -> Seen {
        loop {
            if let Some(index) = self.passed_over.iter().position(|(id, seen)| matches(*id, seen)) {
                return self.passed_over.remove(index).unwrap().1;
            }
            self.passed_over.push_back(self.events.recv().await.expect("the swarm has panicked"));
        }
    }

    pub(crate) async fn accept(&mut self) -> Stream {
        self.incoming.next().await.unwrap().1
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn drive(
    swarm: Arc<Mutex<Swarm<App>>>,
    was_used: Arc<Notify>,
    outbox: mpsc::Sender<(Option<PeerId>, Seen)>,
) {
    let mut unanswered = Vec::new();
    loop {
        tokio::select! {
            Some(event) = poll_fn(|cx| swarm.lock().unwrap().poll_next_unpin(cx)) => {
                let seen = handle(event, &mut swarm.lock().unwrap(), &mut unanswered);
                if let Some(seen) = seen {
                    let _ = outbox.send(seen).await;
                }
            }
            () = was_used.notified() => {}
        }
    }
}

fn handle(
    event: SwarmEvent<AppEvent>,
    swarm: &mut Swarm<App>,
    unanswered: &mut Vec<ResponseChannel<Vec<u8>>>,
) -> Option<(Option<PeerId>, Seen)> {
    use request_response::Event as Requests;
    Some(match event {
        SwarmEvent::NewListenAddr { address, .. } => (None, Seen::Listening(address)),
        SwarmEvent::ListenerClosed { .. } => (None, Seen::ListenerClosed),
        SwarmEvent::ConnectionEstablished { peer_id, .. } => (Some(peer_id), Seen::Established),
        SwarmEvent::ConnectionClosed { peer_id, cause, .. } => match cause {
            None => (Some(peer_id), Seen::ClosedOnRequest),
            Some(ConnectionError::KeepAliveTimeout) => (Some(peer_id), Seen::ClosedIdle),
            Some(ConnectionError::IO(_)) => (Some(peer_id), Seen::ClosedWithError),
        },
        SwarmEvent::OutgoingConnectionError { peer_id, error, .. } => {
            println!("a dial failed: {error:?}");
            (peer_id, Seen::DialFailed)
        }
        SwarmEvent::IncomingConnectionError { .. } => (None, Seen::CallerFailed),
        SwarmEvent::Behaviour(AppEvent::Requests(Requests::Message { peer, message, .. })) => {
            match message {
                Message::Response { response, .. } => (Some(peer), Seen::Response(response)),
                Message::Request { request, channel, .. } => {
                    if request == UNANSWERED {
                        unanswered.push(channel);
                    } else {
                        let requests = &mut swarm.behaviour_mut().requests;
                        let _ = requests.send_response(channel, request.clone());
                    }
                    (Some(peer), Seen::Request(request))
                }
            }
        }
        SwarmEvent::Behaviour(AppEvent::Requests(Requests::OutboundFailure {
            peer,
            error,
            ..
        })) => match error {
            OutboundFailure::DialFailure => (Some(peer), Seen::RequestUndialed),
            OutboundFailure::ConnectionClosed | OutboundFailure::Io(_) => {
                (Some(peer), Seen::RequestLost)
            }
            other => (Some(peer), Seen::RequestFailed(other.to_string())),
        },
        _ => return None,
    })
}
