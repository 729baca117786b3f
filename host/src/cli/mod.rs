//! The command line.

mod arguments;
mod broker;
mod client;
mod deploy;
mod dev;
mod input;
mod inspect;
mod modules;
mod operate;
mod output;
mod project;
mod run;
mod serve;
mod topics;

use clap::{CommandFactory, Parser};

use crate::sandbox::codegen;

/// Runs WebAssembly transforms over Kafka topics, exactly once.
#[derive(Parser)]
#[command(name = "ichido", version)]
enum Command {
    /// Run a host
    Serve(serve::Args),
    /// Run a host and a one-node Apache Kafka on loopback
    Dev(dev::Args),
    /// Run only the Kafka broker of `dev`
    Kafka(broker::Args),
    /// Start a transform project
    New(project::NewArgs),
    /// Build the project in this folder
    Build,
    /// Run a module with no broker
    Run(Box<run::Args>),
    /// Upload a module and run it as a transform
    Deploy(Box<deploy::Args>),
    #[command(flatten)]
    Inspect(inspect::Command),
    #[command(flatten)]
    Operate(operate::Command),
    /// Manage module versions
    Module(modules::Args),
    #[command(flatten)]
    Topics(topics::Command),
    /// Print the OpenAPI document
    Openapi,
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
}

fn execute(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Serve(args) => serve::run(args),
        Command::Dev(args) => dev::run(args),
        Command::Kafka(args) => broker::run(args),
        Command::New(args) => project::create(&args),
        Command::Build => {
            project::Project::load()?.build().and_then(|wasm| output::line(format!("Built {}", wasm.display())))
        }
        Command::Run(args) => run::run(*args),
        Command::Deploy(args) => deploy::run(&args),
        Command::Inspect(command) => inspect::run(command),
        Command::Operate(command) => operate::run(command),
        Command::Module(args) => modules::run(args),
        Command::Topics(command) => topics::run(command),
        Command::Openapi => output::line(format!("{:#}", crate::api::document())),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "ichido", &mut script);
            output::line(String::from_utf8_lossy(&script))
        }
    }
}

/// Returns the exit status.
pub fn main() -> i32 {
    // Not a subcommand, which shell completions would offer.
    if std::env::args_os().skip(1).eq([codegen::CHILD_ARGUMENT]) {
        return codegen::child_main();
    }
    match execute(Command::parse()) {
        Ok(()) => 0,
        Err(error) if error.is::<output::ReaderGone>() => 0,
        Err(error) => {
            output::report(&error);
            1
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_flags_are_consistent() {
        <super::Command as clap::CommandFactory>::command().debug_assert();
    }
}
