#![no_main]

#[path = "../../crates/srt-socket/tests/url/checks.rs"]
mod checks;

libfuzzer_sys::fuzz_target!(|text: &str| {
    checks::url(text);
    checks::stream_id(text);
    // With these beginnings, most inputs reach the options and the keys.
    checks::url(&format!("srt://host:9000?{text}"));
    checks::stream_id(&format!("#!::{text}"));
});
