//! One port with several workers.

mod limits;

use std::{
    collections::{BTreeMap, HashSet},
    io::ErrorKind,
    iter::repeat_n,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    time::Duration,
};

use srt_socket::{
    CloseNotice, CloseReason, Config, ConnectError, Connection, Endpoint, EndpointBuilder, Error,
    GroupKind, LinkConfig, LinkState, Listener, RejectCode,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    runtime::{Handle, Runtime},
};

use crate::{all_tasks_end, bounded, content, loopback, tasks_fall_to};

const WORKERS: usize = 4;
const TIME_LIMIT: Duration = Duration::from_secs(60);

fn builder() -> EndpointBuilder {
    Endpoint::builder().with_workers(repeat_n(Handle::current(), WORKERS))
}

fn patient(config: Config) -> Config {
    config.with_connect_timeout(TIME_LIMIT).unwrap().with_peer_idle_timeout(TIME_LIMIT).unwrap()
}

fn stream() -> Config {
    patient(Config::stream())
}

/// The caller and the accepted end.
async fn call(from: &Endpoint, listener: &Listener) -> (Connection, Connection) {
    let caller = from.connect(listener.local_addr(), stream()).await.unwrap();
    (caller, listener.accept().await.unwrap())
}

async fn rejection(from: &Endpoint, to: &Endpoint) -> RejectCode {
    match from.connect(to.local_addr(), stream()).await {
        Err(Error::Connect(ConnectError::Rejected(code))) => code,
        other => panic!("not a rejection: {other:?}"),
    }
}

async fn exchange(one: &Connection, other: &Connection) {
    for (mut from, mut to) in [(one, other), (other, one)] {
        from.write_u8(7).await.unwrap();
        assert_eq!(bounded(to.read_u8()).await.unwrap(), 7);
    }
}

/// For each worker, a peer that it serves. They accept groups together.
async fn peers_of(endpoint: &Endpoint, workers: usize) -> Vec<Endpoint> {
    let (listener, first) =
        (endpoint.listen(stream()).unwrap(), Endpoint::bind(loopback()).unwrap());
    let mut peers = BTreeMap::new();
    bounded(async {
        while peers.len() < workers {
            let peer = Endpoint::builder().with_groups_of(&first).bind(loopback()).unwrap();
            let (_caller, accepted) = call(&peer, &listener).await;
            accepted.close(CloseNotice::plain()).await.unwrap();
            peers.insert(accepted.worker(), peer);
        }
    })
    .await;
    peers.into_values().collect()
}

/// Each worker gets 100 of 400 connections, give or take 50. That is 5.8 standard deviations.
async fn divides_evenly(local: IpAddr, remote: IpAddr, source: impl Fn(u16) -> SocketAddr) {
    let listener = builder().bind((local, 0).into()).unwrap().listen(stream()).unwrap();
    let remote = SocketAddr::new(remote, listener.local_addr().port());
    let (mut shares, mut kept) = ([0; WORKERS], Vec::new());
    for number in 0..400 {
        let from = Endpoint::bind(source(number)).unwrap();
        let caller = from.connect(remote, stream()).await.unwrap();
        let accepted = listener.accept().await.unwrap();
        exchange(&caller, &accepted).await;
        shares[accepted.worker()] += 1;
        assert_eq!(accepted.id().value() as usize % WORKERS, accepted.worker());
        // The callers go, or their sockets could use up the process's descriptors.
        caller.abort(CloseNotice::plain());
        bounded(accepted.closed()).await;
        kept.push(accepted);
    }
    assert!(shares.iter().all(|share| (50..=150).contains(share)), "{shares:?}");
    assert_eq!(kept.iter().map(Connection::id).collect::<HashSet<_>>().len(), kept.len());
}

#[tokio::test]
async fn callers_divide_evenly_and_get_unique_ids() {
    let (v4, v6) = (IpAddr::from(Ipv4Addr::LOCALHOST), IpAddr::from(Ipv6Addr::LOCALHOST));
    // This keeps the port number ours on the other addresses.
    let reserved = UdpSocket::bind(loopback()).unwrap();
    let port = reserved.local_addr().unwrap().port();
    let address =
        |network, n: u16| ([127, network, (n / 200) as u8, 1 + (n % 200) as u8], port).into();

    divides_evenly(v4, v4, |number| address(71, number)).await;
    divides_evenly(v4, v4, |_| loopback()).await;
    divides_evenly(v6, v6, |_| (v6, 0).into()).await;
    divides_evenly(Ipv6Addr::UNSPECIFIED.into(), v4, |number| address(72, number)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_and_rendezvous_run_on_the_worker_that_gets_the_answer() {
    let (v4, v6) = (IpAddr::from(Ipv4Addr::LOCALHOST), IpAddr::from(Ipv6Addr::LOCALHOST));
    let both = Ipv6Addr::UNSPECIFIED.into();
    for (local, ip) in [(v4, v4), (v6, v6), (both, v4), (both, v6)] {
        let endpoint = builder().bind((local, 0).into()).unwrap();
        let ours = SocketAddr::new(ip, endpoint.local_addr().port());
        let mut workers = HashSet::new();
        while workers.len() < WORKERS {
            let peer = Listener::bind((ip, 0).into(), stream()).unwrap();
            let (caller, accepted) = call(&endpoint, &peer).await;
            exchange(&caller, &accepted).await;

            let (theirs, peer) = (peer.local_addr(), peer.endpoint());
            let met = async {
                tokio::join!(endpoint.rendezvous(theirs, stream()), peer.rendezvous(ours, stream()))
            };
            let (one, other) = bounded(met).await;
            let (one, other) = (one.unwrap(), other.unwrap());
            exchange(&one, &other).await;
            assert_eq!(one.worker(), caller.worker());
            workers.insert(caller.worker());
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_group_has_links_on_all_workers_in_either_role() {
    let config = patient(Config::live().with_latency(Duration::from_secs(1)).unwrap());
    let accepting = config.clone().with_groups(true).unwrap();
    for is_caller in [false, true] {
        let endpoint = builder().bind(loopback()).unwrap();
        let peers = peers_of(&endpoint, WORKERS).await;
        let listening = if is_caller { &peers[..] } else { std::slice::from_ref(&endpoint) };
        let listeners: Vec<_> =
            listening.iter().map(|it| it.listen(accepting.clone()).unwrap()).collect();
        let links = peers.iter().map(|peer| {
            let (from, to) = if is_caller { (&endpoint, peer) } else { (peer, &endpoint) };
            LinkConfig::new(to.local_addr()).with_endpoint(from.clone())
        });
        let caller =
            Connection::connect_group(GroupKind::Broadcast, links, config.clone()).await.unwrap();
        let mut links = caller.links();
        while links.iter().any(|link| link.state == LinkState::Connecting) {
            links = bounded(caller.links_changed(&links)).await;
        }
        let mut groups: Vec<_> = listeners.iter().flat_map(|it| it.try_accept().unwrap()).collect();
        let accepted = groups.pop().unwrap();
        assert_eq!((groups.len(), accepted.links().len()), (0, WORKERS));

        // Only the link on the last worker is left to carry it.
        for link in &links[..WORKERS - 1] {
            assert!(caller.close_link(link.id, CloseNotice::plain()));
        }
        exchange(&caller, &accepted).await;
        bounded(caller.close(CloseNotice::user(4001))).await.unwrap();
        assert_eq!(bounded(accepted.closed()).await.peer, Some(CloseReason::new(4001)));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn one_listener_decides_for_all_workers_and_their_counters_add_up() {
    let endpoint = builder().bind(loopback()).unwrap();
    let peers = peers_of(&endpoint, WORKERS).await;
    let listener = endpoint.listen_with(async |_| Err(RejectCode::NOTFOUND)).unwrap();
    for peer in &peers {
        assert_eq!(rejection(peer, &endpoint).await, RejectCode::NOTFOUND);
        assert_eq!(bounded(listener.rejected()).await.unwrap().remote_addr, peer.local_addr());
    }
    assert_eq!(endpoint.stats().rejected, WORKERS as u64);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dropped_listener_and_a_shutdown_reach_every_worker() {
    let endpoint = builder().bind(loopback()).unwrap();
    let peers = peers_of(&endpoint, WORKERS).await;
    for reason in [CloseReason::DEADLSN, CloseReason::CLEANUP] {
        let (listener, mut callers) = (endpoint.listen(stream()).unwrap(), Vec::new());
        for peer in &peers {
            callers.push(peer.connect(endpoint.local_addr(), stream()).await.unwrap());
        }
        if reason == CloseReason::CLEANUP {
            bounded(endpoint.shutdown()).await;
        }
        drop(listener);
        for caller in callers {
            assert_eq!(bounded(caller.closed()).await.peer, Some(reason));
        }
    }
    for peer in &peers {
        let refused = endpoint.connect(peer.local_addr(), stream()).await;
        assert!(matches!(refused, Err(Error::EndpointClosed)));
    }
}

#[tokio::test]
async fn the_port_is_ours_alone_until_the_last_worker_has_finished() {
    // No other test has this address, and so none can take the port once it is free.
    let endpoint = builder().bind(([127, 73, 0, 1], 0).into()).unwrap();
    let address = endpoint.local_addr();
    let is_taken = || builder().bind(address).unwrap_err().kind() == ErrorKind::AddrInUse;
    assert!(is_taken());
    assert_eq!(Endpoint::bind(address).unwrap_err().kind(), ErrorKind::AddrInUse);

    // The last socket is the one that the kernel would move.
    let peer = peers_of(&endpoint, WORKERS).await.pop().unwrap();
    let listener = peer.listen(stream().with_receive_buffer(50_000).unwrap()).unwrap();
    let (mut writer, mut reader) = call(&endpoint, &listener).await;
    writer.write_all(&content(200_000)).await.unwrap();
    drop((writer, endpoint));
    tasks_fall_to(2).await;
    assert!(is_taken());
    let mut received = Vec::new();
    bounded(reader.read_to_end(&mut received)).await.unwrap_err();
    assert!(received == content(200_000));

    drop((reader, listener, peer));
    all_tasks_end().await;
    UdpSocket::bind(address).unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_runtime_that_stops_ends_the_listener_and_only_its_own_connections() {
    let runtime = Runtime::new().unwrap();
    let runtimes = [runtime.handle().clone(), Handle::current()];
    let endpoint = Endpoint::builder().with_workers(runtimes).bind(loopback()).unwrap();
    let (peers, listener) = (peers_of(&endpoint, 2).await, endpoint.listen(stream()).unwrap());
    let (lost, kept) = (call(&peers[0], &listener).await, call(&peers[1], &listener).await);

    runtime.shutdown_background();
    assert_eq!(bounded(lost.0.closed()).await.peer, Some(CloseReason::CLEANUP));
    assert!(matches!(bounded(listener.accept()).await, Err(Error::EndpointClosed)));
    assert_eq!(rejection(&peers[1], &endpoint).await, RejectCode::DOWN);
    let refused = endpoint.connect(peers[0].local_addr(), stream()).await;
    assert!(matches!(refused, Err(Error::EndpointClosed)));
    exchange(&kept.0, &kept.1).await;
}

#[tokio::test]
async fn workers_that_cannot_be_had_are_refused() {
    let with = |count| Endpoint::builder().with_workers(repeat_n(Handle::current(), count));
    for count in [0, 256, usize::MAX] {
        let error = with(count).bind(loopback()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains("1 to 255 workers"), "{error}");
    }
    let socket = || UdpSocket::bind(loopback()).unwrap();
    assert_eq!(with(2).adopt(socket()).unwrap_err().kind(), ErrorKind::Unsupported);
    let listener = with(1).adopt(socket()).unwrap().listen(stream()).unwrap();
    assert_eq!(call(&Endpoint::bind(loopback()).unwrap(), &listener).await.1.worker(), 0);
}
