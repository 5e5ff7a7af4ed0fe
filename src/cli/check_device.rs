//! `samesight check-device`

use std::io::{self, Write};

use anyhow::{Result, ensure};
use samesight_model::{conformance, device_name};

use crate::local::Device;

#[derive(clap::Args)]
pub struct Args {
    /// The device to check
    #[arg(long, value_enum, default_value_t)]
    device: Device,
}

pub fn run(args: Args) -> Result<()> {
    let (device, mut stdout) = (args.device.open()?, io::stdout());
    let (name, found) = (device_name(&device)?, conformance::check(&device)?);
    writeln!(stdout, "{:<44} {:>8} {:>8}", format!("On the {name}"), "error", "allowed")?;
    for (op, agreement) in &found {
        let verdict = if agreement.holds() { "" } else { "  WRONG" };
        writeln!(stdout, "{op:<44} {:>8.1e} {:>8.1e}{verdict}", agreement.error, agreement.tolerance)?;
    }
    let wrong = found.values().filter(|agreement| !agreement.holds()).count();
    ensure!(wrong == 0, "{wrong} of {} operations give wrong results on the {name}", found.len());
    Ok(writeln!(stdout, "All {} operations agree with their definitions on the CPU.", found.len())?)
}
