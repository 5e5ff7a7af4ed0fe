use super::question;
use crate::answer::{is_well_formed, parse, same};

const ANIMALS: [&str; 4] = ["cat", "dog", "bird", "fish"];

/// Each row is a reply and its answer, which is empty where there is none.
#[track_caller]
fn check(text: &str, choices: &[&str], rows: &[(&str, &str)]) {
    let question = question(text, choices);
    let read =
        rows.iter().map(|&(reply, wanted)| (reply, wanted, parse(reply, &question).unwrap_or_default()));
    let wrong: Vec<_> = read.filter(|(_, wanted, parsed)| parsed != wanted).collect();
    assert!(wrong.is_empty(), "{text}\n(reply, wanted, parsed): {wrong:?}");
}

#[test]
fn options_are_read_by_letter_or_text() {
    let rows = [
        ("Answer: **D**", "fish"),
        ("C. A bird on a wire", "bird"),
        ("The answer is B. Note that A is a distractor.", "dog"),
        ("The answer is A. Wait, no. The answer is C.", "bird"),
        ("The answer is a dog.", "dog"),
        ("The answer is definitely B, as the ears show", "dog"),
        (" Answer: B", "dog"),
        (" A", "cat"),
        ("(b)", "dog"),
        ("a", "cat"),
        ("A dog.", "dog"),
        ("A is correct.", "cat"),
        ("B) dog", "dog"),
        ("Option C", "bird"),
        ("Two birds", "bird"),
        ("It is not a cat, it is a dog.", "dog"),
        ("A cat has whiskers and a dog barks.\n\nB", "dog"),
        ("B. It is larger than a cat would be.", "dog"),
        ("The correct option is (C).", "bird"),
    ];
    check("What animal is this?", &ANIMALS, &rows);
}

#[test]
fn no_option_is_guessed() {
    let replies = [
        "Not A.",
        "I cannot tell.",
        "cat or dog",
        "",
        "E",
        "A, B",
        "A B C D",
        "A/B",
        "A or B",
        "A and C",
        "B. bird",
        "A. cat\nB. dog\nC. bird\nD. fish",
        "Answer: A\nAnswer: B",
        "The answer is A or B.",
        "The answer is A. Wait, no.",
        "A horse.",
        "catalogue",
        "cat or horse",
        "I cannot tell if it is a dog.",
        "Is it a dog?",
    ];
    check("What animal is this?", &ANIMALS, &replies.map(|reply| (reply, "")));
}

#[test]
fn awkward_options() {
    check("What is it?", &["dog", "hot dog"], &[("A hot dog.", "hot dog"), ("dog", "dog")]);
    check("Which is hotter?", &["sample B", "sample A"], &[("A", "sample B"), ("Sample A.", "sample A")]);
    check("Find angle A.", &["30°", "45°"], &[("Angle A is 45 degrees.", "45°"), ("30", "30°")]);
    check(
        "Is it red?",
        &["Yes", "No"],
        &[("B", "No"), ("Yes, it is.", "Yes"), ("Answer: A", "Yes"), ("yes or no", "")],
    );
    check("Why?", &["rain", "cannot be determined"], &[("Cannot be determined.", "cannot be determined")]);
    check("Flag?", &["red", "red, white and blue"], &[("B. red, white and blue", "red, white and blue")]);
    check(
        "When?",
        &["9:00 A.M.", "1:30 P.M."],
        &[("1:30 P.M.", "1:30 P.M."), ("B. 1:30 P.M.", "1:30 P.M."), ("8:00 A.M.", "")],
    );
    check("Which sign?", &["<", ">", "="], &[(">", ">"), ("C", "=")]);
}

#[test]
fn options_that_differ_only_in_spelling_stay_apart() {
    let question = question("Which closing is correct?", &["Your friend,", "your friend,"]);
    for reply in ["B", "your friend,", "B. your friend,"] {
        let answer = parse(reply, &question).unwrap();
        assert!(same(&answer, "your friend,") && !same(&answer, "Your friend,"), "{reply}");
    }
}

#[test]
fn yes_and_no() {
    let rows = [
        (" Yes.", "yes"),
        ("NO", "no"),
        ("True", "yes"),
        ("Yes, the cat is on the left.", "yes"),
        ("No it is not", "no"),
        ("Yes, there is no doubt.", "yes"),
        ("The cat is on the left.", "yes"),
        ("The cat is not on the left.", "no"),
        ("The cat is on the right.", "no"),
        ("It isn't.", "no"),
        ("Is the cat on the left? Yes.", "yes"),
        ("The dog is on the left.", ""),
        ("I notice a cat.", ""),
        ("Yes. No.", ""),
        ("yes no", ""),
        ("Yes and no", ""),
        ("yes/no", ""),
        ("No idea", ""),
        ("Is the cat on the left", ""),
        ("I cannot say yes.", ""),
        ("3", ""),
    ];
    check("Is the cat on the left?", &[], &rows);
    let rows =
        [("There is no dog in the image.", "no"), ("There is a dog.", "yes"), ("There is no cat.", "")];
    check("In this photo, is there a dog?", &[], &rows);
    for text in [
        "Are there 3 or more dogs?",
        "Is it red or not?",
        "Is A greater than or equal to B?",
        "Is there a cat or a dog?",
    ] {
        check(text, &[], &[("Yes.", "yes")]);
    }
}

#[test]
fn counts() {
    let rows = [
        (" 3.", "3"),
        ("There are three dogs in the image.", "3"),
        ("Twenty-one", "21"),
        ("one hundred and five", "105"),
        ("There are no dogs.", "0"),
        ("I don't see any dogs.", "0"),
        ("None.", "0"),
        ("There is a single dog.", "1"),
        ("There are 3 dogs and 2 cats.", "3"),
        ("3. Two are brown and one is black.", "3"),
        ("There are 2 brown and 1 black, a total of 3.", "3"),
        ("2 + 1 = 3", "3"),
        ("I see 2 on the left and 1 on the right. So there are 3.", "3"),
        ("Not 2, but 3.", "3"),
        ("I count:\n1. A pug\n2. A collie\n\nThere are **2** dogs.", "2"),
        ("1. A pug\n2. A collie", ""),
        ("3 or 4", ""),
        ("3 or 4 dogs", ""),
        ("3-4", ""),
        ("1, 2, 3, 4", ""),
        ("1,2,3", ""),
        ("1 2 3 dogs", ""),
        ("2, 3 dogs", ""),
        ("3. Maybe 4.", ""),
        ("At least 3", ""),
        ("Many.", ""),
        ("No.", ""),
    ];
    check("How many dogs are there?", &[], &rows);
}

#[test]
fn numbers_from_the_question_do_not_confuse() {
    let rows = [
        ("3 bars are above 40.", "3"),
        ("There are 2 bars above 40: Spain (55) and Peru (61).", "2"),
        ("40", "40"),
        ("Several bars are above 40.", ""),
        ("3 or 40", ""),
        ("3, 40", ""),
    ];
    check("How many bars are above 40?", &[], &rows);
    check("How many bars are above 3?", &[], &[("There are 3 bars above 3.", "3")]);
    let rows = [
        ("In 2019, the value of Spain was 42.", "42"),
        ("The 2019 value is 42.", "42"),
        ("The value in 2019 is not shown.", ""),
    ];
    check("What is the value of Spain in 2019?", &[], &rows);
    check(
        "What is the difference between 2018 and 2019?",
        &[],
        &[("The difference between 2018 and 2019 is 7.", "7")],
    );
}

#[test]
fn quantities() {
    let rows = [
        ("The value of Spain is 42.", "42"),
        ("42.50", "42.5"),
        ("-3.5", "-3.5"),
        ("- 3", "3"),
        (".5", "0.5"),
        ("$1,200.00", "$1200"),
        ("It is 42 percent.", "42%"),
        ("about 5kg", "5 kg"),
        ("3.5 million dollars", "$3.5 million"),
        ("1 1/2", "3/2"),
        ("2019-20", "2019-20"),
        ("February 2021", "february 2021"),
        ("[7.2, 5.3]", "7.2, 5.3"),
        (r"$\frac{3}{4}$", "3/4"),
        (r"\boxed{-\frac{1}{2}}", "-1/2"),
        (r"\boxed{45^\circ}", "45 degrees"),
        (r"\boxed{12\%}", "12%"),
        (r"\(7\)", "7"),
        ("$5 or $6", ""),
    ];
    check("What is the value of Spain?", &[], &rows);
}

#[test]
fn alternatives_named_in_the_question() {
    let rows = [
        ("The cat is to the left of the dog.", "left"),
        (" Right.", "right"),
        ("The dog is to the right of the cat.", "left"),
        ("It is on the left, not the right.", "left"),
        ("left or right", ""),
        ("Left. Right.", ""),
        ("Yes.", ""),
        ("The cat is to the left or the right of the dog.", ""),
    ];
    check("Is the cat to the left or the right of the dog?", &[], &rows);
    let rows = [
        ("Spain has the highest value.", "spain"),
        ("Spain is higher than Peru.", "spain"),
        ("Peru is lower than Spain.", "spain"),
        ("Peru has the lowest value.", ""),
        ("Spain's value is higher than that of Peru.", "spain"),
        ("Spain and Peru", ""),
        ("Chile", ""),
    ];
    for text in [
        "Which is higher, Spain or Peru?",
        "Is Spain or Peru higher?",
        "Between Spain and Peru, which is higher?",
    ] {
        check(text, &[], &rows);
    }
    check(
        "Is Spain higher or lower than Peru?",
        &[],
        &[("Greater.", "higher"), ("Peru is higher than Spain.", "lower")],
    );
    check("Is the ball flying towards or away?", &[], &[("It is flying towards him.", "towards")]);
    check("Is the man sitting or standing?", &[], &[("The man is sitting.", "sitting")]);
    check("Is the car red, green or blue?", &[], &[("Red", "red"), ("Green.", "green")]);
    check(
        "Is the dining table or the cat closer?",
        &[],
        &[("The dining table.", "dining table"), ("Cat", "cat")],
    );
    check(
        "Are there more hot dogs or cats?",
        &[],
        &[("There are more hot dogs than cats.", "hot dogs"), ("Yes", "")],
    );
    check("Is the cat on the left side or the right side?", &[], &[("Left.", "left")]);
    let rows =
        [("A bag of rice.", "bag of rice"), ("It is higher for a bag of tea.", "bag of tea"), ("A bag", "")];
    check("Is the price higher for a bag of rice or for a bag of tea?", &[], &rows);
    check("Is the map of Peru or the book of poems cheaper?", &[], &[("Book of poems", "book of poems")]);
    check(
        "Are pairs of scissors absent or present in this image?",
        &[],
        &[("Absent.", "absent"), ("Present", "present")],
    );
    check(
        "Did sales go up or down from 2018 to 2019?",
        &[],
        &[("Up.", "up"), ("Sales went down from 2018 to 2019.", "down")],
    );
    check("Is it a red or blue car?", &[], &[("Blue.", "blue"), ("Red", "red"), ("Car", "")]);
    check("Which year is higher: 2018 or 2019?", &[], &[("2019.", "2019")]);
    check("Does New Zealand or South Africa have more?", &[], &[("New Zealand", "new zealand")]);
}

#[test]
fn open_answers() {
    let rows = [
        (" Blue.", "blue"),
        ("The car is light blue.", "light blue"),
        ("It's **blue**.", "blue"),
        ("Red and white", "red and white"),
        ("Blue. It is parked by a red wall.", "blue"),
        ("red or blue", ""),
        ("Red. Blue. Green.", ""),
        ("The car is not red.", ""),
        ("I don't know.", ""),
        ("What color is the car?", ""),
        ("...", ""),
    ];
    check("What color is the car?", &[], &rows);
    let rows = [
        ("Spain has the highest value.", "spain"),
        ("Spain has the largest value, at 42.", "spain"),
        ("The country with the highest value is South Africa, with 42.", "south africa"),
        ("St. Lucia", "st. lucia"),
        ("Spain (42)", "spain"),
        ("Child (before age 5)", "child (before age 5)"),
        ("The highest bar is labeled \"Spain\".", "spain"),
    ];
    check("Which country has the highest value?", &[], &rows);
    check(
        "What is the man holding?",
        &[],
        &[("The man is holding a tennis racket.", "tennis racket"), ("A trash can", "trash can")],
    );
    check(
        "Which team wears red?",
        &[],
        &[("The team is the Red Sox.", "red sox"), ("J. R. Smith", "j. r. smith")],
    );
    check("Can you identify what the bar denotes?", &[], &[("Service.", "service")]);
    check("Which item is cheapest?", &[], &[("can of soup", "can of soup")]);
    check("What does Peru score in 2019?", &[], &[("Peru has a score of 12.0 in 2019.", "12")]);
}

#[test]
fn thinking_tags_and_boxes() {
    let rows = [
        ("<think>Maybe 2, or 4.</think>3", "3"),
        ("2 or 4?</think>\n3", "3"),
        ("I count 1, 2, 3. <answer>3</answer>", "3"),
        ("Use <answer></answer> tags. <answer> three </answer>", "3"),
        (r"1 + 2 gives \boxed{\text{3}}.", "3"),
        (r"<answer>\boxed{3}</answer>", "3"),
        ("The answer is 2 at first sight. Final answer: 3", "3"),
        ("<think>It is 3", ""),
        ("<think>It is 3</think>", ""),
        ("<answer>3", ""),
        ("<answer>2</answer><answer>3</answer>", ""),
        (r"\boxed{2} \boxed{3}", ""),
    ];
    check("How many dogs are there?", &[], &rows);
}

#[test]
fn well_formed_replies_are_bare_answers_of_the_right_kind() {
    let rows: [(_, &[_], &[_], &[_]); 5] = [
        ("How many dogs?", &[], &[" 3.", "three"], &["There are 3.", "yes", "3 4", "", "<answer>3</answer>"]),
        ("Is it red?", &[], &[" Yes."], &["Yes, it is.", "3"]),
        ("Is it left or right?", &[], &["Left."], &["It is left.", "up"]),
        ("What is it?", &ANIMALS, &["B", "B. dog", "Dog."], &["It is a dog.", "E", "B. It barks."]),
        ("What is it?", &[], &["A tennis racket."], &["It is a racket.", "a, b, c", "cat or dog"]),
    ];
    for (text, choices, good, bad) in rows {
        let question = question(text, choices);
        for reply in good {
            assert!(is_well_formed(reply, &question, false), "{reply}");
            assert!(!is_well_formed(reply, &question, true), "{reply}");
            assert!(
                is_well_formed(&format!("Let me look. <answer>{reply}</answer>\n"), &question, true),
                "{reply}"
            );
            assert!(
                !is_well_formed(&format!("<answer>{reply}</answer> I think"), &question, true),
                "{reply}"
            );
        }
        for reply in bad {
            assert!(!is_well_formed(reply, &question, false), "{reply}");
        }
    }
}
