//! `rowproof agent`.

use std::io::IsTerminal;

use clap::Args;
use rowproof_connectors::agent;
use rowproof_model::Error;

use super::{Outcome, Status, signals};

#[derive(Args)]
pub struct AgentArguments {
    /// Refuse every repair, refresh and undo
    #[arg(long)]
    read_only: bool,
}

pub fn serve(arguments: &AgentArguments) -> Outcome {
    if std::io::stdin().is_terminal() {
        let help = "name it in --source-via or --target-via, as in 'ssh db1 rowproof agent', without -t";
        let error = Error::new("an agent speaks only to another rowproof, and not to a terminal");
        return Err(error.with_help(help).into());
    }
    let agent = agent::start(Box::new(std::io::stdin()), Box::new(std::io::stdout()), arguments.read_only)?;
    let stopper = agent.stopper();
    signals::on_signal(move || stopper.cancel())?;
    agent.wait()?;
    Ok(Status::Identical)
}
