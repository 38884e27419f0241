"""Saves t5-small for each runtime, with real sentences to translate: translation.py FOLDER NAME

The sentences are prose from Python's own documentation, which comes with the interpreter.
"""

import json
import random
import re
import sys
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import torch
import transformers
from ctranslate2.converters import TransformersConverter
from translators import BEAMS, MAX_TOKENS, checksums

CHECKPOINT = "google-t5/t5-small"
COUNT = 200


def sentences() -> list[str]:
    prose = " ".join(" ".join(topics.values()).split())
    found = set(re.findall(r"(?<=\. )[A-Z][a-z]* [A-Za-z ,]{30,200}\.(?= )", prose))
    chosen = random.Random(0).sample(sorted(found), COUNT)
    return ["translate English to German: " + text for text in chosen]


@torch.no_grad()
def main(folder: Path) -> None:
    model: Any = transformers.AutoModelForSeq2SeqLM.from_pretrained(CHECKPOINT)
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(CHECKPOINT)
    # CTranslate2 stops so, and T5's own settings for translation do.
    model.generation_config.update(num_beams=BEAMS, early_stopping=True, max_new_tokens=MAX_TOKENS)
    model.save_pretrained(folder / "checkpoint")
    tokenizer.save_pretrained(folder / "checkpoint")
    TransformersConverter(CHECKPOINT).convert(str(folder / "ctranslate2"), quantization="int8")

    texts = sorted(sentences(), key=len)
    answers: dict[str, str] = {}
    for first in range(0, COUNT, 10):
        batch = texts[first : first + 10]
        tokens = model.generate(**tokenizer(batch, padding=True, return_tensors="pt"))
        answers |= dict(zip(batch, tokenizer.decode(tokens, skip_special_tokens=True), strict=True))
    (folder / "texts.json").write_text(json.dumps(sentences()))
    checksums([answers[text] for text in sentences()]).tofile(folder / f"want{COUNT}.f32")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
