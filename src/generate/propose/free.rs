//! The paper's form: the model writes both questions, their answers and the answer map.

use anyhow::Result;
use minijinja::context;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::check::Flaw;
use super::frame::yes_or_no;
use super::plan::Order;
use super::{Draft, Form, Proposer, WRITING_TEMPERATURE, labelled};
use crate::answer;
use crate::data::Record;
use crate::respond::{Prompt, Shape};

pub(super) const TOKENS: usize = 200;
const START: &str = r#"{"question_1":""#;

/// A pair as the model writes it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Written {
    question_1: String,
    answer_1: Value,
    question_2: String,
    answer_2: Value,
    /// The other rows of the answer map; none where the answers are open.
    #[serde(default)]
    otherwise: Vec<[Value; 2]>,
}

/// A server that enforces no schema may send `3` or `true` for an answer.
fn spelled(answer: &Value) -> String {
    match answer {
        Value::String(text) => text.trim().trim_end_matches('.').to_owned(),
        Value::Bool(holds) => yes_or_no(*holds).to_owned(),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    }
}

impl Written {
    /// The last such object in `reply`, which may have thinking, prose or a code fence around it.
    fn find(reply: &str) -> Option<Self> {
        let read = |(start, _)| serde_json::Deserializer::from_str(&reply[start..]).into_iter().next()?.ok();
        reply.rmatch_indices('{').find_map(read)
    }

    pub fn to_pair(&self) -> Record {
        let answers = [&self.answer_1, &self.answer_2].map(spelled);
        let mut answer_map = vec![answers.to_vec()];
        for row in self.otherwise.iter().map(|row| row.each_ref().map(spelled)) {
            let is_known = |known: &Vec<String>| known.iter().zip(&row).all(|(a, b)| answer::same(a, b));
            if !answer_map.iter().any(is_known) {
                answer_map.push(row.into());
            }
        }
        if answer_map.len() == 1 {
            answer_map.clear();
        }
        let questions =
            vec![labelled(&self.question_1, &answers[0]), labelled(&self.question_2, &answers[1])];
        Record { questions, answer_map, ..Record::default() }
    }
}

/// Short fields, so that a model which rambles is brought to the next one.
fn shape() -> Shape {
    let word = r#"[^\x00-\x20"\\?{}]+"#;
    let (question, answer) =
        (format!(r#""{word}( {word}){{2,23}}\?""#), format!(r#""{word}( {word}){{0,3}}""#));
    let row = format!(r"\[{answer},{answer}\]");
    let pattern = format!(
        r#"\{{"question_1":{question},"answer_1":{answer},"question_2":{question},"answer_2":{answer},"otherwise":\[({row}(,{row}){{0,9}})?\]\}}"#
    );
    let text = json!({"type": "string"});
    let rows = json!({"type": "array", "items": {"type": "array", "items": text}});
    let fields = json!({"question_1": text, "answer_1": text, "question_2": text, "answer_2": text, "otherwise": rows});
    Shape::object(pattern, fields)
}

impl Proposer<'_> {
    pub(super) fn free_prompt(&self, order: &Order) -> Result<Prompt> {
        let category = context! {
            name => order.category.name.as_str(),
            asks => order.category.asks.as_str(),
            example => serde_json::to_string(&order.category.example)?,
        };
        let values = context! { category, wanted => yes_or_no(order.wanted), turn => order.turn };
        let prompt = self.prompt_about(order.source, Form::Free, "free.jinja", values)?;
        Ok(Prompt { reply_start: START.to_owned(), shape: Some(shape()), seed: order.seed, ..prompt })
    }

    pub(super) fn write_freely<'a>(&self, orders: Vec<Order<'a>>) -> Result<Vec<Draft<'a>>> {
        let prompts = orders.iter().map(|order| self.free_prompt(order)).collect::<Result<Vec<_>>>()?;
        let draft = |(order, reply): (Order<'a>, Option<String>)| {
            let read = |reply: &str| {
                let pair = Written::find(reply).ok_or(Flaw::Malformed)?.to_pair();
                let example = order.category.example.to_pair();
                if pair.questions[0] == example.questions[0] { Err(Flaw::Duplicate) } else { Ok(pair) }
            };
            let pair = reply.as_deref().ok_or(Flaw::CallFailed).and_then(read);
            self.draft(order, reply, pair)
        };
        Ok(orders.into_iter().zip(self.ask(&prompts, WRITING_TEMPERATURE, TOKENS)?).map(draft).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::super::templates::Templates;
    use super::*;

    #[test]
    fn a_pair_is_found_among_prose_and_with_bare_values() {
        let reply = r#"Sure {thinking}: ```json
{"question_1": "How many cups are full?", "answer_1": 2, "question_2": "Is any cup full?", "answer_2": true,
 "otherwise": [[0, "No."], ["two", "yes"]]}``` Done."#;
        let pair = Written::find(reply).unwrap().to_pair();
        assert_eq!(pair.answer_map, [["2", "yes"], ["0", "No"]]);
        assert!(Written::find(r#"{"question_1": "Is it cut"#).is_none());
    }

    #[test]
    fn the_examples_have_the_shape_that_replies_are_held_to() {
        let pattern = regex::Regex::new(&format!("^{}$", shape().pattern)).unwrap();
        for category in Templates::load(None).unwrap().categories {
            let example = serde_json::to_string(&category.example).unwrap();
            assert!(example.starts_with(START) && pattern.is_match(&example), "{example}");
            assert_eq!(super::super::fault(&category.example.to_pair()).unwrap(), None);
        }
    }
}
