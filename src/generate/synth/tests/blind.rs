//! Strategies that see no view, fitted on one seed and scored on another.

use std::collections::BTreeMap;

use super::*;
use crate::generate::pairs::oracle::Words;

/// For each kind and each category of scene.
const PAIRS: usize = 5000;

/// A question as such a strategy meets it.
struct Item {
    sort: &'static str,
    template: &'static str,
    text: String,
    /// Its choices, the alternatives that it names, or yes and no. An open question has none.
    options: Vec<String>,
    answer: String,
    chance: f64,
}

fn items(options: &SynthOptions, phrasing: Phrasing, templates: &mut Templates) -> Vec<Item> {
    let plans = (0..PAIRS / options.pairs_per_image).map(|index| Plan { phrasing, ..plan(options, index) });
    let mut items = Vec::new();
    for record in plans.flat_map(|plan| plan.compose().1) {
        for question in &record.questions {
            let (text, answer) = (question.question.clone(), question.answer[0].clone());
            let is_yes_no = ["yes", "no"].contains(&answer.as_str());
            let offered = if is_yes_no { vec!["yes".into(), "no".into()] } else { oracle::options(question) };
            let (sort, possible) = match (offered.len(), record.category.as_deref().unwrap(), sort(&record)) {
                (0, "count", _) => ("count", options.difficulty.select([3, 3, 4])),
                (0, _, "scatter") => ("count", options.difficulty.select([3, 5, 5])),
                (0, _, "boxes") => ("count", options.difficulty.select([3, 4, 5])),
                (0, ..) => ("open", view(&record).lines().count() - 2),
                (listed, ..) => (if is_yes_no { "yes/no" } else { "options" }, listed),
            };
            let template = templates.of(&text).1;
            items.push(Item {
                sort,
                template,
                text,
                options: offered,
                answer,
                chance: 1.0 / possible as f64,
            });
        }
    }
    items
}

/// Scores each possible answer by how often answers with the same features were right.
struct Learner {
    features: fn(&Item, &str) -> Vec<String>,
    /// For each feature, how many more answers were right than chance would have it.
    surplus: HashMap<String, f64>,
    /// For each template, the answers to its open questions.
    open_answers: HashMap<&'static str, BTreeSet<String>>,
}

impl Learner {
    fn fit(features: fn(&Item, &str) -> Vec<String>, items: &[Item]) -> Self {
        let mut learner = Self { features, surplus: HashMap::new(), open_answers: HashMap::new() };
        for item in items {
            let mut add = |answer: &str, weight: f64| {
                features(item, answer)
                    .into_iter()
                    .for_each(|feature| *learner.surplus.entry(feature).or_default() += weight)
            };
            add(&item.answer, 1.0);
            item.options.iter().for_each(|option| add(option, -item.chance));
            if item.options.is_empty() {
                learner.open_answers.entry(item.template).or_default().insert(item.answer.clone());
            }
        }
        learner
    }

    fn guess(&self, item: &Item) -> Option<String> {
        let score = |answer: &String| -> f64 {
            (self.features)(item, answer).iter().filter_map(|feature| self.surplus.get(feature)).sum()
        };
        let open = self.open_answers.get(item.template).filter(|_| item.options.is_empty());
        let scored =
            item.options.iter().chain(open.into_iter().flatten()).map(|answer| (score(answer), answer));
        scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, answer)| answer.clone())
    }
}

fn place(item: &Item, answer: &str) -> Option<usize> {
    item.options.iter().position(|option| option == answer)
}

/// By how much each strategy beats chance on the `tested` items.
fn edges(fitted: &[Item], tested: &[Item]) -> BTreeMap<&'static str, f64> {
    type Features = fn(&Item, &str) -> Vec<String>;
    let learned: [(&str, Features); 5] = [
        ("commonest answer per template", |item, answer| vec![format!("{} {answer}", item.template)]),
        ("commonest answer per question", |item, answer| vec![format!("{} {answer}", item.text)]),
        ("commonest place per template", |item, answer| {
            vec![format!("{} {:?}", item.template, place(item, answer))]
        }),
        ("rank among the sorted options", |item, answer| {
            vec![format!(
                "{} {}",
                item.template,
                item.options.iter().filter(|option| option.as_str() < answer).count()
            )]
        }),
        ("each word of a closed question", |item, answer| {
            let words = item.text.split(' ').filter(|_| !item.options.is_empty());
            words.map(|word| format!("{} {word} {answer}", item.template)).collect()
        }),
    ];
    // A strategy is only used on the sorts of question where it wins, so that its losses hide nothing.
    let edge = |guess: &dyn Fn(&Item) -> Option<String>| {
        let mut gains: HashMap<_, f64> = HashMap::new();
        for item in tested {
            let gain = guess(item).map_or(0.0, |guess| f64::from(guess == item.answer) - item.chance);
            *gains.entry(item.sort).or_default() += gain;
        }
        gains.values().map(|gain| gain.max(0.0)).sum::<f64>() / tested.len() as f64
    };
    let named_number = |item: &Item| Some(Words::new(&item.text).numbers().next()?.to_string());
    let mut edges = BTreeMap::from([
        ("first option", edge(&|item| item.options.first().cloned())),
        ("last option", edge(&|item| item.options.last().cloned())),
        ("longest option", edge(&|item| item.options.iter().max_by_key(|option| option.len()).cloned())),
        ("number in the question", edge(&|item| named_number(item).filter(|_| item.options.is_empty()))),
    ]);
    for (name, features) in learned {
        let learner = Learner::fit(features, fitted);
        edges.insert(name, edge(&|item| learner.guess(item)));
    }
    edges
}

/// Prints the best strategy for each subject; see it with `--nocapture`.
fn assert_no_edge(difficulty: Difficulty, phrasing: Phrasing) {
    let mut templates = Templates::default();
    for Subject { kind, category } in SynthOptions::default().subjects() {
        let [fitted, tested] = [1, 2].map(|seed| {
            let (kinds, categories) = (vec![kind], Vec::from_iter(category));
            let options = SynthOptions {
                seed,
                kinds,
                categories,
                difficulty,
                pairs_per_image: 4,
                ..SynthOptions::default()
            };
            items(&options, phrasing, &mut templates)
        });
        let (strategy, edge) =
            edges(&fitted, &tested).into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
        println!(
            "{difficulty:?} {phrasing:?} {kind:?} {category:?}: {:+.1} points by the {strategy}",
            100.0 * edge
        );
        assert!(edge < 0.03);
    }
}

#[test]
fn no_blind_strategy_beats_chance_by_three_points_when_easy() {
    assert_no_edge(Difficulty::Easy, Phrasing::Usual);
}

#[test]
fn no_blind_strategy_beats_chance_by_three_points_in_held_out_wording() {
    assert_no_edge(Difficulty::Medium, Phrasing::HeldOut);
}

#[test]
fn no_blind_strategy_beats_chance_by_three_points_when_hard() {
    assert_no_edge(Difficulty::Hard, Phrasing::Usual);
}

#[test]
fn the_strategies_find_a_leak() {
    let leaky = |seed| {
        let options =
            SynthOptions { seed, kinds: vec![Kind::Shop], pairs_per_image: 4, ..SynthOptions::default() };
        let mut items = items(&options, Phrasing::Usual, &mut Templates::default());
        items.retain(|item| item.answer != "no");
        items
    };
    let edges = edges(&leaky(1), &leaky(2));
    assert!(edges["first option"] > 0.03 && edges["commonest answer per template"] > 0.03, "{edges:?}");
}
