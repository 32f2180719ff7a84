use std::{sync::mpsc as blocking, thread};

use closecode_libp2p::{CloseInfo, Event, Handle, TransportKind};
use futures::{FutureExt, StreamExt, future::BoxFuture};
use libp2p::{
    Multiaddr, PeerId, Stream, Swarm,
    swarm::{ConnectionId, SwarmEvent, dial_opts::DialOpts},
};
use libp2p_stream::{Control, IncomingStreams};
use tokio::{
    runtime,
    sync::{mpsc, oneshot},
    task::JoinHandle,
};

use super::{Over, PROTOCOL, Parts, PartsEvent, Setup};

pub(crate) type NodeEvent = SwarmEvent<PartsEvent>;
/// The swarm is not polled until the returned future is done.
type Command = Box<dyn FnOnce(&mut Swarm<Parts>) -> BoxFuture<'static, ()> + Send>;

#[derive(Debug)]
pub(crate) struct Ended {
    pub(crate) peer: Option<PeerId>,
    pub(crate) id: ConnectionId,
    pub(crate) transport: TransportKind,
    pub(crate) info: CloseInfo,
}

/// A swarm that runs in a task of its own. Dropping this drops the swarm.
pub(crate) struct Node {
    pub(crate) peer: PeerId,
    pub(crate) handle: Handle,
    pub(crate) control: Control,
    over: Over,
    incoming: IncomingStreams,
    commands: mpsc::Sender<Command>,
    events: mpsc::Receiver<NodeEvent>,
    passed_over: Vec<NodeEvent>,
    task: Option<JoinHandle<()>>,
}

impl Node {
    pub(crate) fn spawn(over: Over, mut swarm: Swarm<Parts>) -> Self {
        let (peer, handle) = (*swarm.local_peer_id(), swarm.behaviour().codes.handle());
        let mut control = swarm.behaviour().streams.new_control();
        let incoming = control.accept(PROTOCOL).unwrap();
        let (commands, mut inbox) = mpsc::channel::<Command>(1);
        let (outbox, events) = mpsc::channel(4096);
        let task = Some(tokio::spawn(async move {
            loop {
                tokio::select! {
                    event = swarm.select_next_some() => drop(outbox.send(event).await),
                    command = inbox.recv() => match command {
                        Some(command) => command(&mut swarm).await,
                        None => return,
                    },
                }
            }
        }));
        let passed_over = Vec::new();
        Self { peer, handle, control, over, incoming, commands, events, passed_over, task }
    }

    /// A node with a thread and a runtime to itself, like a process. It runs `last_words` when the
    /// returned sender is used or dropped, and then the runtime goes down at once.
    pub(crate) async fn process(
        setup: Setup,
        last_words: impl AsyncFnOnce(Handle) + Send + 'static,
    ) -> (Self, oneshot::Sender<()>) {
        let ((started, node), (exit, exiting)) = (oneshot::channel(), oneshot::channel());
        thread::spawn(move || {
            let runtime = runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async {
                let node = setup.start().await;
                let handle = node.handle.clone();
                assert!(started.send(node).is_ok());
                let _ = exiting.await;
                last_words(handle).await;
            });
        });
        (node.await.unwrap(), exit)
    }

    pub(crate) async fn with<T: Send + 'static>(
        &mut self,
        action: impl FnOnce(&mut Swarm<Parts>) -> T + Send + 'static,
    ) -> T {
        let (done, result) = oneshot::channel();
        self.command(move |swarm| {
            let _ = done.send(action(swarm));
            async {}.boxed()
        })
        .await;
        result.await.unwrap()
    }

    /// Stops polling the swarm until the result is dropped. Its connections' tasks carry on.
    pub(crate) async fn pause(&mut self) -> oneshot::Sender<()> {
        let ((done, paused), (resume, resumed)) = (oneshot::channel(), oneshot::channel());
        self.command(|_| done.send(()).map(|()| resumed.map(drop).boxed()).unwrap()).await;
        paused.await.unwrap();
        resume
    }

    /// Stops a [`process`](Self::process) altogether until the result is dropped.
    pub(crate) async fn freeze(&mut self) -> blocking::SyncSender<()> {
        let ((done, frozen), (thaw, thawed)) = (oneshot::channel(), blocking::sync_channel(0));
        self.command(move |_| {
            done.send(()).unwrap();
            let _ = thawed.recv();
            async {}.boxed()
        })
        .await;
        frozen.await.unwrap();
        thaw
    }

    async fn command(
        &mut self,
        command: impl FnOnce(&mut Swarm<Parts>) -> BoxFuture<'static, ()> + Send + 'static,
    ) {
        assert!(self.commands.send(Box::new(command)).await.is_ok());
    }

    /// Returns once the swarm is dropped.
    pub(crate) async fn stop(mut self) {
        let task = self.task.take().unwrap();
        drop(self);
        task.await.unwrap();
    }

    /// Takes the first event that matches, even if it came before an event that was taken earlier.
    pub(crate) async fn take(&mut self, mut matches: impl FnMut(&NodeEvent) -> bool) -> NodeEvent {
        if let Some(index) = self.passed_over.iter().position(&mut matches) {
            return self.passed_over.remove(index);
        }
        loop {
            let event = self.events.recv().await.expect("the swarm stopped");
            if matches(&event) {
                return event;
            }
            self.passed_over.push(event);
        }
    }

    pub(crate) async fn wait<T>(&mut self, pick: impl Fn(&NodeEvent) -> Option<T>) -> T {
        pick(&self.take(|event| pick(event).is_some()).await).unwrap()
    }

    pub(crate) async fn listen(&mut self) -> Multiaddr {
        self.listen_on(self.over.any_port()).await
    }

    pub(crate) async fn listen_on(&mut self, address: Multiaddr) -> Multiaddr {
        let id = self.with(|swarm| swarm.listen_on(address)).await.unwrap();
        let address = self.wait(|event| match event {
            SwarmEvent::NewListenAddr { listener_id, address } if *listener_id == id => {
                Some(address.clone())
            }
            _ => None,
        });
        address.await.with_p2p(self.peer).unwrap()
    }

    pub(crate) async fn dial(&mut self, address: &Multiaddr) -> ConnectionId {
        let dial = DialOpts::unknown_peer_id().address(address.clone()).allocate_new_port().build();
        let id = dial.connection_id();
        self.with(|swarm| swarm.dial(dial)).await.unwrap();
        id
    }

    /// Returns the new connection's number here and at the server.
    pub(crate) async fn connect(
        &mut self,
        address: &Multiaddr,
        server: &mut Self,
    ) -> (ConnectionId, ConnectionId) {
        self.dial(address).await;
        (self.established(server.peer).await, server.established(self.peer).await)
    }

    pub(crate) async fn established(&mut self, peer: PeerId) -> ConnectionId {
        self.wait(|event| match event {
            SwarmEvent::ConnectionEstablished { connection_id, peer_id, .. } => {
                (*peer_id == peer).then_some(*connection_id)
            }
            _ => None,
        })
        .await
    }

    /// Takes the first of the plug-in's events that `pick` accepts.
    pub(crate) async fn report<T>(&mut self, pick: impl Fn(Event) -> Option<T>) -> T {
        self.wait(|event| match event {
            SwarmEvent::Behaviour(PartsEvent::Codes(event)) => pick(event.clone()),
            _ => None,
        })
        .await
    }

    pub(crate) async fn closed(&mut self) -> Ended {
        self.report(|event| match event {
            Event::Closed { peer_id, connection_id: id, transport, info, .. } => {
                Some(Ended { peer: Some(peer_id), id, transport, info })
            }
            _ => None,
        })
        .await
    }

    pub(crate) async fn refused(&mut self) -> Ended {
        self.report(|event| match event {
            Event::Refused { peer_id: peer, connection_id: id, transport, info, .. } => {
                Some(Ended { peer, id, transport, info })
            }
            _ => None,
        })
        .await
    }

    pub(crate) async fn open(&mut self, peer: PeerId) -> Stream {
        self.control.open_stream(peer, PROTOCOL).await.unwrap()
    }

    pub(crate) async fn accept(&mut self) -> Stream {
        self.incoming.next().await.unwrap().1
    }
}
