//! Whether two answers mean the same.

use super::markup::without_latex;
use super::quantity::Quantity;
use super::token::{Token, tokenize, trim, without_article, word_at};
use super::words;

/// Marks a choice that only its exact spelling tells from another choice.
pub fn verbatim(choice: &str) -> String {
    format!("«{}»", choice.trim())
}

/// The answer without the marks of [`verbatim`], and whether it had them.
pub fn spelling(answer: &str) -> (&str, bool) {
    let inner = answer.strip_prefix('«').and_then(|rest| rest.strip_suffix('»'));
    (inner.unwrap_or(answer).trim(), inner.is_some())
}

/// Whether two answers mean the same. Symmetric.
pub fn same(first: &str, second: &str) -> bool {
    let ((first, first_exact), (second, second_exact)) = (spelling(first), spelling(second));
    if first == second || first_exact || second_exact {
        return first == second;
    }
    same_phrase(&tokenize(&without_latex(first)), &tokenize(&without_latex(second)))
}

pub fn same_phrase(first: &[Token], second: &[Token]) -> bool {
    let (first, second) = (without_article(first), without_article(second));
    if let (Some(first), Some(second)) = (truth(first), truth(second)) {
        return first == second;
    }
    let abridges = |long: &[Token], short: &[Token]| {
        same_items(without_place(long), short)
            || counted(long).zip(only_number(short)).is_some_and(|(a, b)| a.same(&b))
    };
    !first.is_empty()
        && !second.is_empty()
        && (same_items(first, second) || abridges(first, second) || abridges(second, first))
}

/// What a lone `yes`, `no`, `true` or `false` says.
pub fn truth(tokens: &[Token]) -> Option<bool> {
    match tokens {
        [only] if matches!(only.word(), "yes" | "yeah" | "yep" | "true") => Some(true),
        [only] if matches!(only.word(), "no" | "nope" | "false") => Some(false),
        _ => None,
    }
}

pub fn only_number(tokens: &[Token]) -> Option<Quantity> {
    if let [only] = tokens { only.number() } else { None }
}

/// The 3 of "3 dogs". Only a plural will do: "3 March" is not 3.
fn counted(tokens: &[Token]) -> Option<Quantity> {
    let [number, noun] = tokens else { return None };
    number.number().filter(|_| words::stem(noun.word()) != noun.word())
}

/// "On the table" may be said as "table", though not as "in the table".
fn without_place<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let is_place =
        matches!(word_at(tokens, 0), "on" | "in" | "at" | "to") && words::is_article(word_at(tokens, 1));
    if is_place && tokens.len() > 2 { trim(&tokens[2..]) } else { tokens }
}

/// Word for word or, for a list such as "red and white", item for item in any order.
fn same_items(first: &[Token], second: &[Token]) -> bool {
    let has_number = |tokens: &[Token]| tokens.iter().any(|token| token.number().is_some());
    if has_number(first) || has_number(second) {
        return significant(first).count() == significant(second).count()
            && significant(first).zip(significant(second)).all(|(first, second)| first.matches(second));
    }
    let is_list = first.iter().chain(second).any(|token| token.word() == "and");
    letters(first) == letters(second) || is_list && sorted_items(first) == sorted_items(second)
}

/// The tokens that count when phrases are compared.
pub fn significant<'t, 'a>(tokens: &'t [Token<'a>]) -> impl Iterator<Item = &'t Token<'a>> {
    tokens.iter().filter(|token| is_significant(token))
}

pub fn is_significant(token: &Token) -> bool {
    !token.is_punctuation() && token.word() != "the"
}

/// The words run together, so that "T-shirt" is "tshirt" and "U.S." is "US".
fn letters(tokens: &[Token]) -> String {
    significant(tokens).map(|token| words::stem(token.word())).collect()
}

fn sorted_items(tokens: &[Token]) -> Vec<String> {
    let items = tokens.split(|token| token.word() == "and" || token.is_mark(","));
    let mut items: Vec<_> = items.map(without_article).map(letters).filter(|item| !item.is_empty()).collect();
    items.sort_unstable();
    items
}
