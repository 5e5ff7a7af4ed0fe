//! What reports call things, and how they write numbers.

use crate::eval::{CaseKind, Estimate, Metric, Verdict};

/// A metric's title, and what it is the share of.
pub(super) fn describe(metric: &Metric) -> (&str, &'static str) {
    match metric {
        Metric::RobustAccuracy => ("Robust accuracy", "Pairs with both answers right"),
        Metric::LogicalConsistency => ("Logical consistency", "Pairs with both right or both wrong"),
        Metric::ConsistentlyWrong => ("Consistently wrong", "Pairs with both answers wrong"),
        Metric::OnlyFirstRight => ("Only first right", "Pairs with only the first answer right"),
        Metric::OnlySecondRight => ("Only second right", "Pairs with only the second answer right"),
        Metric::UnparsedPairs => ("Unparsed pairs", "Pairs with a reply that gives no answer"),
        Metric::Kappa => ("Kappa", "Logical consistency beyond chance; 0 is chance, 100 is perfect"),
        Metric::ContradictionRate => ("Contradiction rate", "Judged pairs whose answers cannot both hold"),
        Metric::JudgedPairs => ("Judged pairs", "Pairs that an answer map could judge"),
        Metric::ConsistencyRatio => ("Consistency ratio", "Questions answered alike from image and text"),
        Metric::Accuracy => ("Accuracy", "Replies that are right"),
        Metric::ImageAccuracy => ("Image accuracy", "Replies about the image that are right"),
        Metric::TextAccuracy => ("Text accuracy", "Replies about the text that are right"),
        Metric::Unparsed => ("Unparsed", "Replies that give no answer, or several"),
        Metric::Truncated => ("Truncated", "Replies cut off by the token limit"),
        Metric::Official(name) => (name, "The benchmark's own metric"),
    }
}

/// The title, starred if the metric rests on labels that no person reviewed.
pub(super) fn title(metric: &Metric, model_labelled: bool) -> String {
    format!("{}{}", describe(metric).0, if model_labelled && metric.uses_labels() { "*" } else { "" })
}

pub(super) fn verdict(verdict: Verdict, kind: CaseKind) -> &'static str {
    match (verdict, kind) {
        (Verdict::Contradiction, CaseKind::Views) => "Views disagree",
        (Verdict::Contradiction, _) => "Contradiction",
        (Verdict::Wrong, CaseKind::Single) => "Wrong",
        (Verdict::Wrong, _) => "Consistent but wrong",
        (Verdict::Unparsed, _) => "Unparsed",
        (Verdict::Right, CaseKind::Single) => "Right",
        (Verdict::Right, _) => "Both right",
        (Verdict::Consistent, _) => "Consistent",
        (Verdict::Unknown, _) => "Not judged",
    }
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.1}", 100.0 * share)
}

pub(super) fn points(difference: f64) -> String {
    format!("{:+.1}", 100.0 * difference)
}

/// The interval, with each end written by `number`.
pub(super) fn interval(estimate: &Estimate, number: fn(f64) -> String) -> String {
    format!("[{}, {}]", number(estimate.low), number(estimate.high))
}

/// "1 image", "2 images".
pub(super) fn count(count: usize, one: &str, several: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}

/// At most `limit` characters, and an ellipsis for the rest.
pub(super) fn shorten(text: &str, limit: usize) -> String {
    text.char_indices().nth(limit).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// Keeps both ends of a long reply: the answer is usually at one of them.
pub(super) fn abridge(text: &str, limit: usize) -> String {
    let Some((tail, _)) = text.char_indices().nth_back(limit / 2).filter(|_| text.chars().count() > limit)
    else {
        return text.to_owned();
    };
    format!("{} {}", shorten(text, limit / 2), &text[tail..])
}
