"""The inputs of a model for texts."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import transformers

from .inputs import Plan, accepted, doubled
from .loading import options
from .network import Network, Tensors
from .protocol import Refusal, Request

SAMPLES = [
    ["The ferry leaves at nine."],
    ["a"],
    [""],
    ["  Ünïcode, naïve café: 東京 and Москва ☃ 🙂\tcost $1,234.50!\nDON'T  stop "],
    ["Who keeps the lighthouse?", "Ada Okafor has kept it since the winter of 1998."],
]
PROSE = (
    "Rain had fallen on the harbour all week, so the boats stayed in. On Friday, Maria walked to "
    "the market in Lisbon and bought 3 kilos of oranges. Was it worth the trip? She thought so. "
)
USUAL_TOKENS = 512  # as in the pipelines
LONGEST_CASE = 600
LONGEST_FIXED = 4096


class Texts:
    reads = "text"

    def __init__(self, request: Request, network: Network, call: Callable[..., Any]) -> None:
        self.request, self.network, self.call = request, network, call
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(
            request.model, **options(request)
        )
        if len(self.tokenizer) <= len(set(self.tokenizer.all_special_ids)) + 1:
            raise Refusal("the folder has no tokenizer; save the model's own into it")
        self.config = network.model.config.get_text_config()
        ids = (getattr(self.config, "pad_token_id", None), self.tokenizer.pad_token_id, 0)
        self.pad = next(id for id in ids if id is not None and id >= 0)
        self.limit = request.max_tokens or self.find_limit()

    def encode(self, *texts: str, **settings: Any) -> Tensors:
        batch = [[text] for text in texts]
        encoded = self.tokenizer(
            *batch, return_tensors="pt", return_attention_mask=True, **settings
        )
        return accepted(encoded, self.call)

    def of_length(self, length: int, skipped: int = 0) -> Tensors:
        text = (PROSE * (1 + length // 16))[skipped:]
        return self.encode(text, truncation=True, max_length=length)

    def find_limit(self) -> int:
        """Returns the most tokens that a pipeline gives the model by default."""
        positions = getattr(self.config, "max_position_embeddings", None) or 0
        for module in self.network.modules():
            # RoBERTa's relatives count positions from after their padding.
            table: Any = getattr(module, "position_embeddings", None)
            if getattr(table, "padding_idx", None) is not None:
                positions = min(positions, len(table.weight) - table.padding_idx - 1)
        stated = [n for n in (positions, self.tokenizer.model_max_length) if 0 < n < 2**31]
        for name in Path(self.request.model).glob("sentence_*_config.json"):
            if own := json.loads(name.read_text(encoding="utf-8-sig")).get("max_seq_length"):
                stated = [own, positions if positions > 0 else own]
        return min(stated, default=USUAL_TOKENS)

    def cases(self) -> list[Tensors]:
        # A logit for each word of the vocabulary makes a long case very large.
        words = self.network.head in ("ForMaskedLM", "ForCausalLM")
        longest = min(self.limit, 130 if words else LONGEST_CASE)
        cut = {"truncation": True, "max_length": self.limit}
        cases = [self.encode(*sample, **cut) for sample in SAMPLES]
        cases += [self.of_length(min(n, longest), n) for n in (16, 19, 20, 64, 71, longest)]
        cases += [self.of_length(min(16, longest), 40), self.of_length(longest - 3)]
        return [case for case in cases if case["input_ids"].numel()]

    def plans(self) -> Iterator[Plan]:
        facts = {"texts": {"max_tokens": self.limit, "pad_id": self.pad}}
        length = min(23, self.limit - 1)
        yield Plan(self.padded(length), True, facts, self.limit)
        if self.limit <= LONGEST_FIXED:
            yield Plan(self.padded(self.limit), False, {"texts": facts["texts"] | {"fixed": True}})

    def padded(self, length: int) -> Tensors:
        """Returns an example with padding, so that no shortcut for a full mask is recorded."""
        example = doubled(self.of_length(length))
        if "attention_mask" in example and length > 4:
            for name, short in self.of_length(length - 2).items():
                example[name][1] = self.pad if name == "input_ids" else 0
                example[name][1, : length - 2] = short[0]
        return example

    def describe(self, outputs: list[Tensors]) -> dict[str, Any]:
        tokens = []
        for sample in SAMPLES:
            encoded = {name: x[0].tolist() for name, x in self.encode(*sample).items()}
            tokens.append({"texts": sample, **encoded})
        # This writes a tokenizer.json where the checkpoint has only an older form.
        self.tokenizer.init_kwargs["model_input_names"] = self.tokenizer.model_input_names
        self.tokenizer.save_pretrained(self.request.output)
        return {"tokens": tokens}
