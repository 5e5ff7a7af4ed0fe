//! `train --config F.toml`. The file's keys become flags, so each option has one definition, one
//! default and one check.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::builder::Resettable::Reset;
use clap::parser::ValueSource;
use clap::{ArgMatches, Command};
use toml::Value;

const COMMAND: &str = "train";

/// `arguments`, with a flag for each key of the config file that they do not set themselves.
pub fn expand(cli: Command, mut arguments: Vec<OsString>) -> Result<Vec<OsString>> {
    // Required options may be in the file, so this first reading has to tolerate their absence.
    let Ok(matches) = cli.clone().ignore_errors(true).try_get_matches_from(&arguments) else {
        return Ok(arguments);
    };
    if let Some((given, command)) = matches.subcommand_matches(COMMAND).zip(cli.find_subcommand(COMMAND))
        && let Some(path) = given.get_one::<PathBuf>("config")
    {
        let flags = flags(path, command, given).with_context(|| format!("in {}", path.display()))?;
        arguments.splice(2..2, flags.into_iter().map(OsString::from));
    }
    Ok(arguments)
}

fn flags(path: &Path, command: &Command, given: &ArgMatches) -> Result<Vec<String>> {
    let mut flags = Vec::new();
    for (key, value) in std::fs::read_to_string(path)?.parse::<toml::Table>()? {
        let name = key.replace('_', "-");
        let is_named = |option: &&clap::Arg| option.get_long().unwrap_or(option.get_id().as_str()) == name;
        let Some(option) = command.get_arguments().find(is_named).filter(|_| name != "config") else {
            bail!("`{key}` is not an option; see `samesight {COMMAND} --help`");
        };
        if given.value_source(option.get_id().as_str()) == Some(ValueSource::CommandLine) {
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
            let alone = Command::new(COMMAND).arg(option.clone().conflicts_with(Reset).requires(Reset));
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
