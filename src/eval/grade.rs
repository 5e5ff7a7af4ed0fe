//! Reading the answers out of a record's replies, and marking them.

use anyhow::Result;

use super::{Answered, Prediction};
use crate::answer::judge::{Case, Judge};
use crate::answer::{self, official};
use crate::data::View;

/// Sets every field that follows from the responses.
pub(super) fn grade(record: &mut Answered) {
    record.predictions.iter_mut().for_each(grade_reply);
    for position in 0..record.predictions.len() {
        let text = &record.predictions[position];
        let agree = image_reply(record, text).map(|image| {
            image.answer.as_ref().zip(text.answer.as_ref()).is_some_and(|(a, b)| answer::same(a, b))
        });
        record.predictions[position].views_agree = agree;
    }
}

fn grade_reply(reply: &mut Prediction) {
    let (question, response) = (reply.to_question(), reply.response.as_deref());
    let answer = response.and_then(|response| answer::parse(response, &question));
    let scored = response.filter(|_| !reply.gold.is_empty());
    reply.correct =
        scored.map(|_| answer.as_ref().is_some_and(|answer| answer::is_correct(answer, &reply.gold)));
    let scores = reply.benchmark.as_deref().zip(response);
    let scores =
        scores.into_iter().flat_map(|(benchmark, response)| official::scores(benchmark, &question, response));
    reply.official = scores.map(|(name, score)| (name.to_owned(), score)).collect();
    (reply.answer, reply.judged, reply.judge_failed) = (answer, false, false);
}

/// For a reply about the text, the reply to the same question about the image.
fn image_reply<'a>(record: &'a Answered, text: &Prediction) -> Option<&'a Prediction> {
    record.reply((View::Image, text.question_index)).filter(|_| text.view == View::Text && !text.failed())
}

/// A mismatch that the judge may overrule.
#[derive(Clone, Copy)]
enum Mismatch {
    Label,
    Views,
}

/// The answers that a graded reply's answer failed to match.
fn mismatches<'a>(record: &'a Answered, reply: &'a Prediction) -> impl Iterator<Item = (Mismatch, &'a str)> {
    let labels = reply.gold.iter().filter(|_| reply.correct == Some(false));
    let image = image_reply(record, reply).filter(|_| reply.views_agree == Some(false));
    let image_answer = image.and_then(|image| Some((Mismatch::Views, image.answer.as_deref()?)));
    labels.map(|gold| (Mismatch::Label, gold.as_str())).chain(image_answer)
}

/// Puts the mismatches of graded records to the judge. Unparsed replies stay unparsed.
pub(super) fn appeal(records: &mut [Answered], judge: &mut Judge) -> Result<()> {
    let (mut appeals, mut places) = (Vec::new(), Vec::new());
    for (index, record) in records.iter().enumerate() {
        for (position, reply) in record.predictions.iter().enumerate() {
            let Some(answer) = &reply.answer else { continue };
            for (mismatch, other) in mismatches(record, reply) {
                appeals.push((reply.to_question(), answer, other));
                places.push((index, position, mismatch));
            }
        }
    }
    let cases: Vec<_> =
        appeals.iter().map(|(question, first, second)| Case { question, first, second }).collect();
    for ((index, position, mismatch), verdict) in places.into_iter().zip(judge.settle(&cases)?) {
        let reply = &mut records[index].predictions[position];
        match (verdict, mismatch) {
            (Some(true), Mismatch::Label) => (reply.correct, reply.judged) = (Some(true), true),
            (Some(true), Mismatch::Views) => (reply.views_agree, reply.judged) = (Some(true), true),
            (Some(false), _) => {}
            (None, _) => reply.judge_failed = true,
        }
    }
    Ok(())
}
