//! The arguments that name a model, for commands that also work without one.

use clap::{ArgMatches, Args, Command, Error, FromArgMatches};

use super::model::ModelArgs;

/// Stands in for `Option<ModelArgs>`, which clap cannot flatten because it flattens more itself.
pub struct OptionalModel(pub Option<ModelArgs>);

impl Args for OptionalModel {
    fn augment_args(command: Command) -> Command {
        let others: Vec<_> = command.get_arguments().map(|arg| arg.get_id().clone()).collect();
        ModelArgs::augment_args(command).mut_args(|arg| match arg.get_id() {
            id if id == "model" => arg.required(false),
            id if others.contains(id) => arg,
            _ => arg.requires("model"),
        })
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for OptionalModel {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        Ok(Self(matches.contains_id("model").then(|| ModelArgs::from_arg_matches(matches)).transpose()?))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
