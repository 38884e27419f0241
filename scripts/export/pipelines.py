"""Records what Python's pipelines give for a published checkpoint: pipelines.py FOLDER OWNER NAME

FOLDER/want.json has the results, in the form of scripts/fixtures/checkpoints.py.
"""

import json
import sys
from pathlib import Path

from PIL import Image
from sklearn.datasets import load_sample_images

from scripts.export.results import TEXTS, pipeline_results


def main(folder: Path, name: str) -> None:
    photos = [Image.fromarray(photo) for photo in load_sample_images().images]
    photos.append(photos[0].crop((0, 0, 301, 420)))
    # The long text passes the limit of most models, and the window of ModernBERT.
    texts = [*TEXTS, " ".join(TEXTS * 6)]
    (folder / "want.json").write_text(json.dumps(pipeline_results(name, texts, photos, folder)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), "/".join(sys.argv[2:]))
