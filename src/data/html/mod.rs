//! The text that a saved web page shows.

mod styles;

use scraper::node::Element;
use scraper::{Html, Node};

use self::styles::Styles;

const UNSEEN: &[&str] = &["script", "style", "noscript", "template", "iframe", "datalist", "defs", "desc"];
const INLINE: &[&str] = &[
    "a", "abbr", "b", "bdi", "bdo", "cite", "code", "data", "del", "dfn", "em", "font", "i", "ins", "kbd",
    "mark", "q", "s", "samp", "small", "span", "strong", "sub", "sup", "time", "tspan", "u", "var", "wbr",
];
const SPACED: &[&str] = &["button", "img", "input", "label", "option", "select", "td", "th"];

/// A line per block, with `|` between a table's cells, and without scripts, styles or hidden parts.
pub fn visible_text(html: &str) -> String {
    let page = Html::parse_document(html);
    let mut styles = Styles::default();
    for sheet in page.root_element().descendent_elements().filter(|element| element.value().name() == "style")
    {
        if sheet.attr("media").is_none_or(|media| ["all", "screen"].contains(&media)) {
            styles.add_sheet(&sheet.text().collect::<String>());
        }
    }
    let mut text = String::new();
    // An explicit stack, as pages can nest deeper than calls can. Each entry holds a node, whether
    // its line breaks count, and what comes before it.
    let mut stack = vec![(Some(page.tree.root()), false, "")];
    while let Some((node, mut preformatted, before)) = stack.pop() {
        text += before;
        let Some(node) = node else { continue };
        let mut is_row = false;
        match node.value() {
            Node::Text(words) if preformatted => text += words,
            Node::Text(words) => text += &words.replace('\n', " "),
            Node::Element(element) if is_hidden(element, &styles) => continue,
            Node::Element(element) => {
                text += gap(element);
                text += label(element).unwrap_or_default();
                stack.push((None, false, gap(element)));
                preformatted |= element.name() == "pre";
                is_row = element.name() == "tr";
            }
            _ => {}
        }
        if is_row {
            let shown = node
                .children()
                .filter(|cell| cell.value().as_element().is_some_and(|e| !is_hidden(e, &styles)));
            let cells: Vec<_> = shown.enumerate().collect();
            stack.extend(
                cells.into_iter().rev().map(|(i, cell)| (Some(cell), false, if i > 0 { " |" } else { "" })),
            );
        } else {
            stack.extend(node.children().rev().map(|child| (Some(child), preformatted, "")));
        }
    }
    let lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

fn gap(element: &Element) -> &'static str {
    match element.name() {
        name if INLINE.contains(&name) => "",
        name if SPACED.contains(&name) => " ",
        _ => "\n",
    }
}

/// The words that stand for a picture or fill a form field.
fn label(element: &Element) -> Option<&str> {
    match (element.name(), element.attr("type")) {
        ("img", _) => element.attr("alt"),
        ("input", Some("password" | "checkbox" | "radio")) => None,
        ("input", _) => {
            element.attr("value").filter(|value| !value.is_empty()).or(element.attr("placeholder"))
        }
        _ => None,
    }
}

fn is_hidden(element: &Element, styles: &Styles) -> bool {
    UNSEEN.contains(&element.name())
        || element.attr("hidden").is_some()
        || element.attr("type").is_some_and(|kind| kind.eq_ignore_ascii_case("hidden"))
        || (element.name() == "dialog" && element.attr("open").is_none())
        || styles.hide(element)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_keeps_only_what_it_shows() {
        let page = r#"<title>Shop</title><style>p { color: red }</style><script>let a = "<p>no</p>"</script>
            <!-- no --><h1>Blue <b>m</b>ug &amp;
            lid</h1><p hidden>no</p><div style="color: red; DISPLAY : none !important"><p>no</p></div>
            <img src="data:image/png;base64,AAAA" alt="4 stars"><input type=hidden value=no><input value=2>
            <table><tr><th></th><th>Price</th></tr> <tr><td>Mug</td> <td hidden>no</td> <td>$4</td></tr></table>"#;
        assert_eq!(visible_text(page), "Shop\nBlue mug & lid\n4 stars 2\n| Price\nMug | $4");
    }

    #[test]
    fn a_style_sheet_hides_what_it_does_not_show_again() {
        let page = r#"<style>.button { display: block } /* } */ .hidden, #ad, .tab { display: none }
            .tab.open { display: flex } .menu .item { display: none }
            @media (min-width: 9px) { .md\:block { display: block } .wide { display: none } }</style>
            <p class="button hidden">no<p id=ad>no<p class="tab open">1<p class="hidden md:block">2
            <p class=wide>3<p class=item>4<p class=hidden style="display: block">5"#;
        assert_eq!(visible_text(page), "1\n2\n3\n4\n5");
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        assert_eq!(visible_text(&format!("{}deep", "<span>".repeat(20_000))), "deep");
    }
}
