//! The one number that a reply gives.

use super::is_refusal;
use super::mention::{Mention, leads, settle};
use crate::answer::kind::{Asked, Kind};
use crate::answer::quantity::Quantity;
use crate::answer::token::{Token, word_at};
use crate::answer::words;

pub fn read(reply: &[Token], asked: &Asked) -> Option<Quantity> {
    // The working before the last equals sign is not the answer.
    let reply = reply.rsplit(|token| token.word() == "=").next()?;
    let mut mentions: Vec<_> = (0..reply.len()).filter_map(|index| mention(reply, index, asked)).collect();
    mentions.retain(|mention| !mention.is_denied(reply) && !is_detail(reply, mention.at.start));
    if mentions.windows(2).any(|pair| is_range(reply, &pair[0], &pair[1], asked)) {
        return None;
    }
    mentions.retain(|mention| !asked.is_echoed(reply, mention.at.start));
    let is_new =
        |mention: &Mention<Quantity>| !asked.has(&reply[mention.at.start]) || is_item(reply, mention);
    if mentions.iter().any(is_new) {
        mentions.retain(is_new);
    }
    let singled_out: Vec<_> = [is_total, counts_what_was_asked]
        .iter()
        .map(|test| {
            mentions.iter().filter(|mention| test(reply, mention, asked)).cloned().collect::<Vec<_>>()
        })
        .find(|found| !found.is_empty() && !mentions.iter().any(|mention| is_item(reply, mention)))
        .unwrap_or_default();
    let chosen =
        settle(reply, &mentions, Quantity::same).or_else(|| settle(reply, &singled_out, Quantity::same))?;
    let is_bound =
        matches!(chosen.word_before(reply), "than" | "least" | "most" | "over" | "under" | ">" | "<")
            || word_at(reply, chosen.at.end) == "+";
    (!is_bound && (leads(reply, chosen) || !is_refusal(reply))).then_some(chosen.value)
}

fn mention(reply: &[Token], index: usize, asked: &Asked) -> Option<Mention<Quantity>> {
    let (token, before) = (&reply[index], word_at(reply, index.wrapping_sub(1)));
    let counts = matches!(asked.kind, Kind::Count);
    let names_thing =
        || reply.iter().skip(index + 1).take(2).any(|next| next.is_content() && asked.has(next));
    let value = match token.word() {
        "none" if counts => Quantity::plain(0.0),
        "no" if counts && names_thing() => Quantity::plain(0.0),
        "any" if counts && names_thing() => {
            // The mention starts at the negation of "don't see any", which would otherwise deny it.
            let start = (index.saturating_sub(2)..index).find(|&at| words::is_negation(reply[at].word()))?;
            return Some(Mention { value: Quantity::plain(0.0), at: start..index + 1 });
        }
        "single" if counts && before == "a" => Quantity::plain(1.0),
        _ => token.number()?,
    };
    let is_pronoun = token.written().eq_ignore_ascii_case("one")
        && matches!(before, "the" | "this" | "that" | "each" | "which" | "no");
    (!is_pronoun).then_some(Mention { value, at: index..index + 1 })
}

/// "3 or 4", "3-4", "3 to 4": no one number, even if the question has one of the two.
fn is_range(reply: &[Token], low: &Mention<Quantity>, high: &Mention<Quantity>, asked: &Asked) -> bool {
    let is_link = |link: &Token| link.is_mark("-–/") || matches!(link.word(), "or" | "to" | "and");
    let is_quoted = asked.has(&reply[low.at.start]) && asked.has(&reply[high.at.start]) && low.at.start > 0;
    !is_quoted
        && reply
            .get(low.at.end..high.at.start)
            .is_some_and(|between| between.iter().all(is_link) && between.len() <= 1)
}

/// The 55 of "Spain (55)", or what numbers the lines of a list that follows an introduction.
fn is_detail(reply: &[Token], index: usize) -> bool {
    let written = |index: usize| reply.get(index).map_or("", Token::written);
    let follows_name = index > 2 && written(index - 1) == "(" && reply[index - 2].is_capitalised();
    let numbers_line = written(index.wrapping_sub(1)) == "\n"
        && written(index + 1) == "."
        && !word_at(reply, index + 2).is_empty();
    follows_name || numbers_line && reply[0].number().is_none()
}

/// A number with nothing but punctuation around it.
fn is_item(reply: &[Token], mention: &Mention<Quantity>) -> bool {
    let is_edge = |index: usize| reply.get(index).is_none_or(Token::is_punctuation);
    is_edge(mention.at.start.wrapping_sub(1)) && is_edge(mention.at.end)
}

/// "A total of 7", "7 dogs in total".
fn is_total(reply: &[Token], mention: &Mention<Quantity>, _: &Asked) -> bool {
    let mut after = reply[mention.at.end..].iter().take(3).take_while(|token| !token.is_punctuation());
    word_at(reply, mention.at.start.wrapping_sub(2)) == "total" || after.any(|token| token.word() == "total")
}

/// The 3 of "3 dogs and 2 cats", asked how many dogs there are.
fn counts_what_was_asked(reply: &[Token], mention: &Mention<Quantity>, asked: &Asked) -> bool {
    matches!(asked.kind, Kind::Count)
        && reply.get(mention.at.end).is_some_and(|noun| noun.is_content() && asked.has(noun))
}
