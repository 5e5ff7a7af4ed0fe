//! Reading answers out of replies, and matching them. Nothing here guesses.

mod alternatives;
pub mod judge;
mod kind;
mod markup;
mod matching;
mod numbers;
pub mod official;
mod quantity;
mod read;
#[cfg(test)]
mod tests;
mod token;
mod votes;
mod words;

use self::kind::{Asked, Kind};
pub use self::matching::same;
use self::token::{Token, tokenize};
pub use self::votes::Votes;
use crate::data::Question;

/// The answer that `reply` gives (for a choice, its text), or `None` where it gives none or
/// several. Reads only the question's text and choices, never its label or candidate.
///
/// Compare the result with [`same`], not `==`: a choice that differs from another only in case,
/// punctuation or notation comes back as `«its text»`, which matches that spelling alone.
pub fn parse(reply: &str, question: &Question) -> Option<String> {
    let reply = markup::after_thinking(reply)?;
    let tokens = tokenize(&question.question);
    let asked = Asked::new(&tokens, &question.choices);
    let marked =
        |text| Some(markup::boxed(text)).filter(|boxes| !boxes.is_empty()).unwrap_or_else(|| vec![text]);
    let mut parts: Vec<_> =
        markup::tagged(reply).into_iter().flat_map(|(content, _)| marked(content)).collect();
    if parts.is_empty() {
        // A tag that was opened and never closed holds an answer that may have been cut short.
        if reply.matches("<answer>").count() > reply.matches("</answer>").count() {
            return None;
        }
        parts = marked(reply);
    }
    let parts = parts.into_iter().map(|part| part.replace("<answer>", " ").replace("</answer>", " "));
    read::unanimous(parts.map(|part| read::answer(&part, &asked)))
}

pub fn is_correct(answer: &str, gold: &[String]) -> bool {
    gold.iter().any(|accepted| same(answer, accepted))
}

/// Whether answers to two questions, each given with its question's index, go together under
/// `answer_map`; `None` where the map cannot tell, as for an answer that it does not list.
pub fn corresponds(answer_map: &[Vec<String>], first: (usize, &str), second: (usize, &str)) -> Option<bool> {
    let fitting = |(index, answer): (usize, &str)| -> Vec<bool> {
        answer_map.iter().map(|row| row.get(index).is_some_and(|listed| same(listed, answer))).collect()
    };
    let (first, second) = (fitting(first), fitting(second));
    (first.contains(&true) && second.contains(&true))
        .then(|| first.iter().zip(&second).any(|(a, b)| *a && *b))
}

/// Whether `question` offers no alternatives: neither choices, nor yes and no, nor "A or B".
pub fn is_open(question: &Question) -> bool {
    let tokens = tokenize(&question.question);
    !matches!(Asked::new(&tokens, &question.choices).kind, Kind::Choice(_) | Kind::YesNo | Kind::Either(_))
}

/// Whether `question` states `answer`, other than as one of the alternatives that it offers.
pub fn is_given_away(answer: &str, question: &Question) -> bool {
    let (tokens, answer) = (tokenize(&question.question), tokenize(answer));
    let states = |run: &[Token]| run.iter().zip(&answer).all(|(own, part)| own.matches(part));
    is_open(question) && tokens.windows(answer.len().max(1)).any(states)
}

/// Whether `reply` is an answer of the kind asked for and nothing more, right or wrong; with
/// `reasoning`, whether it ends in such an answer inside `<answer>` tags.
pub fn is_well_formed(reply: &str, question: &Question, reasoning: bool) -> bool {
    let answer = match markup::after_thinking(reply).map(markup::tagged).as_deref() {
        Some([]) if !reasoning => reply,
        Some(&[(content, after)]) if reasoning && after.trim().is_empty() => content,
        _ => return false,
    };
    let tokens = tokenize(&question.question);
    parse(reply, question).is_some() && read::is_bare(answer, &Asked::new(&tokens, &question.choices))
}
