//! How a code is sent on each transport.

use closecode::{CloseCode, ResetCode, WideCode};
use closecode_srt::{read_rejection, reject_code};
use serde::Serialize;
use srt_socket::CloseReason;

use super::card::number;
use crate::transport::quic::http::{read_refusal, refusal_status};

#[derive(Serialize)]
pub(super) struct Wire {
    quic: Form,
    yamux: Form,
    srt: Form,
    /// A handshake has no streams, so only a close code has one.
    srt_rejection: Option<Form>,
    webtransport: Form,
    webtransport_refusal: Option<Form>,
}

#[derive(Serialize)]
struct Form {
    /// The `raw` of the reader's event.
    raw: u32,
    text: String,
}

impl Form {
    fn new(carrier: &str, raw: u32, own_name: Option<&str>) -> Self {
        let mut text = format!("{carrier} {}", number(raw.into()));
        if let Some(name) = own_name {
            text += &format!(" ({name})");
        }
        Self { raw, text }
    }

    /// A build without the feature `quic` has none.
    fn of_refusal(code: CloseCode) -> Option<Self> {
        let status = refusal_status(code).ok()?;
        let form = Self::new("refusal with HTTP status", status.into(), None);
        Some(form.read_back(code, read_refusal(status).ok()?))
    }

    /// Says so if the form loses the code.
    fn read_back(mut self, sent: CloseCode, read: CloseCode) -> Self {
        if read != sent {
            self.text += &format!(", which reads as {read}");
        }
        self
    }
}

impl Wire {
    pub(super) fn of_close(code: CloseCode) -> Option<Self> {
        let rejection = reject_code(code).ok()?;
        let srt_rejection = Form::new("handshake rejection", rejection.value(), rejection.name())
            .read_back(code, read_rejection(rejection).code());

        let raw = code.value();
        // The adapters send every other code as its own number.
        let (yamux, srt) = if code == CloseCode::CLOSE {
            let api = CloseReason::API;
            let yamux = Form::new("GoAway 0, after a close note with", raw, None);
            (yamux, Form::new("SHUTDOWN", api.value(), api.name()))
        } else {
            (Form::new("GoAway", raw, None), Form::new("SHUTDOWN", raw, None))
        };
        let quic = Form::new("application CONNECTION_CLOSE", raw, None);
        Some(Self {
            quic,
            yamux,
            srt,
            srt_rejection: Some(srt_rejection),
            webtransport: Form::new("CLOSE_WEBTRANSPORT_SESSION", raw, None),
            webtransport_refusal: Form::of_refusal(code),
        })
    }

    pub(super) fn of_reset(code: ResetCode) -> Option<Self> {
        code.check_sendable().ok()?;
        Some(Self::of_stream(code.to_wire(), code.value().into()))
    }

    pub(super) fn of_wide(code: WideCode) -> Self {
        Self::of_stream(code.value(), code.value())
    }

    fn of_stream(raw: u32, on_webtransport: u32) -> Self {
        let form = |carrier| Form::new(carrier, raw, None);
        Self {
            quic: form("RESET_STREAM and STOP_SENDING"),
            yamux: form("WindowUpdate with RST"),
            srt: form("by yamux over SRT, WindowUpdate with RST"),
            srt_rejection: None,
            webtransport: Form::new("stream error code", on_webtransport, None),
            webtransport_refusal: None,
        }
    }

    /// Each form in words, after the name of its transport.
    pub(super) fn forms(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let forms = [
            ("quic", Some(&self.quic)),
            ("yamux", Some(&self.yamux)),
            ("srt", Some(&self.srt)),
            ("srt", self.srt_rejection.as_ref()),
            ("webtransport", Some(&self.webtransport)),
            ("webtransport", self.webtransport_refusal.as_ref()),
        ];
        forms.into_iter().filter_map(|(transport, form)| Some((transport, &*form?.text)))
    }
}
