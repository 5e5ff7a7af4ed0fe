//! Joining the tokens that spell one number: `-$1,200`, `twenty-one`, `1 1/2 kg`, `3.5 million`.

use super::quantity::{self, Quantity};
use super::token::{Piece, Token, word_at};

/// A value and how many tokens spelled it.
type Spelled<T> = Option<(T, usize)>;

pub fn join_numbers<'a>(tokens: &[Token<'a>]) -> Vec<Token<'a>> {
    let mut joined = Vec::with_capacity(tokens.len());
    let mut rest = tokens;
    while let Some(first) = rest.first() {
        let mut token = first.clone();
        let mut length = 1;
        if let Some((quantity, spelled)) = signed(rest) {
            (token.piece, token.span.end, length) =
                (Piece::Number(quantity), rest[spelled - 1].span.end, spelled);
        }
        joined.push(token);
        rest = &rest[length..];
    }
    joined
}

fn signed(tokens: &[Token]) -> Spelled<Quantity> {
    let (mut at, mut negative, mut currency) = (0, false, None);
    while let [token, next, ..] = &tokens[at..] {
        // A dash is a sign only between a gap and the number: not in `3-4`, nor in the bullet `- 3`.
        let is_sign = token.is_mark("-")
            && token.span.end == next.span.start
            && !token.source[..token.span.start]
                .ends_with(|before: char| before.is_alphanumeric() || before == '%');
        if !negative && (is_sign || matches!(token.word(), "minus" | "negative")) {
            negative = true;
        } else if currency.is_none() && quantity::is_currency(token.word()) {
            currency = quantity::unit(token.word());
        } else {
            break;
        }
        at += 1;
    }
    let (mut quantity, length) = in_digits(&tokens[at..]).or_else(|| in_words(&tokens[at..]))?;
    at += length;
    if negative {
        quantity.numerator = -quantity.numerator;
    }
    if (word_at(tokens, at), word_at(tokens, at + 1)) == ("per", "cent") {
        (quantity.scale, at) = (quantity::scale("%"), at + 2);
    }
    while add_suffix(&mut quantity, word_at(tokens, at)) {
        at += 1;
    }
    if currency.is_some() && quantity.unit == Some("m") {
        quantity.scale = quantity::scale("million");
    }
    quantity.unit = currency.or(quantity.unit);
    Some((quantity, at))
}

/// Takes `word` as the number's scale or unit if it is one that is still missing.
fn add_suffix(quantity: &mut Quantity, word: &str) -> bool {
    match (quantity::scale(word), quantity::unit(word)) {
        _ if quantity.unit.is_some() => return false,
        (scale @ Some(_), _) if quantity.scale.is_none() => quantity.scale = scale,
        (_, unit @ Some(_)) => quantity.unit = unit,
        _ => return false,
    }
    true
}

fn in_digits(tokens: &[Token]) -> Spelled<Quantity> {
    let mut quantity = numeral(word_at(tokens, 0))?;
    let is_whole = quantity == Quantity::plain(quantity.numerator.trunc());
    match numeral(word_at(tokens, 1)) {
        Some(part) if is_whole && part.denominator > 1.0 && part.written() < 1.0 => {
            quantity = Quantity { numerator: quantity.numerator * part.denominator + part.numerator, ..part };
            Some((quantity, 2))
        }
        _ => Some((quantity, 1)),
    }
}

/// One word of digits, which may end in a scale or unit, as `5kg` does.
fn numeral(word: &str) -> Option<Quantity> {
    let word = match word {
        "¼" => "1/4",
        "½" => "1/2",
        "¾" => "3/4",
        _ if word.starts_with(|first: char| first.is_ascii_digit() || first == '.') => word,
        _ => return None,
    };
    let (digits, suffix) = word.split_at(word.find(char::is_alphabetic).unwrap_or(word.len()));
    let mut quantity = Quantity::from_digits(digits)?;
    (suffix.is_empty() || add_suffix(&mut quantity, suffix)).then_some(quantity)
}

fn in_words(tokens: &[Token]) -> Spelled<Quantity> {
    let (value, mut length) =
        multiple(tokens, "thousand", 1000.0, |tokens| multiple(tokens, "hundred", 100.0, below_hundred))?;
    let mut quantity = Quantity::plain(value);
    let hyphen = usize::from(tokens.get(length).is_some_and(|token| token.is_mark("-")));
    let parts =
        [("half", 2.0), ("third", 3.0), ("thirds", 3.0), ("quarter", 4.0), ("fifth", 5.0), ("fifths", 5.0)];
    if let Some(&(_, denominator)) = parts.iter().find(|(name, _)| *name == word_at(tokens, length + hyphen))
    {
        (quantity.denominator, length) = (denominator, length + hyphen + 1);
    }
    Some((quantity, length))
}

/// `part`, or `part` times `factor`, or that and another `part`: "two hundred and five".
fn multiple(
    tokens: &[Token],
    name: &str,
    factor: f64,
    part: impl Fn(&[Token]) -> Spelled<f64>,
) -> Spelled<f64> {
    let (count, length) = part(tokens)?;
    if word_at(tokens, length) != name {
        return Some((count, length));
    }
    let rest = length + 1 + usize::from(word_at(tokens, length + 1) == "and");
    Some(match part(&tokens[rest..]) {
        Some((more, more_length)) => (count * factor + more, rest + more_length),
        None => (count * factor, length + 1),
    })
}

fn below_hundred(tokens: &[Token]) -> Spelled<f64> {
    let value = quantity::number_word(word_at(tokens, 0))?;
    let next = 1 + usize::from(tokens.get(1).is_some_and(|token| token.is_mark("-")));
    Some(match quantity::number_word(word_at(tokens, next)) {
        Some(ones) if value >= 20.0 && (1.0..10.0).contains(&ones) => (value + ones, next + 1),
        _ => (value, 1),
    })
}
