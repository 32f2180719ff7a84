//! Repairs by parity, in both directions at once. The matrix is 5 packets wide and 4 high.

use closecode_tests::peer::Libsrt;

use crate::{
    cases::{check_all, pairs},
    libsrt::{BOTH_ROLES, Role},
    setup::Setup,
    streams::Streams,
    wire::Wire,
};

const LAYOUTS: [&str; 2] = ["even", "staircase"];
/// By then every loss, and its parity, has passed.
const MESSAGES: u32 = 200;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Losses {
    /// Beginning with message 1, in the corner that a staircase's columns leave out.
    OneInEachRow,
    /// Only columns can repair these.
    WholeRows,
    /// Three corners of a square, so that one repair makes the next possible.
    Corners,
    /// All four, which no parity repairs.
    Square,
}

impl Losses {
    pub(crate) fn rule(self) -> fn(u32) -> bool {
        match self {
            Self::OneInEachRow => |n| n < 150 && n % 5 == (n / 5 + 1) % 5,
            Self::WholeRows => |n| [5, 10, 15, 20, 25].contains(&(n / 5)),
            Self::Corners => |n| (25..150).contains(&n) && [11, 12, 16].contains(&(n % 45)),
            Self::Square => |n| [45, 46, 50, 51].contains(&n),
        }
    }

    pub(crate) fn count(self) -> u64 {
        (0..MESSAGES).filter(|&number| self.rule()(number)).count() as u64
    }
}

pub(crate) fn with_filters(build: Libsrt, ours: Option<&str>, theirs: Option<&str>) -> Setup {
    let setup = Setup::new(build);
    let setup =
        ours.into_iter().fold(setup, |it, ours| it.ours(|c| c.with_packet_filter(ours).unwrap()));
    theirs.into_iter().fold(setup, |it, theirs| it.theirs(&format!("packetfilter={theirs}")))
}

fn with_filter(filter: &str) -> Setup {
    with_filters(Libsrt::Packaged, Some(filter), Some(filter))
}

pub(crate) async fn run(setup: Setup, role: Role, losses: Losses) -> (Streams, Wire, [String; 2]) {
    let (mut streams, relay) = setup.open(role).await;
    let wire = Wire::losing(&relay, losses.rule());
    let flaws = streams.exchange(MESSAGES, 1).await;
    assert_eq!(wire.seen().map(|seen| seen.lost), [losses.count(); 2]);
    (streams, wire, flaws)
}

/// By libsrt, and by us.
async fn rebuilt(streams: &mut Streams) -> [u64; 2] {
    [streams.libsrts_count("rebuilt").await, streams.ours.stats().packets_rebuilt]
}

/// Returns the filter that we agreed to.
pub(crate) async fn assert_parity_repairs(setup: Setup, role: Role, losses: Losses) -> String {
    let (mut streams, wire, flaws) = run(setup, role, losses).await;
    assert_eq!(flaws, ["", ""]);
    assert_eq!(wire.seen().map(|seen| seen.retransmitted), [0; 2]);
    assert_eq!(rebuilt(&mut streams).await, [losses.count(); 2]);
    streams.ours.packet_filter().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn parity_alone_repairs_losses_in_both_layouts_plain_and_encrypted() {
    let losses = [Losses::OneInEachRow, Losses::WholeRows, Losses::Corners];
    let cases = pairs(pairs(LAYOUTS, [false, true]), pairs(BOTH_ROLES, losses));
    check_all(cases, async |((layout, encrypted), (role, losses))| {
        let setup = with_filter(&format!("fec,cols:5,rows:4,layout:{layout},arq:never"));
        assert_parity_repairs(setup.encrypted(encrypted), role, losses).await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_alone_and_columns_alone_repair_losses() {
    let shapes = [
        ("rows:1", Losses::OneInEachRow),
        ("rows:-4,layout:even", Losses::WholeRows),
        ("rows:-4,layout:staircase", Losses::WholeRows),
    ];
    check_all(pairs(shapes, BOTH_ROLES), async |((shape, losses), role)| {
        let setup = with_filter(&format!("fec,cols:5,{shape},arq:never"));
        assert_parity_repairs(setup, role, losses).await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_largest_messages_are_repaired() {
    check_all(BOTH_ROLES, async |role| {
        let setup = with_filter("fec,cols:5,rows:4,arq:never")
            .ours(|config| config.with_payload_size(1452).unwrap())
            .theirs("payloadsize=1452");
        assert_parity_repairs(Setup { largest: 1452, ..setup }, role, Losses::OneInEachRow).await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn what_parity_cannot_repair_is_asked_for_unless_arq_is_never() {
    let cases = pairs(["never", "onreq", "always"], pairs(LAYOUTS, BOTH_ROLES));
    check_all(cases, async |(arq, (layout, role))| {
        let setup = with_filter(&format!("fec,cols:5,rows:4,layout:{layout},arq:{arq}"));
        let (_streams, wire, flaws) = run(setup, role, Losses::Square).await;
        let missing = if arq == "never" { "missing:45..47 missing:50..52" } else { "" };
        assert_eq!(flaws, [missing; 2]);
        assert_eq!(wire.seen().map(|seen| seen.repairs > 0), [arq != "never"; 2]);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn what_parity_can_repair_is_asked_for_only_if_arq_is_always() {
    check_all(
        pairs(["onreq", "always"], pairs(LAYOUTS, BOTH_ROLES)),
        async |(arq, (layout, role))| {
            let setup = with_filter(&format!("fec,cols:5,rows:4,layout:{layout},arq:{arq}"));
            let (_streams, wire, flaws) = run(setup, role, Losses::WholeRows).await;
            assert_eq!(flaws, ["", ""]);
            assert_eq!(wire.seen().map(|seen| seen.repairs > 0), [arq == "always"; 2]);
        },
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn repairs_resume_after_an_outage_of_5000_packets() {
    check_all(LAYOUTS.into_iter().zip(BOTH_ROLES), async |(layout, role)| {
        let setup = with_filter(&format!("fec,cols:5,rows:4,layout:{layout},arq:never"));
        let (mut streams, relay) = Setup { largest: 100, ..setup }.open(role).await;
        let wire = Wire::losing_with_parity(&relay, |number, is_parity| {
            let later = number.checked_sub(5200).is_some_and(Losses::WholeRows.rule());
            (100..5100).contains(&number) || (later && !is_parity)
        });

        // One column of the staircase begins at 5098, so that packet is its only loss.
        let (missing, saved) = match layout {
            "even" => ("missing:100..5100", 0),
            _ => ("missing:100..5098 missing:5099..5100", 1),
        };
        assert_eq!(streams.exchange(5200 + MESSAGES, 6).await, [missing; 2]);
        assert_eq!(wire.seen().map(|seen| seen.retransmitted), [0; 2]);
        assert_eq!(rebuilt(&mut streams).await, [Losses::WholeRows.count() + saved; 2]);
    })
    .await;
}
