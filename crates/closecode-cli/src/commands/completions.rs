//! `closecode completions`

use clap::{Arg, Command, CommandFactory, builder::PossibleValuesParser};
use clap_complete::Shell;
use closecode::{CloseCode, ResetCode};
use serde::Serialize;

use crate::{cli::Cli, output::Output};

const AFTER_HELP: &str = "\
Examples:
  closecode completions bash > ~/.local/share/bash-completion/completions/closecode
  closecode completions zsh > ~/.zfunc/_closecode
  closecode completions fish > ~/.config/fish/completions/closecode.fish

For this bash alone: source <(closecode completions bash)";

#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Args {
    /// The shell that is to load it
    shell: Shell,
}

#[derive(Serialize)]
#[serde(tag = "event", rename = "completions")]
struct Completions<'a> {
    shell: String,
    script: &'a str,
}

pub(super) async fn run(args: Args, output: &Output) {
    // Into memory, because it panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut with_code_names(), "closecode", &mut script);
    let script = String::from_utf8_lossy(&script);
    output.json_only(&Completions { shell: args.shell.to_string(), script: &script }).await;
    output.human_only(script.trim()).await;
}

/// The real parsers take aliases and numbers too, and so have no list of values to offer.
fn with_code_names() -> Command {
    let closes = CloseCode::NAMED.iter().filter(|code| code.check_sendable().is_ok());
    let resets = ResetCode::NAMED.iter().filter(|code| code.check_sendable().is_ok());
    let ending = |command: Command| {
        command
            .mut_arg("close", |arg| offer(arg, closes.clone()))
            .mut_arg("reset", |arg| offer(arg, resets.clone()))
    };
    Cli::command()
        .mut_subcommand("listen", ending)
        .mut_subcommand("dial", ending)
        .mut_subcommand("explain", |it| it.mut_arg("code", |arg| offer(arg, CloseCode::NAMED)))
}

fn offer(arg: Arg, codes: impl IntoIterator<Item = impl ToString>) -> Arg {
    let names = codes.into_iter().map(|code| code.to_string().to_lowercase().replace('_', "-"));
    // clap keeps its names for the life of the program.
    arg.value_parser(PossibleValuesParser::new(names.map(|name| &*name.leak())))
}
