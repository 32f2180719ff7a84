//! A group's link finds its two ends again whenever it is dialed.

use std::{fs, net::SocketAddr};

use closecode_tests::netns::{Host, isolated};
use srt_socket::{Config, Connection, Endpoint, LinkInfo, LinkState, Listener, Url};
use tokio::runtime::Builder;

use super::{replace, run_in};

fn listen(host: &Host) -> Listener {
    let endpoint = Endpoint::builder().adopt(host.udp("0.0.0.0:9000")).unwrap();
    endpoint.listen(Config::live().with_groups(true).unwrap()).unwrap()
}

async fn open(first: &str, second: &str) -> Connection {
    let url: Url = format!("{first}&grouptype=broadcast&peeridletimeo=2500").parse().unwrap();
    url.with_link(second).unwrap().open().await.unwrap()
}

async fn first_link(group: &Connection, holds: impl Fn(&LinkInfo) -> bool) -> LinkInfo {
    let mut links = group.links();
    while !holds(&links[0]) {
        links = group.links_changed(&links).await;
    }
    links.swap_remove(0)
}

fn is_up(link: &LinkInfo) -> bool {
    !matches!(link.state, LinkState::Connecting | LinkState::Down)
}

#[test]
fn a_link_follows_its_name_and_keeps_its_address_when_the_name_is_gone() {
    isolated(|| {
        let host = Host::new();
        let hosts = replace("/etc/hosts", "127.0.0.2 studio.test\n");
        run_in(&host, Builder::new_multi_thread(), async || {
            let _listener = listen(&host);
            let group = open("srt://studio.test:9000?port=5000", "srt://127.0.0.1:9000").await;
            let mut link = first_link(&group, is_up).await;
            for entry in ["127.0.0.3 studio.test\n", ""] {
                fs::write(&hosts, entry).unwrap();
                host.filter("input", "udp dport 5000 drop");
                first_link(&group, |it| it.close_record != link.close_record).await;
                host.clear_filters();
                link = first_link(&group, is_up).await;
                assert_eq!(link.remote_addr, SocketAddr::from(([127, 0, 0, 3], 9000)));
            }
        });
    });
}

#[test]
fn a_link_binds_to_a_device_that_comes_late_or_comes_back() {
    isolated(|| {
        let (near, far) = (Host::new(), Host::new());
        near.join(&far, 1);
        far.ip("address add 10.0.9.9 dev lo");
        run_in(&near, Builder::new_multi_thread(), async || {
            let _listener = listen(&far);
            let modem = "srt://10.0.9.9:9000?bindtodevice=modem&port=5000";
            let group = open(modem, "srt://10.0.1.2:9000").await;
            // Each subnet's interface has another index, as a modem has when it is plugged in again.
            for subnet in [2, 3] {
                first_link(&group, |link| !is_up(link)).await;
                near.join(&far, subnet);
                near.ip(&format!("link set net{subnet} down; link set net{subnet} name modem up"));
                near.ip("route add 10.0.9.9 dev modem");
                first_link(&group, is_up).await;
                near.ip("link delete modem");
            }
        });
    });
}

#[test]
fn a_slow_lookup_delays_no_other_link() {
    isolated(|| {
        let host = Host::new();
        let _silent = host.udp("127.0.0.1:53");
        let _files = [
            replace("/etc/nsswitch.conf", "hosts: dns\n"),
            replace("/etc/resolv.conf", "nameserver 127.0.0.1\noptions timeout:30 attempts:5\n"),
        ];
        run_in(&host, Builder::new_multi_thread(), async || {
            let _listener = listen(&host);
            let (slow, quick) =
                ("srt://studio.test:9000?mode=caller", "srt://127.0.0.1:9000?mode=caller");
            for (first, second, at) in [(slow, quick, 0), (quick, slow, 1)] {
                assert_eq!(open(first, second).await.links()[at].state, LinkState::Connecting);
            }
        });
    });
}
