//! The top of the command line, and clap's complaints as single lines.

use std::env;

use clap::{
    CommandFactory, FromArgMatches, Parser,
    error::{ContextKind, ErrorKind},
};

use crate::{
    address::is_multiaddr,
    codes::{self, Codes},
    commands::{Command, foreign_flags},
    failure::Failure,
    features,
    logs::Verbosity,
    session::End,
};

const EXAMPLES: &str = "\
Examples:
  closecode demo
  closecode explain gated
  closecode listen tcp+yamux://127.0.0.1:4001 --close gated --message 'not on the list'
  closecode dial tcp+yamux://127.0.0.1:4001
  closecode pipe udp://:5000 'srt://ingest.example:9000?latency=200' --reconnect

Exit status: 0 done, 1 the job failed, 2 bad usage.";

/// Send, read and explain the codes that say who ended a connection, and why
#[derive(Debug, Parser)]
#[command(name = "closecode", version, after_help = EXAMPLES)]
pub(crate) struct Cli {
    /// Print one JSON object per line
    #[arg(long, global = true, display_order = 100)]
    pub(crate) json: bool,

    /// Start each line of listen, dial and pipe with its time, in UTC; JSON always has one
    #[arg(long, global = true, display_order = 100)]
    pub(crate) timestamps: bool,

    #[command(flatten)]
    pub(crate) verbosity: Verbosity,

    #[command(flatten)]
    files: codes::Files,

    #[command(subcommand)]
    pub(crate) command: Command,
}

impl Cli {
    /// Exits if all that was asked for is help or the version.
    pub(crate) fn from_command_line() -> Result<(Self, Codes), Failure> {
        if !arguments().any(|argument| argument.split('=').next() == Some("--codes")) {
            return Ok((Self::parse_with(|command| command)?, Codes::default()));
        }
        // A name may come before the file that has it, so the first pass only finds the files.
        let Self { files, command, .. } = Self::parse_with(End::taking_any_code)?;
        let after_command = command.codes_files().ok_or_else(|| {
            Failure::usage("--codes needs one of the commands listen, dial, pipe and explain")
        })?;
        let codes = Codes::read([&*files.codes, &after_command.codes].concat())?;
        let protocol = command.protocol();
        let cli = Self::parse_with(|it| End::taking_names(it, &codes.registry, protocol.clone()))?;
        Ok((cli, codes))
    }

    /// `adapt` gets each command that has `--close` and `--reset`.
    fn parse_with(adapt: impl Fn(clap::Command) -> clap::Command) -> Result<Self, Failure> {
        let parser = Self::command().mut_subcommands(|command| match command.get_name() {
            "listen" | "dial" => adapt(command),
            _ => command,
        });
        let parsed = parser.try_get_matches().and_then(|it| Self::from_arg_matches(&it));
        parsed.map_err(|error| match error.kind() {
            ErrorKind::DisplayHelp
            | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
            | ErrorKind::DisplayVersion => error.exit(),
            _ => Failure::usage(hint(&error).unwrap_or_else(|| one_line(&error.to_string()))),
        })
    }
}

pub(crate) fn arguments() -> impl Iterator<Item = String> {
    env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned())
}

/// Also of a command line that does not parse.
pub(crate) fn has_flag(flag: &str) -> bool {
    arguments().any(|argument| argument == flag)
}

/// For the mistakes that come of being used to another program, or to another build.
fn hint(error: &clap::Error) -> Option<String> {
    match error.kind() {
        ErrorKind::InvalidSubcommand => {
            let word = error.get(ContextKind::InvalidSubcommand)?.to_string();
            let hint = "an address needs a command before it: pipe, listen or dial";
            (word.contains("://") || is_multiaddr(&word)).then(|| hint.to_owned())
        }
        ErrorKind::UnknownArgument if arguments().any(|argument| argument == "pipe") => {
            foreign_flags::replacements(arguments())
        }
        ErrorKind::UnknownArgument if has_flag("listen") || has_flag("dial") => {
            features::missing_flag(&error.get(ContextKind::InvalidArg)?.to_string())
        }
        _ => None,
    }
}

/// Keeps clap's cause and its tips, and drops the usage summary that follows them.
fn one_line(complaint: &str) -> String {
    let paragraphs = complaint
        .trim_start_matches("error: ")
        .split("\n\n")
        .take_while(|text| !text.starts_with("Usage:") && !text.starts_with("For more information"))
        .map(|text| text.lines().map(str::trim).collect::<Vec<_>>().join(" "));
    paragraphs.collect::<Vec<_>>().join("; ")
}
