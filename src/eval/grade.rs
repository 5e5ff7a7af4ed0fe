//! Reading the answers out of a record's replies, and marking them.

use super::Answered;
use crate::answer;

/// Sets `answer`, `correct` and `views_agree` from the responses alone.
pub(super) fn grade(record: &mut Answered) {
    for prediction in &mut record.predictions {
        let question = prediction.to_question();
        let answer = prediction.response.as_deref().and_then(|response| answer::parse(response, &question));
        let scored = !prediction.failed() && !prediction.gold.is_empty();
        prediction.correct = scored
            .then(|| answer.as_deref().is_some_and(|answer| answer::is_correct(answer, &prediction.gold)));
        prediction.answer = answer;
        prediction.views_agree = None;
        prediction.judged = false;
    }
    let agreements: Vec<_> = record
        .view_pairs()
        .map(|pair| {
            (pair.second.slot(), pair.answers().is_some_and(|(image, text)| answer::same(image, text)))
        })
        .collect();
    for (slot, agree) in agreements {
        let position = record.position(slot).expect("the pair is the record's own");
        record.predictions[position].views_agree = Some(agree);
    }
}
