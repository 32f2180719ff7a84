//! The protocols that need two nodes. Each runs in both directions.

use std::time::Duration;

use libp2p::{
    StreamProtocol, gossipsub, identify,
    identity::Keypair,
    kad::{self, store::MemoryStore, store::RecordStore},
    ping,
    request_response::{self, Message, ProtocolSupport},
    swarm::SwarmEvent::Behaviour,
};

use super::{codec::Bytes, for_each_pair};
use crate::node::{Node, PartsEvent::App};

#[tokio::test]
async fn ping() {
    let config = ping::Config::new().with_interval(Duration::from_millis(5));
    for_each_pair(
        |_| ping::Behaviour::new(config.clone()),
        async |dialer, listener| {
            for node in [dialer, listener] {
                for _ in 0..3 {
                    let result = node.until(|event| match event {
                        Behaviour(App(ping::Event { result, .. })) => Some(format!("{result:?}")),
                        _ => None,
                    });
                    let result = result.await;
                    assert!(result.starts_with("Ok"), "{result}");
                }
            }
        },
    )
    .await;
}

#[tokio::test]
async fn identify() {
    let app = |key: &Keypair| {
        identify::Behaviour::new(identify::Config::new_with_signed_peer_record("/test".into(), key))
    };
    for_each_pair(app, async |dialer, listener| {
        let addresses = listener.with(|swarm| swarm.listeners().cloned().collect::<Vec<_>>()).await;
        let (of_dialer, of_listener) = ((dialer.id, Vec::new()), (listener.id, addresses));
        for (node, expected) in [(dialer, of_listener), (listener, of_dialer)] {
            let (mut received, mut has_sent) = (None, false);
            while received.is_none() || !has_sent {
                node.until(|event| {
                    match event {
                        Behaviour(App(identify::Event::Received { info, .. })) => {
                            received =
                                Some((info.public_key.to_peer_id(), info.listen_addrs.clone()));
                        }
                        Behaviour(App(identify::Event::Sent { .. })) => has_sent = true,
                        Behaviour(App(other)) => panic!("{other:?}"),
                        _ => return None,
                    }
                    Some(())
                })
                .await;
            }
            assert_eq!(received, Some(expected));
        }
    })
    .await;
}

type Kad = kad::Behaviour<MemoryStore>;

async fn put_record(asker: &mut Node<Kad>, holder: &mut Node<Kad>) {
    let (record, peer) = (kad::Record::new(asker.id.to_bytes(), vec![7; 5000]), holder.id);
    let (key, value) = (record.key.clone(), record.value.clone());
    let put = move |kad: &mut Kad| kad.put_record_to(record, [peer].into_iter(), kad::Quorum::One);
    asker.with(|swarm| put(&mut swarm.behaviour_mut().app)).await;
    let stored = asker.until(|event| match event {
        Behaviour(App(kad::Event::OutboundQueryProgressed {
            result: kad::QueryResult::PutRecord(result),
            ..
        })) => Some(result.clone()),
        _ => None,
    });
    stored.await.unwrap();

    let held = holder.with(move |swarm| {
        swarm.behaviour_mut().app.store_mut().get(&key).map(|record| record.value.clone())
    });
    assert_eq!(held.await, Some(value));
}

#[tokio::test]
async fn kad() {
    let app = |key: &Keypair| {
        let id = key.public().to_peer_id();
        let mut config = kad::Config::new(StreamProtocol::new("/closecode/test/kad"));
        config.set_periodic_bootstrap_interval(None);
        let mut kad = Kad::with_config(id, MemoryStore::new(id), config);
        kad.set_mode(Some(kad::Mode::Server));
        kad
    };
    for_each_pair(app, async |dialer, listener| {
        put_record(dialer, listener).await;
        put_record(listener, dialer).await;
    })
    .await;
}

async fn publish(sender: &mut Node<gossipsub::Behaviour>, reader: &mut Node<gossipsub::Behaviour>) {
    let subscribed = sender.until(|event| match event {
        Behaviour(App(gossipsub::Event::Subscribed { topic, .. })) => Some(topic.clone()),
        _ => None,
    });
    let topic = subscribed.await;
    sender.with(|swarm| swarm.behaviour_mut().app.publish(topic, vec![7; 50_000])).await.unwrap();
    let message = reader.until(|event| match event {
        Behaviour(App(gossipsub::Event::Message { message, .. })) => Some(message.clone()),
        _ => None,
    });
    let message = message.await;
    assert_eq!((message.source, message.data), (Some(sender.id), vec![7; 50_000]));
}

#[tokio::test]
async fn gossipsub() {
    let app = |key: &Keypair| {
        let signed = gossipsub::MessageAuthenticity::Signed(key.clone());
        let mut gossip = gossipsub::Behaviour::new(signed, gossipsub::Config::default()).unwrap();
        gossip.subscribe(&gossipsub::IdentTopic::new("news")).unwrap();
        gossip
    };
    for_each_pair(app, async |dialer, listener| {
        publish(dialer, listener).await;
        publish(listener, dialer).await;
    })
    .await;
}

type Requests = request_response::Behaviour<Bytes>;

async fn ask(client: &mut Node<Requests>, server: &mut Node<Requests>) {
    let peer = server.id;
    client.with(move |swarm| swarm.behaviour_mut().app.send_request(&peer, vec![7; 300_000])).await;
    let is_request = |event: &_| {
        matches!(
            event,
            Behaviour(App(request_response::Event::Message {
                message: Message::Request { .. },
                ..
            }))
        )
    };
    let Behaviour(App(request_response::Event::Message {
        message: Message::Request { request, channel, .. },
        ..
    })) = server.take(is_request).await
    else {
        unreachable!("it is a request")
    };
    let answer = request.repeat(2);
    server.with(|swarm| swarm.behaviour_mut().app.send_response(channel, answer)).await.unwrap();

    let response = client.until(|event| match event {
        Behaviour(App(request_response::Event::Message {
            message: Message::Response { response, .. },
            ..
        })) => Some(response.clone()),
        Behaviour(App(failure)) => panic!("{failure:?}"),
        _ => None,
    });
    assert!(response.await == vec![7; 600_000]);
    let sent = server.take(|event| matches!(event, Behaviour(App(_)))).await;
    assert!(
        matches!(sent, Behaviour(App(request_response::Event::ResponseSent { .. }))),
        "{sent:?}"
    );
}

#[tokio::test]
async fn request_response() {
    let protocols = [(StreamProtocol::new("/closecode/test/1"), ProtocolSupport::Full)];
    for_each_pair(
        |_| Requests::new(protocols.clone(), request_response::Config::default()),
        async |dialer, listener| {
            ask(dialer, listener).await;
            ask(listener, dialer).await;
        },
    )
    .await;
}
