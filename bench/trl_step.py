"""Time TRL's GRPOTrainer on a workload: `python trl_step.py short [MODEL]`.

Set up for TRL's best speed: bf16 weights, no activation checkpointing, SDPA (eager attention
takes twice as long), and on a GPU the largest batches that fit. No vLLM.
"""

import random
import sys
import tempfile
import time
from dataclasses import replace
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoModelForImageTextToText, AutoProcessor, TrainerCallback
from trl import GRPOConfig, GRPOTrainer
from workload import DECODER_PROJECTIONS, GROUP, MODEL, QUESTIONS, WORKLOADS, Workload, images, report

# cuDNN's attention builds a new plan for every length, which while decoding is every token.
torch.backends.cuda.enable_cudnn_sdp(False)


def now() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


class Timer(TrainerCallback):
    def __init__(self) -> None:
        self.steps: list[dict[str, float]] = []

    def on_step_begin(self, *args: object, **kwargs: object) -> None:
        self.steps.append({"seconds": -now(), "sample_seconds": 0.0})

    def on_step_end(self, *args: object, **kwargs: object) -> None:
        self.steps[-1]["seconds"] += now()


def run(model: str, workload: Workload, steps: int) -> list[dict[str, float]]:
    timer = Timer()

    class Trainer(GRPOTrainer):
        def _generate_and_score_completions(self, inputs: Any) -> Any:
            timer.steps[-1]["sample_seconds"] -= now()
            rollouts = super()._generate_and_score_completions(inputs)
            timer.steps[-1]["sample_seconds"] += now()
            return rollouts

    rows = [
        {"prompt": [{"role": "user", "content": question}], "image": image}
        for image in images(replace(workload, steps=steps))
        for question in QUESTIONS
    ]
    replies = workload.batch * len(QUESTIONS) * GROUP
    size = {"size": {"longest_edge": workload.image_size}} if workload.image_size else {}
    Trainer(
        model=AutoModelForImageTextToText.from_pretrained(model, dtype=torch.bfloat16),
        processing_class=AutoProcessor.from_pretrained(model, padding_side="left", **size),
        args=GRPOConfig(
            tempfile.mkdtemp(),
            use_cpu=not torch.cuda.is_available(),
            bf16=True,
            per_device_train_batch_size=workload.trained_at_once,
            gradient_accumulation_steps=replies // workload.trained_at_once,
            generation_batch_size=min(replies, workload.sampled_at_once),
            num_generations=GROUP,
            max_completion_length=workload.tokens,
            generation_kwargs={"min_new_tokens": workload.tokens},
            beta=0.0,
            max_steps=steps,
            gradient_checkpointing=False,
            shuffle_dataset=False,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        ),
        train_dataset=Dataset.from_list(rows),
        reward_funcs=lambda completions, **_: [random.random() for _ in completions],
        peft_config=LoraConfig(r=16, target_modules=DECODER_PROJECTIONS),
        callbacks=[timer],
    ).train()
    return timer.steps


def main(name: str, model: str = MODEL) -> None:
    workload = WORKLOADS[name]
    if workload.image_size:
        report(run(model, workload, steps=3))
    else:
        # One of these steps takes minutes, so a small one warms up for it.
        report(run(model, replace(workload, batch=1, tokens=4), steps=1) + run(model, workload, steps=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
