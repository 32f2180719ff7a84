//! The commands. Each has a module with its `Args` and a `run`.

mod demo;
mod dial;
mod explain;
mod listen;
mod pipe;

use crate::{failure::Failure, output::Output};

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
}

impl Command {
    pub(crate) async fn run(self, output: &Output) -> Result<(), Failure> {
        match self {
            Self::Demo(args) => demo::run(args, output).await,
            Self::Listen(args) => listen::run(args, output).await,
            Self::Dial(args) => dial::run(args, output).await,
            Self::Explain(args) => explain::run(args, output).await,
            Self::Pipe(args) => pipe::run(args, output).await,
        }
    }
}
