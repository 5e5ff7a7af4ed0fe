//! Questions about a shop page, from its HTML.

use scraper::{ElementRef, Html};

use super::{Asked, number, only, yes_if};

struct Offer {
    name: String,
    looks: String,
    price: String,
    stars: f64,
    stock: String,
    button: String,
}

fn all<'a>(root: ElementRef<'a>, tag: &str) -> impl Iterator<Item = ElementRef<'a>> {
    root.descendent_elements().filter(move |element| element.value().name() == tag)
}

fn offer(item: ElementRef) -> Offer {
    let text = |tag| only(all(item, tag)).text().collect::<String>();
    Offer {
        name: text("h2"),
        looks: only(all(item, "img")).attr("alt").unwrap().to_owned(),
        price: text("b"),
        stars: number(text("span").trim_end_matches(" stars")),
        stock: text("em").to_lowercase(),
        button: text("button").replace("View ", ""),
    }
}

pub fn answer(view: &str, asked: &Asked) -> String {
    let page = Html::parse_document(view);
    let offers: Vec<_> = all(page.root_element(), "li").map(offer).collect();
    let by_rating = asked.has(&["rated", "best-rated", "worst-rated"]);
    let value = |offer: &Offer| if by_rating { offer.stars } else { number(&offer.price[1..]) };
    let identify = |offer: &Offer| if asked.has(&["button"]) { &offer.button } else { &offer.name }.clone();

    if by_rating || asked.has(&["expensive", "cheaper", "cheapest"]) {
        let rows = offers.iter().map(|offer| (identify(offer), value(offer))).collect();
        asked.rank(&rows, asked.has(&["expensive", "better", "best-rated"]))
    } else if let Some(offer) = offers.iter().find(|offer| asked.has(&[&offer.looks])) {
        identify(offer)
    } else if asked.has(&["stock", "order", "available", "unavailable", "availability", "out"]) {
        let stock = &only(offers.iter().filter(|offer| asked.has(&[&offer.name]))).stock;
        let is_asked = (stock == "sold out") == asked.has(&["out", "unavailable"]);
        if asked.options.is_empty() { yes_if(is_asked) } else { stock.clone() }
    } else {
        asked.look_up(&offers.into_iter().map(|offer| (offer.name, offer.price)).collect())
    }
}
