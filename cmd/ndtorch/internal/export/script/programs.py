"""Gives the command Python's own results, and then one program after another until it has one."""

import itertools
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from . import loading, packages
from .freedom import free_sizes
from .inputs import Inputs, Plan
from .network import Network, Tensors
from .protocol import Refusal, Request, asked_for_more, reply, summary


def open_network(request: Request) -> tuple[Network, Inputs]:
    model, head, pools = loading.load(request)
    towers = [name for name in ("image", "text") if hasattr(model, f"get_{name}_features")]
    tower = (request.tower or "image") if len(towers) == 2 and head == loading.BARE else ""
    if request.tower and not tower:
        raise Refusal(f"--tower is for a model like CLIP, and a {type(model).__name__} is not one")
    network = Network(model, head, tower, pools).eval()
    call = getattr(model, f"get_{tower}_features") if tower else model.forward
    takes = {"image": "pixel_values", "text": "input_ids"}.get(tower, model.main_input_name)
    if takes == "input_ids":
        from .texts import Texts

        return network, Texts(request, network, call)
    if request.max_tokens:
        raise Refusal("--max-tokens is for a model that reads texts")
    if takes == "pixel_values":
        packages.require("PIL")
        from .images import Images

        return network, Images(request, network, call)
    if takes in ("input_values", "input_features"):
        from .sounds import Sounds

        return network, Sounds(request, network, call)
    raise Refusal(
        f"a {type(model).__name__} takes {takes}, and not a text, an image or sound; "
        "export it yourself with torch.export.export"
    )


def run_cases(network: Network, inputs: Inputs, scratch: Path) -> tuple[list[str], list[Tensors]]:
    """Saves each case with the model's outputs for it, and returns the files and the outputs."""
    files, results = [], []
    cases = inputs.cases()
    for i, case in enumerate(cases):
        try:
            outputs = network(**case)
        except (RuntimeError, IndexError, ValueError):
            if "input_ids" in case and case["input_ids"].shape[1] < 8 and i < len(cases) - 1:
                continue  # A model that pools its tokens cannot take very few.
            raise
        tensors = {f"input/{name}": x for name, x in case.items()}
        tensors |= {f"output/{name}": x for name, x in outputs.items()}
        files.append(str(scratch / f"{i}.safetensors"))
        safetensors.torch.save_file(
            {k: x.contiguous().clone() for k, x in tensors.items()}, files[-1]
        )
        results.append(outputs)
    return files, results


def export(network: Network, plan: Plan, batches: bool) -> Any:
    example = {name: x if batches else x[-1:].clone() for name, x in plan.example.items()}
    sizes = torch.export.ShapesCollection()
    for name, x in example.items():
        first = 2 if name == "pixel_values" else 1  # after the channels
        axes = [0] * batches + list(range(first, x.dim())) * plan.dynamic
        sizes[x] = dict.fromkeys(axes, torch.export.Dim.AUTO)
    with free_sizes():
        program = torch.export.export(network, (), example, dynamic_shapes=sizes, strict=False)
    if plan.longest:
        check_reach(program, plan.longest)
    program.example_inputs = None
    for node in program.graph.nodes:  # These are most of a small file, and name the user's folders.
        for key in ("stack_trace", "from_node", "torch_fn"):
            node.meta.pop(key, None)
    return program


def check_reach(program: Any, longest: int) -> None:
    """The cases are not as long as every model's limit, but the program states its own."""
    ids = next(node for node in program.graph.nodes if node.name == "input_ids")
    length = ids.meta["val"].shape[1]
    if isinstance(length, int):
        raise ValueError("the model's code fixes the length of a text")
    bounds = program.range_constraints.get(length.node.expr)
    if bounds is not None and bounds.upper < longest:
        raise ValueError(f"the program takes at most {bounds.upper} tokens of {longest}")


@torch.no_grad()
def offer(request: Request) -> None:
    network, inputs = open_network(request)
    files, outputs = run_cases(network, inputs, Path(request.scratch))
    loading.save_config(network.model, Path(request.output))
    described = inputs.describe(outputs)
    facts = described.pop("facts", {}) | {"reads": inputs.reads, "head": network.head}
    reply(model=type(network.model).__name__, files=files, **described)
    for plan, batches in itertools.product(inputs.plans(), (True, False)):
        if not asked_for_more():
            return
        try:
            program = export(network, plan, batches)
            torch.export.save(program, Path(request.output) / "model.pt2")
        except Exception as error:
            reply(failure=f"torch.export failed with {summary(error)}")
        else:
            del program
            reply(facts=facts | plan.facts)
    asked_for_more()
    reply(done=True)
