"""Records what transformers hears in real speech: speech.py FOLDER OWNER NAME

$RECORDINGS names the folder that recordings.py filled. FOLDER/heard.json gets the results.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

import torch
import transformers as tf

from scripts.export.recordings import RATE, read


def heard(model: Any, processor: Any, sound: Any, **choices: str) -> dict[str, Any]:
    """Returns the choices, with the text and any language that they give."""
    if model.config.model_type != "whisper":
        parts = {"tokenizer": processor.tokenizer, "feature_extractor": processor.feature_extractor}
        return {"text": tf.pipeline("automatic-speech-recognition", model, **parts)(sound)["text"]}
    options: dict[str, Any] = dict(choices)
    if hint := options.pop("hint", None):
        options["prompt_ids"] = processor.get_prompt_ids(hint, return_tensors="pt")
    features = processor(sound, sampling_rate=RATE, return_tensors="pt").input_features
    ids = model.generate(features, return_dict_in_generate=True, **options).sequences[0].tolist()
    ids = ids[ids.index(model.config.decoder_start_token_id) :]
    spoken = "en"
    if model.generation_config.is_multilingual:
        spoken = processor.decode(ids[1:2]).strip("<|>")
    text = processor.decode(ids, skip_special_tokens=True).strip()
    return {**choices, "text": text, "spoken": spoken}


@torch.no_grad()
def main(folder: Path, name: str) -> None:
    processor = tf.AutoProcessor.from_pretrained(name)
    kind = tf.AutoModelForSpeechSeq2Seq if "whisper" in name else tf.AutoModelForCTC
    model = kind.from_pretrained(name, dtype=torch.float32)
    cases: list[tuple[str, dict[str, str]]] = [(f"austen{i}", {}) for i in range(5)]
    cases.append(("prompts", {}))
    if "whisper" in name:
        cases += [("french", {}), ("french", {"task": "translate"})]
        cases.append(("austen0", {"hint": "JOHN DASHWOOD", "language": "en"}))
    results = []
    for file, choices in cases:
        sound = read(Path(os.environ["RECORDINGS"], file + ".wav"))[: 30 * RATE]
        results.append(
            {"file": file, "samples": len(sound), **heard(model, processor, sound, **choices)}
        )
    (folder / "heard.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]), "/".join(sys.argv[2:]))
