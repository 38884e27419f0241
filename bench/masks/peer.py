"""Writes a folder's schemas and instances as JSON Lines, with llguidance's times for a sample.

    peer.py DATA TOKENIZER SAMPLE

The first line has the vocabulary. Instances are spelled as MaskBench spells them.
"""

import base64
import json
import random
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import llguidance
import llguidance.numpy

Record = dict[str, Any]

# The Test Suite gives these by its folders' names alone.
OLD_DRAFTS = {f"draft{n}": f"http://json-schema.org/draft-0{n}/schema#" for n in (4, 6, 7)}


def read(path: Path) -> Iterator[Record]:
    """Takes a file of MaskBench, or one of the JSON Schema Test Suite, which is a list."""
    content = json.loads(path.read_bytes())
    for index, group in enumerate(content if isinstance(content, list) else [content]):
        schema = group["schema"]
        for draft in OLD_DRAFTS.keys() & path.parts:
            if isinstance(schema, dict):
                schema = {"$schema": OLD_DRAFTS[draft], **schema}
        yield {
            "name": f"{path.name}#{index}",
            "schema": json.dumps(schema),
            "instances": [
                {"valid": test["valid"], "text": json.dumps(test["data"], ensure_ascii=False)}
                for test in group.get("tests", [])
            ],
        }


def measure(record: Record, tokenizer: llguidance.LLTokenizer) -> None:
    """Adds each instance's tokens, and the CPU time of a mask and a step for each."""
    grammar = json.dumps({"grammars": [{"json_schema": json.loads(record["schema"])}]})
    before = time.process_time_ns()
    start = llguidance.LLMatcher(tokenizer, grammar, log_level=0)
    peer: Record = {"compile": time.process_time_ns() - before, "masks": []}
    peer["passed"] = not start.is_error()
    record["peer"] = peer
    mask = llguidance.numpy.allocate_token_bitmask(1, tokenizer.vocab_size)
    address, size = mask.ctypes.data, mask.nbytes
    for instance in record["instances"]:
        instance["tokens"] = tokenizer.tokenize_str(instance["text"])
        if start.is_error():
            continue
        matcher, accepted = start.deep_copy(), True
        for token in instance["tokens"]:
            before = time.process_time_ns()
            matcher.unsafe_compute_mask_ptr(address, size)
            accepted = matcher.consume_token(token)
            peer["masks"].append(time.process_time_ns() - before)
            if not accepted:
                break
        if (accepted and matcher.is_accepting()) != instance["valid"]:
            peer["passed"] = False


def main(data: str, folder: str, sample: str) -> None:
    tokenizer = llguidance.LLTokenizer((Path(folder) / "tokenizer.json").read_text())
    tokens = [
        b"" if tokenizer.is_special_token(token) else tokenizer.decode_bytes([token])
        for token in range(tokenizer.vocab_size)
    ]
    print(json.dumps([base64.b64encode(token).decode() for token in tokens]))

    paths = sorted(Path(data).rglob("*.json"))
    timed = set(random.Random(1).sample(paths, min(int(sample), len(paths))))
    for path in paths:
        for record in read(path):
            if path in timed:
                measure(record, tokenizer)
            print(json.dumps(record))


if __name__ == "__main__":
    main(*sys.argv[1:])
