//! An application's own codes.

use std::collections::HashSet;

use closecode::{
    Advice, CloseCode, CloseInfo, Code, CodeRegistry, Definition, Error, Origin, ResetCode,
    ResetInfo,
};

mod chain {
    closecode::codes! {
        pub(crate) fn codes();
        close WRONG_FORK = 0x1_0001, DoNotRetry, "the peer follows another chain";
        reset BAD_REQUEST = 128, DoNotRetry, "the request does not decode";
        reset NO_SUCH_BLOCK = 130, BackOff, "the node lacks the block", for "/blocks/1", "/blocks/2";
        wide PRUNED = 0x2_0000, DoNotRetry, "the node has discarded that state";
    }
}

mod gossip {
    closecode::codes! {
        pub(crate) fn codes();
        close LOW_SCORE = 0x1_0100, BackOff, "the peer's score is too low";
        reset NO_SUCH_TOPIC = 130, NoneGiven, "the node has left the topic", for "/gossip/1";
    }
}

mod rival {
    closecode::codes! {
        pub(crate) fn codes();
        close TOO_SLOW = 0x1_0001, BackOff, "the peer lags";
    }
}

fn both() -> CodeRegistry {
    chain::codes().unwrap().merge(&gossip::codes().unwrap()).unwrap()
}

fn close(number: u32, name: &str) -> Definition {
    Definition::new(CloseCode::new(number), name)
}

fn reset(number: u8, name: &str) -> Definition {
    Definition::new(ResetCode::new(number), name)
}

fn refusal<const N: usize>(definitions: [Definition; N]) -> String {
    CodeRegistry::new(definitions).unwrap_err().to_string()
}

#[test]
fn a_named_close_shows_its_name_and_advice_and_is_the_same_record() {
    let bare = CloseInfo::remote(chain::WRONG_FORK).with_message("block 7");
    let named = both().name_close(bare.clone());
    assert_eq!((bare.name(), bare.advice()), (None, Advice::NoneGiven));
    assert_eq!((named.name(), named.advice()), (Some("WRONG_FORK"), Advice::DoNotRetry));
    assert_eq!(named.definition().unwrap().meaning(), Some("the peer follows another chain"));
    assert_eq!(bare.to_string(), r#"closed by the peer with 0x10001: "block 7""#);
    assert_eq!(
        Error::Refused(named.clone()).to_string(),
        r#"connection refused by the peer with WRONG_FORK: "block 7""#
    );
    assert_eq!(HashSet::from([bare, named]).len(), 1);
}

#[test]
fn other_codes_read_as_without_a_registry() {
    for code in [CloseCode::GATED, CloseCode::new(0x1_0002), CloseCode::new(130)] {
        let (bare, named) = (CloseInfo::remote(code), both().name_close(CloseInfo::remote(code)));
        assert_eq!((named.name(), named.advice()), (code.name(), code.advice()));
        assert_eq!(named.to_string(), bare.to_string());
    }
}

#[test]
fn a_scoped_reset_has_its_name_on_its_protocols_alone() {
    let name = |code, protocol| {
        both().name_reset(ResetInfo::remote(code), protocol).name().map(str::to_owned)
    };
    for (protocol, expected) in [
        (Some("/blocks/1"), Some("NO_SUCH_BLOCK")),
        (Some("/blocks/2"), Some("NO_SUCH_BLOCK")),
        (Some("/gossip/1"), Some("NO_SUCH_TOPIC")),
        (Some("/blocks/3"), None),
        (None, None),
    ] {
        assert_eq!(name(chain::NO_SUCH_BLOCK, protocol).as_deref(), expected);
        assert_eq!(name(chain::BAD_REQUEST, protocol).as_deref(), Some("BAD_REQUEST"));
    }
}

#[test]
fn a_wide_code_is_named_and_a_transports_own_number_is_not() {
    let number = chain::PRUNED.value().into();
    let bare = ResetInfo::from_wire(Origin::Remote, number);
    assert_eq!(bare.name(), None);
    let named = both().name_reset(bare.clone(), None);
    assert_eq!(named.to_string(), "reset by the peer with PRUNED");
    assert_eq!(named.advice(), Advice::DoNotRetry);
    let foreign = both().name_reset(bare.with_foreign_raw(number), None);
    assert_eq!(foreign.name(), Some("CODE_OUT_OF_RANGE"));
}

#[test]
fn a_clash_names_both_sides() {
    assert_eq!(
        chain::codes().unwrap().merge(&rival::codes().unwrap()).unwrap_err().to_string(),
        "WRONG_FORK (close code 0x10001, registry::chain::codes) and \
         TOO_SLOW (close code 0x10001, registry::rival::codes) have the same number"
    );
    assert_eq!(
        refusal([close(0x1_0000, "BUSY"), close(0x1_0001, "busy")]),
        "BUSY (close code 0x10000) and BUSY (close code 0x10001) have the same name"
    );
    let wide = Definition::new(chain::PRUNED, "GONE");
    assert!(refusal([reset(128, "GONE"), wide]).ends_with("have the same name"));
    let busy = close(0x1_0000, "BUSY");
    assert!(refusal([busy.clone(), busy.clone().with_advice(Advice::BackOff)]).ends_with("advice"));
    assert!(refusal([busy.clone(), busy.with_meaning("full")]).ends_with("meaning"));
}

#[test]
fn scoped_codes_clash_where_one_stream_could_have_both() {
    let (a, b) = (reset(130, "A"), reset(130, "B"));
    let on = |definition: &Definition, protocol| definition.clone().with_protocol(protocol);
    for pair in [
        [on(&a, "/x"), on(&b, "/x")],
        [on(&a, "/x"), b.clone()],
        [a.clone(), on(&b, "/x")],
        [on(&on(&a, "/x"), "/y"), on(&on(&b, "/z"), "/y")],
    ] {
        assert!(refusal(pair).ends_with("have the same number"));
    }
    let apart = CodeRegistry::new([on(&a, "/x"), on(&b, "/y"), close(0x1_0082, "A")]);
    assert_eq!(apart.unwrap().iter().count(), 3);
}

#[test]
fn codes_that_two_protocols_both_bring_count_once() {
    assert_eq!(both().merge(&chain::codes().unwrap()).unwrap().iter().count(), 6);
}

#[test]
fn what_is_not_the_applications_is_refused_with_its_owner() {
    for (definition, cause) in [
        (close(0x1007, "BANNED"), "has the number of libp2p's GATED; an application's start at"),
        (close(0, "FINE"), "has the number of libp2p's NONE"),
        (close(0xFFFF, "LAST"), "is in libp2p's range; an application's start at 0x10000"),
        (close(7, "LOW"), "is in the transports' range"),
        (reset(127, "LAST"), "is in libp2p's range; an application's are 128 to 255"),
        (close(0x1_0000, "GATED"), "has the name of libp2p's close code 0x1007"),
        (reset(128, "rate-limited"), "has the name of libp2p's reset code 3"),
        (close(0x1_0000, "X").with_protocol("/x"), "cannot have a protocol"),
    ] {
        let (shown, error) = (definition.to_string(), refusal([definition]));
        assert!(error.starts_with(&format!("{shown} {cause}")), "{error}");
    }
}

#[test]
fn text_that_is_not_safe_to_show_is_refused_and_not_shown() {
    let names = ["", "1ST", "_A", "A B", "A\"}", "A\nB", "\u{1b}[2J", "É", &"A".repeat(65)];
    let protocols = ["", "blocks", "/a\"", "/a\\", "/a\n", "/é", &"/".repeat(129)];
    let definitions = (names.map(|name| reset(128, name)).into_iter())
        .chain(protocols.map(|protocol| reset(128, "A").with_protocol(protocol)))
        .chain(["\u{1b}[2J", "a\u{202e}b"].map(|meaning| reset(128, "A").with_meaning(meaning)));
    for definition in definitions {
        let error = refusal([definition]);
        assert!(!error.contains(|c: char| c.is_control() || c == '\u{202e}'), "{error:?}");
    }
    let longest = reset(128, &"A".repeat(64)).with_meaning("गलत शृंखला").with_protocol("/a b");
    CodeRegistry::new([longest]).unwrap();
}

#[test]
fn names_are_typed_like_libp2ps() {
    let codes = both();
    assert_eq!(codes.parse_close(" wrong-fork"), Ok(chain::WRONG_FORK));
    assert_eq!(codes.parse_close("gated"), Ok(CloseCode::GATED));
    assert_eq!(codes.parse_close("65792"), Ok(gossip::LOW_SCORE));
    assert_eq!(codes.parse_reset("No_Such_Topic"), Ok(Code::Reset(gossip::NO_SUCH_TOPIC)));
    assert_eq!(codes.parse_reset("pruned"), Ok(Code::Wide(chain::PRUNED)));
    assert!(codes.parse_reset("WRONG_FORK").is_err() && codes.parse_close("PRUNED").is_err());
    for (typed, meant) in [("wrong_frok", "WRONG_FORK"), ("gatd", "GATED")] {
        let error = codes.parse_close(typed).unwrap_err().to_string();
        assert_eq!(error, format!("unknown code name {typed:?}; did you mean {meant}?"));
    }
}

#[test]
fn a_name_with_two_numbers_cannot_be_typed() {
    let gone = |number, protocol| reset(number, "GONE").with_protocol(protocol);
    let same = CodeRegistry::new([gone(128, "/a"), gone(128, "/b")]).unwrap();
    assert_eq!(same.parse_reset("gone"), Ok(ResetCode::new(128).into()));
    let apart = CodeRegistry::new([gone(128, "/a"), gone(129, "/b")]).unwrap();
    assert_eq!(
        apart.parse_reset("gone").unwrap_err().to_string(),
        "GONE (reset code 128 for /a) and GONE (reset code 129 for /b) have the same name; \
         give the number"
    );
}
