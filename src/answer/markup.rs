//! Thinking blocks, answer tags and LaTeX.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

pub fn pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// What follows the thinking; `None` where the reply ends while still thinking.
pub fn after_thinking(reply: &str) -> Option<&str> {
    // Some chat templates open the block themselves, so the reply only closes it.
    let rest = reply.rsplit_once("</think>").map_or(reply, |(_, rest)| rest);
    (!rest.contains("<think>")).then_some(rest)
}

/// The contents of every `<answer>` tag that has some, each with the text after it.
pub fn tagged(text: &str) -> Vec<(&str, &str)> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| pattern("(?i)<answer>"));
    static END: LazyLock<Regex> = LazyLock::new(|| pattern("(?i)</answer>"));
    if !text.contains("</") {
        return Vec::new();
    }
    let closed = TAG
        .split(text)
        .skip(1)
        .filter_map(|rest| END.find(rest).map(|end| (&rest[..end.start()], &rest[end.end()..])));
    closed.filter(|(content, _)| !content.trim().is_empty()).collect()
}

/// The contents of every `\boxed{}` that has some.
pub fn boxed(text: &str) -> Vec<&str> {
    let closed = text.split("\\boxed{").skip(1).filter_map(|rest| {
        let mut depth = 1;
        let end = rest.find(|character| {
            depth += i64::from(character == '{') - i64::from(character == '}');
            depth == 0
        })?;
        Some(&rest[..end])
    });
    closed.filter(|content| !content.trim().is_empty()).collect()
}

/// `text` with the LaTeX that models put around short answers written plainly.
pub fn without_latex(text: &str) -> Cow<'_, str> {
    static RULES: LazyLock<[(Regex, &str); 7]> = LazyLock::new(|| {
        [
            (r"\$\$?([^$ ]*[^$ \\]|\\[^$]*[^$ \\])\$\$?", "$1"),
            (r"([0-9])?\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}", "$1 $2/$3"),
            (r"- ([0-9]+/)", "-$1"),
            (r"\^\{?\\circ\}?", "°"),
            (r"\\(text(bf|it)?|math(rm|bf)|left|right)(?-u:\b)|\\[()\[\],;!]", " "),
            (r"\{,\}", ","),
            (r"\\pi(?-u:\b)", "π"),
        ]
        .map(|(from, to)| (pattern(from), to))
    });
    if !text.contains('\\') && text.matches('$').count() < 2 {
        return text.into();
    }
    RULES.iter().fold(text.to_owned(), |text, (from, to)| from.replace_all(&text, *to).into_owned()).into()
}
