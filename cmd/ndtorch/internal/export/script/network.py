"""The module that is exported: a model that takes tensors by name, and gives them by name."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from .loading import BARE

Tensors = dict[str, Tensor]

# Of some heads' outputs, only these are results.
RESULTS = {
    "ForObjectDetection": ["logits", "pred_boxes"],
    "ForQuestionAnswering": ["start_logits", "end_logits"],
    "ForSequenceClassification": ["logits"],
}


class Network(nn.Module):
    def __init__(self, model: Any, head: str, tower: str, pools: bool) -> None:
        """tower is "" unless the model has two. pools says that its pooler can be trusted."""
        super().__init__()
        self.model, self.head, self.tower, self.pools = model, head, tower, pools

    def forward(self, **inputs: Tensor) -> Tensors:
        if self.tower:
            features = getattr(self.model, f"get_{self.tower}_features")(**inputs)
            vectors = features if torch.is_tensor(features) else features.pooler_output
            return {f"{self.tower}_embeds": vectors}
        if self.model.config.model_type == "timm_wrapper" and self.head != BARE:
            net = self.model.timm_model
            features = net.forward_features(inputs["pixel_values"])
            pooled = net.forward_head(features, pre_logits=True)
            return {"logits": net.forward_head(features), "pooler_output": pooled}
        return self.with_trunk(inputs)

    def with_trunk(self, inputs: Tensors) -> Tensors:
        """Adds what an embedder reads to a head's outputs, as ndtorch's own families do."""
        trunk: Tensors = {}
        hook = self.model.base_model.register_forward_hook(
            lambda _module, _inputs, result: trunk.update(tensors_of(result))
        )
        try:
            outputs = tensors_of(self.model(**inputs))
        finally:
            hook.remove()
        outputs = {name: outputs[name] for name in RESULTS.get(self.head, outputs)}
        embedded = "last_hidden_state" if "input_ids" in inputs else "pooler_output"
        if embedded in trunk:
            outputs.setdefault(embedded, trunk[embedded])
        if not self.pools:
            outputs.pop("pooler_output", None)
        return outputs


def tensors_of(result: Any) -> Tensors:
    fields = result.items() if isinstance(result, Mapping) else []
    return {name: value for name, value in fields if torch.is_tensor(value)}
