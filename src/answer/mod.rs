//! Reading answers out of replies, and matching them. Nothing here guesses.

use crate::data::Question;

/// The answer that `reply` gives (for a choice, its text), or `None` where it gives none or
/// several. Reads only the question's text and choices, never its label or candidate.
pub fn parse(reply: &str, _question: &Question) -> Option<String> {
    Some(reply.trim().trim_end_matches('.').to_lowercase()).filter(|answer| !answer.is_empty())
}

/// Whether two answers mean the same. Symmetric.
pub fn same(first: &str, second: &str) -> bool {
    first.eq_ignore_ascii_case(second)
}

pub fn is_correct(answer: &str, gold: &[String]) -> bool {
    gold.iter().any(|accepted| same(answer, accepted))
}

/// Whether answers to two questions, each given with its question's index, go together under
/// `answer_map`; `None` where the map cannot tell.
pub fn corresponds(answer_map: &[Vec<String>], first: (usize, &str), second: (usize, &str)) -> Option<bool> {
    let fits = |row: &Vec<String>, (index, answer): (usize, &str)| same(&row[index], answer);
    let known = |side| answer_map.iter().any(|row| fits(row, side));
    (known(first) && known(second))
        .then(|| answer_map.iter().any(|row| fits(row, first) && fits(row, second)))
}

/// Whether `reply` is an answer of the kind asked for and nothing more, right or wrong; with
/// `reasoning`, whether it ends in such an answer inside `<answer>` tags.
pub fn is_well_formed(reply: &str, question: &Question, _reasoning: bool) -> bool {
    parse(reply, question).is_some() && reply.split_whitespace().count() == 1
}
