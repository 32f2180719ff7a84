#![no_main]

libfuzzer_sys::fuzz_target!(|case: ([u8; 4], &[u8])| {
    closecode_libp2p::fuzzing::multistream(case.0, case.1);
});
