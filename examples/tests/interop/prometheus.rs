//! Prometheus scrapes the `metrics` example with the manual's config, and answers its queries.

use std::{collections::BTreeMap, fs, path::Path, process::Stdio, time::Duration};

use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    time::{Instant, interval, timeout},
};

use crate::monitored::{Node, PATIENCE, fetch};

const MANUAL: &str = include_str!("../../../docs/libp2p.md");
const MANUALS_TARGET: &str = "127.0.0.1:9464";
/// Prometheus tells nobody when it has scraped.
const QUERY_INTERVAL: Duration = Duration::from_millis(100);

fn block(language: &str) -> &'static str {
    let (_, rest) = MANUAL.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0
}

struct Prometheus {
    host: String,
    _process: Child,
}

impl Prometheus {
    async fn start(directory: &Path, target: &str) -> Self {
        let config = block("yaml");
        assert_eq!(config.matches(MANUALS_TARGET).count(), 1);
        fs::write(directory.join("prometheus.yml"), config.replace(MANUALS_TARGET, target))
            .unwrap();
        let mut process = Command::new("prometheus")
            .args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"])
            .args(["--web.listen-address=127.0.0.1:0", "--log.format=json"])
            .current_dir(directory)
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .expect("cannot run prometheus; tests/interop.sh installs the outside peers");

        let mut log = BufReader::new(process.stderr.take().unwrap()).lines();
        let (mut host, mut is_ready) = (None, false);
        while host.is_none() || !is_ready {
            let line = log.next_line().await.unwrap().expect("prometheus has exited");
            println!("{line}");
            let entry: Value = serde_json::from_str(&line).unwrap_or_default();
            if entry["msg"] == "Listening on" {
                host = entry["address"].as_str().map(String::from);
            }
            is_ready |= line.contains("Server is ready");
        }
        // A closed pipe would end it at its next line.
        tokio::spawn(async move { while let Ok(Some(_)) = log.next_line().await {} });
        Self { host: host.unwrap(), _process: process }
    }

    /// Each series' label values, in the order of the labels' names, and its value rounded:
    /// `increase` extrapolates.
    async fn query(&self, query: &str) -> BTreeMap<String, f64> {
        let query = String::from_iter(form_urlencoded::byte_serialize(query.as_bytes()));
        let answer = fetch(&self.host, &format!("/api/v1/query?query={query}")).await;
        let answer: Value = serde_json::from_str(&answer).unwrap();
        let series = answer["data"]["result"].as_array().unwrap().iter().map(|series| {
            let labels = series["metric"].as_object().unwrap().values().filter_map(Value::as_str);
            let value: f64 = series["value"][1].as_str().unwrap().parse().unwrap();
            (Vec::from_iter(labels).join(" "), value.round())
        });
        series.collect()
    }

    async fn comes_to_answer(&self, query: &str, expected: &[(&str, u8)]) {
        let expected =
            expected.iter().map(|&(labels, value)| (labels.into(), value.into())).collect();
        let (deadline, mut ticks) = (Instant::now() + PATIENCE / 2, interval(QUERY_INTERVAL));
        loop {
            let answer = self.query(query).await;
            if answer == expected {
                return;
            }
            assert!(ticks.tick().await < deadline, "{query}\ngives {answer:?}, not {expected:?}");
        }
    }
}

#[tokio::test]
async fn the_manuals_queries_return_the_reasons_why_peers_left() {
    let answers: [&[(&str, u8)]; 4] = [
        &[("GARBAGE_COLLECTED", 1), ("SHUTDOWN", 2), ("application", 2)],
        &[("local", 1), ("remote", 5)],
        &[("GATED", 1)],
        &[("PROTOCOL_NEGOTIATION_FAILED remote", 1)],
    ];
    let queries = Vec::from_iter(block("promql").split("\n\n"));
    assert_eq!(queries.len(), answers.len());

    let test = async {
        let directory = tempfile::tempdir().unwrap();
        let mut node = Node::start().await;
        let prometheus = Prometheus::start(directory.path(), &node.host).await;
        prometheus.comes_to_answer("sum(up)", &[("", 1)]).await;
        // Each is the first of its kind, which shows only in a series that was scraped at zero.
        node.receive_visitors().await;
        for (query, answer) in queries.iter().zip(answers) {
            prometheus.comes_to_answer(query, answer).await;
        }
    };
    timeout(PATIENCE, test).await.expect("it hangs");
}
