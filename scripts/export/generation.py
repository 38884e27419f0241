"""Records what transformers generates with a published checkpoint: generation.py FOLDER OWNER NAME

FOLDER/want.json has the results, in the form of scripts/fixtures/decoders.py.
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
import transformers as tf

QUESTIONS = [
    "What is the capital of France?",
    "Écris un haïku sur la mer 🌊.",
    "Sum this up: " + " ".join(f"Crate {i} holds {i * 7 % 13} pears." for i in range(40)),
]


@torch.no_grad()
def answer(model: Any, prompt: list[int], count: int, **options: Any) -> dict[str, Any]:
    """Returns the greedy tokens, past any end token, and the whole text's log-probabilities."""
    ids = torch.tensor([prompt])
    model.generation_config = tf.GenerationConfig()
    ids = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=count, **options)
    scores = model(ids[:, :-1]).logits[0].log_softmax(-1).gather(1, ids[0, 1:, None])
    return {
        "prompt": prompt,
        "tokens": ids[0, len(prompt) :].tolist(),
        "logProbs": [round(score, 5) for score in scores.flatten().tolist()],
    }


def main(folder: Path, name: str) -> None:
    model = tf.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer: Any = tf.AutoTokenizer.from_pretrained(name)
    answers = []
    for question in QUESTIONS:
        if tokenizer.chat_template:
            messages = [{"role": "user", "content": question}]
            request: dict[str, Any] = {"messages": messages}
            prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)[
                "input_ids"
            ]
        else:
            request, prompt = {"prompt": question}, tokenizer(question)["input_ids"]
        record = answer(model, prompt, 32)
        text = tokenizer.decode(record["tokens"], skip_special_tokens=True)
        answers.append(record | {"request": request, "text": text})
    (folder / "want.json").write_text(json.dumps([{"answers": answers}]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), "/".join(sys.argv[2:]))
