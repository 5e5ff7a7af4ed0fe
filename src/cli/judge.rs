//! The arguments that name a judge, for `eval` and `score`.

use anyhow::{Context, Result};
use clap::{Args, Command, FromArgMatches};

use super::model::ModelArgs;
use crate::respond::Responder;

#[derive(Args)]
#[command(next_help_heading = "Judge")]
pub struct JudgeArgs {
    /// A model that settles whether open answers mean the same
    #[arg(long, value_name = "M")]
    judge: Option<String>,
    /// The API that serves the judge [default: the model's --endpoint, if any]
    #[arg(long, value_name = "URL", requires = "judge")]
    judge_endpoint: Option<String>,
    /// The environment variable with the key for --judge-endpoint [default: OPENAI_API_KEY for api.openai.com]
    #[arg(long, value_name = "NAME", requires = "judge_endpoint")]
    judge_api_key_env: Option<String>,
}

impl JudgeArgs {
    /// Opens the judge with the options of the model under test, or else the defaults.
    pub fn open(&self, under_test: Option<&ModelArgs>) -> Result<Option<Box<dyn Responder>>> {
        let Some(name) = &self.judge else { return Ok(None) };
        let mut judge = under_test.cloned().map_or_else(default_model_args, Ok)?;
        judge.model.clone_from(name);
        if self.judge_endpoint.is_some() {
            judge.endpoint.endpoint.clone_from(&self.judge_endpoint);
            // The key for one server is never sent to another.
            judge.endpoint.api_key_env.clone_from(&self.judge_api_key_env);
        }
        Ok(Some(judge.open().context("cannot open the judge")?))
    }
}

fn default_model_args() -> Result<ModelArgs> {
    let matches =
        ModelArgs::augment_args(Command::new("judge")).try_get_matches_from(["judge", "--model=M"])?;
    Ok(ModelArgs::from_arg_matches(&matches)?)
}
