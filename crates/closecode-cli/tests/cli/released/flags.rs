//! The commands and their flags. The parser is asked, not the help, so a hidden alias counts.

use futures::future::join_all;

use crate::support::run;

/// A command, and the flags that it has beside `COMMON`. Those that end in `=` take a value.
const COMMANDS: [(&str, &str); 7] = [
    ("", "--version"),
    ("demo", "--loss= --trials="),
    (
        "listen",
        "--once --close= --message= --after= --reset= --deny= --max-connections= --idle-timeout= \
         --alpn= --user-data= --user-data-kind= --protocol= --key= --metrics=",
    ),
    (
        "dial",
        "--close= --message= --after= --reset= --pin= --insecure --alpn= --user-data= \
         --user-data-kind= --protocol= --key= --metrics=",
    ),
    ("explain", "--stream --from="),
    (
        "pipe",
        "--from-link= --to-link= --reconnect --rate= --status= --stats= --stats-format= \
         --stats-file=",
    ),
    ("completions", ""),
];
const COMMON: &str = "--json --help";

/// The start of a command line, and the words that can come next.
const CHOICES: [(&str, &str); 6] = [
    ("explain --from", "quic yamux srt webtransport"),
    ("pipe --status", "auto always never"),
    ("pipe --stats-format", "json csv"),
    ("completions", "bash elvish fish powershell zsh"),
    ("dial --close", "rate-limited"),
    ("dial --reset", "rate-limited"),
];

async fn run_line(line: &str) -> crate::support::Finished {
    run(&line.split_whitespace().collect::<Vec<_>>()).await
}

#[tokio::test]
async fn every_long_flag_is_known_and_takes_a_value_or_none_as_it_did() {
    for (command, flags) in COMMANDS {
        let check = async |flag: &str| {
            let (line, complaint) = match flag.strip_suffix('=') {
                Some(name) => (format!("{command} {name}"), "a value is required for '--"),
                None => (format!("{command} {flag}=x"), "unexpected value 'x' for '--"),
            };
            let answer = run_line(&line).await;
            assert!(answer.stderr.contains(complaint), "{line}: {answer:?}");
        };
        join_all(flags.split_whitespace().chain(COMMON.split(' ')).map(check)).await;
    }
}

#[tokio::test]
async fn every_command_has_its_short_flags_and_its_page_of_help() {
    for (command, _) in COMMANDS {
        for line in [format!("{command} -h"), format!("help {command}")] {
            let help = run_line(&line).await;
            assert!(help.assert_success().stdout.contains("Usage: closecode"), "{line}: {help:?}");
        }
    }
    assert!(run(&["-V"]).await.assert_success().stdout.starts_with("closecode "));
}

#[tokio::test]
async fn every_choice_is_still_taken() {
    for (start, choices) in CHOICES {
        // Help comes only if what stands before it parses.
        for choice in choices.split(' ') {
            run_line(&format!("{start} {choice} -h")).await.assert_success();
        }
        run_line(&format!("{start} nonesuch -h")).await.assert_failure(2, "nonesuch");
    }
}
