//! What kind of answer a question asks for, from its wording alone.

use super::token::{Piece, Token, sentences, trim, without_article, word_at};
use super::words;

pub enum Kind<'t, 'a> {
    Choice(&'t [String]),
    YesNo,
    /// "How many ...": nothing but a number will do.
    Count,
    /// "What is the value ...": a number if the reply has one.
    Number,
    /// Alternatives that the question names.
    Either(Vec<&'t [Token<'a>]>),
    Open,
}

/// A question as the readers need it.
pub struct Asked<'t, 'a> {
    pub kind: Kind<'t, 'a>,
    /// The whole question, with any context and instructions.
    pub all: &'t [Token<'a>],
    /// The clause that asks, from its verb or question word on.
    pub clause: &'t [Token<'a>],
}

impl<'t, 'a> Asked<'t, 'a> {
    pub fn new(all: &'t [Token<'a>], choices: &'t [String]) -> Self {
        let mut backwards = all.split_inclusive(Token::is_stop).rev();
        let marked =
            backwards.find(|sentence| sentence.last().is_some_and(|end| end.piece == Piece::Stop('?')));
        let sentence = marked.map(trim).or_else(|| sentences(all).next()).unwrap_or_default();
        let opens_clause = |index: usize| {
            let word = sentence[index].word();
            (words::is_auxiliary(word) || words::is_question_word(word))
                && (index == 0 || sentence[index - 1].is_mark(",:;)"))
        };
        let start = (0..sentence.len()).find(|&index| opens_clause(index)).unwrap_or(0);
        let kind = if choices.is_empty() { kind(all, sentence, start) } else { Kind::Choice(choices) };
        Self { kind, all, clause: &sentence[start..] }
    }

    /// Whether the question itself has this word or number.
    pub fn has(&self, token: &Token) -> bool {
        self.all.iter().any(|own| own.matches(token))
    }

    /// Whether the reply's token at `index` stands beside the same word as it does in the question.
    pub fn is_echoed(&self, reply: &[Token], index: usize) -> bool {
        let alike = |own: usize, replied: usize| {
            self.all.get(own).zip(reply.get(replied)).is_some_and(|(a, b)| a.matches(b))
        };
        (0..self.all.len()).any(|own| {
            alike(own, index)
                && (alike(own + 1, index + 1) || alike(own.wrapping_sub(1), index.wrapping_sub(1)))
        })
    }

    /// Which way the question compares, if it does.
    pub fn direction(&self) -> Option<words::Direction> {
        self.clause.iter().find_map(|token| words::direction(token.word()))
    }
}

fn has_phrase(tokens: &[Token], phrase: &[&str]) -> bool {
    tokens.windows(phrase.len()).any(|window| window.iter().map(Token::word).eq(phrase.iter().copied()))
}

fn kind<'t, 'a>(all: &[Token], sentence: &'t [Token<'a>], start: usize) -> Kind<'t, 'a> {
    let clause = &sentence[start..];
    // "Can you tell what ...?" does not ask for a yes.
    let is_request = word_at(clause, 1) == "you"
        && clause.iter().any(|token| words::is_question_word(token.word()) || token.word() == "count");
    let is_polar = words::is_auxiliary(word_at(clause, 0)) && !is_request;
    let counts = has_phrase(clause, &["how", "many"])
        || word_at(clause, 0) == "count"
        || has_phrase(clause, &["you", "count"]);
    if has_phrase(all, &["yes", "or", "no"]) || has_phrase(all, &["true", "or", "false"]) {
        Kind::YesNo
    } else if counts && !is_polar {
        Kind::Count
    } else if let Some(alternatives) = super::alternatives::find(sentence, start, is_polar) {
        Kind::Either(alternatives.into_iter().map(without_article).collect())
    } else if is_polar {
        Kind::YesNo
    } else if asks_for_number(clause) {
        Kind::Number
    } else {
        Kind::Open
    }
}

/// Looks at what is asked for, so "Which country has the highest value?" is no number.
fn asks_for_number(clause: &[Token]) -> bool {
    let Some(asking) = clause.iter().position(|token| {
        words::is_question_word(token.word())
            || matches!(token.word(), "find" | "calculate" | "compute" | "give")
    }) else {
        return false;
    };
    let rest = &clause[asking + 1..];
    if clause[asking].word() == "how" {
        return matches!(
            word_at(rest, 0),
            "much" | "old" | "long" | "tall" | "high" | "far" | "wide" | "heavy"
        );
    }
    let head = rest.iter().skip_while(|token| !token.is_content()).take_while(|token| token.is_content());
    head.last().is_some_and(|noun| {
        let noun = words::stem(noun.word());
        matches!(&*noun, "value" | "number" | "count" | "total" | "sum" | "difference" | "average" | "mean")
            || matches!(
                &*noun,
                "median" | "mode" | "range" | "ratio" | "percent" | "percentage" | "share" | "year"
            )
            || matches!(&*noun, "price" | "cost" | "amount" | "height" | "length" | "area" | "age" | "rate")
    })
}
