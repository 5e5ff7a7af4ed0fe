//! Places where a reply names a possible answer, and when they add up to one answer.

use std::ops::Range;

use crate::answer::token::{Token, word_at};
use crate::answer::words;

#[derive(Clone)]
pub struct Mention<T> {
    pub value: T,
    pub at: Range<usize>,
}

impl<T> Mention<T> {
    /// The token before the mention, looking past words such as "the" and "probably".
    pub fn before<'t, 'a>(&self, reply: &'t [Token<'a>]) -> Option<&'t Token<'a>> {
        const MOST_PADDING: usize = 4;
        let earlier = &reply[..self.at.start];
        let padding = earlier
            .iter()
            .rev()
            .take(MOST_PADDING)
            .take_while(|token| words::is_padding(token.word()) || token.is_mark("(["));
        earlier[..earlier.len() - padding.count()].last()
    }

    pub fn word_before<'t>(&self, reply: &'t [Token]) -> &'t str {
        self.before(reply).map_or("", Token::word)
    }

    /// "Not A", "not on the left", "A is wrong".
    pub fn is_denied(&self, reply: &[Token]) -> bool {
        let mut earlier = reply[..self.at.start].iter().rev().take(4).map(Token::word);
        let verdict = (word_at(reply, self.at.end), word_at(reply, self.at.end + 1));
        earlier
            .find(|word| !(words::is_padding(word) || words::is_preposition(word) || *word == "be"))
            .is_some_and(words::is_negation)
            || matches!(verdict, ("is" | "are", "not" | "wrong" | "incorrect") | ("isn't" | "aren't", _))
    }

    fn is_beside_or(&self, reply: &[Token]) -> bool {
        let next = self.at.end + usize::from(reply.get(self.at.end).is_some_and(|token| token.is_mark(",)")));
        self.word_before(reply) == "or" || word_at(reply, next) == "or"
    }

    /// A clause, or an item of a list, that holds nothing else.
    fn stands_alone(&self, reply: &[Token]) -> bool {
        let parts = |token: &Token| {
            token.is_punctuation() || matches!(token.word(), "and" | "or" | "because" | "since")
        };
        self.before(reply).is_none_or(parts) && reply.get(self.at.end).is_none_or(parts)
    }
}

/// The one answer that the mentions give. Where they differ, an answer that opens or closes the
/// reply on its own counts, and the others are its explanation, unless they too stand alone.
pub fn settle<'m, T>(
    reply: &[Token],
    mentions: &'m [Mention<T>],
    same: impl Fn(&T, &T) -> bool,
) -> Option<&'m Mention<T>> {
    let (first, last) = (mentions.first()?, mentions.last()?);
    let chosen = if mentions.iter().all(|other| same(&other.value, &first.value)) {
        first
    } else {
        let opens = leads(reply, first);
        let closes = last.at.end == reply.len() && last.before(reply).is_some_and(Token::is_stop);
        let chosen = if opens { first } else { closes.then_some(last)? };
        let is_listed = |other: &Mention<T>| {
            let follows_on = other.before(reply).is_some_and(|before| {
                !before.is_stop() && reply.get(chosen.at.end).is_some_and(|next| next.span == before.span)
            });
            let is_terse = other.before(reply).is_some_and(Token::is_punctuation)
                && reply.get(other.at.end + 1).is_none_or(Token::is_punctuation);
            follows_on || is_terse || other.stands_alone(reply) || other.is_beside_or(reply)
        };
        let mut rivals = mentions.iter().filter(|other| !same(&other.value, &chosen.value));
        (!rivals.any(is_listed)).then_some(chosen)?
    };
    (!chosen.is_beside_or(reply)).then_some(chosen)
}

/// Whether the mention opens the reply as a clause of its own, so that it is the answer whatever follows.
pub fn leads<T>(reply: &[Token], mention: &Mention<T>) -> bool {
    mention.before(reply).is_none() && mention.stands_alone(reply)
}
