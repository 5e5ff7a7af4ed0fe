//! The one prompt builder, shared by evaluation, training and data generation.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Value, context};
use serde::{Deserialize, Serialize};

use crate::data::{Question, Record, View};
use crate::respond::{Decoding, Prompt};

const SHORT_REPLY_TOKENS: usize = 32;
const REASONED_REPLY_TOKENS: usize = 512;

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut templates = Environment::new();
    templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).build().expect("the syntax is valid"));
    let sources = [
        ("question", include_str!("question.jinja")),
        ("describe", include_str!("describe.jinja")),
        ("candidate", include_str!("candidate.jinja")),
        ("backward", include_str!("backward.jinja")),
    ];
    for (name, source) in sources {
        templates.add_template(name, source).expect("the template is valid");
    }
    templates
});

/// How questions are put, and how long replies may be.
#[derive(Clone, Debug, Default, PartialEq, clap::Args, Serialize, Deserialize)]
#[command(next_help_heading = "Prompt")]
#[serde(rename_all = "kebab-case")]
pub struct PromptStyle {
    /// Appended to each question; empty appends nothing [default: asks for a word, number or letter]
    #[arg(long, value_name = "TEXT")]
    pub instruction: Option<String>,
    /// Ask the model to think before it answers
    #[arg(long, conflicts_with = "instruction")]
    #[serde(default)]
    pub reasoning: bool,
    /// Longest reply, in tokens [default: 32, or 512 with --reasoning]
    #[arg(long, value_name = "N", value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..))]
    pub max_new_tokens: Option<usize>,
    /// Shortest reply, in tokens
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[serde(default)]
    pub min_new_tokens: usize,
}

impl PromptStyle {
    pub fn decoding(&self, temperature: f32) -> Decoding {
        let usual = if self.reasoning { REASONED_REPLY_TOKENS } else { SHORT_REPLY_TOKENS };
        let max_new_tokens = self.max_new_tokens.unwrap_or(usual.max(self.min_new_tokens));
        Decoding { temperature, min_new_tokens: self.min_new_tokens, max_new_tokens }
    }

    /// Puts `question` about one view of `record`. Labels, captions and objects are never shown.
    pub fn prompt(&self, record: &Record, view: View, question: &Question) -> Result<Prompt> {
        let values = context! {
            question => question.question.as_str(),
            choices => question.choices.clone(),
            instruction => self.instruction.clone(),
            reasoning => self.reasoning,
        };
        render("question", record, view, values)
    }
}

/// Asks for a text view of the record's images, in the user's `own` words if given.
pub fn describe(record: &Record, own: Option<&str>) -> Result<Prompt> {
    let prompt = render("describe", record, View::Image, context! {})?;
    Ok(Prompt { text: own.map_or(prompt.text, str::to_owned), ..prompt })
}

/// Asks for something in the view that could be a question's answer.
pub fn candidate(record: &Record, view: View, wants_number: bool) -> Result<Prompt> {
    render("candidate", record, view, context! { wants_number })
}

/// Asks for a question about the view whose answer is `candidate`.
pub fn backward(record: &Record, view: View, candidate: &str) -> Result<Prompt> {
    render("backward", record, view, context! { candidate })
}

/// Fills a template, which sees `values` and, for the text view, `text_view`.
fn render(template: &str, record: &Record, view: View, values: Value) -> Result<Prompt> {
    let (images, text_view) = match view {
        View::Image => (record.images.clone(), None),
        View::Text => (Vec::new(), Some(record.text_view()?.context("the record has no text view")?)),
    };
    let text = TEMPLATES.get_template(template)?.render(context! { text_view, ..values })?;
    Ok(Prompt { images, text, ..Prompt::default() })
}
