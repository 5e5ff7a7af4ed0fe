//! The English that the readers know. Every word here is in lower case.

use std::borrow::Cow;

pub fn is_article(word: &str) -> bool {
    matches!(word, "a" | "an" | "the")
}

/// A verb that opens a yes/no question, or links a subject to what is said of it.
pub fn is_auxiliary(word: &str) -> bool {
    let word = word.strip_suffix("n't").unwrap_or(word);
    matches!(word, "is" | "are" | "was" | "were" | "am" | "do" | "does" | "did" | "has" | "have" | "had")
        || matches!(word, "can" | "could" | "will" | "would" | "should" | "must" | "might")
}

pub fn is_question_word(word: &str) -> bool {
    let word = word.strip_suffix("'s").unwrap_or(word);
    matches!(word, "what" | "which" | "who" | "whom" | "whose" | "where" | "when" | "why" | "how")
}

pub fn is_preposition(word: &str) -> bool {
    matches!(word, "of" | "in" | "on" | "at" | "to" | "for" | "by" | "with" | "from" | "as" | "than")
}

pub fn is_pronoun(word: &str) -> bool {
    matches!(word, "i" | "it" | "its" | "he" | "she" | "they" | "we" | "you" | "his" | "her" | "their")
        || matches!(word, "there" | "this" | "that" | "these" | "those" | "here" | "they're")
        || matches!(word, "it's" | "there's" | "that's" | "he's" | "she's")
}

pub fn is_negation(word: &str) -> bool {
    matches!(word, "not" | "no" | "never" | "neither" | "nor" | "cannot" | "without") || word.ends_with("n't")
}

/// A word that may stand before an answer without changing it.
pub fn is_padding(word: &str) -> bool {
    is_article(word)
        || matches!(
            word,
            "definitely" | "clearly" | "certainly" | "probably" | "likely" | "maybe" | "perhaps"
        )
        || matches!(word, "possibly" | "approximately" | "about" | "roughly" | "exactly" | "only" | "just")
        || matches!(word, "option" | "choice" | "letter" | "also" | "indeed")
}

/// A word that says nothing about which answer is meant.
pub fn is_filler(word: &str) -> bool {
    is_padding(word)
        || is_auxiliary(word)
        || is_preposition(word)
        || is_pronoun(word)
        || is_question_word(word)
        || matches!(word, "image" | "picture" | "photo" | "chart" | "graph" | "scene" | "visible" | "present")
        || matches!(word, "shown" | "shows" | "show" | "see" | "seen" | "appear" | "appears" | "seems" | "be")
        || matches!(word, "located" | "depicted" | "based" | "according" | "given" | "any" | "some" | "and")
        || matches!(word, "contain" | "contains")
}

pub fn is_abbreviation(word: &str) -> bool {
    matches!(word, "mr" | "mrs" | "ms" | "dr" | "prof" | "st" | "mt" | "jr" | "sr" | "vs" | "approx" | "dept")
        || matches!(
            word,
            "inc" | "co" | "corp" | "ltd" | "ave" | "jan" | "feb" | "mar" | "apr" | "jun" | "jul"
        )
        || matches!(word, "aug" | "sep" | "sept" | "oct" | "nov" | "dec" | "fig" | "vol" | "rep" | "dem")
}

/// Which way a comparative or superlative points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    More,
    Less,
}

pub fn direction(word: &str) -> Option<Direction> {
    match word {
        "more" | "most" | "higher" | "highest" | "greater" | "greatest" | "larger" | "largest" | "bigger"
        | "biggest" | "taller" | "tallest" | "longer" | "longest" | "wider" | "widest" | "farther"
        | "farthest" | "further" | "heavier" | "older" | "maximum" => Some(Direction::More),
        "less" | "least" | "fewer" | "fewest" | "lower" | "lowest" | "smaller" | "smallest" | "shorter"
        | "shortest" | "narrower" | "closer" | "closest" | "nearer" | "nearest" | "lighter" | "younger"
        | "minimum" => Some(Direction::Less),
        _ => None,
    }
}

const OPPOSITES: [[&str; 2]; 10] = [
    ["up", "down"],
    ["present", "absent"],
    ["left", "right"],
    ["above", "below"],
    ["top", "bottom"],
    ["over", "under"],
    ["front", "behind"],
    ["inside", "outside"],
    ["before", "after"],
    ["towards", "away"],
];

/// A word with an opposite, which it turns into when the two things that it relates swap places.
pub fn is_relation(word: &str) -> bool {
    direction(word).is_some() || OPPOSITES.as_flattened().contains(&word)
}

pub fn are_opposites(first: &str, second: &str) -> bool {
    direction(first).zip(direction(second)).is_some_and(|(first, second)| first != second)
        || OPPOSITES.iter().any(|&pair| pair == [first, second] || pair == [second, first])
}

/// The form shared by a word's singular, plural, possessive and other spellings.
pub fn stem(word: &str) -> Cow<'_, str> {
    let word = word.strip_suffix("'s").unwrap_or(word);
    Cow::Borrowed(match word {
        "people" => "person",
        "men" => "man",
        "women" => "woman",
        "children" => "child",
        "mice" => "mouse",
        "knives" => "knife",
        "buses" => "bus",
        "skis" => "ski",
        "tvs" => "tv",
        "grey" => "gray",
        "colour" | "colours" => "color",
        "news" | "glasses" | "shorts" => word,
        _ if word.len() <= 3 || ["ss", "us", "is"].iter().any(|end| word.ends_with(end)) => word,
        _ if word.len() > 4 && word.ends_with("ies") => {
            return format!("{}y", &word[..word.len() - 3]).into();
        }
        // So that "cookie" meets "cookies", which the rule above cannot tell from "berries".
        _ if word.ends_with("ie") => return format!("{}y", &word[..word.len() - 2]).into(),
        _ if ["ches", "shes", "xes", "sses"].iter().any(|end| word.ends_with(end)) => &word[..word.len() - 2],
        _ => word.strip_suffix('s').unwrap_or(word),
    })
}
