//! A dial to a name with two addresses, of which the first does not work.

use closecode_tests::netns::{Host, isolated};
use srt_socket::{Config, Connection, Endpoint, Listener, Url};
use tempfile::NamedTempFile;
use tokio::{net::UdpSocket, runtime::Builder};

use super::{replace, run_in};

fn name_both_loopbacks() -> NamedTempFile {
    replace("/etc/hosts", "127.0.0.1 studio.test\n::1 studio.test\n")
}

fn listen(host: &Host, address: &str) -> Listener {
    Endpoint::builder().adopt(host.udp(address)).unwrap().listen(Config::live()).unwrap()
}

async fn dial(options: &str) -> Connection {
    format!("srt://studio.test:9000?{options}").parse::<Url>().unwrap().dial().await.unwrap()
}

#[test]
fn an_address_that_the_firewall_refuses_costs_no_timeout() {
    isolated(|| {
        let (host, _hosts) = (Host::new(), name_both_loopbacks());
        host.filter("output", "ip daddr 127.0.0.1 drop");
        run_in(&host, Builder::new_multi_thread(), async || {
            let _listener = listen(&host, "[::1]:9000");
            for options in ["conntimeo=600000", "conntimeo=600000&port=5000"] {
                assert!(dial(options).await.remote_addr().is_ipv6());
            }
        });
    });
}

#[test]
fn a_refused_address_is_called_again_after_the_others() {
    isolated(|| {
        let (host, _hosts) = (Host::new(), name_both_loopbacks());
        host.filter("output", "ip daddr 127.0.0.1 drop");
        // On one thread, the dial stands still while the filter is removed.
        run_in(&host, Builder::new_current_thread(), async || {
            let _listener = listen(&host, "127.0.0.1:9000");
            let silent = UdpSocket::bind("[::1]:9000").await.unwrap();
            let mend = async {
                silent.recv(&mut [0; 1500]).await.unwrap();
                host.clear_filters();
            };
            assert!(tokio::join!(biased; mend, dial("")).1.remote_addr().is_ipv4());
        });
    });
}

#[test]
fn a_fixed_local_port_is_free_for_the_next_address() {
    isolated(|| {
        let (host, _hosts) = (Host::new(), name_both_loopbacks());
        run_in(&host, Builder::new_current_thread(), async || {
            let _listener = listen(&host, "[::1]:9000");
            assert!(dial("port=5000").await.remote_addr().is_ipv6());
        });
    });
}
