//! `closecode dial`

use closecode::Error;

use crate::{
    address::{self, Address, Side},
    codes::{self, Codes},
    event::Event,
    failure::Failure,
    features,
    logs::Verbosity,
    node::{self, NodeAddress},
    output::Output,
    session::{End, Session, UserData},
    shutdown,
    transport::{self, Tls, Unconnected, quic},
};

const AFTER_HELP: &str = "\
Without --close or --reset, it opens one stream, writes a line, and stays until the other side
ends the connection. Ctrl-C and SIGTERM close with SHUTDOWN.

Examples:
  closecode dial /ip4/127.0.0.1/udp/4001/quic-v1 --protocol /my/protocol/1
  closecode dial tcp+yamux://127.0.0.1:4001
  closecode dial quic://localhost:4001 --insecure --close shutdown --message upgrading --after 2s
  closecode dial 'srt+yamux://[::1]:9000' --reset rejected
  closecode dial 'srt://127.0.0.1:9000?transtype=file&streamid=#!::r=backups' --json
  closecode dial 'srt://127.0.0.1:9000?latency=200' --user-data 'tally on'

Exit status: 0 if either side closed the connection; 1 if it was refused, could not be made, or
was lost; 2 for bad usage.";

#[derive(Debug, clap::Args)]
#[command(after_help = features::with_examples_that_run(AFTER_HELP))]
#[command(mut_arg("reset", |arg| {
    arg.help("Open a stream, write to it, reset it with this code, and close with CLOSE")
}))]
#[command(mut_arg("close", |arg| {
    arg.help("Close the connection with this code: a name, an alias or a number")
}))]
pub(crate) struct Args {
    #[command(flatten)]
    pub(crate) verbosity: Verbosity,

    #[command(flatten)]
    pub(crate) files: codes::Files,

    #[arg(value_name = "ADDR", help = format!("Whom to dial: {}", address::forms()))]
    address: String,

    #[command(flatten)]
    end: End,

    #[command(flatten)]
    quic: quic::DialOptions,

    #[command(flatten)]
    user_data: UserData,

    #[command(flatten)]
    node: node::Options,

    #[command(flatten)]
    metrics: node::DialMetrics,
}

/// Whom to dial.
pub(super) enum Listener {
    Node(NodeAddress),
    Bare(Box<Address>, Tls),
}

impl Args {
    pub(super) fn protocol(&self) -> Option<String> {
        self.node.protocol_for(std::slice::from_ref(&self.address))
    }

    /// The address, if the options fit it.
    pub(super) fn listener(&self) -> Result<Listener, Failure> {
        if address::is_multiaddr(&self.address) {
            let address = NodeAddress::parse(&self.address, Side::Dial)?;
            self.quic.tls(None)?;
            self.user_data.check_possible_on(&[])?;
            return Ok(Listener::Node(address));
        }
        let address = Address::parse(&self.address, Side::Dial)?;
        self.node.check_unused()?;
        if self.metrics.is_on() {
            return Err(Failure::usage("--metrics needs a multiaddr"));
        }
        self.end.check_possible_on(&address)?;
        self.user_data.check_possible_on(std::slice::from_ref(&address))?;
        let tls = self.quic.tls(Some(&address.stack))?;
        Ok(Listener::Bare(Box::new(address), tls))
    }
}

pub(super) async fn run(args: Args, codes: &Codes, output: &Output) -> Result<(), Failure> {
    let (address, tls) = match args.listener()? {
        Listener::Node(address) => {
            return node::dial(&address, &args.node, &args.metrics, args.end, codes, output).await;
        }
        Listener::Bare(address, tls) => (*address, tls),
    };
    shutdown::supervise(output, async |shutdown| {
        let established =
            match shutdown.run_until_cancelled(transport::dial_host(&address, &tls)).await {
                Some(Ok(established)) => established,
                Some(Err(unconnected)) => {
                    return Err(report(unconnected, &address, codes, output).await);
                }
                None => return shutdown::interrupted_dial(&address, output),
            };
        Session::dialed(args.end, args.user_data, &codes.registry, output, shutdown)
            .run(established)
            .await
    })
    .await
}

async fn report(
    unconnected: Unconnected,
    address: &Address,
    codes: &Codes,
    output: &Output,
) -> Failure {
    let cause = match unconnected {
        Unconnected::Refused(subject, info) => {
            let info = codes.registry.name_close(info);
            output.event(&Event::Refused(subject, &info)).await;
            subject.describe(&Error::Refused(info))
        }
        Unconnected::Unreachable(cause) => cause,
    };
    Failure::job(format!("cannot connect to {address}: {cause}"))
}
