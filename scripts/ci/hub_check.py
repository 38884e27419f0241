"""Loads and runs a text model by its name, checks the cache, and prints the model's folder.

Usage: python -m scripts.ci.hub_check OWNER/NAME
"""

import sys
from pathlib import Path

from huggingface_hub import hf_hub_download, scan_cache_dir
from transformers import AutoModel, AutoTokenizer


def main(name: str) -> None:
    tokens = AutoTokenizer.from_pretrained(name)("hello world", return_tensors="pt")
    assert AutoModel.from_pretrained(name)(**tokens).last_hidden_state.isfinite().all()
    cache = scan_cache_dir()
    assert not cache.warnings, cache.warnings
    assert [repo.repo_id for repo in cache.repos] == [name], cache.repos
    print(Path(hf_hub_download(name, "model.safetensors", local_files_only=True)).parent)


if __name__ == "__main__":
    main(sys.argv[1])
