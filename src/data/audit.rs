//! Finding every row that cannot be used, before any work starts.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::{Dataset, Record};
use crate::progress::Progress;

/// How many bad rows a message lists; `data check` lists them all.
const LISTED: usize = 20;

/// What is wrong with each bad row, by its index in the data set.
pub type BadRows = BTreeMap<usize, String>;

impl Dataset {
    /// Decodes every image, reads every text view and runs `check` on every record, in parallel.
    /// Fails with all bad rows at once or, if opened with `--skip-bad`, counts them and goes on.
    pub fn checked(&self, check: impl Fn(&Record) -> Result<()> + Sync) -> Result<Self> {
        self.without(&self.audit(check))
    }

    /// The rows that [`checked`](Self::checked) would refuse.
    pub fn audit(&self, check: impl Fn(&Record) -> Result<()> + Sync) -> BadRows {
        let decoded = Mutex::new(HashSet::new());
        let hasher = RandomState::new();
        self.bad_rows(Some(Progress::new("Checking", self.len())), |record| {
            for image in &record.images {
                let key = hasher.hash_one(image);
                if !decoded.lock().expect("no holder panics").contains(&key) {
                    image.load()?;
                    decoded.lock().expect("no holder panics").insert(key);
                }
            }
            record.text_view()?;
            check(record)
        })
    }

    /// The rows that are not records, fail `check` or repeat an earlier id.
    pub(super) fn bad_rows(
        &self,
        progress: Option<Progress>,
        check: impl Fn(&Record) -> Result<()> + Sync,
    ) -> BadRows {
        let progress = progress.map(Mutex::new);
        let bad = Mutex::new(BadRows::new());
        let hasher = RandomState::new();
        let id_hash = |index| {
            let record = self.get(index)?;
            check(&record).with_context(|| record.origin.to_string())?;
            anyhow::Ok(hasher.hash_one(&record.id))
        };
        // Only hashes are kept, so that a million ids take 16 MB whatever their length.
        let mut ids = vec![(0, 0); self.len()];
        ids.par_iter_mut().enumerate().for_each(|(index, id)| {
            id.1 = index;
            match id_hash(index) {
                Ok(hash) => id.0 = hash,
                Err(error) => drop(bad.lock().expect("no holder panics").insert(index, format!("{error:#}"))),
            }
            if let Some(progress) = &progress {
                progress.lock().expect("no holder panics").advance(1);
            }
        });
        let mut bad = bad.into_inner().expect("no holder panics");
        ids.retain(|(_, index)| !bad.contains_key(index));
        ids.par_sort_unstable();
        for same in ids.chunk_by(|a, b| a.0 == b.0) {
            bad.extend(
                same[1..].iter().filter_map(|&(_, index)| Some((index, self.repeat(same[0].1, index)?))),
            );
        }
        bad
    }

    /// The complaint about the record at `later`, if its id is that of the one at `first`.
    fn repeat(&self, first: usize, later: usize) -> Option<String> {
        let (first, later) = (self.get(first).ok()?, self.get(later).ok()?);
        (first.id == later.id).then(|| {
            format!(
                "{}: duplicate id `{}`, first in {}; give each its own",
                later.origin, later.id, first.origin
            )
        })
    }

    /// The other rows, under `--skip-bad`; otherwise an error that lists the bad ones.
    pub(super) fn without(&self, bad: &BadRows) -> Result<Self> {
        if bad.is_empty() {
            return Ok(self.clone());
        }
        let mut list: String = bad.values().take(LISTED).map(|problem| format!("\n  {problem}")).collect();
        if bad.len() > LISTED {
            list += &format!("\n  and {} more, which `samesight data check` lists", bad.len() - LISTED);
        }
        let count = format!("{} of {} rows", bad.len(), self.len());
        ensure!(bad.len() < self.len(), "no row can be used:{list}");
        ensure!(self.skip_bad, "{count} cannot be used; mend them or pass --skip-bad:{list}");
        eprintln!("Skipping {count} that cannot be used:{list}");
        Ok(self.select(&(0..self.len()).filter(|index| !bad.contains_key(index)).collect::<Vec<_>>()))
    }
}
