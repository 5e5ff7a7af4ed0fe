//! `train --config F.toml`. The file's keys become flags, so each option has one definition, one
//! default and one check.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::builder::Resettable::Reset;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};
use toml::Value;

use crate::train::CONFIG_FILE;

const COMMAND: &str = "train";

/// `arguments`, with a flag for each key of the config file that they do not set themselves.
pub fn expand(cli: Command, mut arguments: Vec<OsString>) -> Result<Vec<OsString>> {
    // Required options may be in the file, so this first reading has to tolerate their absence.
    let Ok(matches) = cli.clone().ignore_errors(true).try_get_matches_from(&arguments) else {
        return Ok(arguments);
    };
    if let Some((given, command)) = matches.subcommand_matches(COMMAND).zip(cli.find_subcommand(COMMAND))
        && let Some(path) = file(given)
    {
        let flags = flags(&path, command, given).with_context(|| format!("in {}", path.display()))?;
        arguments.splice(2..2, flags.into_iter().map(OsString::from));
    }
    Ok(arguments)
}

/// The file that was named, or the saved one of a run that is resumed without naming its data.
fn file(given: &ArgMatches) -> Option<PathBuf> {
    let is_bare_resume = is_given(given, "resume") && !is_given(given, "data");
    let saved = given.get_one::<PathBuf>("out").filter(|_| is_bare_resume).map(|out| out.join(CONFIG_FILE));
    given.get_one::<PathBuf>("config").cloned().or(saved.filter(|saved| saved.exists()))
}

fn is_given(given: &ArgMatches, id: &str) -> bool {
    given.value_source(id) == Some(ValueSource::CommandLine)
}

/// Whether a flag sets `option`, or one that cannot go with it.
fn is_overridden(option: &Arg, command: &Command, given: &ArgMatches) -> bool {
    let excludes = |one: &Arg, other: &Arg| command.get_arg_conflicts_with(one).contains(&other);
    let mut flags = command.get_arguments().filter(|flag| is_given(given, flag.get_id().as_str()));
    flags.any(|flag| flag == option || excludes(flag, option) || excludes(option, flag))
}

fn flags(path: &Path, command: &Command, given: &ArgMatches) -> Result<Vec<String>> {
    let mut flags = Vec::new();
    for (key, value) in std::fs::read_to_string(path)?.parse::<toml::Table>()? {
        let name = key.replace('_', "-");
        let is_named = |option: &&Arg| option.get_long().unwrap_or(option.get_id().as_str()) == name;
        let Some(option) = command.get_arguments().find(is_named).filter(|_| name != "config") else {
            bail!("`{key}` is not an option; see `samesight {COMMAND} --help`");
        };
        if is_overridden(option, command, given) {
            continue;
        }
        let is_switch = !option.get_action().takes_values();
        for value in value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice) {
            let text = match value {
                Value::Boolean(is_on) if is_switch => {
                    flags.extend(is_on.then(|| format!("--{name}")));
                    continue;
                }
                _ if is_switch => bail!("`{key}` is {value}, but must be true or false"),
                Value::String(text) => text.clone(),
                Value::Integer(_) | Value::Float(_) => value.to_string(),
                _ => bail!("`{key}` is {value}, but must be a number or a string"),
            };
            let flag = if option.is_positional() { text } else { format!("--{name}={text}") };
            // Tried alone, so that a bad value is blamed on the file and not on a flag nobody typed.
            let unbound = option.clone().conflicts_with(Reset).requires(Reset).required_unless_present(Reset);
            let alone = Command::new(COMMAND).arg(unbound);
            if let Err(error) = alone.try_get_matches_from([COMMAND, &flag]) {
                bail!(
                    "`{key}`: {}",
                    error.to_string().trim_start_matches("error: ").split("\n\n").next().unwrap_or_default()
                );
            }
            flags.push(flag);
        }
    }
    Ok(flags)
}
