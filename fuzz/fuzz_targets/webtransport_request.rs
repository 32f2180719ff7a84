#![no_main]

libfuzzer_sys::fuzz_target!(|case: ([u8; 4], &[u8])| {
    closecode_webtransport::fuzzing::request(case.0, case.1);
});
