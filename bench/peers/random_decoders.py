"""Saves a decoder of a published size, with random weights: random_decoders.py FOLDER NAME

It has no tokenizer. Its prose is random tokens, whose scores come from transformers in bf16.
"""

import sys
from pathlib import Path
from typing import Any

import torch
import transformers as tf
from generators import scores
from safetensors.torch import save_file

MROPE = {"rope_type": "default", "rope_theta": 1e7, "partial_rotary_factor": 0.25}
MROPE |= {"mrope_section": [11, 11, 10], "mrope_interleaved": True}
CONFIGS: dict[str, dict[str, Any]] = {
    "gemma3-1b": {
        "model_type": "gemma3_text",
        "vocab_size": 262144,
        "hidden_size": 1152,
        "intermediate_size": 6912,
        "num_hidden_layers": 26,
        "num_attention_heads": 4,
        "num_key_value_heads": 1,
        "sliding_window": 512,
    },
    "qwen3.5-0.8b": {
        "model_type": "qwen3_5_text",
        "hidden_size": 1024,
        "intermediate_size": 3584,
        "num_hidden_layers": 24,
        "num_attention_heads": 8,
        "num_key_value_heads": 2,
        "linear_num_value_heads": 16,
        "rope_parameters": MROPE,
    },
    "lfm2-1.2b": {
        "model_type": "lfm2",
        "hidden_size": 2048,
        "num_hidden_layers": 16,
        "full_attn_idxs": [2, 5, 8, 10, 12, 14],
    },
}
WINDOW = 64


def weights_of(model: Any) -> dict[str, torch.Tensor]:
    """Drawing a billion numbers is slow, so each row of a matrix is cut from one pool."""
    pool = (0.02 * torch.randn(1 << 22)).bfloat16()
    adds_one = model.config.model_type != "lfm2"
    weights = {}
    for name, weight in model.named_parameters():
        if weight.dim() == 2:
            rows = pool.unfold(0, weight.shape[1], 1)
            weights[name] = rows[torch.randint(len(rows), weight.shape[:1])]
            # As in GPT-2's start. Otherwise each layer magnifies the last one's rounding.
            if name.split(".")[-2] in ("o_proj", "out_proj", "down_proj", "w2"):
                weights[name] /= (2 * model.config.num_hidden_layers) ** 0.5
        elif name.endswith("A_log"):
            weights[name] = torch.linspace(-5, 1, len(weight)).bfloat16()
        else:
            is_gain = "norm" in name and (not adds_one or "linear_attn" in name)
            weights[name] = (0.2 * torch.randn(weight.shape) + is_gain).bfloat16()
    return weights


@torch.no_grad()
def main(folder: Path, name: str) -> None:
    torch.manual_seed(0)
    checkpoint = folder / "checkpoint"
    config = tf.AutoConfig.for_model(**CONFIGS[name], tie_word_embeddings=True)
    with torch.device("meta"):
        empty = tf.AutoModelForCausalLM.from_config(config)
    config.architectures = [type(empty).__name__]
    config.save_pretrained(checkpoint)
    save_file(weights_of(empty), checkpoint / "model.safetensors", {"format": "pt"})

    tokens = (torch.randperm(config.vocab_size - 10)[:8192] + 10).tolist()
    (folder / "tokens.txt").write_text(" ".join(map(str, tokens)))
    model = tf.AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.bfloat16)
    model.lm_head.register_forward_hook(lambda _module, _inputs, logits: logits.float())
    scores(model, tokens, 1, WINDOW).numpy().tofile(folder / "want1.f32")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
