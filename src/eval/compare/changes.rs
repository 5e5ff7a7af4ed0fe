//! What was fixed, and what broke.

use serde::{Serialize, Serializer};

use crate::eval::{Answered, Case, CaseKind, Sample, Verdict};

/// Of each direction, over all conditions of a comparison.
const KEPT_CHANGES: usize = 300;
const MIN_KEPT_PER_CONDITION: usize = 20;

/// One case as two runs answered it.
#[derive(Clone, Debug)]
pub struct Change {
    pub before: Case,
    pub after: Case,
}

#[derive(Clone, Debug, Serialize)]
pub struct Changes {
    /// Was a contradiction, wrong or unparsed; is right or, without labels, consistent.
    #[serde(serialize_with = "total")]
    pub fixed: Sample<Change>,
    /// The other way round.
    #[serde(serialize_with = "total")]
    pub broke: Sample<Change>,
}

fn total<S: Serializer>(sample: &Sample<Change>, output: S) -> Result<S::Ok, S::Error> {
    sample.total().serialize(output)
}

impl Changes {
    pub(super) fn new(compared_conditions: usize) -> Self {
        let capacity = (KEPT_CHANGES / compared_conditions.max(1)).max(MIN_KEPT_PER_CONDITION);
        Self { fixed: Sample::new(capacity), broke: Sample::new(capacity) }
    }

    /// Adds a record, of which both runs have the same replies.
    pub(super) fn add(&mut self, before: &Answered, after: &Answered) {
        for (before, after) in before.findings().into_iter().zip(after.findings()) {
            let rank = before.rank();
            let sample = match (before.verdict, after.verdict) {
                // The runs' data may disagree on which questions are pairs.
                _ if rank != after.rank() => continue,
                (before, after) if before.is_bad() && after.is_good() => &mut self.fixed,
                (before, after) if before.is_good() && after.is_bad() => &mut self.broke,
                _ => continue,
            };
            sample.offer(rank, || Change { before: before.to_case(), after: after.to_case() });
        }
    }

    /// A contradiction that went away, between two questions if there is one.
    pub fn resolved_contradiction(&self) -> Option<&Change> {
        let resolved = self.fixed.iter().filter(|change| change.before.verdict == Verdict::Contradiction);
        resolved.min_by_key(|change| change.before.kind != CaseKind::Questions)
    }
}
