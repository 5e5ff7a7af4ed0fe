//! A shop's search results, as a screenshot and as HTML.

mod screenshot;

use std::sync::LazyLock;

use minijinja::{Environment, Value, context};
use rand::prelude::*;

use super::claims::{pick, some_of};
use super::colour::{COLOURS, Colour};
use super::{Difficulty, Scene};
use crate::generate::pairs::claim::{Answers, Claim, Family, Unknown};
use crate::generate::pairs::series::{Entry, Series};

const SHOPS: [&str; 6] = ["ShopNest", "Cartly", "Martlo", "BuyLane", "Dealbay", "Goodsy"];
const WARES: [&str; 10] =
    ["mug", "backpack", "lamp", "armchair", "sneaker", "shirt", "watch", "handbag", "cap", "headset"];
const BRANDS: [&str; 16] = [
    "Nova", "Orbit", "Atlas", "Luna", "Pico", "Vega", "Delta", "Echo", "Zeno", "Kite", "Milo", "Rio", "Juno",
    "Alto", "Terra", "Fjord",
];

static PAGE: LazyLock<Environment> = LazyLock::new(|| {
    let mut templates = Environment::new();
    templates.add_template("page.html", include_str!("page.html")).expect("the template is valid");
    templates
});

struct Product {
    name: String,
    colour: Colour,
    cents: u32,
    /// In tenths of a star.
    rating: u32,
    in_stock: bool,
    /// The number on its button, as an agent's screenshot would mark it.
    button: u32,
}

impl Product {
    fn price(&self) -> String {
        format!("{}.{:02}", self.cents / 100, self.cents % 100)
    }

    fn stars(&self) -> String {
        format!("{}.{}", self.rating / 10, self.rating % 10)
    }

    fn stock(&self) -> &'static str {
        if self.in_stock { "In stock" } else { "Sold out" }
    }
}

struct Page {
    shop: &'static str,
    ware: &'static str,
    products: Vec<Product>,
}

/// Something to order products by, with its words for the high end, then the low one.
struct Ranking {
    value: fn(&Product) -> u32,
    comparatives: [&'static str; 2],
    superlatives: [&'static str; 2],
}

const RANKINGS: [Ranking; 2] = [
    Ranking {
        value: |product| product.cents,
        comparatives: ["more expensive", "cheaper"],
        superlatives: ["most expensive", "cheapest"],
    },
    Ranking {
        value: |product| product.rating,
        comparatives: ["better rated", "worse rated"],
        superlatives: ["best-rated", "worst-rated"],
    },
];

#[derive(Clone, Copy)]
enum Category {
    Comparison,
    Extremes,
    Lookup,
    Availability,
    Navigation,
}

/// A page with `claims` claims, each in another category.
pub fn scene(difficulty: Difficulty, claims: usize, rng: &mut impl Rng) -> Scene {
    use Category::*;
    let page = Page::choose(difficulty, rng);
    let categories = some_of(&[Comparison, Extremes, Lookup, Availability, Navigation], claims, rng);
    Scene {
        claims: categories.into_iter().map(|category| page.claim(category, rng)).collect(),
        picture: screenshot::draw(&page, rng),
        text: page.html(),
    }
}

impl Page {
    fn choose(difficulty: Difficulty, rng: &mut impl Rng) -> Self {
        let count = rng.random_range(difficulty.select([3..=4, 4..=5, 6..=6]));
        let ([shop], [ware]) = (pick(&SHOPS, rng), pick(&WARES, rng));
        let (dollar_step, rating_step) = difficulty.select([(9, 5), (4, 3), (1, 1)]);
        let cheapest = rng.random_range(8..28);
        let mut steps = || some_of(&Vec::from_iter(0..8), count, rng);
        let (prices, ratings) = (steps(), steps());
        let (brands, colours) = (some_of(&BRANDS, count, rng), some_of(&COLOURS, count, rng));
        let buttons = some_of(&Vec::from_iter(11..100), count, rng);
        let product = |index: usize| Product {
            name: format!("{} {ware}", brands[index]),
            colour: colours[index],
            cents: 100 * (cheapest + prices[index] * dollar_step)
                + pick::<u32, 1>(&[0, 49, 50, 95, 99], rng)[0],
            rating: 49 - ratings[index] * rating_step,
            in_stock: rng.random(),
            button: buttons[index],
        };
        Self { shop, ware, products: (0..count).map(product).collect() }
    }

    fn html(&self) -> String {
        let product = |product: &Product| {
            context! {
                name => product.name.as_str(), colour => product.colour.name, price => product.price(),
                rating => product.stars(), stock => product.stock(), button => product.button,
            }
        };
        let products: Value = self.products.iter().map(product).collect();
        let values = context! { name => self.shop, query => self.ware, products };
        PAGE.get_template("page.html").and_then(|page| page.render(values)).expect("the page has its values")
    }

    fn claim(&self, category: Category, rng: &mut impl Rng) -> Claim {
        let ([ranking], [product]) = (pick(&RANKINGS, rng), pick(&self.products, rng));
        match category {
            Category::Comparison => {
                let entry = |product: &Product| Entry::whole(&product.name, (ranking.value)(product));
                let claim = Series::unnamed(self.products.iter().map(entry)).comparison(rng);
                let [more, less] = ranking.comparatives;
                claim.expect("nothing ties").reworded(Family::Outranks).with("more", more).with("less", less)
            }
            Category::Extremes => {
                let mut ranked = Vec::from_iter(&self.products);
                ranked.sort_by_key(|product| (ranking.value)(product));
                let [highest, lowest] = ranking.superlatives;
                let (product, word) =
                    if rng.random() { (ranked[0], lowest) } else { (ranked[ranked.len() - 1], highest) };
                self.wanted(product, word).filed_under(Family::Extreme.category())
            }
            Category::Lookup => {
                let prices =
                    self.products.iter().map(|product| (&product.name, format!("${}", product.price())));
                Series::matching(prices).lookup(rng).expect("nothing ties").reworded(Family::Costs)
            }
            Category::Availability => Claim::new(Family::InStock, product.in_stock).with("a", &product.name),
            Category::Navigation => self.wanted(product, product.colour.name),
        }
    }

    /// Asks for the name and for the button of the one product that `adjective` describes.
    fn wanted(&self, wanted: &Product, adjective: &str) -> Claim {
        let answers = |text: fn(&Product) -> String| Answers {
            right: text(wanted),
            by_outcome: self.products.iter().map(|product| vec![text(product)]).collect(),
        };
        Claim::new(Family::Wanted, true)
            .with("wanted", format!("the {adjective} {}", self.ware))
            .asking(Unknown::Item, answers(|product| product.name.clone()))
            .asking(Unknown::Value, answers(|product| product.button.to_string()))
    }
}
