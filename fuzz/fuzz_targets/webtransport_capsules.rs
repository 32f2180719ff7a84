#![no_main]

libfuzzer_sys::fuzz_target!(|case: (bool, [u8; 4], &[u8])| {
    closecode_webtransport::fuzzing::capsules(case.0, case.1, case.2);
});
