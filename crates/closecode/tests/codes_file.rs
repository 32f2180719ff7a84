//! Codes files as people save them.

use closecode::{Advice, CloseCode, CodeRegistry, Definition, ResetCode, WideCode};

const FILE: &str = r#"[[close]]
code = 0x10001
name = "WRONG_FORK"
meaning = "the peer follows another chain"
advice = "do_not_retry"

[[reset]]
code = 130
name = "NO_SUCH_BLOCK"
protocol = "/blocks/1"

[[wide]]
code = 0x20000
name = "PRUNED"
"#;

fn read(contents: &str) -> Vec<Definition> {
    let codes = CodeRegistry::from_toml(contents).unwrap();
    codes.iter().map(|definition| definition.clone().with_source("")).collect()
}

fn refusal(contents: impl AsRef<[u8]>) -> String {
    CodeRegistry::from_toml(contents).unwrap_err().to_string()
}

#[test]
fn every_key_is_read() {
    let expected = [
        Definition::new(CloseCode::new(0x1_0001), "WRONG_FORK")
            .with_meaning("the peer follows another chain")
            .with_advice(Advice::DoNotRetry),
        Definition::new(ResetCode::new(130), "NO_SUCH_BLOCK").with_protocol("/blocks/1"),
        Definition::new(WideCode::new(0x2_0000).unwrap(), "PRUNED"),
    ];
    assert_eq!(read(FILE), expected);
    assert_eq!(read("# None yet."), []);
}

#[test]
fn other_ways_to_save_it_read_the_same() {
    let on_two_lines = FILE.replace("\"the peer follows ", "\"\"\"the peer follows\n  ");
    let on_two_lines = on_two_lines.replace("chain\"", "chain\"\"\"");
    for contents in [
        format!("\u{feff}{FILE}"),
        format!("\u{feff}{}", on_two_lines.replace('\n', "\r\n")),
        FILE.trim_end().to_owned(),
        FILE.replace("0x10001", "65537").replace("130", "0x82"),
        FILE.replace("0x10001", "\"0X10001\"").replace("130", "'130'"),
        FILE.replace("do_not_retry", "DO_NOT_RETRY"),
        FILE.replace("do_not_retry", "Do not retry"),
        FILE.replace("WRONG_FORK", "wrong-fork "),
    ] {
        assert_eq!(read(&contents), read(FILE), "{contents}");
    }
}

#[test]
fn advice_reads_as_it_is_displayed() {
    use Advice::*;
    for advice in [NoneGiven, DoNotRetry, BackOff, UseOtherConnection, RedialWhenNeeded] {
        assert_eq!(read(&FILE.replace("do_not_retry", &advice.to_string()))[0].advice(), advice);
    }
}

#[test]
fn a_mistake_gets_its_line_and_cause() {
    for (right, wrong, line, cause) in [
        ("0x10001", "0x1007", 2, "has the number of libp2p's GATED"),
        ("0x10001", "-1", 2, "is not a whole number from 0 to 4294967295"),
        ("0x10001", "0x100000000", 2, "is not a whole number from 0 to 4294967295"),
        ("0x10001", "0xffffffffffffffff", 2, "expected a decimal or 0x number"),
        ("0x10001", &"[".repeat(100_000), 2, "recurs"),
        ("0x10001", "1.5", 2, "expected a decimal or 0x number"),
        ("\"WRONG_FORK\"", "\"wrong fork\"", 3, "needs another name"),
        ("\"WRONG_FORK\"", "WRONG_FORK", 3, "must be quoted"),
        ("name = \"WRONG_FORK\"\n", "", 1, "missing field `name`"),
        ("another chain", "\\u001b[2J", 4, "control character"),
        ("do_not_retry", "never", 5, "`do_not_retry`, `back_off`"),
        ("advice", "advise", 5, "unknown field `advise`"),
        ("advice", "\"\\u001b[2J\"", 5, "unknown field `\\u{1b}[2J`"),
        ("[[reset]]", "[[resets]]", 7, "expected one of `close`, `reset`, `wide`"),
        ("[[reset]]", "[reset]", 7, "double brackets"),
        ("130", "256", 8, "reset codes are 128 to 255"),
        ("/blocks/1", "blocks", 10, "needs a protocol that starts with /"),
        ("0x20000", "200", 13, "wide codes start at 0x10100"),
    ] {
        for (mark, newline) in [("", "\n"), ("\u{feff}", "\r\n")] {
            let error =
                refusal(mark.to_owned() + &FILE.replace(right, wrong).replace('\n', newline));
            let has_line =
                [":", ")"].iter().any(|end| error.contains(&format!("line {line}{end}")));
            assert!(has_line && error.contains(cause), "{wrong}: {error}");
        }
    }
}

#[test]
fn a_clash_gets_both_lines() {
    assert_eq!(
        refusal(format!("{FILE}[[close]]\ncode = 65537\nname = \"TOO_SLOW\"")),
        "WRONG_FORK (close code 0x10001, line 2) and TOO_SLOW (close code 0x10001, line 16) \
         have the same number"
    );
}

#[test]
fn another_encoding_is_named() {
    let utf16 =
        format!("\u{feff}{FILE}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    assert_eq!(refusal(utf16), "line 1: this is not UTF-8; save it as that");
    assert_eq!(refusal(b"\n# caf\xe9"), "line 2: this is not UTF-8; save it as that");
}

#[test]
fn the_size_is_limited() {
    let largest = format!("{FILE}{}", "\n".repeat(CodeRegistry::MAX_FILE_LEN - FILE.len()));
    assert_eq!(read(&largest), read(FILE));
    assert_eq!(refusal(largest + "\n"), "a codes file has at most 256 KiB");
}

#[test]
fn a_file_that_is_full_of_codes_is_read() {
    let line = |number: u32| format!("{{code={},name='A{number}'}},\n", 0x1_0000 + number);
    let lines: String = (0..9_600).map(line).collect();
    assert_eq!(read(&format!("close=[\n{lines}]")).len(), 9_600);
    let error = refusal(format!("close=[\n{lines}{{code=0x20000,name='A0'}}]"));
    assert!(error.contains("line 2)") && error.contains("line 9602)"), "{error}");
}
