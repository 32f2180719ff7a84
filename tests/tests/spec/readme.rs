#[test]
fn its_libp2p_diff_is_that_of_the_compiled_examples() {
    let only_in = |one: &'static str, other: &str| -> Vec<&str> {
        let code = one.lines().filter(|line| !line.starts_with("//!"));
        code.filter(|line| other.lines().all(|it| it != *line)).map(str::trim).collect()
    };
    let diff = include_str!("../../../README.md")
        .split("```")
        .find(|block| block.starts_with("diff"))
        .unwrap();
    let marked = |sign| {
        diff.lines().filter_map(|line| line.strip_prefix(sign)).map(str::trim).collect::<Vec<_>>()
    };

    let (before, after) =
        (include_str!("../../../examples/before.rs"), include_str!("../../../examples/after.rs"));
    assert_eq!((marked('-'), marked('+')), (only_in(before, after), only_in(after, before)));
}
