//! The alternatives that an either/or question names.

use super::matching::same_phrase;
use super::token::{Token, trim, without_article, word_at};
use super::words;

type Phrases<'t, 'a> = Vec<&'t [Token<'a>]>;

/// `start` is where the asking clause of `sentence` begins; `is_polar` says that it opens with a verb.
pub fn find<'t, 'a>(sentence: &'t [Token<'a>], start: usize, is_polar: bool) -> Option<Phrases<'t, 'a>> {
    let (opening, clause) = sentence.split_at(start);
    let found = match (0..clause.len()).rfind(|&index| offers_choice(clause, index)) {
        Some(or) => match clause[..or - 1].iter().position(|token| token.is_mark(",:—–(")) {
            // "Which is higher, Spain or Peru?"
            Some(mark) if !is_polar || clause[mark].is_mark(":") => list(&clause[mark + 1..], "or"),
            _ if is_polar => compared_for(clause, or).unwrap_or_else(|| inline(clause, or)),
            _ => return None,
        },
        // "Between Spain and Peru, which is higher?"
        None if !is_polar
            && matches!(word_at(clause, 0), "which" | "who")
            && matches!(word_at(opening, 0), "between" | "of") =>
        {
            let picks_one = word_at(clause, 1) == "one" || !clause.get(1)?.is_content();
            picks_one.then(|| list(&opening[1..], "and"))?
        }
        None => return None,
    };
    (found.len() >= 2 && found.iter().all(|phrase| !phrase.is_empty())).then_some(found)
}

/// An "or" that is not part of "or not", "3 or more" or "greater than or equal to".
fn offers_choice(clause: &[Token], index: usize) -> bool {
    if index == 0 || clause[index].word() != "or" {
        return false;
    }
    let (before, after) = (&clause[index - 1], word_at(clause, index + 1));
    let is_bound = before.number().is_some() && words::is_relation(after);
    !is_bound && after != "not" && (before.word(), after) != ("than", "equal")
}

/// "Is the price higher for a bag of rice or for a box of tea?": the alternatives fill the rest.
fn compared_for<'t, 'a>(clause: &'t [Token<'a>], or: usize) -> Option<Phrases<'t, 'a>> {
    let opens =
        |pair: &[Token]| words::direction(pair[0].word()).is_some() && matches!(pair[1].word(), "for" | "in");
    let preposition = clause[..or].windows(2).position(opens)? + 1;
    let without_preposition =
        |item: &'t [Token<'a>]| &item[usize::from(item[0].matches(&clause[preposition]))..];
    Some(list(&clause[preposition..], "or").into_iter().map(without_preposition).collect())
}

/// The bare reply as an alternative of its own, where the question has these very words beside its
/// "or". Grammar alone cannot always tell where a long alternative ends.
pub fn is_quoted(reply: &[Token], clause: &[Token]) -> bool {
    let Some(or) = clause.iter().rposition(|token| token.word() == "or") else { return false };
    let (before, after) = (trim(&clause[..or]), without_article(&clause[or + 1..]));
    let spans =
        [before.len().checked_sub(reply.len()).map(|start| &before[start..]), after.get(..reply.len())];
    let is_phrase = !reply.iter().any(|token| {
        words::is_auxiliary(token.word()) || words::is_relation(token.word()) || token.is_mark(",:")
    });
    is_phrase && spans.into_iter().flatten().any(|span| same_phrase(span, reply))
}

fn list<'t, 'a>(tokens: &'t [Token<'a>], conjunction: &str) -> Phrases<'t, 'a> {
    let items = tokens.split(|token| token.word() == conjunction || token.is_mark(","));
    items.map(trim).filter(|item| !item.is_empty()).map(|item| lone_relation(item).unwrap_or(item)).collect()
}

/// The "left" of "on the left side".
fn lone_relation<'t, 'a>(item: &'t [Token<'a>]) -> Option<&'t [Token<'a>]> {
    let mut content = item.iter().filter(|token| token.is_content() && !is_region(token));
    let first = content.next().filter(|first| words::is_relation(first.word()))?;
    content.next().is_none().then_some(std::slice::from_ref(first))
}

fn is_region(token: &Token) -> bool {
    matches!(token.word(), "side" | "half" | "part")
}

/// "Is the cat to the left or the right of the dog?": nothing marks where the alternatives end.
fn inline<'t, 'a>(clause: &'t [Token<'a>], or: usize) -> Phrases<'t, 'a> {
    let (before, after) = (trim(&clause[..or]), &clause[or + 1..]);
    let skipped = after
        .iter()
        .position(|token| token.is_content() || token.is_capitalised() || words::is_relation(token.word()))
        .unwrap_or(0);
    let has_article = after[..skipped].iter().any(|token| words::is_article(token.word()));
    let after = &after[skipped..];

    // "to the left of the dog or to the right of it"
    let opposite = before.iter().rfind(|token| words::are_opposites(token.word(), word_at(after, 0)));
    if let Some(opposite) = opposite {
        return vec![std::slice::from_ref(opposite), &after[..1]];
    }
    let right = &after[..run_length(after.iter())];
    let mut found = vec![right];
    let mut rest = before;
    loop {
        let mut length = run_length(rest.iter().rev());
        let bound = rest.get((rest.len() - length).wrapping_sub(1));
        let is_whole = rest.last().is_some_and(Token::is_capitalised)
            || bound.is_some_and(|bound| {
                has_article
                    || bound.is_punctuation()
                    || words::is_preposition(bound.word())
                    || words::is_relation(bound.word())
            });
        if !is_whole {
            // In "Is the man sitting or standing?" the subject runs into the first alternative.
            length = length.min(right.len());
        }
        let (earlier, alternative) = rest.split_at(rest.len() - length);
        found.insert(0, alternative);
        let earlier = &earlier[..earlier.len()
            - usize::from(words::is_article(word_at(earlier, earlier.len().wrapping_sub(1))))];
        match earlier.split_last() {
            Some((comma, earlier)) if comma.is_mark(",") => rest = earlier,
            _ => return found,
        }
    }
}

/// How many of these tokens belong to the alternative that the first one is part of.
fn run_length<'t, 'a: 't>(mut tokens: impl Iterator<Item = &'t Token<'a>>) -> usize {
    let Some(first) = tokens.next() else { return 0 };
    if words::is_relation(first.word()) {
        return 1;
    }
    let continues = |token: &&Token| {
        token.is_mark("-")
            || token.is_content()
                && !words::is_relation(token.word())
                && token.is_capitalised() == first.is_capitalised()
    };
    1 + tokens.take_while(continues).count()
}
