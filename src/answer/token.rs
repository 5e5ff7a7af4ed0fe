//! Text as words, numbers and punctuation.

use std::ops::Range;

use super::numbers::join_numbers;
use super::quantity::Quantity;
use super::words;

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    /// In lower case. Symbols that carry meaning, such as `+` and `%`, are words too.
    Word(String),
    Number(Quantity),
    /// Punctuation inside a sentence, which includes the dot of an initial.
    Mark(char),
    /// What ends a sentence or a line.
    Stop(char),
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub piece: Piece,
    /// The whole text, of which the token is `span`.
    pub source: &'a str,
    pub span: Range<usize>,
}

impl<'a> Token<'a> {
    pub fn written(&self) -> &'a str {
        &self.source[self.span.clone()]
    }

    /// Empty for numbers and punctuation.
    pub fn word(&self) -> &str {
        if let Piece::Word(word) = &self.piece { word } else { "" }
    }

    pub fn number(&self) -> Option<Quantity> {
        if let Piece::Number(quantity) = self.piece { Some(quantity) } else { None }
    }

    pub fn is_punctuation(&self) -> bool {
        matches!(self.piece, Piece::Mark(_) | Piece::Stop(_))
    }

    pub fn is_stop(&self) -> bool {
        matches!(self.piece, Piece::Stop(_))
    }

    pub fn is_mark(&self, marks: &str) -> bool {
        matches!(self.piece, Piece::Mark(mark) if marks.contains(mark))
    }

    pub fn is_capitalised(&self) -> bool {
        self.written().starts_with(char::is_uppercase)
    }

    /// A number, or a word that is not filler.
    pub fn is_content(&self) -> bool {
        !self.is_punctuation() && !words::is_filler(self.word())
    }

    /// The same word or number, in whatever form.
    pub fn matches(&self, other: &Token) -> bool {
        match (&self.piece, &other.piece) {
            (Piece::Word(first), Piece::Word(second)) => words::stem(first) == words::stem(second),
            (Piece::Number(first), Piece::Number(second)) => first.same(second),
            _ => false,
        }
    }
}

/// The word at `index`; empty past either end, so `index.wrapping_sub(1)` is safe to pass.
pub fn word_at<'t>(tokens: &'t [Token], index: usize) -> &'t str {
    tokens.get(index).map_or("", Token::word)
}

/// The stretch of text that `tokens` cover.
pub fn written<'a>(tokens: &[Token<'a>]) -> &'a str {
    tokens
        .first()
        .zip(tokens.last())
        .map_or("", |(first, last)| &first.source[first.span.start..last.span.end])
}

/// From the first token that is to be kept to the last.
pub fn kept_range(tokens: &[Token], keep: impl Fn(&Token) -> bool) -> Range<usize> {
    let start = tokens.iter().position(&keep).unwrap_or(0);
    start..tokens.iter().rposition(keep).map_or(0, |last| last + 1)
}

/// Without punctuation at either end.
pub fn trim<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    &tokens[kept_range(tokens, |token| !token.is_punctuation())]
}

/// Trimmed, and without an opening article unless that is all there is.
pub fn without_article<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    match trim(tokens) {
        [first, rest @ ..]
            if words::is_article(first.word()) && rest.first().is_some_and(Token::is_content) =>
        {
            rest
        }
        all => all,
    }
}

pub fn sentences<'t, 'a>(tokens: &'t [Token<'a>]) -> impl Iterator<Item = &'t [Token<'a>]> {
    tokens.split(Token::is_stop).map(trim).filter(|sentence| !sentence.is_empty())
}

pub fn tokenize(source: &str) -> Vec<Token<'_>> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut start = 0;
    while let Some(first) = source[start..].chars().next() {
        let rest = &source[start..];
        let after_word = source[..start].ends_with(char::is_alphanumeric);
        let opens_decimal =
            first == '.' && !after_word && rest[1..].starts_with(|next: char| next.is_ascii_digit());
        let (length, piece) = if is_word_character(first) || opens_decimal {
            let length = word_length(rest);
            (length, Some(Piece::Word(rest[..length].to_lowercase().replace('’', "'"))))
        } else {
            (first.len_utf8(), symbol(first, &rest[first.len_utf8()..], tokens.last()))
        };
        tokens.extend(piece.map(|piece| Token { piece, source, span: start..start + length }));
        start += length;
    }
    join_numbers(&tokens)
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() && !matches!(character, '¼'..='¾')
}

/// A word runs on through an apostrophe between letters, and `.,:/` between digits.
fn word_length(text: &str) -> usize {
    let characters = text.char_indices().skip(1);
    let before = text.chars();
    let after = text.chars().skip(2).chain([' ']);
    let ends = |character, before: char, after: char| match character {
        '\'' | '’' => !(before.is_alphanumeric() && after.is_alphabetic()),
        '.' | ',' | ':' | '/' => !(before.is_ascii_digit() && after.is_ascii_digit()),
        _ => !is_word_character(character),
    };
    let mut windows = characters.zip(before.zip(after));
    windows
        .find(|&((_, character), (before, after))| ends(character, before, after))
        .map_or(text.len(), |((at, _), _)| at)
}

/// What a character outside a word stands for; spaces, quotes and Markdown stand for nothing.
fn symbol(character: char, rest: &str, previous: Option<&Token>) -> Option<Piece> {
    Some(match character {
        '.' => {
            let word = previous.map_or("", Token::word);
            let initial = word.len() == 1 && word.starts_with(char::is_alphabetic);
            let inside = initial || words::is_abbreviation(word) || rest.starts_with(char::is_alphanumeric);
            if inside { Piece::Mark('.') } else { Piece::Stop('.') }
        }
        '!' | '?' | '\n' | '。' => Piece::Stop(character),
        ',' | ';' | ':' | '(' | ')' | '[' | ']' | '/' | '|' | '-' | '–' | '—' => Piece::Mark(character),
        '−' => Piece::Mark('-'),
        '，' | '、' => Piece::Mark(','),
        '：' => Piece::Mark(':'),
        '&' => Piece::Word("and".to_owned()),
        '*' | '_' | '`' | '"' | '\'' | '‘' | '’' | '“' | '”' | '«' | '»' | '{' | '}' | '\\' | '~' | '…' =>
        {
            return None;
        }
        '\u{200b}' | '\u{feff}' => return None,
        _ if character.is_whitespace() || character.is_control() => return None,
        _ => Piece::Word(character.to_string()),
    })
}
