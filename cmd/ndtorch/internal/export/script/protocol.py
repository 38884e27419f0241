"""What the command and this script say to each other. python.go is the other side."""

import json
import sys
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Request:
    model: str  # the checkpoint's folder
    output: str  # the folder for the program, which has a copy of the small files already
    scratch: str  # a folder for Python's own results
    repository: str  # on the hub, or ""
    head: str  # that sentence-transformers' modules need, or ""
    tower: str
    max_tokens: int  # or 0
    trust_remote_code: bool


class Refusal(Exception):
    """A reason to stop, in words for the user."""


def reply(**fields: Any) -> None:
    # A library may print too, so a reply has a mark and a line of its own.
    print("\nndtorch-export:" + json.dumps(fields), flush=True)


def asked_for_more() -> bool:
    return sys.stdin.readline() != ""


def summary(error: BaseException) -> str:
    """Returns the start of an error. PyTorch's go on for pages."""
    paragraph = str(error).strip().split("\n\n")[0]
    return f"{type(error).__name__}: {' '.join(paragraph.split())[:400]}"
