"""Loads a checkpoint with the head that it was saved with."""

import json
from pathlib import Path
from typing import Any

import huggingface_hub
import torch
import transformers

from . import packages
from .protocol import Refusal, Request

BARE = "Model"
# The heads of ndtorch's pipelines, as transformers ends the names of its classes.
HEADS = [
    "ForSequenceClassification",
    "ForTokenClassification",
    "ForQuestionAnswering",
    "ForImageClassification",
    "ForObjectDetection",
    "ForMaskedLM",
    "ForCausalLM",
    "ForCTC",
]


def options(request: Request) -> dict[str, Any]:
    # Left out, transformers would ask on the terminal.
    return {"trust_remote_code": request.trust_remote_code}


def load_config(request: Request) -> Any:
    folder = Path(request.model)
    if request.trust_remote_code and request.repository:  # ndtorch downloads no code.
        huggingface_hub.snapshot_download(
            request.repository, revision=folder.name, allow_patterns="*.py"
        )
    written = json.loads((folder / "config.json").read_text(encoding="utf-8-sig"))
    model_type = written.get("model_type")
    if "pretrained_cfg" in written:
        packages.require("timm", "torchvision")
    elif model_type not in transformers.CONFIG_MAPPING and "auto_map" not in written:
        raise Refusal(
            f"transformers {transformers.__version__} does not know the model_type "
            f"{model_type!r}; a later one may:\n\n  {packages.command('transformers')} --upgrade"
        )
    elif model_type not in transformers.CONFIG_MAPPING and not request.trust_remote_code:
        raise needs_code()
    return transformers.AutoConfig.from_pretrained(folder, **options(request))


def needs_code() -> Refusal:
    return Refusal(
        "the checkpoint is defined by its own code, which could do anything on this machine; "
        "if you trust its authors, add --trust-remote-code"
    )


def head_of(name: str, config: Any) -> str:
    for head in HEADS:
        auto = getattr(transformers, "AutoModel" + head)._model_mapping._model_mapping
        listed = auto.get(config.model_type, ())
        if name.endswith(head) or name in ([listed] if isinstance(listed, str) else listed):
            return head
    if "For" not in name or name.endswith("ForPreTraining"):
        return BARE
    return name[name.rindex("For") :]


def choose_class(request: Request, config: Any) -> tuple[Any, str]:
    """Returns what loads the model, and its head."""
    name = (config.architectures or [""])[0]
    if config.model_type == "timm_wrapper" and not name:
        name = "TimmWrapper" + ("ForImageClassification" if config.num_labels else BARE)
    own = head_of(name, config)
    head = request.head or own
    auto = "AutoModel" + head.removeprefix(BARE)
    code = getattr(config, "auto_map", None) or {}
    if request.trust_remote_code and auto in code:
        return getattr(transformers, auto), head
    if code and not hasattr(transformers, name or auto):  # The class that it names is its own.
        if not request.trust_remote_code:
            raise needs_code()
    if head == BARE and type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING:
        if config.is_encoder_decoder:
            return transformers.AutoModelForTextEncoding, head
    saved = getattr(transformers, name, None)
    if head == own and saved and not name.endswith("ForPreTraining"):
        if isinstance(config, saved.config_class):  # Otherwise the name is stale.
            return saved, head
    if not hasattr(transformers, auto):
        raise Refusal(f"transformers has no class {name}; correct architectures in config.json")
    return getattr(transformers, auto), head


def load(request: Request) -> tuple[Any, str, bool]:
    """Returns the model, its head, and whether the checkpoint has all of its pooler."""
    config = load_config(request)
    loader, head = choose_class(request, config)
    # The config's own choice of attention may name code on the hub.
    model, report = loader.from_pretrained(
        request.model,
        config=config,
        dtype=torch.float32,
        attn_implementation="eager",
        output_loading_info=True,
        **options(request),
    )
    missing = sorted(
        key
        for key in report["missing_keys"]
        if not key.endswith(("num_batches_tracked", "mask_token", "masked_spec_embed"))
    )
    needed = [key for key in missing if head != BARE or "pooler" not in key]
    spare = [key for key in report["unexpected_keys"] if not request.head and "pooler" not in key]
    if getattr(config, "auto_map", None) and not request.trust_remote_code and (needed or spare):
        raise needs_code()  # transformers' class of that name is another model.
    if needed:
        raise Refusal(
            f"the checkpoint lacks {len(needed)} weights of a {type(model).__name__}, such as "
            f"{needed[0]}, and Python would make them up; correct architectures in config.json"
        )
    if model.can_generate() and model.config.is_encoder_decoder:
        raise Refusal(
            f"a {type(model).__name__} generates text, which an exported program cannot; "
            "ndtorch generates only with its own families"
        )
    fuse_attention(model)
    for settings in (model.config, model.config.get_text_config()):
        settings.use_cache = settings.output_hidden_states = settings.output_attentions = False
        settings.return_dict = True
    return model.eval().requires_grad_(False), head, not missing


def fuse_attention(model: Any) -> None:
    """Asks for the attention that ndtorch has a kernel for: in all parts, or else the top one."""
    for choice in ("sdpa", {"": "sdpa"}):
        try:
            return model.set_attn_implementation(choice)
        except ValueError:
            model.set_attn_implementation("eager")


def save_config(model: Any, folder: Path) -> None:
    """Writes the config with Python's defaults in it, and with its labels, which timm's lacks."""
    settings = json.loads(model.config.to_json_string(use_diff=False))
    settings.pop("_name_or_path", None)
    settings.update(architectures=[type(model).__name__], id2label=model.config.id2label)
    (folder / "config.json").write_text(json.dumps(settings, indent=2) + "\n")
