//! The whole loop on generated bar charts: measure, train, measure again.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::HumanDuration;

use crate::data::{DataOptions, Dataset, View};
use crate::eval::{self, Comparison, EvalOptions};
use crate::generate::synth::{self, Kind, SynthOptions};
use crate::local::{ADAPTER_FOLDER, LocalModel, LocalOptions};
use crate::prompt::PromptStyle;
use crate::train::{self, MethodName, TrainConfig, TrainOptions};
use crate::{report, seed};

pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolVLM-256M-Instruct";
const IMAGE_SIZE: u32 = 512;
const PAIRS_PER_CHART: usize = 3;
/// Enough for a word or number and its end. Rambling rollouts would make the time unpredictable.
const ROLLOUT_TOKENS: usize = 5;

#[derive(Clone, Debug, clap::Args)]
pub struct DemoOptions {
    /// A smaller run, of about a minute
    #[arg(long)]
    pub quick: bool,
    /// The reward; try `format` for the control
    #[arg(long, value_enum, default_value_t = MethodName::Pair)]
    pub method: MethodName,
    /// A Hub id or a model folder
    #[arg(long, value_name = "M", default_value = DEFAULT_MODEL)]
    pub model: String,
    /// Longest edge of an image, in pixels
    #[arg(long, value_name = "N", default_value_t = IMAGE_SIZE)]
    pub image_size: u32,
    /// Decides the charts and the training
    #[arg(long, value_name = "S", default_value_t = 0)]
    pub seed: u64,
    #[command(flatten)]
    pub local: LocalOptions,
}

struct Size {
    training_charts: usize,
    test_charts: usize,
    steps: usize,
}

impl Size {
    const FULL: Self = Self { training_charts: 150, test_charts: 100, steps: 120 };
    const QUICK: Self = Self { training_charts: 30, test_charts: 30, steps: 22 };

    /// From the time that this machine takes to ask about one new chart, which is mostly the vision
    /// tower's. The two factors are that time's share in a repeated question and in a training step.
    fn duration(&self, one_chart: Duration) -> Duration {
        one_chart
            .mul_f64(self.training_charts as f64 + 1.3 * self.test_charts as f64 + 3.5 * self.steps as f64)
    }
}

/// Writes `data/`, `before/`, `run/`, `after/` and `report.html` into `out`, replacing earlier ones.
pub fn demo(options: &DemoOptions, out: &Path) -> Result<Comparison> {
    let size = if options.quick { Size::QUICK } else { Size::FULL };
    let mut model = LocalModel::open(&options.model, Some(options.image_size), &options.local)?;
    let charts = |name: &str, count: usize| {
        let seed = seed::derive(options.seed, name, &[]) % 1_000_000_000;
        let synth = SynthOptions {
            count,
            seed,
            pairs_per_image: PAIRS_PER_CHART,
            kinds: vec![Kind::Bar],
            ..SynthOptions::default()
        };
        let data = DataOptions::new(synth::generate(&synth, &out.join("data").join(name))?);
        anyhow::Ok((Dataset::open(&data, &[])?, data))
    };
    let ((training, data), (test, test_data)) =
        (charts("train", size.training_charts)?, charts("test", size.test_charts)?);
    let asking = EvalOptions {
        views: vec![View::Image],
        overwrite: true,
        data_name: test_data.data.display().to_string(),
        ..EvalOptions::default()
    };

    let time_chart = |chart: usize| {
        let started = Instant::now();
        eval::evaluate(&test.select(&[chart * PAIRS_PER_CHART]), &model, &asking, None)
            .map(|_| started.elapsed())
    };
    // The faster of two, as the first also pays for warming up.
    eprintln!(
        "This will take about {} on this machine.",
        HumanDuration(size.duration(time_chart(0)?.min(time_chart(1)?)))
    );

    eprintln!(
        "1/3 Asking {} pairs of equivalent questions about {} held-out charts",
        test.len(),
        size.test_charts
    );
    let before = eval::evaluate(&test, &model, &asking, Some(&out.join("before")))?;

    eprintln!("2/3 Training for {} steps on {} other charts", size.steps, size.training_charts);
    let training_options = TrainOptions {
        steps: size.steps,
        views: asking.views.clone(),
        seed: options.seed,
        validation: Some("none".to_owned()),
        style: PromptStyle { max_new_tokens: Some(ROLLOUT_TOKENS), ..PromptStyle::default() },
        ..TrainOptions::new(options.method)
    };
    let (name, local) = (options.model.clone(), options.local.clone());
    let config = TrainConfig {
        data,
        model: name,
        image_size: Some(options.image_size),
        options: training_options,
        local,
    };
    train::train_model(&mut model, &training, &*config.options.build_method()?, &config, &out.join("run"))?;

    if let Some(provenance) = &mut model.provenance {
        // The short limit was for the rollouts, not for whoever asks the model later.
        provenance.prompt = PromptStyle::default();
        provenance.save(&out.join("run").join(ADAPTER_FOLDER))?;
    }

    eprintln!("3/3 Asking the held-out questions again");
    let after = eval::evaluate(&test, &model, &asking, Some(&out.join("after")))?;
    let comparison = eval::compare(&[("before", &before), ("after", &after)])?;
    report::comparison_page(&out.join(eval::REPORT_FILE), &comparison)?;
    Ok(comparison)
}
