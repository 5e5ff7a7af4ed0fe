use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::question;
use crate::answer::{is_well_formed, official, parse, same};
use crate::data::Question;

/// Text made of what the readers look for, mixed with any Unicode.
fn text() -> impl Strategy<Value = String> {
    const PARTS: &str = "Is|Which|How many|What is the value|there|the|a|A|B|I|or|and|not|no|any|yes|than|left|right|\
        higher|lower|cat|Dogs|is|3|1,200|.5|1/2|one|hundred|%|$|kg|-|,|:|.|?|(|)|=|\n|answer|final|Wait|So|of|«|»|\
        <answer>|</answer>|</think>|\\boxed{|}|\\frac{|İ|’s";
    let part = prop_oneof![
        9 => prop::sample::select(PARTS.split('|').collect::<Vec<_>>()).prop_map(str::to_owned),
        1 => any::<char>().prop_map(String::from),
    ];
    let spaced =
        (part, prop::bool::weighted(0.8)).prop_map(|(part, space)| part + if space { " " } else { "" });
    prop::collection::vec(spaced, 0..10).prop_map(|parts| parts.concat())
}

fn questions() -> [Question; 6] {
    [
        question("Is there a cat?", &[]),
        question("How many dogs are above 3?", &[]),
        question("What is the value of the cat?", &[]),
        question("Is the cat left or right of the dog?", &[]),
        question("What is it?", &[]),
        question("What is it?", &["cat", "dog", "the left one"]),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn sameness_is_symmetric_and_reflexive(first in text(), second in text()) {
        prop_assert_eq!(same(&first, &second), same(&second, &first));
        prop_assert!(same(&first, &first));
    }

    #[test]
    fn any_reply_to_any_question_is_read(reply in text(), asked in text(), choices in prop::collection::vec(text(), 0..3)) {
        let odd = Question { question: asked, choices, ..Question::default() };
        for question in questions().into_iter().chain([odd]) {
            let answer = parse(&reply, &question);
            prop_assert!(answer.is_some() || !is_well_formed(&reply, &question, false));
            let labelled = Question { answer: vec!["cat".to_owned()], candidate: Some("3".to_owned()), ..question };
            prop_assert_eq!(answer, parse(&reply, &labelled));
        }
    }

    #[test]
    fn official_scores_are_shares(reply in text(), gold in text()) {
        let question = Question { answer: vec![gold], ..question("What?", &[]) };
        for benchmark in ["chartqa", "docvqa", "mathvista", "aokvqa"] {
            prop_assert!(official::scores(benchmark, &question, &reply).iter().all(|(_, score)| (0.0..=1.0).contains(score)));
        }
    }

    #[test]
    fn a_list_of_numbers_is_no_answer(
        numbers in prop::collection::btree_set(0..50_u32, 2..6),
        separator in prop::sample::select(vec![" ", ", ", " or ", " and ", "\n", ". ", "; ", " / "]),
    ) {
        let list = numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(separator);
        for reply in [list.clone(), format!("Answer: {list}"), format!("{list} dogs")] {
            prop_assert_eq!(parse(&reply, &questions()[1]), None, "{}", reply);
        }
    }
}

/// Work that grew with the square of the length would not finish on these.
#[test]
fn long_replies_are_read_in_linear_time() {
    for part in ["3 ", "the ", "A. ", "no ", "cat left ", "answer is ", "<answer>", "\\boxed{", "( ", "9"] {
        let reply = part.repeat(10_000);
        for question in questions() {
            assert!(!is_well_formed(&reply, &question, true));
            if let Some(answer) = parse(&reply, &question) {
                assert!(!same(&answer, "bird"));
            }
        }
    }
}
