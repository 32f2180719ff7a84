//! The queries in the dashboard's JSON, as Grafana would send them, and what each should find.

use serde_json::Value;

use crate::prometheus::Answer;

/// By title, after [`Node::receive_visitors`](crate::monitored::Node::receive_visitors).
const PANELS: &[(&str, Answer)] = &[
    (
        "Why peers left or were lost",
        &[("GARBAGE_COLLECTED", 1), ("SHUTDOWN", 2), ("WRONG_FORK", 1), ("application", 1)],
    ),
    ("Why this node closed connections", &[("GATED", 2)]),
    (
        "Closes by code",
        &[
            ("GARBAGE_COLLECTED", 1),
            ("GATED", 2),
            ("SHUTDOWN", 2),
            ("WRONG_FORK", 1),
            ("application", 1),
        ],
    ),
    ("Closes by side", &[("local", 2), ("remote", 5)]),
    ("Closes by transport", &[("quic", 3), ("yamux", 4)]),
    (
        "Closes by transport, side and code",
        &[
            ("GARBAGE_COLLECTED remote yamux", 1),
            ("GATED local quic", 1),
            ("GATED local yamux", 1),
            ("SHUTDOWN remote quic", 1),
            ("SHUTDOWN remote yamux", 1),
            ("WRONG_FORK remote quic", 1),
            ("application remote yamux", 1),
        ],
    ),
    ("Refusals", &[("GATED local quic", 1)]),
    (
        "Resets",
        &[
            ("PROTOCOL_NEGOTIATION_FAILED local yamux", 1),
            ("PROTOCOL_NEGOTIATION_FAILED remote yamux", 1),
        ],
    ),
    (
        "Resets by protocol",
        &[
            ("PROTOCOL_NEGOTIATION_FAILED /ipfs/id/1.0.0 local", 1),
            ("PROTOCOL_NEGOTIATION_FAILED other remote", 1),
        ],
    ),
];

/// The variables that the user has set. The others are on "All".
type Choices<'a> = &'a [(&'a str, &'a str)];

pub(crate) struct Dashboard(Value);

impl Dashboard {
    pub(crate) fn load() -> Self {
        Self(serde_json::from_str(include_str!("../../../monitoring/dashboard.json")).unwrap())
    }

    /// Each variable's name, and the selector and label of its `label_values`.
    pub(crate) fn variables(&self, choices: Choices) -> Vec<(&str, String, &str)> {
        let variables = self.query_variables().map(|variable| {
            assert_eq!(variable["datasource"]["uid"], "${datasource}");
            let arguments = text(&variable["query"]).strip_prefix("label_values(").unwrap();
            let (selector, label) = arguments.strip_suffix(')').unwrap().rsplit_once(", ").unwrap();
            (text(&variable["name"]), self.interpolate(selector, choices), label)
        });
        variables.collect()
    }

    /// Each panel's query, and its answer if the choices include the node.
    pub(crate) fn queries(&self, choices: Choices) -> Vec<(String, Answer)> {
        let panels = list(&self.0["panels"]);
        let titles = Vec::from_iter(panels.iter().map(|panel| text(&panel["title"])));
        let expected = Vec::from_iter(PANELS.iter().map(|&(title, _)| title));
        assert_eq!(titles, expected, "each panel needs its answer");
        let queries = panels.iter().zip(PANELS).map(|(panel, &(title, answer))| {
            let [target] = list(&panel["targets"]) else { panic!("{title}: one query a panel") };
            assert!(!answer.is_empty(), "{title}: any mistake gives an empty answer too");
            assert_eq!(target["datasource"]["uid"], "${datasource}");
            (self.interpolate(text(&target["expr"]), choices), answer)
        });
        queries.collect()
    }

    fn query_variables(&self) -> impl Iterator<Item = &Value> {
        list(&self.0["templating"]["list"]).iter().filter(|it| it["type"] != "datasource")
    }

    fn interpolate(&self, query: &str, choices: Choices) -> String {
        // The test takes less than a minute, so a rate a minute is the count.
        let query = query.replace("$__rate_interval", "1m").replace("$__range", "6h");
        self.query_variables().fold(query, |query, variable| {
            let name = text(&variable["name"]);
            let chosen = choices.iter().find(|(chosen, _)| *chosen == name);
            query
                .replace(&format!("${name}"), chosen.map_or(text(&variable["allValue"]), |it| it.1))
        })
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}
