//! The validation step of ConVBench's pipeline: a person accepts, edits or discards each record.
//!
//! The `ledger` holds the records and what was decided, and the `journal` keeps that on disk. A `session`
//! carries out the page's commands, which the `server` brings.

mod card;
mod decision;
mod journal;
mod ledger;
mod picture;
mod server;
mod session;
mod subject;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

pub use self::decision::Counts;
use self::journal::Journal;
use self::ledger::Ledger;
pub use self::server::Server;
use self::session::Session;
use crate::data::DataOptions;
use crate::output::refuse_existing;

/// Where a review keeps what it writes.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ReviewOptions {
    /// Where the accepted records go [default: reviewed/F.jsonl beside the data]
    #[arg(long, value_name = "F.jsonl")]
    pub out: Option<PathBuf>,
    /// Replace an existing export without asking
    #[arg(long)]
    pub overwrite: bool,
    /// Where the decisions are kept [default: F.jsonl.review]
    #[arg(long, value_name = "FILE")]
    pub decisions: Option<PathBuf>,
}

/// A file of records, ready to be served or exported.
pub struct Review {
    ledger: Ledger,
    overwrite: bool,
    pub decisions: PathBuf,
    pub out: PathBuf,
}

impl Review {
    pub fn open(data: &DataOptions, options: &ReviewOptions) -> Result<Self> {
        let ledger = Ledger::open(data)?;
        let file = &ledger.file;
        let decisions = options.decisions.clone().unwrap_or_else(|| file.with_added_extension("review"));
        // In a folder of its own, where it is not taken for a second part of the data's split.
        let beside = || file.with_file_name("reviewed").join(file.file_name().unwrap_or_default());
        let out = options.out.clone().unwrap_or_else(|| beside().with_extension("jsonl"));
        ensure!(!out.is_dir(), "--out {} is a folder; name a .jsonl file", out.display());
        for kept in [file, &decisions] {
            ensure!(
                !is_same_file(&out, kept),
                "the export would replace {}; choose another --out",
                kept.display()
            );
        }
        Ok(Self { ledger, overwrite: options.overwrite, decisions, out })
    }

    /// Writes the accepted records, and counts all.
    pub fn export(&mut self) -> Result<Counts> {
        refuse_existing(&self.out, self.overwrite)?;
        self.restore(journal::read(&self.decisions)?);
        self.ledger.export(&self.out)?;
        Ok(self.ledger.counts())
    }

    /// Starts the page's server on loopback. With no `port`, it takes its usual one, or else any.
    pub fn serve(mut self, port: Option<u16>) -> Result<(Server, Counts)> {
        let (journal, entries) = Journal::open(&self.decisions)?;
        self.restore(entries);
        let counts = self.ledger.counts();
        Ok((Server::start(Session::new(self, journal), port)?, counts))
    }

    fn restore(&mut self, entries: Vec<journal::Entry>) {
        self.ledger.restore(entries);
        self.warning().inspect(|warning| eprintln!("warning: {warning}"));
    }

    fn warning(&self) -> Option<String> {
        (self.ledger.stale > 0).then(|| {
            format!(
                "the decisions on {} of the records no longer apply: they or their images have changed, are \
                 missing or were left out. They stay in {}, and apply again if those come back.",
                self.ledger.stale,
                self.decisions.display()
            )
        })
    }
}

fn is_same_file(first: &Path, second: &Path) -> bool {
    let real = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    real(first) == real(second)
}
