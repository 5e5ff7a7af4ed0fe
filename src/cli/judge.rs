//! The arguments that name a judge, for `eval` and `score`.

use anyhow::Result;
use clap::Args;

use crate::open::{Access, SecondModel};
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
    pub fn open(&self, beside: Access) -> Result<Option<Box<dyn Responder>>> {
        let (name, endpoint, api_key_env) = (&self.judge, &self.judge_endpoint, &self.judge_api_key_env);
        Ok(SecondModel { role: "judge", name, endpoint, api_key_env }.open(beside)?.map(|judge| judge as _))
    }
}
