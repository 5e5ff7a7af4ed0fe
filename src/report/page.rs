//! Pages that are one file and open offline. The templates escape every value.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Value, context};

use super::gallery::Gallery;
use super::thumbnails::Thumbnails;
use super::{tables, wording};
use crate::eval::{Comparison, Evaluation};
use crate::output;

/// The colours and small parts that every page shares.
pub const THEME: &str = include_str!("templates/theme.css");

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut templates = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build();
    templates.set_syntax(syntax.expect("the syntax is valid"));
    for (name, source) in [
        ("base.html", include_str!("templates/base.html")),
        ("parts.html", include_str!("templates/parts.html")),
        ("evaluation.html", include_str!("templates/evaluation.html")),
        ("comparison.html", include_str!("templates/comparison.html")),
        ("training.html", include_str!("templates/training.html")),
    ] {
        templates.add_template(name, source).expect("the template is valid");
    }
    templates
        .add_global("style", Value::from_safe_string([THEME, include_str!("templates/page.css")].concat()));
    templates.add_global("script", Value::from_safe_string(include_str!("templates/page.js").to_owned()));
    templates.add_global("version", env!("CARGO_PKG_VERSION"));
    templates
});

pub(super) fn write(path: &Path, template: &str, values: Value, thumbnails: &Thumbnails) -> Result<()> {
    let values = context! { thumbnails => Serde(thumbnails.encode()), ..values };
    let page = TEMPLATES.get_template(template)?.render(values)?;
    output::write_atomically(path, |out| Ok(out.write_all(page.as_bytes())?))
}

/// Writes the headline, the categories and a gallery of contradictions and other faults.
pub fn evaluation_page(path: &Path, evaluation: &Evaluation) -> Result<()> {
    let (mut gallery, mut thumbnails) = (Gallery::default(), Thumbnails::default());
    for ((verdict, kind), cases) in evaluation.faults()? {
        gallery.add_cases(wording::verdict(verdict, kind), &cases, &mut thumbnails);
    }
    let mut settings = Vec::new();
    if let Some(run) = &evaluation.settings.run {
        settings.extend([("model", run.model.name.clone()), ("data", run.data.to_string())]);
        settings.extend(run.described());
    }
    settings.extend(evaluation.settings.judge.clone().map(|judge| ("judge", judge)));
    settings.extend(evaluation.settings.scored_from.clone().map(|file| ("scored from", file)));
    let values = context! {
        title => tables::evaluation_title(evaluation),
        subtitle => tables::evaluation_size(evaluation),
        caveats => evaluation.caveats(),
        tiles => Serde(tables::evaluation_tiles(evaluation)),
        metrics => Serde(tables::evaluation_metrics(evaluation)),
        categories => Serde(tables::evaluation_categories(evaluation)),
        gallery => Serde(gallery),
        settings => Serde(settings),
    };
    write(path, "evaluation.html", values, &thumbnails)
}

/// Writes the paired differences, and a gallery of what was fixed and what broke.
pub fn comparison_page(path: &Path, comparison: &Comparison) -> Result<()> {
    let mut thumbnails = Thumbnails::default();
    let names: Vec<_> = comparison.conditions.iter().map(|condition| condition.name.as_str()).collect();
    let values = context! {
        title => match &names[1..] {
            [] => names[0].to_owned(),
            others => format!("{} → {}", names[0], others.join(", ")),
        },
        subtitle => tables::comparison_size(comparison),
        caveats => comparison.caveats.clone(),
        comparison => comparison_values(comparison, &mut thumbnails),
    };
    write(path, "comparison.html", values, &thumbnails)
}

pub(super) fn comparison_values(comparison: &Comparison, thumbnails: &mut Thumbnails) -> Value {
    let others = &comparison.conditions[1..];
    let mut gallery = Gallery::default();
    for condition in others {
        let Some(changes) = &condition.changes else { continue };
        for (direction, sample) in [("Fixed", &changes.fixed), ("Broke", &changes.broke)] {
            let group = if others.len() == 1 {
                direction.to_owned()
            } else {
                format!("{direction} in {}", condition.name)
            };
            gallery.add_changes(&group, sample, thumbnails);
        }
    }
    let details = others.iter().map(|condition| {
        context! {
            name => tables::condition_title(condition),
            tiles => Serde(tables::change_tiles(comparison, condition)),
            metrics => Serde(tables::change_metrics(comparison, condition)),
            categories => Serde(tables::change_categories(comparison, condition)),
        }
    });
    context! {
        overview => Serde(tables::overview(comparison)),
        conditions => details.collect::<Vec<_>>(),
        gallery => Serde(gallery),
    }
}
