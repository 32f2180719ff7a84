#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| srt_proto::fuzzing::seal(input));
