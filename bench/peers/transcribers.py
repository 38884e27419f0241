"""faster-whisper, as a peer of worker.py."""

import functools
import wave
from collections.abc import Callable
from typing import Any

import numpy as np


def transcriber(job: dict[str, Any]) -> tuple[str, Callable[[], Callable[[], Any]]]:
    import faster_whisper

    def load() -> Callable[[], Any]:
        model = faster_whisper.WhisperModel(
            job["File"], "cpu", compute_type="int8", cpu_threads=job["Threads"]["IntraOp"]
        )
        transcribe = functools.partial(model.transcribe, condition_on_previous_text=False)
        if job["BatchRows"] > 1:
            batched = faster_whisper.BatchedInferencePipeline(model)
            transcribe = functools.partial(batched.transcribe, batch_size=job["BatchRows"])
        with wave.open(job["Inputs"]) as file:
            samples = np.frombuffer(file.readframes(file.getnframes()), np.int16)
        sound = samples.astype(np.float32) / 32768

        def call() -> Any:
            segments, _ = transcribe(
                sound, language="en", beam_size=1, temperature=0, without_timestamps=True
            )
            text = "".join(segment.text for segment in segments)
            return np.array([ord(letter) for letter in text], np.float32)

        return call

    return f"faster-whisper {faster_whisper.__version__}", load
