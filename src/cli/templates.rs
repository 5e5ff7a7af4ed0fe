//! `samesight data templates`

use std::io::{Write, stdout};

use anyhow::Result;

use super::out::{self, Out};
use crate::generate::propose::write_templates;

#[derive(clap::Args)]
#[command(mut_arg("out", out::folder("The folder for the templates")))]
pub struct Args {
    #[command(flatten)]
    out: Out,
}

pub fn run(Args { out }: Args) -> Result<()> {
    out.refuse_existing()?;
    let (names, folder) = (write_templates(&out.path)?.join(", "), out.path.display());
    Ok(writeln!(stdout(), "Wrote {names}.\nEdit them, and pass --templates {folder}")?)
}
