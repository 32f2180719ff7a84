//! Reading and changing options on a connection.

use std::time::Duration;

use srt_socket::{
    Config, ConfigErrorKind, Connection, GroupKind, Listener, OptionValue, SocketOption,
};

use crate::{bounded, loopback};

#[tokio::test]
async fn the_negotiated_latency_can_be_read_and_not_changed() {
    let latency = Duration::from_millis(300);
    let listener =
        Listener::bind(loopback(), Config::live().with_latency(latency).unwrap()).unwrap();
    let caller = bounded(Connection::connect(listener.local_addr(), Config::live())).await.unwrap();
    let error =
        caller.set_option(SocketOption::Latency, OptionValue::Duration(2 * latency)).unwrap_err();
    assert_eq!(
        (error.kind(), error.option()),
        (ConfigErrorKind::Connected, Some(SocketOption::Latency))
    );
    assert_eq!(caller.option(SocketOption::Latency), Some(OptionValue::Duration(latency)));
}

#[tokio::test]
async fn raising_maxbw_lets_out_what_the_old_limit_held_back() {
    for is_group in [false, true] {
        let config = Config::live().with_groups(true).unwrap();
        // Long enough that nothing is dropped as too late within the test's limit.
        let listener =
            Listener::bind(loopback(), config.with_latency(Duration::from_secs(65)).unwrap())
                .unwrap();
        let (remote, config) = (listener.local_addr(), Config::live());
        let caller = match is_group {
            true => {
                bounded(Connection::connect_group(GroupKind::Broadcast, [remote], config)).await
            }
            false => bounded(Connection::connect(remote, config)).await,
        };
        let caller = caller.unwrap();

        // Over two minutes' worth at this rate.
        caller.set_option(SocketOption::MaxBw, OptionValue::Int(10_000)).unwrap();
        (0..1000).for_each(|_| caller.try_send(&[0; 1316]).unwrap());
        bounded(async {
            while caller.stats().bytes_acknowledged == 0 {
                tokio::task::yield_now().await;
            }
        })
        .await;
        assert!(caller.stats().send_buffer_bytes > 0);

        caller.set_option(SocketOption::MaxBw, OptionValue::Int(10_000_000)).unwrap();
        assert_eq!(caller.option(SocketOption::MaxBw), Some(OptionValue::Int(10_000_000)));
        bounded(caller.acknowledged()).await.unwrap();
        assert_eq!(caller.stats().bytes_acknowledged, 1000 * 1316);
    }
}

#[tokio::test]
async fn a_listener_that_would_refuse_every_group_is_a_configuration_error() {
    let config = Config::live().with_groups(true).unwrap().with_late_drop(false);
    let error = Listener::bind(loopback(), config).unwrap_err();
    assert!(matches!(error, srt_socket::Error::Config(_)), "{error:?}");
    assert_eq!(error.to_string(), "a group needs late packets to be dropped (tlpktdrop)");
}
