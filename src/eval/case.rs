//! A record's replies, and the pairs that they form.

use serde::Serialize;

use super::Prediction;
use crate::answer;
use crate::data::{ImageSource, Relation, View};

/// All the replies about one record.
#[derive(Clone, Debug)]
pub struct Answered {
    /// What the image view showed.
    pub images: Vec<ImageSource>,
    /// Sorted by view, then by question. Failed calls are among them.
    pub predictions: Vec<Prediction>,
}

/// Two replies that should go together.
#[derive(Clone, Copy, Debug)]
pub struct Pair<'a> {
    pub first: &'a Prediction,
    pub second: &'a Prediction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CaseKind {
    /// Two equivalent questions about one view.
    Questions,
    /// One question about the image and about the text.
    Views,
    /// A reply that is in no pair.
    Single,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Contradiction,
    /// No contradiction, but not all right.
    Wrong,
    Unparsed,
    Right,
    /// The answers go together, and there is no label.
    Consistent,
    /// Neither labels nor an answer map can tell.
    Unknown,
}

impl Verdict {
    pub fn is_good(self) -> bool {
        matches!(self, Self::Right | Self::Consistent)
    }

    pub fn is_bad(self) -> bool {
        matches!(self, Self::Contradiction | Self::Wrong | Self::Unparsed)
    }
}

/// A pair, or a lone reply, with what is needed to show it.
#[derive(Clone, Debug)]
pub struct Case {
    pub kind: CaseKind,
    pub verdict: Verdict,
    pub images: Vec<ImageSource>,
    /// The start of the text view, if one of the replies is about it.
    pub text_excerpt: Option<String>,
    pub replies: Vec<Prediction>,
}

/// A [`Case`] that borrows its replies; most are counted and never shown.
#[derive(Clone, Copy)]
pub(super) struct Finding<'a> {
    pub kind: CaseKind,
    pub verdict: Verdict,
    first: &'a Prediction,
    second: Option<&'a Prediction>,
    record: &'a Answered,
}

impl Finding<'_> {
    fn replies(&self) -> impl Iterator<Item = &Prediction> {
        [self.first].into_iter().chain(self.second)
    }

    /// The same number for the same case in every run, and unrelated to the order of the data.
    pub fn rank(&self) -> u64 {
        let slots = self.replies().flat_map(|reply| [reply.view as u64, reply.question_index as u64]);
        crate::seed::derive(0, &self.first.id, &slots.collect::<Vec<_>>())
    }

    pub fn to_case(self) -> Case {
        let shows_text = self.replies().any(|reply| reply.view == View::Text);
        let excerpt = self.record.predictions.iter().find_map(|reply| reply.text_excerpt.as_ref());
        Case {
            kind: self.kind,
            verdict: self.verdict,
            images: self.record.images.clone(),
            text_excerpt: excerpt.filter(|_| shows_text).cloned(),
            replies: self.replies().cloned().collect(),
        }
    }
}

impl Answered {
    /// The calls that did not fail.
    pub fn replies(&self) -> impl Iterator<Item = &Prediction> + Clone {
        self.predictions.iter().filter(|prediction| !prediction.failed())
    }

    /// Every two equivalent questions, within each view.
    pub fn pairs(&self) -> impl Iterator<Item = Pair<'_>> {
        let equivalent = |reply: &Prediction| reply.relation == Relation::Equivalent && !reply.failed();
        self.predictions.iter().enumerate().filter(move |(_, first)| equivalent(first)).flat_map(
            move |(index, first)| {
                let later = self.predictions[index + 1..].iter().take_while(|next| next.view == first.view);
                later.filter(move |second| equivalent(second)).map(move |second| Pair { first, second })
            },
        )
    }

    /// Each question's reply about the image (first) and about the text (second).
    pub fn view_pairs(&self) -> impl Iterator<Item = Pair<'_>> {
        self.replies()
            .filter(|reply| reply.view == View::Image)
            .filter_map(|first| Some(Pair { first, second: self.reply((View::Text, first.question_index))? }))
    }

    pub(super) fn position(&self, slot: (View, usize)) -> Option<usize> {
        self.predictions.binary_search_by_key(&slot, Prediction::slot).ok()
    }

    pub(super) fn reply(&self, slot: (View, usize)) -> Option<&Prediction> {
        Some(&self.predictions[self.position(slot)?]).filter(|prediction| !prediction.failed())
    }

    /// The pairs of both kinds or, where the record has none, its replies one by one.
    pub(super) fn findings(&self) -> Vec<Finding<'_>> {
        let finding = |kind, verdict, first, second| Finding { kind, verdict, first, second, record: self };
        let questions = self.pairs().map(|pair| (CaseKind::Questions, pair, pair.mapped()));
        let views = self.view_pairs().map(|pair| (CaseKind::Views, pair, pair.second.views_agree));
        let pairs: Vec<_> = questions
            .chain(views)
            .map(|(kind, pair, together)| {
                finding(kind, pair.verdict(together), pair.first, Some(pair.second))
            })
            .collect();
        if !pairs.is_empty() {
            return pairs;
        }
        self.replies().map(|reply| finding(CaseKind::Single, lone_verdict(reply), reply, None)).collect()
    }

    pub fn cases(&self) -> impl Iterator<Item = Case> {
        self.findings().into_iter().map(Finding::to_case)
    }
}

fn lone_verdict(reply: &Prediction) -> Verdict {
    match (&reply.answer, reply.correct) {
        (None, _) => Verdict::Unparsed,
        (_, Some(true)) => Verdict::Right,
        (_, Some(false)) => Verdict::Wrong,
        (_, None) => Verdict::Unknown,
    }
}

impl<'a> Pair<'a> {
    /// Both answers, unless either reply is unparsed.
    pub fn answers(self) -> Option<(&'a str, &'a str)> {
        self.first.answer.as_deref().zip(self.second.answer.as_deref())
    }

    /// Whether each is right, if both have a label.
    pub fn correct(self) -> Option<(bool, bool)> {
        self.first.correct.zip(self.second.correct)
    }

    /// Whether the answers to two questions go together under the answer map, if it can tell.
    pub fn mapped(self) -> Option<bool> {
        let (first, second) = self.answers()?;
        let (first, second) = ((self.first.question_index, first), (self.second.question_index, second));
        answer::corresponds(&self.second.answer_map, first, second)
    }

    /// `together` is what is known without labels; the labels decide where it is unknown.
    fn verdict(self, together: Option<bool>) -> Verdict {
        match (self.correct(), together) {
            _ if self.answers().is_none() => Verdict::Unparsed,
            (Some((true, true)), _) => Verdict::Right,
            (_, Some(false)) | (Some((true, false) | (false, true)), None) => Verdict::Contradiction,
            (Some(_), _) => Verdict::Wrong,
            (None, Some(true)) => Verdict::Consistent,
            (None, None) => Verdict::Unknown,
        }
    }
}
