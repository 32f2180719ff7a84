//! A request-response service that turns requests down with reset codes of its own, so that its
//! protocol needs no error messages.
//!
//!     cargo run -p closecode-examples --bin service

use std::{error::Error, io};

use closecode_libp2p::{Reason, ResetCode, ResetExt, ResetReaderExt, yamux};
use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, StreamExt};
use libp2p::{
    StreamProtocol, Swarm, SwarmBuilder, noise,
    request_response::{self, Event, Message, ProtocolSupport},
    swarm::{NetworkBehaviour, SwarmEvent},
    tcp,
};

// An application's codes are 128 to 255.
const UNKNOWN_WORD: ResetCode = ResetCode::new(128);
const WORD_TOO_LONG: ResetCode = ResetCode::new(129);

const MAX_WORD_LEN: u64 = 16;
const MAX_MEANING_LEN: u64 = 1024;

type Answer = Result<String, ResetCode>;

#[derive(Clone, Default)]
struct Dictionary;

impl request_response::Codec for Dictionary {
    type Protocol = StreamProtocol;
    type Request = String;
    type Response = Answer;

    async fn read_request<T>(&mut self, _: &StreamProtocol, io: &mut T) -> io::Result<String>
    where
        T: AsyncRead + Unpin + Send,
    {
        let mut word = String::new();
        if io.take(MAX_WORD_LEN + 1).read_to_string(&mut word).await? as u64 > MAX_WORD_LEN {
            io.reset_reader(WORD_TOO_LONG)?;
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(word)
    }

    async fn write_response<T>(
        &mut self,
        _: &StreamProtocol,
        io: &mut T,
        answer: Answer,
    ) -> io::Result<()>
    where
        T: AsyncWrite + Unpin + Send,
    {
        match answer {
            Ok(meaning) => io.write_all(meaning.as_bytes()).await,
            Err(code) => Ok(io.reset(code)?),
        }
    }

    async fn write_request<T>(
        &mut self,
        _: &StreamProtocol,
        io: &mut T,
        word: String,
    ) -> io::Result<()>
    where
        T: AsyncWrite + Unpin + Send,
    {
        io.write_all(word.as_bytes()).await
    }

    async fn read_response<T>(&mut self, _: &StreamProtocol, io: &mut T) -> io::Result<Answer>
    where
        T: AsyncRead + Unpin + Send,
    {
        let mut meaning = String::new();
        io.take(MAX_MEANING_LEN).read_to_string(&mut meaning).await?;
        Ok(Ok(meaning))
    }
}

#[derive(NetworkBehaviour)]
struct Behaviour {
    words: request_response::Behaviour<Dictionary>,
    codes: closecode_libp2p::Behaviour,
}

fn node() -> Result<Swarm<Behaviour>, Box<dyn Error>> {
    let protocols = [(StreamProtocol::new("/dictionary/1"), ProtocolSupport::Full)];
    let words = request_response::Behaviour::new(protocols, Default::default());
    Ok(SwarmBuilder::with_new_identity()
        .with_tokio()
        .with_tcp(tcp::Config::default(), noise::Config::new, yamux::Config::default)?
        .with_behaviour(|_| Behaviour { words, codes: Default::default() })?
        .with_swarm_config(|_| closecode_libp2p::swarm_config())
        .build())
}

async fn next_event(swarm: &mut Swarm<Behaviour>) -> Event<String, Answer> {
    loop {
        if let SwarmEvent::Behaviour(BehaviourEvent::Words(event)) = swarm.select_next_some().await
        {
            return event;
        }
    }
}

async fn serve(mut server: Swarm<Behaviour>) {
    loop {
        if let Event::Message { message, .. } = next_event(&mut server).await
            && let Message::Request { request, channel, .. } = message
        {
            let answer = if request == "peer" { Ok("an equal".into()) } else { Err(UNKNOWN_WORD) };
            // This fails only if the client has left.
            let _ = server.behaviour_mut().words.send_response(channel, answer);
        }
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let (mut server, mut client) = (node()?, node()?);
    let (server_id, handle) = (*server.local_peer_id(), client.behaviour().codes.handle());
    server.listen_on("/ip4/127.0.0.1/tcp/0".parse()?)?;
    loop {
        if let SwarmEvent::NewListenAddr { address, .. } = server.select_next_some().await {
            client.add_peer_address(server_id, address);
            break;
        }
    }
    tokio::spawn(serve(server));

    for word in ["peer", "pier", "antidisestablishmentarianism"] {
        client.behaviour_mut().words.send_request(&server_id, word.into());
        let event = next_event(&mut client).await;
        match (handle.reason(&event), event) {
            (Some(Reason::Stream(reset)), _) if reset.code() == UNKNOWN_WORD => {
                println!("{word}: not in the dictionary");
            }
            (Some(Reason::Stream(reset)), _) if reset.code() == WORD_TOO_LONG => {
                println!("{word}: too long");
            }
            (Some(reason), _) => println!("{word}: {reason}"),
            (
                _,
                Event::Message { message: Message::Response { response: Ok(meaning), .. }, .. },
            ) => {
                println!("{word}: {meaning}");
            }
            (None, event) => println!("{word}: {event:?}"),
        }
    }
    handle.shutdown("no more questions").await;
    Ok(())
}
