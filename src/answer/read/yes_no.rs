//! Yes or no, said outright or by restating the question.

use super::is_refusal;
use super::mention::{Mention, leads, settle};
use crate::answer::kind::Asked;
use crate::answer::matching::truth;
use crate::answer::token::{Token, sentences, word_at};
use crate::answer::words;

pub fn name(said: bool) -> String {
    if said { "yes" } else { "no" }.to_owned()
}

pub fn read(reply: &[Token], asked: &Asked) -> Option<bool> {
    let mentions: Vec<_> = (0..reply.len()).filter_map(|index| outright(reply, index)).collect();
    if mentions.is_empty() {
        let mut restated = sentences(reply).filter_map(|sentence| restated(sentence, asked.clause));
        let first = restated.next().filter(|_| !is_refusal(reply))?;
        return restated.all(|other| other == first).then_some(first);
    }
    let chosen = settle(reply, &mentions, bool::eq)?;
    (!chosen.is_denied(reply) && (leads(reply, chosen) || !is_refusal(reply))).then_some(chosen.value)
}

/// A yes or no that is a verdict: not the "no" of "no dogs", nor the "true" of "is it true that".
fn outright(reply: &[Token], index: usize) -> Option<Mention<bool>> {
    let value = truth(&reply[index..=index])?;
    let is_verdict = |next: &Token| {
        next.is_punctuation()
            || truth(std::slice::from_ref(next)).is_some()
            || matches!(next.word(), "or" | "and" | "because" | "not")
            || index == 0 && (words::is_pronoun(next.word()) || words::is_article(next.word()))
    };
    (reply[index].word() == "yes" || reply.get(index + 1).is_none_or(is_verdict))
        .then_some(Mention { value, at: index..index + 1 })
}

/// "There is no dog" for "Is there a dog?". The sentence must say what the question says and no
/// more, but for a negation or one opposite word.
fn restated(sentence: &[Token], question: &[Token]) -> Option<bool> {
    let negations = |tokens: &[Token]| tokens.iter().filter(|token| words::is_negation(token.word())).count();
    let is_claim = |token: &&Token| token.is_content() && !words::is_negation(token.word());
    if words::is_auxiliary(word_at(sentence, 0)) || negations(question) > 0 || negations(sentence) > 1 {
        return None;
    }
    let is_affirmed = negations(sentence) == 0;
    let said: Vec<_> = sentence.iter().filter(is_claim).collect();
    if said.is_empty() {
        // "It is.", "There is not."
        let is_short_form = sentence.len() <= 3
            && words::is_pronoun(word_at(sentence, 0))
            && words::is_auxiliary(word_at(sentence, 1));
        return is_short_form.then_some(is_affirmed);
    }
    let wanted: Vec<_> = question.iter().filter(is_claim).collect();
    if said.len() != wanted.len() {
        return None;
    }
    let differences: Vec<_> =
        said.iter().zip(wanted).filter(|(said, wanted)| !said.matches(wanted)).collect();
    match differences[..] {
        [] => Some(is_affirmed),
        [(said, wanted)] if is_affirmed && words::are_opposites(said.word(), wanted.word()) => Some(false),
        _ => None,
    }
}
