//! A row's named values, taken out one by one as the types that a record needs.

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::list_literal;
use super::parse::QUESTION_FIELDS;

#[derive(Clone, Debug, Default)]
pub struct Row(pub Map<String, Value>);

impl Row {
    pub fn has(&self, names: &[&str]) -> bool {
        names.iter().all(|name| self.0.contains_key(*name))
    }

    pub fn get(&self, name: &str) -> &Value {
        self.0.get(name).unwrap_or(&Value::Null)
    }

    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(name.to_owned(), value.into());
    }

    /// Null where there is no such value.
    pub fn take(&mut self, name: &str) -> Value {
        self.0.shift_remove(name).unwrap_or_default()
    }

    pub fn rename(&mut self, from: &str, to: &str) {
        if let Some(value) = self.0.shift_remove(from) {
            self.set(to, value);
        }
    }

    pub fn discard(&mut self, names: &[&str]) {
        self.0.retain(|name, _| !names.contains(&name.as_str()));
    }

    /// A string, number or boolean as trimmed text; `None` where it is missing or blank.
    pub fn text(&mut self, name: &str) -> Result<Option<String>> {
        text(self.take(name)).with_context(|| format!("`{name}`"))
    }

    pub fn required_text(&mut self, name: &str) -> Result<String> {
        self.text(name)?.with_context(|| format!("`{name}` is missing or empty"))
    }

    /// A count or index, also as pandas and spreadsheets save one: `2.0` or `"2"`.
    pub fn whole_number(&mut self, name: &str) -> Result<Option<usize>> {
        let parse = |text: String| {
            let number = text.trim_end_matches(".0").parse().ok();
            number.with_context(|| format!("`{name}` must be a whole number from 0 up, not `{text}`"))
        };
        self.text(name)?.map(parse).transpose()
    }

    /// A list, or one that was saved as text; empty where it is missing.
    pub fn list(&mut self, name: &str) -> Result<Vec<Value>> {
        let value = self.take(name);
        let list = match value {
            Value::Array(items) => return Ok(items),
            Value::Null => Some(Vec::new()),
            Value::String(ref text) if text.trim().is_empty() => Some(Vec::new()),
            Value::String(ref text) => list_literal::parse(text),
            _ => None,
        };
        list.with_context(|| format!(r#"`{name}` must be a list, as in ["a", "b"], not {}"#, excerpt(&value)))
    }

    /// Puts text before and after the question.
    pub fn frame_question(&mut self, before: &str, after: &str) -> Result<()> {
        let question = self.required_text("question")?;
        self.set("question", format!("{before}{question}{after}"));
        Ok(())
    }

    /// Moves the question's fields into `questions`, with `extra` as fields of the question.
    pub fn nest_question(&mut self, extra: &[&str]) {
        let fields = QUESTION_FIELDS.iter().chain(extra).map(|&name| (name.to_owned(), self.take(name)));
        let question: Map<_, _> = fields.filter(|(_, value)| !value.is_null()).collect();
        self.set("questions", vec![question]);
    }

    /// One of an enum's names, in any case.
    pub fn keyword<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>> {
        let word = self.text(name)?.map(|word| word.to_lowercase());
        serde_json::from_value(word.into()).with_context(|| format!("`{name}`"))
    }
}

impl TryFrom<Value> for Row {
    type Error = anyhow::Error;

    fn try_from(value: Value) -> Result<Self> {
        match value {
            Value::Object(fields) => Ok(Self(fields)),
            other => bail!(r#"expected an object, as in {{"question": "..."}}, not {}"#, excerpt(&other)),
        }
    }
}

/// A single value as trimmed text. Booleans become what a model would say: yes and no.
pub fn text(value: Value) -> Result<Option<String>> {
    Ok(match value {
        Value::Null => None,
        Value::Bool(truth) => Some(if truth { "yes" } else { "no" }.to_owned()),
        // Unlike JSON's spelling, Rust's has no exponent, which a model's answer would not have.
        Value::Number(number) if number.is_f64() => number.as_f64().map(|number| number.to_string()),
        Value::Number(number) => Some(number.to_string()),
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        other => bail!("expected text or a number, not {}", excerpt(&other)),
    })
}

/// A list's items, or the one value.
pub fn one_or_many(value: Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items,
        one => vec![one],
    }
}

/// The start of a value, to quote in a message.
pub fn excerpt(value: &Value) -> String {
    let text = value.to_string();
    text.char_indices().nth(60).map_or(text.clone(), |(end, _)| format!("{}...", &text[..end]))
}
