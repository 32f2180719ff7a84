//! The commands. Each has a module with its `Args` and a `run`.

mod completions;
mod demo;
mod dial;
mod explain;
pub(crate) mod foreign_flags;
mod listen;
mod pipe;

use crate::{
    codes::{self, Codes},
    failure::Failure,
    output::Output,
};

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Send every code over every transport on loopback, and show what the other side read
    Demo(demo::Args),
    /// Accept connections, and print how each one ends
    Listen(listen::Args),
    /// Connect to a listener, and print how the connection ends
    Dial(dial::Args),
    /// Say what a code means and how it travels, or list the codes
    Explain(explain::Args),
    /// Carry a stream or a file among SRT, UDP, files and the standard streams
    Pipe(pipe::Args),
    /// Print the script that lets a shell complete commands, options and code names
    Completions(completions::Args),
}

impl Command {
    /// How often `-v` follows the command's name. Those that make no connection have no logs.
    pub(crate) fn verbosity(&self) -> u8 {
        match self {
            Self::Demo(args) => args.verbosity.verbose,
            Self::Listen(args) => args.verbosity.verbose,
            Self::Dial(args) => args.verbosity.verbose,
            Self::Pipe(args) => args.verbosity.verbose,
            Self::Explain(_) | Self::Completions(_) => 0,
        }
    }

    /// The `--codes` that follow the command's name, if it takes any.
    pub(crate) fn codes_files(&self) -> Option<&codes::Files> {
        match self {
            Self::Listen(args) => Some(&args.files),
            Self::Dial(args) => Some(&args.files),
            Self::Explain(args) => Some(&args.files),
            Self::Pipe(args) => Some(&args.files),
            Self::Demo(_) | Self::Completions(_) => None,
        }
    }

    /// That of the streams, if the command runs a libp2p node.
    pub(crate) fn protocol(&self) -> Option<String> {
        match self {
            Self::Listen(args) => args.protocol(),
            Self::Dial(args) => args.protocol(),
            _ => None,
        }
    }

    pub(crate) async fn run(self, codes: &Codes, output: &Output) -> Result<(), Failure> {
        match self {
            Self::Demo(args) => demo::run(args, output).await,
            Self::Listen(args) => listen::run(args, codes, output).await,
            Self::Dial(args) => dial::run(args, codes, output).await,
            Self::Explain(args) => explain::run(args, &codes.registry, output).await,
            Self::Pipe(args) => pipe::run(args, codes, output).await,
            Self::Completions(args) => {
                completions::run(args, output).await;
                Ok(())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::*;
    use crate::cli::Cli;

    /// The words of each example, up to where the shell takes over.
    fn examples(command: &clap::Command) -> Vec<Vec<String>> {
        let help = command.get_after_help().unwrap().to_string().replace("\\\n", "");
        let (_, rest) = help.split_once("Examples:\n").unwrap();
        let words = |line| shlex::split(line).unwrap().into_iter();
        let lines = rest.lines().take_while(|line| !line.is_empty());
        lines
            .map(|line| words(line).take_while(|word| word != "|" && word != ">").collect())
            .collect()
    }

    #[tokio::test]
    async fn every_command_has_examples_that_pass_its_checks() {
        let (top, codes) = (Cli::command(), Codes::default());
        let output = Output::file(tempfile::tempfile().unwrap().into());
        for command in top.get_subcommands().chain([&top]) {
            let (name, examples) = (command.get_name(), examples(command));
            assert!(examples.len() >= 3, "{name}");
            for words in examples {
                assert!(words[0] == "closecode" && words[..2].iter().any(|word| word == name));
                let cli = Cli::try_parse_from(&words).unwrap_or_else(|error| panic!("{error}"));
                let checked = match cli.command {
                    Command::Listen(args) => args.addresses().map(drop),
                    Command::Dial(args) => args.listener().map(drop),
                    Command::Pipe(args) => args.pipe(&codes, &output).map(drop),
                    Command::Explain(args) => explain::run(args, &codes.registry, &output).await,
                    Command::Demo(_) | Command::Completions(_) => Ok(()),
                };
                checked.unwrap_or_else(|failure| panic!("{words:?}: {failure}"));
            }
        }
    }
}
