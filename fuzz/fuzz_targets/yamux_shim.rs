#![no_main]

libfuzzer_sys::fuzz_target!(|case: (u8, [u8; 4], &[u8])| {
    closecode_yamux::fuzzing::shim(case.0, case.1, case.2);
});
