//! The built-in frames, and what a model's words are made into.

use super::frame::yes_or_no;
use super::*;
use crate::seed;

fn things(single: &[&str], plural: &[&str]) -> Things {
    let owned = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
    Things { single: owned(single), plural: owned(plural), ..Things::default() }
}

/// Each way to fill `frame` with its first subjects.
fn fillings(frame: &frame::Frame, things: &Things) -> Vec<String> {
    let subject = frame.subjects(things).first().copied().unwrap_or_default();
    let question = frame.question.replace("{thing}", subject).replace("{things}", subject);
    let question = question.replace("{other}", "tree").replace("{detail}", "lying down");
    let twos = frame.options.iter().flat_map(|list| list.iter().zip(list.iter().cycle().skip(1)));
    let filled: Vec<_> = twos.map(|(a, b)| question.replace("{options}", &format!("{a} or {b}"))).collect();
    if filled.is_empty() { vec![question] } else { filled }
}

#[test]
fn every_frame_gives_sound_pairs_with_either_second_answer() {
    let single = ["woman", "horse", "airplane", "bus", "door", "cup", "lamp", "cake", "tree"];
    let (things, mut rng) = (things(&single, &["goats", "horses"]), seed::rng(0, "test", &[]));
    let mut faults = Vec::new();
    for frame in Templates::load(None).unwrap().categories.iter().flat_map(|category| &category.frames) {
        assert!(frame.fits(&things), "{}", frame.question);
        for question in fillings(frame, &things) {
            assert!(question.starts_with(frame.start()));
            let filled = frame.read(&format!("Question: {question} A."), &things).unwrap().expect(&question);
            for (first, wanted) in filled.questions().iter().cycle().zip([true, true, false, false].repeat(2))
            {
                let answer = &filled.possible_answers()[1];
                let (second, answer_map) = filled.second(answer, wanted, &mut rng).unwrap();
                let questions = vec![labelled(first, answer), labelled(&second, yes_or_no(wanted))];
                let fault = fault(&Record { questions, answer_map, ..Record::default() }).unwrap();
                faults.extend(fault.map(|fault| format!("{first} {second} {fault}")));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_second_question_about_a_count_is_true_to_its_words() {
    let templates = Templates::load(None).unwrap();
    let counting = templates.categories.iter().find(|category| category.name == "counting").unwrap();
    let (things, mut rng) = (things(&[], &["cups"]), seed::rng(0, "test", &[]));
    let filled = counting.frames[1].read("How many cups are in the image?", &things).unwrap().unwrap();
    for (count, wanted) in (1..=9).flat_map(|count| [(count, true), (count, false)]) {
        let (second, map) = filled.second(&count.to_string(), wanted, &mut rng).unwrap();
        let (words, named) = second.trim_end_matches('?').rsplit_once(' ').unwrap();
        let named: usize = named.parse().unwrap();
        let holds = |count: usize| match words.rsplit(' ').next().unwrap() {
            "exactly" => count == named,
            "exceed" => count > named,
            _ => count < named,
        };
        assert_eq!(holds(count), wanted, "{count}: {second}");
        assert!(map.iter().all(|row| row[1] == yes_or_no(holds(row[0].parse().unwrap()))), "{second}");
    }
    assert!(filled.second("0", true, &mut rng).is_none());
}

#[test]
fn a_frame_names_only_things_that_are_there_and_suit_it() {
    let templates = Templates::load(None).unwrap();
    let (pose, things) = (&templates.categories[0].frames[0], things(&["table", "man"], &[]));
    let reads = |reply| pose.read(reply, &things).unwrap().is_some();
    assert!(reads(r#"{"question": "is the man Sitting or standing?"}"#));
    for reply in [
        "Is the table sitting or standing?",
        "Is the boy sitting or standing?",
        "Is the man sitting or eating?",
    ] {
        assert!(!reads(reply), "{reply}");
    }
}

#[test]
fn a_position_is_asked_for_only_where_it_is_clear() {
    let (templates, mut things) = (Templates::load(None).unwrap(), things(&["cat", "dog"], &[]));
    let frame = &templates.categories.iter().find(|category| category.name == "spatial").unwrap().frames[1];
    things
        .unclear
        .extend(["above or below", "below or above"].map(|sides| format!("Is the cat {sides} the dog?")));
    let pattern = regex::Regex::new(&format!("^{}$", frame.pattern(&things))).unwrap();
    assert!(pattern.is_match("Is the dog below or above the cat?"));
    assert!(
        !pattern.is_match("Is the cat above or below the dog?")
            && !pattern.is_match("Is the dog above or below the dog?")
    );
    things.unclear.extend(frame.positions(&things).unwrap());
    assert!(!frame.fits(&things));
}

#[test]
fn a_list_of_things_is_read_from_prose() {
    let listed = Things::listed(
        "The main objects are: A man, two dogs, the man, 3 red kites and a very tall old tree.",
    );
    assert_eq!(listed, things(&["man"], &["men", "dogs", "red kites"]));
}
