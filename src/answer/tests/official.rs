use serde_json::{Value, json};

use super::question;
use crate::answer::official::scores;
use crate::data::Question;

fn labelled(choices: &[&str], gold: &str, extra: Value) -> Question {
    let extra = extra.as_object().cloned().unwrap_or_default();
    Question { answer: vec![gold.to_owned()], extra, ..question("What is the value?", choices) }
}

#[track_caller]
fn check(benchmark: &str, name: &str, question: &Question, rows: &[(&str, f64)]) {
    for &(reply, score) in rows {
        assert_eq!(scores(benchmark, question, reply), [(name, score)], "{reply}");
    }
}

#[test]
fn relaxed_accuracy_keeps_its_quirks() {
    let check =
        |gold, rows: &[_]| check("chartqa", "relaxed_accuracy", &labelled(&[], gold, Value::Null), rows);
    check("2020", &[("2019", 1.0), (" 2020.", 1.0), ("2,020", 0.0), ("2200", 0.0)]);
    check("Yes", &[(" yes", 1.0), ("Yes.", 0.0)]);
    check("0.42", &[("42%", 1.0), ("42", 0.0)]);
    check("0", &[("0", 1.0), ("0.0", 0.0)]);
}

#[test]
fn anls_is_zero_only_below_a_half() {
    check(
        "docvqa",
        "anls",
        &labelled(&[], "abcd", Value::Null),
        &[("ABCD", 1.0), ("abxy", 0.5), ("axyz", 0.0)],
    );
}

#[test]
fn each_benchmark_reads_letters_its_own_way() {
    let question = labelled(&["cat", "horse"], "horse", Value::Null);
    check("scienceqa", "exact_match", &question, &[("b", 1.0), ("B. horse", 1.0), ("Answer: B", 0.0)]);
    check(
        "vstar",
        "vstar_accuracy",
        &question,
        &[("(B)", 1.0), ("The answer is B", 1.0), ("Answer: B", 0.0)],
    );
    check("aokvqa", "choice_accuracy", &question, &[("Answer: B", 1.0), ("A", 0.0), ("", 0.0)]);
    check("mathvista", "mathvista_accuracy", &question, &[("Answer: B", 1.0), ("horse", 1.0), ("", 0.0)]);
}

#[test]
fn mathvista_truncates_integers_and_rounds_floats() {
    let check =
        |gold, extra, rows: &[_]| check("mathvista", "mathvista_accuracy", &labelled(&[], gold, extra), rows);
    check("3", json!({"answer_type": "integer"}), &[("3.9", 1.0), ("It is $3.", 1.0), ("2.9", 0.0)]);
    check("1.2", json!({"answer_type": "float", "precision": 1.0}), &[("1.24", 1.0), ("1.26", 0.0)]);
    check("[2014, 2016]", json!({"answer_type": "list"}), &[("[2014, 2016]", 1.0), ("[2014, 2015]", 0.0)]);
}

#[test]
fn direct_answers_need_three_people_and_an_easy_question() {
    let answers = ["cab", "cab", "cab", "cab", "taxi"];
    let easy = labelled(&[], "cab", json!({"direct_answers": answers, "difficult_direct_answer": false}));
    check("aokvqa", "direct_answer_accuracy", &easy, &[("cab", 1.0), ("taxi", 1.0 / 3.0), ("bus", 0.0)]);
    let difficult = labelled(&[], "cab", json!({"direct_answers": answers, "difficult_direct_answer": true}));
    assert_eq!(scores("aokvqa", &difficult, "cab"), []);
}

#[test]
fn nothing_is_scored_without_a_label_or_a_metric() {
    assert_eq!(scores("chartqa", &question("What?", &[]), "3"), []);
    assert_eq!(scores("tabmwp", &labelled(&[], "3", Value::Null), "3"), []);
}
