"""Takes real speech from Debian's packages, with apt-get and dpkg-deb: recordings.py FOLDER

FOLDER gets NAME.wav at 16 kHz, and NAME.txt with what is said:

  austen0 to austen4  a LibriVox reading of Sense and Sensibility, from CMU's pocketsphinx-testdata
  prompts             five minutes of Asterisk's prompts, spoken by Allison Smith (CC BY-SA 3.0)
  french              one of them in French, spoken by June Wallack (CC BY-SA 3.0); it has no text
"""

import gzip
import re
import subprocess
import sys
import tempfile
import wave
from pathlib import Path
from typing import Any

import numpy as np
from scipy.signal import resample_poly

RATE = 16000
PACKAGES = ["pocketsphinx-testdata", "asterisk-core-sounds-en"]
PACKAGES += ["asterisk-core-sounds-en-wav", "asterisk-core-sounds-fr-wav"]


def unpack(folder: Path) -> None:
    """It keeps its own lists of packages, so it needs no root."""
    (folder / "lists" / "partial").mkdir(parents=True)
    apt = [
        "apt-get",
        "-qq",
        "-o",
        f"Dir::State::Lists={folder}/lists",
        "-o",
        f"Dir::Cache={folder}",
    ]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "download", *PACKAGES], cwd=folder, check=True)
    for package in folder.glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)


def read(path: Path) -> Any:
    with wave.open(str(path)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768
        return resample_poly(samples, RATE, file.getframerate()).astype(np.float32)


def write(path: Path, samples: Any, text: str | None) -> None:
    with wave.open(str(path.with_suffix(".wav")), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(np.clip(np.round(samples * 32768), -32768, 32767).astype("<i2").tobytes())
    if text:
        path.with_suffix(".txt").write_text(text + "\n")


def prompts(share: Path) -> tuple[Any, str]:
    """Joins the sentences that have no digits or symbols, which could be written in many ways."""
    listing = gzip.decompress(
        (share / "doc/asterisk-core-sounds-en/core-sounds-en.txt.gz").read_bytes()
    )
    sounds: list[Any] = []
    texts: list[str] = []
    for name, text in re.findall(r"(?m)^([\w-]+): ([A-Z][A-Za-z ,.'?!-]{40,})$", listing.decode()):
        path = share / "asterisk/sounds/en_US_f_Allison" / f"{name}.wav"
        if path.exists() and text not in texts:
            sound = np.append(read(path), np.zeros(RATE // 4))
            if sum(map(len, sounds)) + len(sound) <= 300 * RATE:
                sounds.append(sound)
                texts.append(text)
    joined = np.concatenate(sounds)
    return np.pad(joined, (0, 300 * RATE - len(joined))), " ".join(texts)


def main(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        unpack(Path(scratch))
        share = Path(scratch, "usr/share")
        reading = share / "pocketsphinx/test/data/librivox"
        lines = re.findall(r"<s> (.*) </s> \((.*)\)", (reading / "transcription").read_text())
        for i, (text, name) in enumerate(lines):
            write(folder / f"austen{i}", read(reading / f"{name}.wav"), text)
        write(folder / "prompts", *prompts(share))
        write(folder / "french", read(share / "asterisk/sounds/fr_CA_f_June/demo-nogo.wav"), None)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
