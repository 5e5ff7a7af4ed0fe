"""Time TRL's GRPOTrainer on a workload: `python trl_step.py short`.

Set up for TRL's best speed: bf16 weights, no activation checkpointing, SDPA (eager attention
takes twice as long). No vLLM, which needs a GPU.
"""

import random
import sys
import tempfile
import time

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoModelForImageTextToText, AutoProcessor, TrainerCallback
from trl import GRPOConfig, GRPOTrainer
from workload import GROUP, MODEL, QUESTIONS, WORKLOADS, images, report

workload = WORKLOADS[sys.argv[1]]
step_seconds: list[float] = []


class Timer(TrainerCallback):
    def on_step_begin(self, *args: object, **kwargs: object) -> None:
        self.start = time.perf_counter()

    def on_step_end(self, *args: object, **kwargs: object) -> None:
        step_seconds.append(time.perf_counter() - self.start)


rows = [
    {"prompt": [{"role": "user", "content": question}], "image": image}
    for image in images(workload)
    for question in QUESTIONS
]
GRPOTrainer(
    model=AutoModelForImageTextToText.from_pretrained(MODEL, dtype=torch.bfloat16),
    processing_class=AutoProcessor.from_pretrained(
        MODEL, size={"longest_edge": workload.image_size}, padding_side="left"
    ),
    args=GRPOConfig(
        tempfile.mkdtemp(),
        use_cpu=not torch.cuda.is_available(),
        bf16=True,
        per_device_train_batch_size=GROUP * len(QUESTIONS),
        gradient_accumulation_steps=workload.batch,
        num_generations=GROUP,
        max_completion_length=workload.tokens,
        generation_kwargs={"min_new_tokens": workload.tokens},
        beta=0.0,
        max_steps=3,
        gradient_checkpointing=False,
        shuffle_dataset=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    ),
    train_dataset=Dataset.from_list(rows),
    reward_funcs=lambda completions, **_: [random.random() for _ in completions],
    peft_config=LoraConfig(r=16, target_modules=r".*text_model.*\.(q|k|v|o|gate|up|down)_proj"),
    callbacks=[Timer()],
).train()
report(step_seconds)
