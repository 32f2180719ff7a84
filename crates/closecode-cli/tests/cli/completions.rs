//! Shell completions.

use std::process::Stdio;

use tokio::process::Command;

use crate::support::{Finished, run};

/// Calls whichever function the script registers, as bash does on Tab.
const PRESS_TAB: &str = r#"
eval "$("$0" completions bash)"
[[ $(complete -p closecode) =~ -F\ ([^ ]+) ]] || exit 1
COMP_WORDS=(closecode "$@") COMP_CWORD=$#
"${BASH_REMATCH[1]}" closecode "${COMP_WORDS[$#]}" "${COMP_WORDS[$# - 1]}"
echo "${COMPREPLY[@]}"
"#;

#[tokio::test]
async fn bash_completes_commands_options_and_code_names() {
    for (typed, offered) in [
        ("li", "listen"),
        ("pipe --rec", "--reconnect"),
        ("pipe --stats-format c", "csv"),
        ("listen --close ga", "garbage-collected gated"),
        ("dial --close c", "close"),
        ("dial --reset re", "resource-allocation-failed rejected"),
        ("dial --reset c", ""),
        ("explain co", "code-out-of-range"),
        ("explain --from w", "webtransport"),
    ] {
        let mut bash = Command::new("bash");
        bash.args(["-c", PRESS_TAB, env!("CARGO_BIN_EXE_closecode")]).args(typed.split(' '));
        let bash = bash.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        assert_eq!(Finished::of(bash).await.assert_success().stdout.trim(), offered, "{typed}");
    }
}

#[tokio::test]
async fn other_shells_get_the_code_names_too() {
    for shell in ["zsh", "fish"] {
        let event = run(&["completions", shell, "--json"]).await.events().remove(0);
        assert_eq!([&event["event"], &event["shell"]], ["completions", shell]);
        assert!(event["script"].as_str().unwrap().contains("garbage-collected"));
    }
}
