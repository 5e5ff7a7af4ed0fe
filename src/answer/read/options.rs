//! Picking one of several options: lettered choices, or alternatives named in the question.

use super::mention::{Mention, leads, settle};
use super::{is_refusal, yes_no};
use crate::answer::alternatives::is_quoted;
use crate::answer::kind::Asked;
use crate::answer::markup::without_latex;
use crate::answer::matching::{self, is_significant, significant, truth};
use crate::answer::token::{Token, tokenize, trim, without_article, word_at, written};
use crate::answer::words;

/// The text of the choice that the reply gives by letter or in words.
pub fn choice(reply: &[Token], choices: &[String], asked: &Asked) -> Option<String> {
    let plain: Vec<_> = choices.iter().map(|choice| without_latex(choice)).collect();
    let tokens: Vec<_> = plain.iter().map(|choice| tokenize(choice)).collect();
    let options: Vec<_> = tokens.iter().map(|choice| without_article(choice)).collect();

    let is_spelled =
        |choice: &String| reply.first().is_some_and(|first| first.source.trim() == choice.trim());
    let index = if options.iter().all(|option| truth(option).is_some())
        && letter(reply, 0, options.len(), asked).is_none()
    {
        let said = yes_no::read(reply, asked);
        options
            .iter()
            .position(|option| truth(option) == said)
            .or_else(|| pick(reply, &options, true, asked))?
    } else {
        pick(reply, &options, true, asked).or_else(|| choices.iter().position(is_spelled))?
    };
    let chosen = &choices[index];
    let is_twin =
        |other: usize| choices[other] != *chosen && matching::same_phrase(options[other], options[index]);
    Some(if (0..choices.len()).any(is_twin) { matching::verbatim(chosen) } else { chosen.clone() })
}

/// The alternative that the reply gives, in the question's words.
pub fn alternative(reply: &[Token], alternatives: &[&[Token]], asked: &Asked) -> Option<String> {
    let bare = without_article(reply);
    let picked = pick(reply, alternatives, false, asked);
    if (bare.len() > 1 || picked.is_none()) && is_quoted(bare, asked.clause) {
        return Some(super::open::canonical(bare));
    }
    if let Some(index) = picked {
        return Some(super::open::canonical(alternatives[index]));
    }
    // "Is there a cat or a dog?" may as well be asking whether there is either.
    let asks_presence = word_at(asked.clause, 1) == "there" && asked.direction().is_none();
    asks_presence.then(|| yes_no::read(reply, asked))?.map(yes_no::name)
}

fn pick(reply: &[Token], options: &[&[Token]], lettered: bool, asked: &Asked) -> Option<usize> {
    let mut mentions = mentions(reply, options, lettered, asked);
    if mentions.is_empty() {
        mentions = synonyms(reply, options);
    }
    let is_whole = mentions.first().is_some_and(|first| first.at.len() == without_article(reply).len());
    mentions.retain(|mention| !mention.is_denied(reply));
    // What the answer is compared with: "than Peru", "than the value of Peru".
    let is_foil = |mention: &Mention<_>| {
        let mut earlier =
            reply[..mention.at.start].iter().rev().take(4).take_while(|token| !token.is_punctuation());
        earlier.any(|token| matches!(token.word(), "than" | "compared"))
    };
    let foil = mentions.iter().find(|mention| is_foil(mention)).and_then(|mention| mention.value);
    mentions.retain(|mention| !is_foil(mention));

    let chosen = settle(reply, &mentions, Option::eq)?;
    let index = chosen.value?;
    if is_whole || leads(reply, chosen) {
        return Some(index);
    }
    if is_refusal(reply) {
        return None;
    }
    if let [relation] = options[index]
        && words::is_relation(relation.word())
    {
        let opposite =
            options.iter().position(|option| words::are_opposites(word_at(option, 0), relation.word()));
        return if swaps_roles(reply, chosen, asked) { opposite } else { Some(index) };
    }
    // Asked which is higher, "Peru is lower than Spain" names Spain, and "Peru is lowest" names nothing.
    let outside = reply[..chosen.at.start].iter().chain(&reply[chosen.at.end..]);
    let replied = outside.filter_map(|token| words::direction(token.word())).next();
    let is_reversed = asked.direction().zip(replied).is_some_and(|(asked, replied)| asked != replied);
    if is_reversed { foil.filter(|_| options.len() == 2) } else { Some(index) }
}

/// Every letter and option text in the reply; the value is `None` for text that fits several options.
fn mentions(
    reply: &[Token],
    options: &[&[Token]],
    lettered: bool,
    asked: &Asked,
) -> Vec<Mention<Option<usize>>> {
    let mut found = Vec::new();
    let mut start = 0;
    while start < reply.len() {
        let lengths: Vec<_> = options.iter().map(|option| spelled_length(&reply[start..], option)).collect();
        let longest = lengths.iter().copied().max().unwrap_or(0);
        let letter =
            letter(reply, start, if lettered { options.len() } else { 0 }, asked).filter(|_| longest <= 1);
        let at = start..start + longest.max(1);
        if letter.is_some() {
            found.push(Mention { value: letter, at: at.clone() });
        } else if longest > 0 && !is_article(reply, start) {
            let fitting: Vec<_> = (0..options.len()).filter(|&index| lengths[index] == longest).collect();
            // Options that differ only in case or punctuation are told apart by their letter, if one came first.
            let announced =
                found.last().and_then(|last: &Mention<_>| last.value).filter(|last| fitting.contains(last));
            let value = match fitting[..] {
                [only] => Some(only),
                _ => announced.or_else(|| {
                    let mut exact = fitting
                        .iter()
                        .copied()
                        .filter(|&index| written(options[index]) == written(&reply[at.clone()]));
                    exact.next().filter(|_| exact.next().is_none())
                }),
            };
            found.push(Mention { value, at: at.clone() });
        }
        start = at.end;
    }
    found
}

/// How many tokens at the start of `reply` spell the option; 0 if they do not.
fn spelled_length(reply: &[Token], option: &[Token]) -> usize {
    if !reply.first().is_some_and(is_significant) {
        return 0;
    }
    let mut replied = reply.iter().enumerate().filter(|(_, token)| is_significant(token));
    let mut length = 0;
    for wanted in significant(option) {
        match replied.next() {
            Some((index, token)) if token.matches(wanted) => length = index + 1,
            _ => return 0,
        }
    }
    length
}

/// "Greater" for the option "higher".
fn synonyms(reply: &[Token], options: &[&[Token]]) -> Vec<Mention<Option<usize>>> {
    let option_for = |token: &Token| {
        let direction = words::direction(token.word())?;
        let mut fitting = (0..options.len()).filter(
            |&index| matches!(options[index], [only] if words::direction(only.word()) == Some(direction)),
        );
        fitting.next().filter(|_| fitting.next().is_none())
    };
    let found = reply
        .iter()
        .enumerate()
        .map(|(index, token)| Mention { value: option_for(token), at: index..index + 1 });
    found.filter(|mention| mention.value.is_some()).collect()
}

/// The option that the token at `index` names as a letter.
fn letter(reply: &[Token], index: usize, count: usize, asked: &Asked) -> Option<usize> {
    let token = reply.get(index)?;
    let &[letter @ b'a'..=b'z'] = token.word().as_bytes() else { return None };
    let is_set_off = |neighbour: usize| {
        reply.get(neighbour).is_none_or(|token| token.is_stop() || token.is_mark("().,:[]"))
    };
    let is_marked = is_set_off(index.wrapping_sub(1)) && is_set_off(index + 1);
    // The letters of "U.S.A." and "9 A.M." touch their neighbours.
    let touches = |left: usize| {
        reply.get(left..left.wrapping_add(3)).is_some_and(|three| {
            three[1].is_mark(".-")
                && three[0].word().len() == 1
                && three[2].word().len() == 1
                && !written(three).contains(' ')
        })
    };
    let is_word = is_article(reply, index) || touches(index) || index >= 2 && touches(index - 2);
    let is_letter = !is_word && (is_marked || token.is_capitalised() && !asked.is_echoed(reply, index));
    Some(usize::from(letter - b'a')).filter(|&option| is_letter && option < count)
}

/// Whether an "A" or "I" is the English word: "A bird", not "A is right" or "option A fits".
fn is_article(reply: &[Token], index: usize) -> bool {
    let next = reply.get(index + 1).filter(|next| !next.is_punctuation());
    let follows_letter = |next: &Token| {
        matches!(next.word(), "is" | "and" | "or" | "because" | "since" | "as" | "seems")
            || next.word().len() == 1
    };
    let opens_clause = reply.get(index.wrapping_sub(1)).is_none_or(Token::is_punctuation);
    let may_be_word = match reply[index].written() {
        "a" | "I" => true,
        "A" => opens_clause,
        _ => false,
    };
    may_be_word && next.is_some_and(|next| !follows_letter(next))
}

/// Whether the reply relates the question's object to its subject: "The dog is right of the cat"
/// for "Is the cat left or right of the dog?".
fn swaps_roles<T>(reply: &[Token], relation: &Mention<T>, asked: &Asked) -> bool {
    let Some(at) = asked.clause.iter().position(|token| words::is_relation(token.word())) else {
        return false;
    };
    let (subject, object) = asked.clause.split_at(at);
    let names = |part: &[Token], role: &[Token], other: &[Token]| {
        let has = |tokens: &[Token], token: &Token| tokens.iter().any(|own| own.matches(token));
        trim(part).iter().any(|token| token.is_content() && has(role, token) && !has(other, token))
    };
    let before = reply[..relation.at.start].rsplit(Token::is_stop).next().unwrap_or_default();
    names(before, object, subject)
        && !names(before, subject, object)
        && names(&reply[relation.at.end..], subject, object)
}
