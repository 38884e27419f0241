"""The peer that generates with transformers. generation.go describes a load."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from embedders import Call, Job, Peer


def scores(model: Any, tokens: list[int], windows: int, window: int) -> Any:
    """The log-probability of each token of each window, after its first."""
    import torch

    rows = torch.tensor(tokens[: windows * window]).view(windows, 1, window)
    return torch.cat(
        [model(row).logits[0, :-1].log_softmax(1).gather(1, row[:, 1:].T) for row in rows]
    )


def generator(job: Job) -> Peer:
    import torch
    import transformers

    torch.set_num_threads(job["Threads"]["IntraOp"])
    torch.set_grad_enabled(False)
    prose, work = list(map(int, Path(job["Inputs"]).read_text().split())), job["Load"]

    def calls(model: Any) -> Iterator[Any]:
        yield scores(model, prose, work["Windows"], work["Window"])
        starts = itertools.cycle(range(len(prose) - work["Prompt"]))
        while True:
            chosen = itertools.islice(starts, work["Callers"])
            ids = torch.tensor([prose[start : start + work["Prompt"]] for start in chosen])
            yield model.generate(
                ids,
                attention_mask=torch.ones_like(ids),
                do_sample=False,
                max_new_tokens=work["Answer"],
                min_new_tokens=work["Answer"],
            )

    def load() -> Call:
        model = transformers.AutoModelForCausalLM.from_pretrained(job["File"], dtype=torch.float32)
        return calls(model).__next__

    return f"transformers {transformers.__version__}", load
