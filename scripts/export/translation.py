"""Records what transformers writes with a published encoder-decoder.

Usage: python -m scripts.export.translation FOLDER OWNER NAME

FOLDER/want.json has the results, in the form of scripts/fixtures/encoder_decoders.py.
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
import transformers as tf

ARTICLE = (
    "The town of Eastmere opened its new library on Saturday, three years after a flood ruined the "
    "old one. The building stands on higher ground beside the market, and holds 40,000 books, a "
    "music room and a workshop. Volunteers dried and saved nearly a third of the old collection, "
    "including the parish maps. The council paid for half of the work, and the rest came from "
    "gifts. More than two thousand people came on the first day, and the queue reached the bridge. "
    "The library will open six days a week, and a van will carry books to the villages."
)
# In a reduced precision, one summary may part from Python's at its first word.
MORE_ARTICLES = [
    "A ferry ran aground near the harbour mouth on Tuesday night in thick fog. Lifeboats took off "
    "all 212 passengers within two hours, and nobody was hurt. Tugs freed the ship at high tide, "
    "and divers found only light damage to its hull. The company has cancelled crossings until "
    "Friday, and says that every ticket will be refunded. An inquiry will look at its radar.",
    "Apple growers expect their smallest harvest in twenty years, after a late frost killed much "
    "of the blossom. Some orchards in the valley have lost four fifths of their crop. Prices in "
    "the shops have already risen by a quarter, and makers of cider are buying fruit from abroad. "
    "The growers' union has asked the government for loans to see its members through the winter.",
]
SOURCES = [
    "translate English to German: The house is wonderful, but the garden is too small.",
    "translate English to French: How many crates of pears did the café order?",
    "summarize: " + ARTICLE,
]


@torch.no_grad()
def translation(model: Any, source: list[int], **settings: Any) -> dict[str, Any]:
    """Returns the new tokens, and the log-probability that the network gives each."""
    ids = torch.tensor([source])
    whole = model.generate(ids, attention_mask=torch.ones_like(ids), **settings)
    logits = model(ids, decoder_input_ids=whole[:, :-1]).logits[0]
    scores = logits.log_softmax(-1).gather(1, whole[0, 1:, None])
    return {
        "request": {"beams": settings["num_beams"], "maxTokens": settings["max_new_tokens"]},
        "prompt": source,
        "tokens": whole[0, 1:].tolist(),
        "logProbs": [round(score, 5) for score in scores.flatten().tolist()],
    }


def main(folder: Path, name: str) -> None:
    model = tf.AutoModelForSeq2SeqLM.from_pretrained(name, dtype=torch.float32)
    tokenizer: Any = tf.AutoTokenizer.from_pretrained(name)
    answers = []
    for text in SOURCES if "t5" in name else [ARTICLE, *MORE_ARTICLES]:
        for beams in (1, 4):
            source = tokenizer(text)["input_ids"]
            record = translation(model, source, num_beams=beams, max_new_tokens=90)
            record["request"]["prompt"] = text
            record["text"] = tokenizer.decode(record["tokens"], skip_special_tokens=True)
            answers.append(record)
    (folder / "want.json").write_text(json.dumps([{"answers": answers}]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), "/".join(sys.argv[2:]))
