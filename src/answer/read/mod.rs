//! From the words of a reply to its answer: finds the part that answers, then reads it as the
//! kind of answer that was asked for.

mod mention;
mod number;
mod open;
mod options;
mod yes_no;

use super::kind::{Asked, Kind};
use super::markup::without_latex;
use super::matching::{same, same_phrase, truth};
use super::token::{Piece, Token, tokenize, trim, word_at};
use super::words;

/// The answer that all of `readings` give, if they give one and the same.
pub fn unanimous(mut readings: impl Iterator<Item = Option<String>>) -> Option<String> {
    let first = readings.next()??;
    readings.all(|other| other.is_some_and(|other| same(&first, &other))).then_some(first)
}

pub fn answer(text: &str, asked: &Asked) -> Option<String> {
    let text = without_latex(text);
    let tokens = without_questions(tokenize(&text), asked);
    let reply = after_retraction(&tokens);
    let announced = announcements(reply);
    if announced.is_empty() {
        return as_asked(conclusion(reply), asked).or_else(|| as_asked(reply, asked));
    }
    unanimous(announced.into_iter().map(|part| as_asked(part, asked)))
}

/// Whether `text` is an answer of the kind asked for, with no other words around it.
pub fn is_bare(text: &str, asked: &Asked) -> bool {
    const LONGEST_OPEN_ANSWER: usize = 8;
    let Some(answer) = answer(text, asked) else { return false };
    let text = without_latex(text);
    let tokens = tokenize(&text);
    let reply = trim(&tokens);
    match asked.kind {
        Kind::Choice(_) => {
            let (choice, _) = super::matching::spelling(&answer);
            let is_letter = word_at(reply, 0).len() == 1;
            same(&text, choice)
                || is_letter && (reply.len() == 1 || same_phrase(&reply[1..], &tokenize(choice)))
        }
        Kind::YesNo => truth(reply).is_some(),
        Kind::Count | Kind::Number => matches!(reply, [only] if only.number().is_some()),
        Kind::Either(_) => same(&text, &answer),
        Kind::Open => {
            let is_list = reply.iter().filter(|token| token.is_mark(",;/|")).count() > 1;
            reply.len() <= LONGEST_OPEN_ANSWER
                && !is_list
                && !open::is_statement(reply)
                && same(&text, &answer)
        }
    }
}

fn as_asked(reply: &[Token], asked: &Asked) -> Option<String> {
    let is_bracketed = reply.first().is_some_and(|first| first.is_mark("["));
    let reply = trim(reply);
    let number = || number::read(reply, asked).map(|number| number.to_string());
    match &asked.kind {
        Kind::Choice(choices) => options::choice(reply, choices, asked),
        Kind::YesNo => yes_no::read(reply, asked).map(yes_no::name),
        Kind::Either(alternatives) => options::alternative(reply, alternatives, asked),
        Kind::Count => number(),
        Kind::Number if is_bracketed || is_code(reply) || is_date(reply) => open::read(reply, asked),
        Kind::Number if reply.iter().any(|token| token.number().is_some()) => number(),
        Kind::Number | Kind::Open => open::read(reply, asked),
    }
}

/// An answer such as the phone number `555-0123` or the season `2019-20`, which is no one quantity.
fn is_code(reply: &[Token]) -> bool {
    reply.len() > 1
        && reply.iter().any(|token| token.is_mark("-–"))
        && !super::token::written(reply).contains(' ')
}

/// "February 2021", which says more than its number does.
fn is_date(reply: &[Token]) -> bool {
    const MONTHS: [&str; 12] = [
        "january",
        "february",
        "march",
        "april",
        "may",
        "june",
        "july",
        "august",
        "september",
        "october",
        "november",
        "december",
    ];
    !open::is_statement(reply) && reply.len() <= 4 && reply.iter().any(|token| MONTHS.contains(&token.word()))
}

/// Models often repeat the question, or go on to ask another. Neither is an answer.
fn without_questions<'a>(tokens: Vec<Token<'a>>, asked: &Asked) -> Vec<Token<'a>> {
    let is_question = |sentence: &[Token]| sentence.last().is_some_and(|end| end.piece == Piece::Stop('?'));
    if matches!(asked.kind, Kind::Choice(choices) if choices.iter().any(|choice| choice.contains('?'))) {
        return tokens;
    }
    tokens
        .split_inclusive(Token::is_stop)
        .filter(|sentence| !is_question(sentence))
        .flatten()
        .cloned()
        .collect()
}

/// What follows the last "Wait," or "final answer", which withdraw what came before.
fn after_retraction<'t, 'a>(reply: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let is_set_off = |index: usize| reply.get(index).is_some_and(Token::is_punctuation);
    let retracts = |index: usize| match reply[index].word() {
        "wait" | "actually" | "sorry" | "correction" => is_set_off(index - 1) && is_set_off(index + 1),
        word => word == "final" && word_at(reply, index + 1) == "answer",
    };
    (1..reply.len()).rfind(|&index| retracts(index)).map_or(reply, |index| &reply[index + 1..])
}

/// What follows each "answer is" or "Answer:", up to the next.
fn announcements<'t, 'a>(reply: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let announcement = |index: usize| {
        let next = reply.get(index + 1)?;
        let length = match (reply[index].word(), next.word(), word_at(reply, index + 2)) {
            ("answer", "would" | "must" | "should", "be") => 3,
            ("answer", "is", _) => 2,
            ("option" | "choice", "is", _)
                if matches!(word_at(reply, index.wrapping_sub(1)), "correct" | "best" | "right") =>
            {
                2
            }
            ("answer", ..) if next.is_mark(":") || next.piece == Piece::Stop('\n') => 2,
            _ => return None,
        };
        Some(index..index + length)
    };
    let found: Vec<_> = (0..reply.len()).filter_map(announcement).collect();
    let ends = found.iter().skip(1).map(|next| next.start).chain([reply.len()]);
    let parts = found.iter().zip(ends).filter_map(|(marker, end)| reply.get(marker.end..end));
    parts.filter(|part| part.iter().any(|token| !token.is_punctuation() && token.word() != "the")).collect()
}

/// The last sentence if it opens with "So" or "Therefore"; otherwise nothing.
fn conclusion<'t, 'a>(reply: &'t [Token<'a>]) -> &'t [Token<'a>] {
    match super::token::sentences(reply).last() {
        Some([first, rest @ ..]) if matches!(first.word(), "so" | "therefore" | "thus" | "hence") => rest,
        _ => &[],
    }
}

/// "I cannot tell", "It is unclear", "I don't know".
fn is_refusal(reply: &[Token]) -> bool {
    (0..reply.len()).any(|index| {
        let is_knowing = |word| {
            matches!(
                word,
                "tell"
                    | "determine"
                    | "determined"
                    | "know"
                    | "sure"
                    | "say"
                    | "answer"
                    | "possible"
                    | "enough"
            )
        };
        let word = reply[index].word();
        matches!(word, "unable" | "unclear" | "unsure" | "impossible" | "sorry" | "unanswerable")
            && reply.len() > 1
            || words::is_negation(word) && (1..=2).any(|ahead| is_knowing(word_at(reply, index + ahead)))
    })
}
