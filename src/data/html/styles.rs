//! Which classes and ids a page's own style sheets hide.
//!
//! This is not CSS's cascade. It errs towards showing: only a plain `.class` or `#id` outside any
//! `@media` hides, and any later rule that displays one of an element's names shows it again.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use scraper::node::Element;

/// For each `.class` and `#id`, the position of the last rule about it, and whether that hides.
#[derive(Default)]
pub struct Styles {
    rules: HashMap<String, (usize, bool)>,
    count: usize,
}

impl Styles {
    pub fn add_sheet(&mut self, sheet: &str) {
        static COMMENT: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?s)/\*.*?\*/").expect("it is valid"));
        let sheet = COMMENT.replace_all(sheet, "");
        let (mut selectors, mut depth) = ("", 0usize);
        for part in sheet.split_inclusive(['{', '}']) {
            if let Some(opening) = part.strip_suffix('{') {
                (selectors, depth) = (opening.rsplit(';').next().unwrap_or_default(), depth + 1);
            } else if let Some(declarations) = part.strip_suffix('}') {
                if let Some(hides) = hides(declarations) {
                    self.add_rule(selectors, hides, depth > 1);
                }
                depth = depth.saturating_sub(1);
            }
        }
    }

    fn add_rule(&mut self, selectors: &str, hides: bool, is_conditional: bool) {
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"[.#](\\.|[\w-])+").expect("it is valid"));
        self.count += 1;
        for selector in selectors.split(',').map(str::trim) {
            let subject = selector.rsplit([' ', '>', '+', '~']).next().unwrap_or_default();
            for name in NAME.find_iter(subject).map(|name| name.as_str()) {
                if !hides || (name == selector && !is_conditional) {
                    self.rules.insert(name.replace('\\', ""), (self.count, hides));
                }
            }
        }
    }

    /// Whether the element's own `style`, or else a sheet, hides it.
    pub fn hide(&self, element: &Element) -> bool {
        element.attr("style").and_then(hides).unwrap_or_else(|| {
            let names = element
                .classes()
                .map(|class| format!(".{class}"))
                .chain(element.id().map(|id| format!("#{id}")));
            names.filter_map(|name| self.rules.get(&name)).max().is_some_and(|&(_, hides)| hides)
        })
    }
}

/// `None` where the declarations say nothing about it.
fn hides(declarations: &str) -> Option<bool> {
    let verdict = |declaration: &str| {
        let (property, value) = declaration.split_once(':')?;
        match (property.trim(), value.split('!').next()?.trim()) {
            ("display", value) => Some(value == "none"),
            ("visibility", value) => Some(value == "hidden" || value == "collapse"),
            _ => None,
        }
    };
    declarations.to_lowercase().split(';').filter_map(verdict).max()
}
