//! URLs with several links.

use std::{io::ErrorKind, net::UdpSocket};

use srt_socket::{
    CloseNotice, CloseReason, Config, ConnectError, Connection, Error, GroupKind, LinkState,
    Listener, Role,
};

use crate::{in_time, url};

#[test]
fn a_link_that_does_not_fit_its_group_is_refused() {
    let group = "srt://a:1?grouptype=broadcast&latency=200";
    for (first, link, cause) in [
        ("srt://a:1", "srt://b:1", "need grouptype=broadcast or backup"),
        ("srt://:1?groupconnect=0", "srt://:2", "option groupconnect"),
        ("srt://:1?transtype=file", "srt://:2", "a group needs live mode"),
        ("srt://:1", "srt://:2?weight=1", "option weight"),
        (group, "srt://b:1?latency=300", "option latency: it holds for the whole group"),
        (group, "srt://b:1?passphrase=0123456789", "option passphrase: it holds for"),
        (group, "srt://b:1?mode=listener", "all call or all listen"),
        (group, "srt://:1", "name the host"),
        (group, "b:1", "begins with srt://"),
    ] {
        let complaint = url(first).with_link(link).expect_err(link).to_string();
        assert!(complaint.contains(cause), "{first} {link}: {complaint}");
    }
    let full = (1..16).try_fold(url(group), |url, _| url.with_link(group)).unwrap();
    assert!(full.with_link(group).unwrap_err().to_string().contains("at most 16 links"));
}

async fn connected(group: &Connection, count: usize) {
    let is_up = |state| matches!(state, LinkState::Active | LinkState::Standby);
    let mut links = Vec::new();
    loop {
        links = in_time(group.links_changed(&links)).await;
        if links.iter().filter(|link| is_up(link.state)).count() == count {
            return;
        }
    }
}

#[tokio::test]
async fn each_link_has_its_own_port_and_weight() {
    let listening = url("srt://127.0.0.1:0?mode=listener").with_link("srt://127.0.0.1:0").unwrap();
    let endpoints = listening.bind_all().await.unwrap();
    let listeners = [0, 1].map(|at| endpoints[at].listen(listening.config().clone()).unwrap());
    let [a, b] = listeners.each_ref().map(|listener| listener.local_addr());

    let calling = url(&format!("srt://{a}?type=backup&weight=7&adapter=127.0.0.1"));
    assert_eq!(calling.role(), Role::Caller);
    let calling = calling.with_link(&format!("srt://{b}?weight=3")).unwrap();
    let group = in_time(calling.open()).await.unwrap();
    connected(&group, 2).await;
    let links: Vec<_> = group.links().iter().map(|link| (link.remote_addr, link.weight)).collect();
    assert_eq!((group.group_kind(), links), (Some(GroupKind::Backup), vec![(a, 7), (b, 3)]));
}

#[tokio::test]
async fn an_opened_listener_takes_further_links_and_no_other_caller() {
    let address = UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let listening = url(&format!("srt://{address}?mode=listener&groupconnect=1"));
    let calling = url(&format!("srt://{address}?grouptype=broadcast&conntimeo=20s"));
    let opened = in_time(async { tokio::try_join!(listening.open(), calling.open()) }).await;
    let (accepted, group) = opened.unwrap();

    group.add_link(address).unwrap();
    connected(&accepted, 2).await;
    let rival = in_time(Connection::connect(address, Config::live())).await.unwrap();
    assert_eq!(in_time(rival.closed()).await.peer, Some(CloseReason::LATE));
}

#[tokio::test]
async fn a_group_starts_without_the_links_that_cannot_be_bound_and_calls_them_later() {
    let config = Config::live().with_groups(true).unwrap();
    let listener = Listener::bind("127.0.0.1:0".parse().unwrap(), config).unwrap();
    let to = listener.local_addr();
    let taken = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
    let [first, third] =
        taken.each_ref().map(|it| format!("srt://{to}?bind={}", it.local_addr().unwrap()));
    let calling = url(&format!("{first}&grouptype=backup&weight=7"));

    let none_works = calling.clone().with_link(&third).unwrap().open().await;
    assert!(matches!(none_works, Err(Error::Io(error)) if error.kind() == ErrorKind::AddrInUse));

    let calling = calling.with_link(&format!("srt://{to}")).unwrap().with_link(&third).unwrap();
    let group = in_time(calling.open()).await.unwrap();
    let links = group.links();
    let errors: Vec<_> = links.iter().map(|link| link.connect_error).collect();
    assert_eq!(errors, [Some(ConnectError::Unreachable), None, Some(ConnectError::Unreachable)]);
    assert_eq!((links[0].state, links[0].remote_addr, links[0].weight), (LinkState::Down, to, 7));

    assert!(group.close_link(links[2].id, CloseNotice::plain()));
    drop(taken);
    connected(&group, 2).await;
    let links: Vec<_> =
        group.links().iter().map(|it| (it.id.value(), it.weight, it.connect_error)).collect();
    assert_eq!(links, [(0, 7, None), (1, 0, None)]);
}

/// No resolver is asked about an IPv6 address, and its zone names no interface.
#[tokio::test]
async fn a_group_starts_without_a_first_link_that_does_not_resolve() {
    let config = Config::live().with_groups(true).unwrap();
    let listener = Listener::bind("127.0.0.1:0".parse().unwrap(), config).unwrap();
    let calling = url("srt://[::1%no-such-zone]:9?grouptype=broadcast");
    let calling = calling.with_link(&format!("srt://{}", listener.local_addr())).unwrap();
    let group = in_time(calling.open()).await.unwrap();
    let mut links = group.links();
    while links[0].state == LinkState::Connecting {
        links = in_time(group.links_changed(&links)).await;
    }
    let errors: Vec<_> = links.iter().map(|link| link.connect_error).collect();
    assert_eq!(errors, [Some(ConnectError::Unreachable), None]);
}

#[test]
fn an_address_tells_whether_it_is_for_groups() {
    let parse = |text: &str| text.parse::<srt_socket::Url>().unwrap();
    assert!(parse("srt://host:9000?grouptype=backup").is_group());
    assert!(parse("srt://:9000?groupconnect=1").is_group());
    assert!(parse("srt://:9000").with_link("srt://:9001").unwrap().is_group());
    assert!(!parse("srt://:9000?groupconnect=0").is_group());
    assert!(!parse("srt://host:9000").is_group());
}
