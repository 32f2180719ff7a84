//! Printing a pipe's events.

use std::{fmt, net::SocketAddr};

use closecode::CodeRegistry;
use serde::Serialize;
use srt_pipe::{Event as PipeEvent, Side, Warning};

use super::{links::LinkEvent, side_name, stats::Recorder};
use crate::{
    colour::{self, Style},
    event::{Event, Subject},
    output::{Line, Output, escape},
    srt_reasons,
    transport::Transport,
};

pub(super) struct Printer<'a> {
    pub(super) output: &'a Output,
    pub(super) recorder: &'a Recorder,
    pub(super) codes: &'a CodeRegistry,
}

impl Printer<'_> {
    pub(super) async fn print(&self, event: PipeEvent) {
        let output = self.output;
        let subject = |peer: SocketAddr| Subject::new(Transport::Srt, peer);
        match event {
            PipeEvent::Listening { local_addr, scheme, .. } => {
                let transport = if scheme == "srt" { "srt" } else { "udp" };
                let addr = format!("{scheme}://{local_addr}");
                output.event(&Notice::Listening { addr, transport, certificate_sha256: () }).await;
            }
            PipeEvent::Refused { remote_addr, info, .. } => {
                output.event(&Event::Refused(subject(remote_addr), &info)).await;
            }
            PipeEvent::Connected { connection, .. } => {
                let (peer, stream_id) = (connection.remote_addr, connection.stream_id.as_deref());
                output.event(&Event::Connected { subject: subject(peer), stream_id }).await;
            }
            PipeEvent::Link { side, id, remote_addr, weight, change, .. } => {
                output
                    .event(&LinkEvent::new(side, id, remote_addr, weight, change, self.codes))
                    .await;
            }
            PipeEvent::Closed { connection, info, .. } => {
                self.recorder.write(&connection).await;
                output.event(&Event::Closed(subject(connection.remote_addr), &info)).await;
            }
            PipeEvent::Reconnecting { side, pause, cause, .. } => {
                let (side, reason) = (side_name(side), srt_reasons::in_words(&cause));
                let pause_ms = pause.as_millis();
                output.event(&Notice::Reconnecting { side, pause_ms, reason }).await;
            }
            // As after `| head`, which should end without a word.
            PipeEvent::ReaderLeft => output.hush(),
            PipeEvent::Warning(warning) => warn(output, with_advice(&warning)).await,
            _ => {}
        }
    }
}

pub(super) async fn warn(output: &Output, text: String) {
    output.event(&Notice::Warning { text }).await;
}

fn with_advice(warning: &Warning) -> String {
    match warning {
        Warning::MessageSplit { len, limit, .. } => format!(
            "a message of {len} bytes is split, because the target takes {limit}; match the \
             sender's pkt_size and the target's payloadsize"
        ),
        Warning::Unpaced => {
            format!("{warning}; set --rate to play it, or transtype=file to copy it")
        }
        Warning::SourceHeldUp => format!("{warning}; if it is an encoder, use --live"),
        Warning::StreamIdIgnored(side) => {
            let flag = if *side == Side::Source { "--from-streamid" } else { "--to-streamid" };
            format!("{warning}; to let in only that id, use {flag}")
        }
        other => other.to_string(),
    }
}

/// The events that only `pipe` has.
#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Notice {
    /// With the fields that it has in `listen`, which knows no `udp`.
    Listening {
        addr: String,
        transport: &'static str,
        certificate_sha256: (),
    },
    Reconnecting {
        side: &'static str,
        pause_ms: u128,
        reason: String,
    },
    Warning {
        text: String,
    },
}

impl Line for Notice {
    fn style(&self) -> Style {
        match self {
            Self::Listening { .. } => colour::PLAIN,
            Self::Reconnecting { .. } | Self::Warning { .. } => colour::NOTABLE,
        }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Listening { addr, .. } => write!(f, "listening on {addr}"),
            Self::Reconnecting { side, pause_ms, reason } => {
                write!(f, "reconnecting to the {side} in {pause_ms} ms: {reason}")
            }
            Self::Warning { text } => write!(f, "warning: {}", escape(text)),
        }
    }
}
