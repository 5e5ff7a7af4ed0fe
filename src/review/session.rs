//! What the page asks for, and what it is told.

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::Review;
use super::card::{self, Card, Picture};
use super::decision::{Counts, Decision, Status, Wording};
use super::journal::{Entry, Event, Journal};
use super::subject::Subject;
use crate::data::{ImageSource, Record};
use crate::generate::propose::{self, Flaw};

/// A column of ids that was taken for the category must not flood the page.
const LISTED_CATEGORIES: usize = 200;

#[derive(Deserialize)]
pub struct Command {
    #[serde(flatten)]
    action: Action,
    /// The record on the page.
    at: Option<usize>,
    #[serde(default)]
    filter: Filter,
    /// The person has seen this command's [`Reply::Confirm`].
    #[serde(default)]
    confirmed: bool,
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
enum Action {
    Next,
    Previous,
    /// To the next record that wants attention.
    Onward,
    Decide {
        subject: Subject,
        decision: Decision,
    },
    Undo,
    Export,
}

#[derive(Default, Deserialize)]
struct Filter {
    category: Option<String>,
    status: Option<Status>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Reply {
    Screen(Box<Screen>),
    /// Nothing was done, for this reason, which the person may overrule.
    Confirm(String),
    Error(String),
}

#[derive(Serialize)]
pub struct Screen {
    file: String,
    out: String,
    warning: Option<String>,
    counts: Counts,
    categories: Vec<(String, Counts)>,
    can_undo: bool,
    /// `None` where the filter leaves nothing to review.
    card: Option<Card>,
    /// The images of the record that a decision leads to, for the browser to fetch ahead.
    upcoming: Vec<Picture>,
}

pub struct Session {
    review: Review,
    journal: Journal,
}

impl Session {
    pub fn new(review: Review, journal: Journal) -> Self {
        Self { review, journal }
    }

    pub fn image(&self, key: &str, number: usize) -> Option<ImageSource> {
        let ledger = &self.review.ledger;
        ledger.original(ledger.index_of(key)?).ok()?.images.into_iter().nth(number)
    }

    pub fn run(&mut self, Command { action, at, filter, confirmed }: Command) -> Result<Reply> {
        let count = self.review.ledger.len();
        let at = at.filter(|&index| index < count);
        let is_shown = |&index: &usize| self.passes(index, filter.category.as_deref(), filter.status);
        let shown = match action {
            Action::Next => at.and_then(|at| (at + 1..count).find(is_shown)).or(at),
            Action::Previous => (0..at.unwrap_or(count)).rfind(is_shown).or(at),
            Action::Onward => self.onward(at, &filter),
            Action::Decide { subject, decision } => {
                let index = self.review.ledger.find(&subject)?;
                let original = self.review.ledger.original(index)?;
                let (decision, doubt) = self.vet(index, &original, decision)?;
                if let Some(doubt) = doubt.filter(|_| !confirmed) {
                    return Ok(Reply::Confirm(doubt));
                }
                let entry = Entry { id: original.id, subject, decision };
                self.journal.append(&Event::Decide(entry.clone()))?;
                self.review.ledger.push(index, entry);
                self.onward(Some(index), &filter)
            }
            Action::Undo => {
                let subject = self.review.ledger.latest().context("there is nothing to undo")?;
                self.journal.append(&Event::Undo(subject.clone()))?;
                self.review.ledger.pop()
            }
            Action::Export => {
                let Review { ledger, out, overwrite, .. } = &self.review;
                if out.exists() && !(*overwrite || confirmed) {
                    return Ok(Reply::Confirm(format!("{} already exists.", out.display())));
                }
                ledger.export(out)?;
                at
            }
        };
        Ok(Reply::Screen(Box::new(self.screen(shown, &filter)?)))
    }

    /// The decision as it is to be kept, and what speaks against it. Fails for one that cannot stand.
    fn vet(&self, index: usize, original: &Record, decision: Decision) -> Result<(Decision, Option<String>)> {
        let record = match &decision {
            Decision::Discard => return Ok((decision, None)),
            Decision::Accept => self.review.ledger.current(index)?,
            Decision::Edit(wording) => wording.apply(original.clone())?,
        };
        let readable = || {
            record.images.iter().try_for_each(|image| image.dimensions().map(drop))?;
            record.text_view()
        };
        readable().context("a record that cannot be shown can only be discarded")?;

        // A person may know better than the boxes. A fault that the card already shows is raised again
        // only where it would make the record unusable.
        let doubt = match (propose::fault(&record)?, decision) {
            (Some(fault), Decision::Edit(_)) if fault.flaw == Flaw::Malformed => bail!("{fault}"),
            (Some(fault), Decision::Accept) if fault.flaw != Flaw::Malformed => None,
            (fault, _) => fault.map(|fault| fault.to_string()),
        };
        let wording = Wording::of(&record);
        Ok((if wording == Wording::of(original) { Decision::Accept } else { Decision::Edit(wording) }, doubt))
    }

    fn passes(&self, index: usize, category: Option<&str>, status: Option<Status>) -> bool {
        let ledger = &self.review.ledger;
        status.is_none_or(|status| ledger.status(index) == status)
            && category.is_none_or(|category| ledger.category(index) == category)
    }

    /// The next record after `at` with the filter's status, or else pending, going round at the end.
    fn onward(&self, at: Option<usize>, filter: &Filter) -> Option<usize> {
        let (start, status) = (at.map_or(0, |at| at + 1), filter.status.unwrap_or(Status::Pending));
        let mut round = (start..self.review.ledger.len()).chain(0..start);
        round.find(|&index| self.passes(index, filter.category.as_deref(), Some(status)))
    }

    fn screen(&self, shown: Option<usize>, filter: &Filter) -> Result<Screen> {
        let ledger = &self.review.ledger;
        let pictures = |index| {
            let record = ledger.original(index)?;
            card::pictures(&ledger.subject(index, &record), &record)
        };
        let categories = ledger.counts_by_category().into_iter().take(LISTED_CATEGORIES);
        Ok(Screen {
            file: ledger.file.display().to_string(),
            out: self.review.out.display().to_string(),
            warning: self.review.warning(),
            counts: ledger.counts(),
            categories: categories.map(|(name, counts)| (name.to_owned(), counts)).collect(),
            can_undo: ledger.latest().is_some(),
            card: shown.map(|index| Card::new(ledger, index)).transpose()?,
            upcoming: self.onward(shown, filter).and_then(|index| pictures(index).ok()).unwrap_or_default(),
        })
    }
}
