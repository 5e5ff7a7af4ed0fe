//! The arguments that say where a command writes.

use std::path::PathBuf;

use anyhow::Result;
use clap::Arg;

use crate::output::refuse_existing;

/// A command says what it writes there with `#[command(mut_arg("out", out::file("...")))]`.
#[derive(clap::Args)]
pub struct Out {
    #[arg(id = "out", long, help_heading = None::<&str>)]
    pub path: PathBuf,
    /// Replace the results that are in --out
    #[arg(long, help_heading = None::<&str>)]
    pub overwrite: bool,
}

impl Out {
    pub fn refuse_existing(&self) -> Result<()> {
        refuse_existing(&self.path, self.overwrite)
    }
}

pub fn file(help: &'static str) -> impl FnOnce(Arg) -> Arg {
    move |out| out.value_name("F.jsonl").help(help)
}

pub fn folder(help: &'static str) -> impl FnOnce(Arg) -> Arg {
    move |out| out.value_name("DIR").help(help)
}
