//! A peer that stays on the old fork. It matches on no code: the registry's advice says what to do.

use std::time::Duration;

use closecode_libp2p::{Advice, Config, Event, RedialPolicy, quic, swarm_config};
use futures::StreamExt;
use libp2p::{
    Multiaddr, Swarm, SwarmBuilder, identify,
    swarm::{NetworkBehaviour, SwarmEvent},
};
use tokio::time::sleep;

use crate::protocol::{OLD_FORK, chain_codes, status};

const BETWEEN_TRANSACTIONS: Duration = Duration::from_millis(500);

#[derive(NetworkBehaviour)]
struct Behaviour {
    status: identify::Behaviour,
    codes: closecode_libp2p::Behaviour,
}

pub(crate) async fn run(node: Multiaddr) -> crate::Result<()> {
    let (first, longest) = (Duration::from_millis(500), Duration::from_secs(5));
    let config = Config::default()
        .with_codes(chain_codes()?)
        .with_redial(RedialPolicy::default().with_backoff(first, longest));
    let mut swarm = SwarmBuilder::with_new_identity()
        .with_tokio()
        .with_other_transport(quic::Transport::new)?
        .with_behaviour(|key| Behaviour {
            status: status(key, OLD_FORK),
            codes: closecode_libp2p::Behaviour::new(config),
        })?
        .with_swarm_config(|_| swarm_config())
        .build();

    swarm.dial(node.clone())?;
    loop {
        until_left_alone(&mut swarm).await?;
        sleep(BETWEEN_TRANSACTIONS).await;
        println!("dialing, to submit a transaction");
        // After "do not retry", the policy denies every dial to that node, and says why.
        if let Err(error) = swarm.dial(node.clone()) {
            let reason = swarm.behaviour().codes.handle().reason(&error).ok_or(error)?;
            println!("not dialed: {reason}");
            return Ok(());
        }
    }
}

/// Returns when there is no connection, and the policy is not going to make one.
async fn until_left_alone(swarm: &mut Swarm<Behaviour>) -> crate::Result<()> {
    loop {
        match swarm.select_next_some().await {
            SwarmEvent::ConnectionEstablished { .. } => println!("connected"),
            SwarmEvent::OutgoingConnectionError { error, .. } => return Err(error.into()),
            SwarmEvent::Behaviour(BehaviourEvent::Codes(event)) => match event {
                Event::Closed { info, .. } => {
                    println!("{info}; advice: {}", info.advice());
                    // The policy acts on these two, and the next event says how.
                    if !matches!(info.advice(), Advice::BackOff | Advice::DoNotRetry) {
                        return Ok(());
                    }
                }
                Event::RedialScheduled { delay, .. } => println!("coming back in {delay:.0?}"),
                Event::RedialAbandoned { .. } => {
                    println!("staying away");
                    return Ok(());
                }
                _ => {}
            },
            _ => {}
        }
    }
}
