//! Prometheus scrapes the `metrics` example with the manual's config, loads the alerting rules, and
//! answers the queries of the manual and the dashboard.

use std::{collections::BTreeMap, fs, path::Path, process::Stdio, time::Duration};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    time::{Instant, interval, timeout},
};

use crate::{
    dashboard::Dashboard,
    monitored::{Node, TIME_LIMIT, fetch},
};

const MANUAL: &str = include_str!("../../../docs/monitoring.md");
const MONITORING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../monitoring");
const MANUALS_TARGET: &str = "127.0.0.1:9464";
/// Prometheus tells nobody when it has scraped.
const QUERY_INTERVAL: Duration = Duration::from_millis(100);

/// Each series' label values, in the order of the labels' names, and its value.
pub(crate) type Answer = &'static [(&'static str, u8)];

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
        fs::create_dir(directory.join("monitoring")).unwrap();
        fs::copy(format!("{MONITORING}/alerts.yml"), directory.join("monitoring/alerts.yml"))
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

    async fn get(&self, path: &str, parameters: &[(&str, &str)]) -> Value {
        let parameters =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
        let answer = fetch(&self.host, &format!("/api/v1/{path}?{parameters}")).await;
        serde_json::from_str::<Value>(&answer).unwrap()["data"].take()
    }

    /// The values are rounded, since `rate` and `increase` extrapolate.
    async fn query(&self, query: &str) -> BTreeMap<String, f64> {
        let answer = self.get("query", &[("query", query)]).await;
        let series = answer["result"].as_array().unwrap().iter().map(|series| {
            let labels = series["metric"].as_object().unwrap().values().filter_map(Value::as_str);
            let value: f64 = series["value"][1].as_str().unwrap().parse().unwrap();
            (Vec::from_iter(labels).join(" "), value.round())
        });
        series.collect()
    }

    async fn comes_to_answer(&self, query: &str, expected: Answer) {
        let expected =
            expected.iter().map(|&(labels, value)| (labels.into(), value.into())).collect();
        let (deadline, mut ticks) = (Instant::now() + TIME_LIMIT / 2, interval(QUERY_INTERVAL));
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
async fn promtool_passes_the_tests_of_the_alerting_rules() {
    for arguments in [["check", "rules", "alerts.yml"], ["test", "rules", "alerts.test.yml"]] {
        let output =
            Command::new("promtool").args(arguments).current_dir(MONITORING).output().await;
        let output =
            output.expect("cannot run promtool; tests/interop.sh installs the outside peers");
        let text = [output.stdout, output.stderr].concat();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&text));
    }
}

#[tokio::test]
async fn the_manual_the_dashboard_and_the_rules_find_the_reasons_why_peers_left() {
    let test = async {
        let directory = tempfile::tempdir().unwrap();
        let mut node = Node::start().await;
        let prometheus = Prometheus::start(directory.path(), &node.host).await;
        prometheus.comes_to_answer("sum(up)", &[("", 1)]).await;
        // Each is the first of its kind, which shows only in a series that was scraped at zero.
        node.receive_visitors().await;
        check_manual(&prometheus).await;
        check_dashboard(&prometheus, &node.host).await;
        check_rules(&prometheus).await;
    };
    timeout(TIME_LIMIT, test).await.expect("it hangs");
}

async fn check_manual(prometheus: &Prometheus) {
    let answers: [Answer; 4] = [
        &[("GARBAGE_COLLECTED", 1), ("SHUTDOWN", 2), ("WRONG_FORK", 1), ("application", 1)],
        &[("local", 2), ("remote", 5)],
        &[("GATED", 3)],
        &[("PROTOCOL_NEGOTIATION_FAILED local", 1), ("PROTOCOL_NEGOTIATION_FAILED remote", 1)],
    ];
    let queries = Vec::from_iter(block("promql").split("\n\n"));
    assert_eq!(queries.len(), answers.len());
    for (query, answer) in queries.iter().zip(answers) {
        prometheus.comes_to_answer(query, answer).await;
    }
}

async fn check_dashboard(prometheus: &Prometheus, instance: &str) {
    let dashboard = Dashboard::load();
    let chosen = [("job", "libp2p"), ("instance", instance)];
    let mut offered = BTreeMap::new();
    for (name, selector, label) in dashboard.variables(&chosen) {
        let path = format!("label/{label}/values");
        offered.insert(name, prometheus.get(&path, &[("match[]", &selector)]).await);
    }
    assert_eq!(offered, chosen.map(|(name, value)| (name, json!([value]))).into());

    for (query, answer) in [dashboard.queries(&[]), dashboard.queries(&chosen)].concat() {
        prometheus.comes_to_answer(&query, answer).await;
    }
    for (name, _) in chosen {
        for (query, _) in dashboard.queries(&[(name, "another")]) {
            assert!(prometheus.query(&query).await.is_empty(), "{query} ignores ${name}");
        }
    }
}

/// An alert takes over an hour to fire, which promtool can fake. This shows that the series that it
/// makes up are those of a real node.
async fn check_rules(prometheus: &Prometheus) {
    let loaded = prometheus.get("rules", &[]).await;
    let rules = loaded["groups"][0]["rules"].as_array().unwrap();
    assert_eq!(rules.iter().filter(|rule| rule["type"] == "alerting").count(), 5);
    let is_counted =
        format!("sum by (side, code) ({}) > bool 0", rules[0]["query"].as_str().unwrap());
    let expected = &[
        ("GATED local", 1),
        ("GATED remote", 0),
        ("PROTOCOL_VIOLATION local", 0),
        ("PROTOCOL_VIOLATION remote", 0),
        ("timeout network", 0),
    ];
    prometheus.comes_to_answer(&is_counted, expected).await;
}
