"""Saves a Whisper for each runtime, with real speech and what it says: speech.py FOLDER NAME"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from ctranslate2.converters import TransformersConverter
from huggingface_hub import snapshot_download

RECORDINGS = {300: "prompts", 5: "austen2"}  # by their seconds


def main(folder: Path, name: str) -> None:
    script = [sys.executable, "-m", "scripts.export.recordings", str(folder.resolve())]
    subprocess.run(script, cwd=Path(__file__).parents[2], check=True)
    for seconds, recording in RECORDINGS.items():
        (folder / f"{recording}.wav").rename(folder / f"speech{seconds}.wav")
        said = (folder / f"{recording}.txt").read_text()
        np.array([ord(letter) for letter in said], np.float32).tofile(folder / f"want{seconds}.f32")

    files = ["*.json", "merges.txt", "model.safetensors"]
    shutil.copytree(
        snapshot_download(f"openai/{name}", allow_patterns=files), folder / "checkpoint"
    )
    converter = TransformersConverter(
        str(folder / "checkpoint"), copy_files=["tokenizer.json", "preprocessor_config.json"]
    )
    converter.convert(str(folder / "ctranslate2"), quantization="int8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
