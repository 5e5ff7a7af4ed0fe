"""Time hand-tuned PyTorch on a workload: `python tree_step.py short [bfloat16|float32]`.

Each image is encoded once, and its tokens are shared by both questions
and all rollouts when sampling and in the backward pass. Projections and their LoRA are fused,
and merged for sampling.
"""

import sys
import time
from collections.abc import Callable

import torch
import torch.nn.functional as F
from PIL.Image import Image
from torch import Tensor
from transformers import AutoModelForImageTextToText, AutoProcessor
from workload import GROUP, MODEL, QUESTIONS, WORKLOADS, images, report

Nodes = list[tuple[int | None, Tensor]]

workload = WORKLOADS[sys.argv[1]]
DTYPE = getattr(torch, (sys.argv[2:] or ["bfloat16"])[0])
processor = AutoProcessor.from_pretrained(MODEL, size={"longest_edge": workload.image_size})
model = AutoModelForImageTextToText.from_pretrained(MODEL, dtype=DTYPE).requires_grad_(False)
text, vision = model.model.text_model, model.model.vision_model
HEADS, KV_HEADS, DIM = text.config.num_attention_heads, text.config.num_key_value_heads, 64


class Linear:
    def __init__(self, *parts: torch.nn.Linear) -> None:
        self.weight = torch.cat([part.weight for part in parts])
        self.a = (torch.randn(16, self.weight.shape[1]) * 0.02).requires_grad_()
        self.b = torch.zeros(len(self.weight), 16, requires_grad=True)

    @torch.no_grad()
    def merge(self) -> None:
        self.merged = torch.addmm(self.weight, self.b.to(DTYPE), self.a.to(DTYPE))

    def __call__(self, x: Tensor) -> Tensor:
        if not torch.is_grad_enabled():
            return F.linear(x, self.merged)
        return torch.addmm(F.linear(x, self.weight), F.linear(x, self.a.to(DTYPE)), self.b.to(DTYPE).T)


layers = [
    (
        Linear(a.q_proj, a.k_proj, a.v_proj),
        Linear(a.o_proj),
        Linear(m.gate_proj, m.up_proj),
        Linear(m.down_proj),
    )
    for a, m in ((layer.self_attn, layer.mlp) for layer in text.layers)
]
linears = [linear for layer in layers for linear in layer]
optimizer = torch.optim.AdamW([p for linear in linears for p in (linear.a, linear.b)], 1e-5, fused=True)


def encode_tile(pixels: Tensor) -> Tensor:
    """Per-head matmuls: on CPU they are faster in bf16 than PyTorch's fused attention."""
    h = vision.embeddings(pixels[None].to(DTYPE), torch.ones(1, 32, 32, dtype=torch.bool))
    for layer in vision.encoder.layers:
        x, a = layer.layer_norm1(h), layer.self_attn
        q, k, v = (
            f(x).view(1024, -1, DIM).transpose(0, 1).contiguous() for f in (a.q_proj, a.k_proj, a.v_proj)
        )
        heads = [((q[i] * DIM**-0.5) @ k[i].T).softmax(-1) @ v[i] for i in range(len(q))]
        h = h + a.out_proj(torch.stack(heads, 1).view_as(h))
        h = h + layer.mlp(layer.layer_norm2(h))
    return model.model.connector(vision.post_layernorm(h))[0]


def rms(h: Tensor, norm: torch.nn.Module) -> Tensor:
    return F.rms_norm(h, h.shape[-1:], norm.weight, norm.variance_epsilon)


def forward(h: Tensor, positions: Tensor, attend: Callable[[int, Tensor, Tensor, Tensor], Tensor]) -> Tensor:
    angles = (positions[:, None] * text.rotary_emb.inv_freq.float()).repeat(1, 2)
    cos, sin = angles.cos().to(DTYPE), angles.sin().to(DTYPE)
    for index, (block, (qkv, out, gate_up, down)) in enumerate(zip(text.layers, layers, strict=True)):
        qk, v = (
            qkv(rms(h, block.input_layernorm)).view(len(h), -1, DIM).transpose(0, 1).split(HEADS + KV_HEADS)
        )
        q, k = (qk * cos + torch.cat([-qk[..., 32:], qk[..., :32]], -1) * sin).split(HEADS)
        h = h + out(attend(index, q * DIM**-0.5, k, v).transpose(0, 1).reshape(len(h), -1))
        gate, up = gate_up(rms(h, block.post_attention_layernorm)).chunk(2, -1)
        h = h + down(F.silu(gate) * up)
    return rms(h, text.norm)


def pack(nodes: Nodes) -> tuple[Tensor, Tensor, Tensor, list[int]]:
    """nodes: (parent or None, embeddings). Returns embeddings, positions, mask, each node's last row."""
    total = sum(len(embeddings) for _, embeddings in nodes)
    mask, at = torch.zeros(total, total, dtype=torch.bool), 0
    last: list[int] = []
    for parent, embeddings in nodes:
        end = at + len(embeddings)
        if parent is not None:
            mask[at:end] = mask[last[parent]]
        mask[at:end, at:end] = torch.ones(end - at, end - at).tril().bool()
        last.append(end - 1)
        at = end
    return torch.cat([embeddings for _, embeddings in nodes]), mask.sum(1) - 1, mask, last


def bias_of(mask: Tensor) -> Tensor:
    return torch.zeros(mask.shape, dtype=DTYPE).masked_fill(~mask, -1e9)


def scores(q: Tensor, k: Tensor, bias: Tensor) -> Tensor:
    return (q.reshape(KV_HEADS, -1, DIM) @ k.mT).view(HEADS, q.shape[1], -1) + bias


def mix(p: Tensor, v: Tensor) -> Tensor:
    return (p.reshape(KV_HEADS, -1, p.shape[-1]) @ v).view(HEADS, -1, DIM)


@torch.no_grad()
def sample(nodes: Nodes, leaves: list[int]) -> Tensor:
    h, positions, mask, last = pack(nodes)
    prefix, bias = [], bias_of(mask)

    def prefill(_: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        prefix.append((k.contiguous(), v.contiguous()))
        return mix(scores(q, k, bias).softmax(-1), v)

    rows = torch.tensor([last[leaf] for leaf in leaves])
    h, positions, bias = forward(h, positions, prefill)[rows], positions[rows], bias[rows]
    own = torch.zeros(len(layers), 2, KV_HEADS, len(rows), workload.tokens, DIM)
    tokens: list[Tensor] = []

    def decode(index: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        own[index, :, :, :, len(tokens) - 1] = torch.stack([k, v]).float()
        own_k, own_v = own[index, :, :, :, : len(tokens)]
        grouped = q.view(KV_HEADS, -1, len(rows), DIM).transpose(1, 2).float()
        own_scores = (grouped @ own_k.mT).transpose(1, 2).flatten(0, 1)
        p = torch.cat([scores(q, prefix[index][0], bias).float(), own_scores], -1).softmax(-1)
        shared, private = p.split([bias.shape[1], len(tokens)], -1)
        private = private.unflatten(0, (KV_HEADS, -1)).transpose(1, 2) @ own_v
        return mix(shared.to(DTYPE), prefix[index][1]) + private.transpose(1, 2).flatten(0, 1).to(DTYPE)

    while True:
        cumulative = model.lm_head(h).float().softmax(-1).cumsum(-1)
        tokens.append(torch.searchsorted(cumulative, torch.rand(len(h), 1) * cumulative[:, -1:])[:, 0])
        if len(tokens) == workload.tokens:
            return torch.stack(tokens, 1)
        h = forward(text.embed_tokens(tokens[-1]), positions + len(tokens), decode)


def backward(view: Tensor, questions: list[Tensor], replies: Tensor) -> float:
    """One question's rollouts attend in a batch, so the cost is linear in their number."""
    h, positions, mask, last = pack([(None, view)] + [(0, question) for question in questions])
    rows = torch.tensor(last[1:]).repeat_interleave(GROUP)
    shared, length = len(h), workload.tokens - 1
    bias = bias_of(torch.cat([mask, mask[rows].repeat_interleave(length, 0)]))
    causal = bias_of(torch.ones(length, length).tril().bool())

    def attend(_: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        to_prefix = scores(q, k[:, :shared], bias)
        own_q, own_k, own_v = (x[:, shared:].unflatten(1, (-1, length)) for x in (q, k, v))
        own_k, own_v = (x.repeat_interleave(HEADS // KV_HEADS, 0) for x in (own_k, own_v))
        p = torch.cat([to_prefix[:, shared:], (own_q @ own_k.mT + causal).flatten(1, 2)], -1).softmax(-1)
        own = (p[..., shared:].unflatten(1, (-1, length)) @ own_v).flatten(1, 2)
        prompt = mix(to_prefix[:, :shared].softmax(-1), v[:, :shared])
        return torch.cat([prompt, mix(p[..., :shared], v[:, :shared]) + own], 1)

    h = torch.cat([h, text.embed_tokens(replies[:, :-1]).flatten(0, 1)])
    positions = torch.cat([positions, (positions[rows, None] + 1 + torch.arange(length)).flatten()])
    h = forward(h, positions, attend)
    h = torch.cat([h[rows, None], h[shared:].unflatten(0, (-1, length))], 1)
    loss = F.cross_entropy(model.lm_head(h).flatten(0, 1).float(), replies.flatten(), reduction="none")
    (loss.view_as(replies).mean(1) * torch.randn(len(replies))).mean().backward()
    return loss.view_as(replies)[-1].mean().item()


def embed(string: str) -> Tensor:
    return text.embed_tokens(torch.tensor(processor.tokenizer(string, add_special_tokens=False).input_ids))


def view_of(image: Image) -> Tensor:
    inputs = processor(text="<|im_start|>User:<image>", images=[image], return_tensors="pt")
    view = text.embed_tokens(inputs.input_ids[0])
    view[inputs.input_ids[0] == model.config.image_token_id] = torch.cat(
        [*map(encode_tile, inputs.pixel_values[0])]
    )
    return view


@torch.no_grad()
def plain_surprise(image: Image, reply: Tensor) -> float:
    """The last question's loss on one reply, from unmodified transformers."""
    prompt = f"<|im_start|>User:<image>{QUESTIONS[-1]}<end_of_utterance>\nAssistant:"
    inputs = processor(text=prompt, images=[image], return_tensors="pt")
    features = model.get_image_features(inputs.pixel_values.to(DTYPE)).pooler_output
    h = text.embed_tokens(inputs.input_ids[0])
    h[inputs.input_ids[0] == model.config.image_token_id] = torch.cat([*features]).view(-1, h.shape[1])
    logits = model(inputs_embeds=torch.cat([h, text.embed_tokens(reply[:-1])])[None]).logits
    return F.cross_entropy(logits[0, -len(reply) :].float(), reply).item()


step_seconds, charts = [], images(workload)
for first in range(0, len(charts), workload.batch):
    start = time.perf_counter()
    questions = [embed(f"{question}<end_of_utterance>\nAssistant:") for question in QUESTIONS]
    views, leaves = [*map(view_of, charts[first : first + workload.batch])], []
    nodes: Nodes = []
    for view in views:
        root = len(nodes)
        nodes += [(None, view)] + [(root, question) for question in questions]
        leaves += [root + 1 + index for index in range(len(questions)) for _ in range(GROUP)]
    for linear in linears:
        linear.merge()
    for view, replies in zip(views, sample(nodes, leaves).chunk(len(views)), strict=True):
        surprise = backward(view, questions, replies)
    optimizer.step()
    optimizer.zero_grad()
    step_seconds.append(time.perf_counter() - start)
    if first == 0:
        plain = plain_surprise(charts[workload.batch - 1], replies[-1])
        assert abs(surprise - plain) < 0.1, (surprise, plain)
report([{"seconds": seconds} for seconds in step_seconds])
