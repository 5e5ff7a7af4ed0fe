//! The benchmarks' own metrics, as `lmms-eval` computes them. Their quirks are kept so that scores
//! compare with published ones, which is also why none of them may serve as a reward.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use strsim::levenshtein;

use super::markup::pattern;
use super::matching::{only_number, spelling};
use super::parse;
use super::token::tokenize;
use crate::data::Question;

/// The official scores of `reply`, each in 0..1 under its own name; empty where `benchmark` has
/// none or the question has no label.
pub fn scores(benchmark: &str, question: &Question, reply: &str) -> Vec<(&'static str, f64)> {
    // The space that many tokenizers put before a reply is no part of it.
    let (reply, gold) = (reply.trim(), &question.answer);
    let letter = || {
        gold.first().and_then(|gold| question.choices.iter().position(|choice| choice == gold)).map(letter_of)
    };
    let (name, score) = match benchmark {
        _ if gold.is_empty() => return Vec::new(),
        "chartqa" => ("relaxed_accuracy", Some(gold.iter().any(|gold| is_relaxed_match(reply, gold)).into())),
        "docvqa" | "infovqa" => ("anls", Some(anls(reply, gold))),
        "scienceqa" => ("exact_match", letter().map(|letter| is_scienceqa_match(reply, letter).into())),
        "vstar" => ("vstar_accuracy", letter().map(|letter| (vstar_letter(reply) == Some(letter)).into())),
        "mathvista" => {
            let is_right =
                mathvista_prediction(reply, question).is_some_and(|answer| answer.trim() == gold[0].trim());
            ("mathvista_accuracy", Some(is_right.into()))
        }
        "aokvqa" if question.choices.is_empty() => {
            ("direct_answer_accuracy", direct_answer_accuracy(reply, question))
        }
        "aokvqa" => (
            "choice_accuracy",
            letter().map(|letter| (chosen_letter(reply, question) == Some(letter)).into()),
        ),
        _ => return Vec::new(),
    };
    score.map(|score| (name, score)).into_iter().collect()
}

fn letter_of(index: usize) -> char {
    ('A'..).nth(index).unwrap_or(char::MAX)
}

fn chosen_letter(reply: &str, question: &Question) -> Option<char> {
    let answer = parse(reply, question)?;
    question.choices.iter().position(|choice| choice.trim() == spelling(&answer).0).map(letter_of)
}

/// Python's `float`, which unlike Rust's allows outer spaces and `1_000`.
fn python_float(text: &str) -> Option<f64> {
    let is_digit = |character: char| character.is_ascii_digit();
    let between_digits = |(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
    text.match_indices('_').all(between_digits).then(|| text.trim().replace('_', "").parse().ok())?
}

/// ChartQA: numbers within 5% of the gold, anything else equal in lower case.
fn is_relaxed_match(reply: &str, gold: &str) -> bool {
    let number = |text: &str| {
        Some(python_float(text.trim_end_matches('%'))? / if text.ends_with('%') { 100.0 } else { 1.0 })
    };
    match (number(reply), number(gold)) {
        (Some(reply), Some(gold)) if gold != 0.0 => (reply - gold).abs() / gold.abs() <= 0.05,
        _ => reply.to_lowercase() == gold.to_lowercase(),
    }
}

/// DocVQA and InfoVQA: normalised Levenshtein similarity to the nearest gold, zero below a half.
fn anls(reply: &str, gold: &[String]) -> f64 {
    let tidy = |text: &str| text.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
    let length = |text: &str| text.to_uppercase().chars().count();
    let ratio = |gold: &String| {
        levenshtein(&tidy(gold), &tidy(reply)) as f64 / length(gold).max(length(reply)).max(1) as f64
    };
    let similarity = 1.0 - gold.iter().map(ratio).fold(f64::INFINITY, f64::min);
    if similarity < 0.5 { 0.0 } else { similarity }
}

/// The letter alone, or the capital letter and a dot before anything else.
fn is_scienceqa_match(reply: &str, letter: char) -> bool {
    reply.eq_ignore_ascii_case(&letter.to_string()) || reply.starts_with(&format!("{letter}."))
}

/// The first rule that fits decides, so "Answer: B" is read as A.
fn vstar_letter(reply: &str) -> Option<char> {
    static RULES: LazyLock<[Regex; 6]> = LazyLock::new(|| {
        [
            r"^([A-D])",
            r"(?:ANSWER|CHOICE|OPTION)(?:\s+IS)?[\s:]+([A-D])",
            r"\(([A-D])\)",
            r"([A-D])\s*[.)\]]",
            r"\s([A-D])(?:\s|$)",
            r"^[^A-D]*([A-D])[^A-D]*$",
        ]
        .map(pattern)
    });
    let reply = reply.to_uppercase();
    RULES.iter().find_map(|rule| rule.captures(&reply))?[1].chars().next()
}

/// MathVista's normalised answer. Where its authors have a language model extract the answer from
/// the reply, [`parse`] does.
fn mathvista_prediction(reply: &str, question: &Question) -> Option<String> {
    if !question.choices.is_empty() {
        return mathvista_choice(reply, question).cloned();
    }
    let number =
        || python_float(reply).or_else(|| Some(only_number(&tokenize(&parse(reply, question)?))?.written()));
    match question.extra.get("answer_type").and_then(Value::as_str) {
        // Adding zero turns -0 into 0, as Python's integers have no sign there.
        Some("integer") => Some((number()?.trunc() + 0.0).to_string()),
        Some("float") => {
            const MOST_DIGITS: usize = 20;
            let precision = question.extra.get("precision").and_then(Value::as_f64).unwrap_or(0.0) as usize;
            let rounded: f64 = format!("{:.*}", precision.min(MOST_DIGITS), number()?).parse().ok()?;
            Some(format!("{rounded:?}"))
        }
        Some("list") if reply.starts_with('[') => Some(reply.to_owned()),
        Some("list") => parse(reply, question).map(|items| format!("[{items}]")),
        _ => parse(reply, question),
    }
}

/// Always a choice: where the reply gives none, the nearest to an empty answer, which is the shortest.
fn mathvista_choice<'q>(reply: &str, question: &'q Question) -> Option<&'q String> {
    static BRACKETED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\(([a-zA-Z])\)"));
    let choices = &question.choices;
    let extracted = if choices.iter().any(|choice| choice == reply) {
        BRACKETED.captures(reply).map_or(reply.to_owned(), |found| found[1].to_uppercase())
    } else {
        chosen_letter(reply, question).map(String::from).unwrap_or_default()
    };
    let lettered = choices.iter().zip('A'..).find(|(_, letter)| letter.to_string() == extracted);
    lettered
        .map(|(choice, _)| choice)
        .or_else(|| choices.iter().min_by_key(|choice| levenshtein(&extracted, choice)))
}

/// A-OKVQA: full marks for what three of ten people answered. Difficult questions do not count.
fn direct_answer_accuracy(reply: &str, question: &Question) -> Option<f64> {
    let is_difficult = question.extra.get("difficult_direct_answer") == Some(&Value::Bool(true));
    let answers = question.extra.get("direct_answers")?.as_array().filter(|_| !is_difficult)?;
    let matches = answers.iter().filter(|answer| answer.as_str() == Some(reply)).count();
    Some((matches as f64 / 3.0).min(1.0))
}
