//! English for labels, and what is known about the things that they name.

use std::collections::HashMap;
use std::sync::LazyLock;

use pluralizer::pluralize;
use regex::Regex;
use serde::Deserialize;

static LEXICON: LazyLock<Lexicon> =
    LazyLock::new(|| toml::from_str(include_str!("nouns.toml")).expect("the nouns file is valid"));
/// Words whose first letter misleads: "a unicycle", "an hourglass".
static MISLEADING_START: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"^(eu|ewe|one\b|uni[cfoqstv]|u[kstr][aeiou]|usb|ufo|hour|honou?r|heir|x-|suv\b|rv\b|led\b|lcd\b)",
    )
    .expect("the pattern is valid")
});

/// See `nouns.toml`.
#[derive(Deserialize)]
struct Lexicon {
    vague: Vec<String>,
    uncountable: Vec<String>,
    lookalikes: Vec<Vec<String>>,
    kin: Vec<Vec<String>>,
    names: HashMap<String, String>,
    kinds: HashMap<String, Vec<String>>,
    aliases: HashMap<String, Vec<String>>,
    overlooked: Vec<Overlooked>,
}

#[derive(Deserialize)]
struct Overlooked {
    things: Vec<String>,
    beside: Vec<String>,
}

/// A label, with all that questions about it need.
pub struct Noun {
    pub label: String,
    pub one: String,
    pub many: String,
    /// Whether it names something that a question can be sure of; a class number does not.
    pub is_askable: bool,
    pub is_countable: bool,
    pub kin: Vec<&'static str>,
    lookalikes: Vec<&'static str>,
    overlooked_beside: Vec<&'static str>,
    /// The words that mention it in a caption.
    mentions: Vec<String>,
}

impl Noun {
    pub fn new(label: &str) -> Self {
        let has_label = |list: &Vec<String>| list.iter().any(|listed| listed == label);
        let grouped = |groups: &'static [Vec<String>]| {
            groups.iter().filter(|group| has_label(group)).flatten().map(String::as_str).collect()
        };
        let one = LEXICON.names.get(label).cloned().unwrap_or_else(|| inflect(label, 1));
        let aliases = LEXICON.aliases.get(label).into_iter().flatten().map(String::as_str);
        let overlooked = LEXICON.overlooked.iter().filter(|rule| has_label(&rule.things));
        Self {
            label: label.to_owned(),
            many: inflect(&one, 2),
            one,
            is_askable: label.contains(char::is_alphabetic) && !has_label(&LEXICON.vague),
            is_countable: !has_label(&LEXICON.uncountable),
            kin: grouped(&LEXICON.kin),
            lookalikes: grouped(&LEXICON.lookalikes),
            overlooked_beside: overlooked.flat_map(|rule| &rule.beside).map(String::as_str).collect(),
            mentions: aliases
                .chain([last_word(label)])
                .flat_map(|word| [1, 2].map(|n| inflect(word, n)))
                .collect(),
        }
    }

    pub fn with_article(&self) -> String {
        let takes_an =
            self.one.starts_with(['a', 'e', 'i', 'o', 'u']) != MISLEADING_START.is_match(&self.one);
        format!("{} {}", if takes_an { "an" } else { "a" }, self.one)
    }

    /// Whether `other` is another label that may be taken for this one.
    pub fn resembles(&self, other: &Self) -> bool {
        let is_alike =
            self.lookalikes.contains(&other.label.as_str()) || last_word(&self.one) == last_word(&other.one);
        self.label != other.label && (is_alike || self.is_called(&other.one) || other.is_called(&self.one))
    }

    pub fn is_overlooked_beside(&self, other: &Self) -> bool {
        self.overlooked_beside.contains(&other.label.as_str())
    }

    /// Whether `phrase` names some of the things with this label: "red cars", "man".
    pub fn includes(&self, phrase: &str) -> bool {
        let singular = inflect(phrase, 1);
        let mut names = LEXICON.kinds.get(&self.label).into_iter().flatten().chain([&self.label, &self.one]);
        // "Legs of the dog" are no dogs, and neither is a hot dog.
        let is_simple =
            !phrase.contains(" the ") && phrase.split(' ').count() <= self.one.split(' ').count() + 1;
        let is_another =
            LEXICON.lookalikes.iter().chain(&LEXICON.kin).flatten().any(|label| *label == singular);
        is_simple && !is_another && names.any(|name| format!(" {singular}").ends_with(&format!(" {name}")))
    }

    pub fn is_called(&self, word: &str) -> bool {
        self.mentions.iter().any(|mention| mention == word)
    }
}

fn last_word(phrase: &str) -> &str {
    phrase.rsplit_once(' ').map_or(phrase, |(_, last)| last)
}

/// The form of a noun phrase for `count` things: "wine glasses", "pairs of skis".
pub fn inflect(phrase: &str, count: isize) -> String {
    let (head, tail) = phrase.split_at(phrase.find(" of ").unwrap_or(phrase.len()));
    let (modifiers, noun) = head.split_at(head.len() - last_word(head).len());
    format!("{modifiers}{}{tail}", pluralize(noun, count, false))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_become_english() {
        for (label, one, many) in [
            ("person", "a person", "people"),
            ("skis", "a pair of skis", "pairs of skis"),
            ("wine glass", "a wine glass", "wine glasses"),
            ("knife", "a knife", "knives"),
            ("sheep", "a sheep", "sheep"),
            ("mouse", "a mouse", "mice"),
            ("bus", "a bus", "buses"),
            ("tie", "a tie", "ties"),
            ("vase", "a vase", "vases"),
            ("umbrella", "an umbrella", "umbrellas"),
            ("unicycle", "a unicycle", "unicycles"),
            ("hourglass", "an hourglass", "hourglasses"),
            ("strawberries", "a strawberry", "strawberries"),
        ] {
            let noun = Noun::new(label);
            assert_eq!((noun.with_article().as_str(), noun.many.as_str()), (one, many));
        }
    }

    #[test]
    fn lookalikes_are_listed_or_share_a_word() {
        let resemble = |a, b| Noun::new(a).resembles(&Noun::new(b));
        assert!(resemble("car", "truck") && resemble("hot dog", "dog") && resemble("person", "woman"));
        assert!(!resemble("car", "car") && !resemble("car", "dog"));
    }
}
