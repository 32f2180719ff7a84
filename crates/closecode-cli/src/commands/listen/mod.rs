//! `closecode listen`

mod gate;

use std::{future::pending, panic::resume_unwind, sync::Arc, time::Duration};

use closecode::{CloseInfo, CodeRegistry, Error, eviction::Pool};
use futures::{
    FutureExt, StreamExt,
    stream::{self, BoxStream, SelectAll},
};
use prometheus_client::registry::Registry;
use tokio::{
    select,
    task::{JoinError, JoinSet},
};
use tokio_util::sync::CancellationToken;

use self::gate::{Denied, Gate};
use crate::{
    address::{self, Address, Side},
    codes::{self, Codes},
    event::{Event, Subject},
    failure::Failure,
    features,
    logs::Verbosity,
    metrics,
    node::{self, Node, NodeAddress, Queues},
    open_files::Budget,
    output::Output,
    session::{End, Session, UserData},
    shutdown,
    transport::{self, Established, Tls, Transport, quic},
    values,
};

/// How many sessions beyond `--max-connections` may wait for their peers while they close.
const MAX_CLOSING: usize = 256;
/// How many more may wait for the output. Further callers wait in the transport's backlog.
const MAX_PRINTING: usize = 256;

const AFTER_HELP: &str = "\
It echoes every stream unless told to reset them. Ctrl-C and SIGTERM close every connection with
SHUTDOWN. Port 0 takes a free port, and an empty host means every address.

Examples:
  closecode listen /ip4/127.0.0.1/tcp/4001 /ip4/127.0.0.1/udp/4001/quic-v1 --key node.key
  closecode listen /ip4/127.0.0.1/udp/4001/quic-v1 /ip4/127.0.0.1/udp/4001/quic-v1/webtransport
  closecode listen quic://127.0.0.1:4001 tcp+yamux://127.0.0.1:4001
  closecode listen tcp+yamux://127.0.0.1:0 --close gated --message 'not on the list' --once
  closecode listen webtransport://127.0.0.1:4433 --close rejected --message 'try later'
  closecode listen 'srt+yamux://[::1]:9000' --reset rejected
  closecode listen 'srt://:9000?transtype=file' --max-connections 10 --idle-timeout 30s --json";

#[derive(Debug, clap::Args)]
#[command(after_help = features::with_examples_that_run(AFTER_HELP))]
pub(crate) struct Args {
    #[command(flatten)]
    pub(crate) verbosity: Verbosity,

    #[command(flatten)]
    pub(crate) files: codes::Files,

    #[arg(value_name = "ADDR", required = true)]
    #[arg(help = format!("Where to listen: {}", address::forms()))]
    addresses: Vec<String>,

    /// Take one connection, and exit when it has ended
    #[arg(long)]
    once: bool,

    #[command(flatten)]
    end: End,

    #[arg(long, value_name = "PEER", help_heading = "Limits")]
    #[arg(help = format!("Close connections from this {} with GATED; may be repeated", Denied::FORMS))]
    deny: Vec<Denied>,

    /// Close connections beyond this many with RESOURCE_ALLOCATION_FAILED
    #[arg(long, value_name = "N", default_value_t = 512, help_heading = "Limits")]
    #[arg(allow_negative_numbers = true)]
    max_connections: usize,

    /// Close a connection with GARBAGE_COLLECTED after this long without data
    #[arg(long, value_name = "D", value_parser = values::nonzero_duration)]
    #[arg(allow_hyphen_values = true, help_heading = "Limits")]
    idle_timeout: Option<Duration>,

    #[command(flatten)]
    quic: quic::ListenOptions,

    #[command(flatten)]
    user_data: UserData,

    #[command(flatten)]
    node: node::Options,

    #[command(flatten)]
    metrics: metrics::Options,
}

impl Args {
    pub(super) fn protocol(&self) -> Option<String> {
        self.node.protocol_for(&self.addresses)
    }

    /// The addresses, if the options fit them.
    pub(super) fn addresses(&self) -> Result<(Vec<NodeAddress>, Vec<Address>), Failure> {
        let (multiaddrs, addresses): (Vec<_>, Vec<_>) =
            self.addresses.iter().partition(|text| address::is_multiaddr(text));
        let multiaddrs = multiaddrs.iter().map(|text| NodeAddress::parse(text, Side::Listen));
        let multiaddrs = multiaddrs.collect::<Result<Vec<_>, _>>()?;
        let addresses = addresses.iter().map(|text| Address::parse(text, Side::Listen));
        let addresses = addresses.collect::<Result<Vec<_>, _>>()?;
        addresses.iter().try_for_each(|address| self.end.check_possible_on(address))?;
        self.user_data.check_possible_on(&addresses)?;
        self.quic.check_possible_on(&addresses)?;
        if multiaddrs.is_empty() {
            self.node.check_unused()?;
            if self.deny.iter().any(|denied| matches!(denied, Denied::Identity(_))) {
                return Err(Failure::usage("--deny with a peer id needs a multiaddr"));
            }
        }
        Ok((multiaddrs, addresses))
    }
}

type Incoming = SelectAll<BoxStream<'static, Result<Established, Error>>>;
type Refusals = SelectAll<BoxStream<'static, (Subject, CloseInfo)>>;

pub(super) async fn run(args: Args, codes: &Codes, output: &Output) -> Result<(), Failure> {
    let (multiaddrs, addresses) = args.addresses()?;
    shutdown::supervise(output, async |shutdown| {
        let tls = args.quic.tls();
        let bare: Vec<_> = addresses.iter().map(|address| Transport::of(&address.stack)).collect();
        let all = multiaddrs.iter().map(NodeAddress::transport).chain(bare.iter().copied());
        let budget = match all.clone().any(|transport| transport == Transport::Yamux) {
            true => Budget::for_connections(args.max_connections),
            false => Budget::UNLIMITED,
        };
        let mut registry = Registry::default();
        let node =
            Node::listening(&multiaddrs, &args.node, codes, budget.share, &mut registry).await?;
        // A page may have each family once, so the other addresses count in the node's.
        let endings = match &node {
            Some((node, _)) => node.recorder(),
            None => metrics::register_endings(&mut registry, codes),
        };
        let metrics = Arc::new(metrics::Sessions::register(&mut registry, endings, &bare, all));
        let mut notices = Vec::from_iter(args.metrics.serve(registry).await?);
        let warnings =
            addresses.iter().filter_map(Address::stream_id_warning).chain(budget.warning);
        notices.extend(warnings.map(|text| Event::Warning { text }));

        let (mut incoming, mut refusals) = bind_all(&addresses, &tls, &metrics, output).await?;
        let mut handle = None;
        if let Some((node, Queues { mut connections, refusals: mut refused })) = node {
            incoming.push(stream::poll_fn(move |cx| connections.poll_recv(cx)).map(Ok).boxed());
            refusals.push(stream::poll_fn(move |cx| refused.poll_recv(cx)).boxed());
            handle = Some(node.start(output).await);
        }
        // After the addresses, because a script may take the first line for one.
        for notice in &notices {
            output.event(notice).await;
        }
        let codes = &codes.registry;
        incoming.push(print_refusals(refusals, codes.clone(), output.clone()));
        let gate = Gate::new(args.deny.clone(), args.max_connections);
        let closing = Pool::new(budget.share.min(MAX_CLOSING));
        let server = Server { args: &args, gate, closing, metrics, codes, output, shutdown };
        let outcome =
            if args.once { server.serve_one(incoming).await } else { server.serve(incoming).await };
        if let Some(handle) = handle {
            handle.shutdown("").await;
        }
        outcome
    })
    .await
}

/// Announces the addresses only once all of them are bound.
async fn bind_all(
    addresses: &[Address],
    tls: &Tls,
    metrics: &Arc<metrics::Sessions>,
    output: &Output,
) -> Result<(Incoming, Refusals), Failure> {
    let (mut incoming, mut refusals, mut announcements) =
        (Incoming::new(), Refusals::new(), Vec::new());
    for address in addresses {
        let listener = transport::listen(address, tls).await?;
        incoming.push(listener.incoming);
        let metrics = metrics.clone();
        let count = move |(subject, info): &(Subject, CloseInfo)| metrics.refused(*subject, info);
        refusals.extend(listener.refusals.map(|refusals| refusals.inspect(count).boxed()));
        announcements.push(Event::Listening {
            addr: format!("{}://{}", address.stack.scheme(), listener.bound),
            transport: Transport::of(&address.stack),
            certificate_sha256: listener.certificate.map(|hash| hash.to_string()),
        });
    }
    for announcement in &announcements {
        output.event(announcement).await;
    }
    Ok((incoming, refusals))
}

/// Prints on a task of its own, because nobody polls for connections while all permits are taken.
/// That lasts until the returned stream, which never yields, is dropped with the listeners.
fn print_refusals(
    refusals: Refusals,
    codes: CodeRegistry,
    output: Output,
) -> BoxStream<'static, Result<Established, Error>> {
    let stop = CancellationToken::new();
    // It is not cancelled in the middle of a line.
    let mut refusals = Box::pin(refusals.take_until(stop.clone().cancelled_owned()));
    tokio::spawn(async move {
        while let Some((subject, info)) = refusals.next().await {
            output.event(&Event::Refused(subject, &codes.name_close(info))).await;
        }
    });
    let guard = stop.drop_guard();
    stream::once(async move {
        let _guard = guard;
        pending().await
    })
    .boxed()
}

struct Server<'a> {
    args: &'a Args,
    gate: Gate,
    closing: Pool,
    metrics: Arc<metrics::Sessions>,
    codes: &'a CodeRegistry,
    output: &'a Output,
    shutdown: &'a CancellationToken,
}

impl Server<'_> {
    async fn serve_one(&self, mut incoming: Incoming) -> Result<(), Failure> {
        let Some(established) = self.accept(&mut incoming).await? else { return Ok(()) };
        drop(incoming);
        self.session_for(&established).run(established).await
    }

    async fn serve(&self, mut incoming: Incoming) -> Result<(), Failure> {
        let most = self.args.max_connections.saturating_add(MAX_CLOSING + MAX_PRINTING);
        let mut sessions = JoinSet::new();
        let outcome = loop {
            let accepted = select! {
                accepted = self.accept(&mut incoming), if sessions.len() < most => accepted,
                Some(ended) = sessions.join_next() => {
                    reap(ended);
                    continue;
                }
            };
            match accepted {
                Ok(Some(established)) => {
                    drop(sessions.spawn(self.session_for(&established).run(established)))
                }
                Ok(None) => break Ok(()),
                Err(failure) => break Err(failure),
            }
        };

        self.shutdown.cancel();
        // Callers in the backlog think that they are connected, so they get the code too.
        for _ in 0..MAX_CLOSING {
            let Some(Some(Ok(established))) = incoming.next().now_or_never() else { break };
            sessions.spawn(self.session_for(&established).run(established));
        }
        drop(incoming);
        while let Some(ended) = sessions.join_next().await {
            reap(ended);
        }
        outcome
    }

    /// The next connection, or `None` once it is time to shut down. Cancel-safe.
    async fn accept(&self, incoming: &mut Incoming) -> Result<Option<Established>, Failure> {
        let accepted = self.shutdown.run_until_cancelled(incoming.next()).await.flatten();
        accepted.transpose().map_err(|error| Failure::job(format!("cannot accept: {error}")))
    }

    fn session_for(&self, established: &Established) -> Session {
        let (permit, end, user_data) = match self.gate.admit(established) {
            Ok(permit) => (Some(permit), self.args.end.clone(), self.args.user_data.clone()),
            Err(code) => (None, End::at_once(code), UserData::default()),
        };
        Session {
            side: Side::Listen,
            end,
            user_data,
            idle_timeout: self.args.idle_timeout,
            permit,
            closing: Some(self.closing.clone()),
            metrics: Some(self.metrics.clone()),
            codes: self.codes.clone(),
            output: self.output.clone(),
            shutdown: self.shutdown.clone(),
        }
    }
}

/// A lost connection has been printed, and is no failure of a listener that serves many.
fn reap(ended: Result<Result<(), Failure>, JoinError>) {
    if let Err(error) = ended {
        resume_unwind(error.into_panic());
    }
}
