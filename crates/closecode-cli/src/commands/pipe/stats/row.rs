//! The fields of the statistics.

use std::time::Duration;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use srt_pipe::{ConnectionInfo, Side};
use srt_socket::{Cipher, LinkInfo};

use super::super::{links::state_name, side_name};
use crate::output::{escape, to_json, unix_time};

/// One list serves both forms, so that they cannot differ. Add to its end only.
pub(super) struct Row {
    event: &'static str,
    fields: Vec<(&'static str, Value)>,
}

impl Row {
    /// Of the connection, or of one of its links.
    pub(super) fn of(connection: &ConnectionInfo, link: Option<&LinkInfo>) -> Self {
        let (side, whole) = (connection.side, connection.stats);
        let stats = link.map_or(whole, |link| link.stats);
        let peer = link.map_or(connection.remote_addr, |link| link.remote_addr);
        let millis = |time: Option<Duration>| json!(time.map(|t| t.as_micros() as f64 / 1e3));
        let latency = if side == Side::Source { whole.receive_latency } else { whole.send_latency };
        let mut fields = vec![
            ("time", json!(unix_time())),
            ("side", json!(side_name(side))),
            ("peer", json!(peer)),
            ("rtt_ms", millis(stats.rtt)),
            ("latency_ms", millis(latency)),
            ("key_bits", json!(stats.key_length.map(|length| length.bytes() * 8))),
        ];
        macro_rules! counters {
            ($($name:ident),*) => { fields.extend([$((stringify!($name), json!(stats.$name))),*]) };
        }
        counters! {
            packets_sent, bytes_sent, packets_retransmitted, bytes_retransmitted,
            packets_reported_lost, packets_expired, bytes_acknowledged, packets_received,
            bytes_received, packets_received_again, packets_lost, packets_dropped,
            packets_duplicate, packets_undecryptable, naks_sent, naks_received, link_capacity,
            pacing_rate, packets_in_flight, peer_window, send_buffer_bytes, receive_buffer_bytes,
            parity_packets_sent, parity_packets_received, packets_rebuilt, packets_unauthentic
        }
        fields.extend([
            ("packet_filter", json!(connection.packet_filter)),
            ("cipher", json!(stats.cipher.map(cipher_name))),
            ("sealed", json!(connection.is_sealed)),
            ("link", json!(link.map(|link| link.id.value()))),
            ("link_state", json!(link.map(|link| state_name(link.state)))),
            ("weight", json!(link.map(|link| link.weight))),
            ("stream_id", json!(connection.stream_id)),
        ]);
        Self { event: if link.is_some() { "link_stats" } else { "stats" }, fields }
    }

    #[cfg(test)]
    pub(super) fn of_fields(fields: Vec<(&'static str, Value)>) -> Self {
        Self { event: "stats", fields }
    }

    pub(super) fn json(&self) -> String {
        to_json(self)
    }

    pub(super) fn columns(&self) -> Vec<String> {
        self.fields.iter().map(|&(name, _)| name.to_owned()).collect()
    }

    pub(super) fn heading(&self) -> String {
        csv_line(self.fields.iter().map(|&(name, _)| name))
    }

    pub(super) fn csv(&self) -> String {
        csv_line(self.fields.iter().map(|(_, value)| cell(value)))
    }

    /// Under a heading that another release may have written.
    pub(super) fn csv_in(&self, columns: &[String]) -> String {
        let field = |column: &String| self.fields.iter().find(|(name, _)| name == column);
        csv_line(
            columns.iter().map(|it| field(it).map(|(_, value)| cell(value)).unwrap_or_default()),
        )
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        // In many countries, a spreadsheet begins a new cell at a semicolon.
        Value::String(text) => Vec::from_iter(escape(text).split(';').map(as_text)).join(";"),
        number => number.to_string(),
    }
}

/// An apostrophe keeps a spreadsheet from running what looks like a formula.
fn as_text(cell: &str) -> String {
    let may_begin_formula = |c: char| "=+-@＝＋－＠\"'".contains(c) || c.is_whitespace();
    if cell.starts_with(may_begin_formula) { format!("'{cell}") } else { cell.to_owned() }
}

/// Without its line break.
fn csv_line(cells: impl Iterator<Item = impl AsRef<[u8]>>) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(cells).expect("it writes to memory");
    let line = writer.into_inner().expect("it writes to memory");
    String::from_utf8_lossy(&line).trim_end_matches('\n').to_owned()
}

fn cipher_name(cipher: Cipher) -> &'static str {
    match cipher {
        Cipher::Ctr => "aes-ctr",
        Cipher::Gcm => "aes-gcm",
        _ => "unknown",
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let event = ("event", json!(self.event));
        serializer.collect_map(
            [&event].into_iter().chain(&self.fields).map(|(name, value)| (name, value)),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn csv_quotes_only_a_cell_with_a_comma() {
        let values = json!([1.0, "[::1]:9", null, "fec,cols:10", false, 7, null]);
        let fields = values.as_array().unwrap().iter().map(|value| ("a_b", value.clone()));
        let row = Row { event: "stats", fields: fields.collect() };
        assert_eq!(row.csv(), r#"1.0,[::1]:9,,"fec,cols:10",false,7,"#);
        assert_eq!(row.heading(), ["a_b"; 7].join(","));
    }

    #[test]
    fn no_cell_begins_a_formula() {
        for (text, expected) in [
            ("#!::r=live-1,m=publish", "#!::r=live-1,m=publish"),
            ("=1+1", "'=1+1"),
            (" @A1", "' @A1"),
            ("\t-1\n+1", "\\t-1\\n+1"),
            ("a;b;+1;\"=1\"", "a;b;'+1;'\"=1\""),
        ] {
            assert_eq!(cell(&json!(text)), expected);
        }
    }
}
