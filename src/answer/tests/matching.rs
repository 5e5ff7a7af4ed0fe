use crate::answer::{corresponds, is_correct, same};

#[test]
fn forms_of_one_answer_are_the_same() {
    let pairs = [
        ("Yes.", "yes"),
        ("true", "yes"),
        ("0.0", "0"),
        ("-0", "0"),
        ("1,200", "1200"),
        ("three", "3"),
        ("42%", "42"),
        ("42%", "0.42"),
        ("$5", "5 dollars"),
        ("5 kg", "5"),
        ("1.2 million", "1,200,000"),
        ("1/2", "0.5"),
        ("½", r"\frac{1}{2}"),
        ("3 dogs", "3"),
        ("The Dogs", "dog"),
        ("T-shirt", "tshirt"),
        ("U.S.", "US"),
        ("grey", "gray"),
        ("red and white", "white & red"),
        ("on the table", "table"),
        ("ÉCOLE", "école"),
    ];
    for (first, second) in pairs {
        assert!(same(first, second) && same(second, first), "{first} = {second}");
    }
}

#[test]
fn different_answers_stay_different() {
    let pairs = [
        ("2008", "2010"),
        ("2019", "2020"),
        ("notice", "no"),
        ("no", "0"),
        ("-3", "3"),
        ("1.5", "15"),
        ("1/3", "0.33"),
        ("5 kg", "5 cm"),
        ("$5", "€5"),
        ("5 million", "5 billion"),
        ("3 March", "3"),
        ("3 dogs", "3 cats"),
        ("12345678901234567", "12345678901234568"),
        ("red", "red, blue"),
        ("dog", "hot dog"),
        ("Niger", "Nigeria"),
        ("C++", "C"),
        ("A", "B"),
        ("(1, 2)", "(2, 1)"),
        ("in the box", "on the box"),
        ("?", "!"),
    ];
    for (first, second) in pairs {
        assert!(!same(first, second) && !same(second, first), "{first} ≠ {second}");
    }
}

#[test]
fn any_accepted_answer_is_correct() {
    let gold = ["sofa".to_owned(), "Couch".to_owned()];
    assert!(is_correct("couch", &gold) && !is_correct("chair", &gold) && !is_correct("couch", &[]));
}

#[test]
fn a_map_judges_only_answers_that_it_lists() {
    let map = [["2", "no"], ["3", "yes"], ["4", "yes"]].map(|row| row.map(str::to_owned).to_vec());
    assert_eq!(corresponds(&map, (0, "four"), (1, "Yes")), Some(true));
    assert_eq!(corresponds(&map, (1, "yes"), (0, "2")), Some(false));
    assert_eq!(corresponds(&map, (0, "17"), (1, "yes")), None);
    assert_eq!(corresponds(&map, (0, "3"), (2, "yes")), None);
    assert_eq!(corresponds(&[], (0, "3"), (1, "yes")), None);
}
