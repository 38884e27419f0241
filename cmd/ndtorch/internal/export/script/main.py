"""Exports a checkpoint for `ndtorch export`, which judges each program that this offers."""

import json
import sys

from . import packages
from .protocol import Refusal, Request, reply, summary


def main() -> None:
    try:
        packages.prepare()
        from .programs import offer

        offer(Request(**json.loads(sys.argv[1])))
    except Refusal as refusal:
        reply(error=str(refusal))
    except ImportError as error:
        reply(error=str(packages.explain(error)))
    except Exception as error:
        reply(error=f"Python failed with {summary(error)}")
