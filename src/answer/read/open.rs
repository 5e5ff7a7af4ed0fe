//! An answer in the reply's own words.

use super::is_refusal;
use crate::answer::kind::Asked;
use crate::answer::matching::{only_number, same_phrase};
use crate::answer::token::{Token, kept_range, sentences, without_article, written};
use crate::answer::words;

/// A phrase in lower case with single spaces, or a number in digits.
pub fn canonical(phrase: &[Token]) -> String {
    if let Some(number) = only_number(phrase) {
        return number.to_string();
    }
    let text = written(phrase).replace(['*', '`', '"', '“', '”'], "").to_lowercase();
    let unclosed = text.matches('(').count() > text.matches(')').count();
    text.split_whitespace().collect::<Vec<_>>().join(" ") + if unclosed { ")" } else { "" }
}

/// The first sentence, less what it repeats of the question. Later sentences may explain it, but
/// not offer other answers.
pub fn read(reply: &[Token], asked: &Asked) -> Option<String> {
    let mut sentences = sentences(reply);
    let first = sentences.next()?;
    let first =
        first.split(|token| matches!(token.word(), "because" | "since")).find(|part| !part.is_empty())?;
    let phrase = if is_statement(first) { novel_part(first, asked)? } else { without_figure(first, asked) };
    let answer = without_article(phrase);
    let is_rival =
        |sentence: &[Token]| !is_statement(sentence) && sentence.len() <= 4 && !same_phrase(sentence, answer);
    let hedges =
        answer.len() > 1 && answer.iter().any(|token| token.written() == "or" || token.written() == "Or");
    (!answer.is_empty() && !hedges && !is_refusal(first) && !sentences.any(is_rival))
        .then(|| canonical(answer))
}

/// Asked which is highest, "Spain (42)" and "Spain, with 42" name Spain.
fn without_figure<'t, 'a>(phrase: &'t [Token<'a>], asked: &Asked) -> &'t [Token<'a>] {
    let ends_in_figure = matches!(phrase, [.., link, last] if last.number().is_some() && (link.is_mark("(") || link.word() == "with"));
    if ends_in_figure && asked.direction().is_some() { without_aside(phrase) } else { phrase }
}

fn without_aside<'t, 'a>(phrase: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let opens_aside = |pair: &[Token]| {
        pair[0].is_mark("(")
            || pair[0].is_mark(",") && matches!(pair[1].word(), "with" | "at" | "which" | "as")
    };
    &phrase[..phrase.windows(2).position(opens_aside).unwrap_or(phrase.len())]
}

/// Whether there is a verb. One with a capital is part of a name or title.
pub fn is_statement(sentence: &[Token]) -> bool {
    let is_verb = |token: &Token| {
        let is_contracted = words::is_pronoun(token.word()) && token.word().contains('\'');
        let is_plain = words::is_auxiliary(token.word())
            || matches!(token.word(), "shows" | "appears" | "seems" | "says" | "reads" | "see");
        is_contracted || is_plain && !token.is_capitalised()
    };
    // Neither "trash can" nor "can of soup" is a statement.
    sentence.windows(2).any(|pair| is_verb(&pair[0]) && pair[1].word() != "of")
}

/// "Red" of "The car is red", and "Spain" of "Spain has the highest value".
fn novel_part<'t, 'a>(sentence: &'t [Token<'a>], asked: &Asked) -> Option<&'t [Token<'a>]> {
    let is_novel = |token: &Token| {
        let repeats_comparison =
            asked.direction().is_some() && words::direction(token.word()) == asked.direction();
        token.is_content()
            && !asked.has(token)
            && !repeats_comparison
            && !matches!(
                token.word(),
                "value" | "bar" | "says" | "reads" | "labeled" | "labelled" | "called" | "named"
            )
    };
    let is_verb = |token: &Token| words::is_auxiliary(token.word());
    if sentence.iter().any(|token| words::is_negation(token.word()) && !asked.has(token)) {
        return None;
    }
    // In "Spain has the highest value, at 42" the answer is the subject, and the rest is detail.
    let verb = sentence.iter().position(is_verb).unwrap_or(0);
    let (subject, predicate) = sentence.split_at(verb);
    let restates = predicate.iter().find(|token| token.is_content()).is_some_and(|token| !is_novel(token));
    let names_subject = restates
        && subject.iter().any(is_novel)
        && subject.iter().all(|token| !asked.has(token) || !token.is_content() || token.is_capitalised());
    let part = if names_subject { subject } else { sentence };

    let mut range = kept_range(part, is_novel);
    if range.is_empty() {
        return None;
    }
    // A name keeps the words that it shares with the question: "Red Sox", asked who wears red.
    let joins_name = |outer: usize, inner: usize| {
        part.get(outer).is_some_and(|token| token.is_capitalised() && token.is_content())
            && part[inner].is_capitalised()
    };
    while joins_name(range.start.wrapping_sub(1), range.start) {
        range.start -= 1;
    }
    while joins_name(range.end, range.end - 1) {
        range.end += 1;
    }
    Some(without_aside(&part[range]))
}
