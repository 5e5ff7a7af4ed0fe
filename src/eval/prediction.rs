//! One line of `predictions.jsonl`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::answer;
use crate::data::{Question, Relation, View};

/// One reply, with all that is needed to score it again. Only `question` and `response` are
/// required of a file that a user wrote.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prediction {
    #[serde(default, deserialize_with = "text_or_empty")]
    pub id: String,
    #[serde(default)]
    pub question_index: usize,
    #[serde(default = "usual_view")]
    pub view: View,
    pub question: String,
    #[serde(default, deserialize_with = "texts")]
    pub choices: Vec<String>,
    /// The accepted answers; empty where there is no label.
    #[serde(default, deserialize_with = "texts")]
    pub gold: Vec<String>,
    /// `None` where the call failed.
    #[serde(default, deserialize_with = "text")]
    pub response: Option<String>,
    /// What the parser read in the response.
    #[serde(default, deserialize_with = "text")]
    pub answer: Option<String>,
    /// `None` without a label or a response. An unparsed response is not correct.
    #[serde(default)]
    pub correct: Option<bool>,
    /// On a text-view line: whether the image view gave the same answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub views_agree: Option<bool>,
    /// A judge model, not the matcher, said that the answer is correct or that the views agree.
    #[serde(default, skip_serializing_if = "is_default")]
    pub judged: bool,
    /// The judge was asked and gave no verdict, so the matcher's stands.
    #[serde(default, skip_serializing_if = "is_default")]
    pub judge_failed: bool,
    /// The benchmark's own scores of the response, by name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub official: BTreeMap<String, f64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub truncated: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub prompt_tokens: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reply_tokens: usize,
    /// The images shown in the image view, relative to the file.
    #[serde(
        default,
        skip_serializing_if = "is_default",
        deserialize_with = "texts",
        serialize_with = "one_or_list"
    )]
    pub image: Vec<String>,
    /// The start of the text view, on a record's first text-view line.
    #[serde(default, skip_serializing_if = "is_default")]
    pub text_excerpt: Option<String>,
    /// See [`Record::cluster`](crate::data::Record::cluster).
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "text")]
    pub cluster: Option<String>,
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "text")]
    pub category: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub relation: Relation,
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "rows")]
    pub answer_map: Vec<Vec<String>>,
    /// A model wrote `gold`, and no person reviewed it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub model_labelled: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub benchmark: Option<String>,
    /// The question's further fields, which the benchmark's metric may read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub benchmark_fields: Map<String, Value>,
    /// A user's own fields, carried along unchanged.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

impl Prediction {
    /// `question` as it stands before it is asked.
    pub(super) fn unasked(id: &str, question_index: usize, view: View, question: &Question) -> Self {
        Self {
            id: id.to_owned(),
            question_index,
            view,
            question: question.question.clone(),
            choices: question.choices.clone(),
            gold: question.answer.clone(),
            response: None,
            answer: None,
            correct: None,
            views_agree: None,
            judged: false,
            judge_failed: false,
            official: BTreeMap::new(),
            error: None,
            truncated: false,
            prompt_tokens: 0,
            reply_tokens: 0,
            image: Vec::new(),
            text_excerpt: None,
            cluster: None,
            category: None,
            relation: Relation::default(),
            answer_map: Vec::new(),
            model_labelled: false,
            benchmark: None,
            benchmark_fields: Map::new(),
            extra: Map::new(),
        }
    }

    /// Reads a line, also as a data frame writes it: with nulls for what is missing, and `1.0` for 1.
    pub(super) fn from_fields(mut fields: Map<String, Value>) -> Result<Self> {
        ensure!(
            fields.contains_key("gold") || !fields.contains_key("answer"),
            "it has `answer` but no `gold`; call the label `gold`, as `answer` is what the response is read as"
        );
        fields.retain(|name, value| match name.as_str() {
            // Scoring sets it again, whatever the user's own scorer wrote.
            "correct" => value.is_boolean(),
            "error" => value.as_str().is_none_or(|error| !error.is_empty()) && !value.is_null(),
            _ => !value.is_null(),
        });
        for name in ["question_index", "prompt_tokens", "reply_tokens"] {
            let whole = fields.get(name).and_then(Value::as_f64).filter(|number| number.fract() == 0.0);
            fields.extend(whole.map(|number| (name.to_owned(), Value::from(number as i64))));
        }
        let mut prediction: Self = serde_json::from_value(fields.into())?;
        if prediction.error.is_some() {
            prediction.response = None;
        } else {
            let cure = "give the model's reply, or an `error` if the call failed";
            ensure!(prediction.response.is_some(), "it has no `response`; {cure}");
        }
        prediction.spell_out_gold()?;
        Ok(prediction)
    }

    /// Turns a label such as "B" into its choice.
    fn spell_out_gold(&mut self) -> Result<()> {
        ensure!(self.choices.len() <= 26, "it has more than 26 `choices` (A to Z)");
        if self.choices.is_empty() || self.gold.iter().all(|gold| self.choices.contains(gold)) {
            return Ok(());
        }
        let question = self.to_question();
        for gold in self.gold.iter_mut().filter(|gold| !self.choices.contains(gold)) {
            *gold = answer::parse(gold, &question).with_context(|| {
                format!("`gold` {gold:?} is not one of the choices; give its text or letter")
            })?;
        }
        Ok(())
    }

    /// The call failed, so there is nothing to score.
    pub fn failed(&self) -> bool {
        self.response.is_none()
    }

    /// Its place within a record.
    pub(super) fn slot(&self) -> (View, usize) {
        (self.view, self.question_index)
    }

    pub(super) fn to_question(&self) -> Question {
        Question {
            question: self.question.clone(),
            choices: self.choices.clone(),
            answer: self.gold.clone(),
            extra: self.benchmark_fields.clone(),
            ..Question::default()
        }
    }
}

fn usual_view() -> View {
    View::Image
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn scalar<E: Error>(value: Value) -> Result<Option<String>, E> {
    match value {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text)),
        Value::Number(number) => Ok(Some(number.to_string())),
        Value::Bool(yes) => Ok(Some(if yes { "yes" } else { "no" }.to_owned())),
        Value::Array(_) | Value::Object(_) => {
            Err(E::custom("expected text or a number, not a list or object"))
        }
    }
}

/// Leaves out nulls and blanks, which is how spreadsheets and data frames write "none".
fn scalars<E: Error>(value: Value) -> Result<Vec<String>, E> {
    let values = if let Value::Array(values) = value { values } else { vec![value] };
    let texts = values.into_iter().filter_map(|value| scalar(value).transpose());
    texts.filter(|text| !text.as_ref().is_ok_and(|text| text.trim().is_empty())).collect()
}

pub(super) fn text<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    scalar(Value::deserialize(input)?)
}

pub(super) fn text_or_empty<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    Ok(text(input)?.unwrap_or_default())
}

pub(super) fn texts<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    scalars(Value::deserialize(input)?)
}

fn rows<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Vec<String>>, D::Error> {
    Option::<Vec<Value>>::deserialize(input)?.into_iter().flatten().map(scalars).collect()
}

fn one_or_list<S: Serializer>(items: &[String], output: S) -> Result<S::Ok, S::Error> {
    match items {
        [only] => only.serialize(output),
        _ => items.serialize(output),
    }
}
