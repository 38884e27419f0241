"""Finds the packages that an export needs, and says how to install one that is missing."""

import importlib
import importlib.util
import re
import shlex
import sys

from .protocol import Refusal, summary

# What pip is to install, by the name that is imported.
REQUIREMENTS = {
    "torch": "torch>=2.6,<2.15",
    "transformers": "transformers>=5",
    "PIL": "pillow",
    "google": "protobuf",
}


def command(*modules: str) -> str:
    names = [REQUIREMENTS.get(module, module) for module in modules]
    return shlex.join([sys.executable, "-m", "pip", "install", *names])


def lacking(*modules: str) -> Refusal:
    return Refusal(
        f"this Python lacks {' and '.join(modules)}; name another with --python, or run:\n\n"
        f"  {command(*modules)}"
    )


def require(*modules: str) -> None:
    if missing := [module for module in modules if importlib.util.find_spec(module) is None]:
        raise lacking(*missing)


def version(module: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", importlib.import_module(module).__version__)[:2]))


def prepare() -> None:
    """Imports what every export needs."""
    require("torch", "transformers")
    if not (2, 6) <= version("torch") < (2, 15):
        raise unsuited("torch")
    mend_torchvision()
    if version("transformers") < (5, 0):
        raise unsuited("transformers")


def unsuited(module: str) -> Refusal:
    return Refusal(
        f"this Python has {module} {sys.modules[module].__version__}, and an export needs "
        f"{REQUIREMENTS[module]}; name another with --python, or run:\n\n  {command(module)}"
    )


def mend_torchvision() -> None:
    """Lets a torchvision that was built for another torch be imported.

    transformers and timm import it wherever it is installed. They use only its Python, but the
    import fails unless these operators of its compiled part are declared.
    """
    import torch

    if importlib.util.find_spec("torchvision") is None:
        return
    try:
        importlib.import_module("torchvision")
    except RuntimeError:
        for name in [name for name in sys.modules if name.split(".")[0] == "torchvision"]:
            del sys.modules[name]
        for operator in ("torchvision::nms", "torchvision::qnms"):
            torch.library.define(operator, "(Tensor dets, Tensor scores, float limit) -> Tensor")
        importlib.import_module("torchvision")


def explain(error: ImportError) -> Refusal:
    """Names the package that an import needed. transformers' own errors have it only in words."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, ModuleNotFoundError) and cause.name:
            return lacking(cause.name.split(".")[0])
        cause = cause.__cause__
    words = re.findall(r"pip install ([\w\- ]+)`|requires the (\w+) library", str(error))
    names = [name.lower() for pair in words for name in " ".join(pair).split()]
    if names := list(dict.fromkeys("PIL" if name in ("pil", "pillow") else name for name in names)):
        return lacking(*names)
    return Refusal(summary(error))
