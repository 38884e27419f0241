"""A Python peer: worker.py JOB, where JOB is JSON. process.go describes the exchange."""

import base64
import functools
import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from embedders import EMBEDDERS
from generators import generator
from transcribers import transcriber
from translators import translator

Job = dict[str, Any]
Call = Callable[[], Any]

job: Job = json.loads(sys.argv[1])


def read_inputs() -> dict[str, Any]:
    arrays = np.load(job["Inputs"])
    return {name: arrays[name] for name in job["InputNames"]}


def onnx_runtime() -> tuple[str, Callable[[], Call]]:
    import onnxruntime

    def load() -> Call:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = job["Threads"]["IntraOp"]
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        session = onnxruntime.InferenceSession(job["File"], options, ["CPUExecutionProvider"])
        return functools.partial(session.run, ["output"], read_inputs())

    return f"ONNX Runtime {onnxruntime.__version__}", load


def open_vino() -> tuple[str, Callable[[], Call]]:
    import openvino

    def load() -> Call:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": job["Arithmetic"],
            "INFERENCE_NUM_THREADS": job["Threads"]["IntraOp"],
        }
        request = openvino.Core().compile_model(job["File"], "CPU", settings).create_infer_request()
        inputs = read_inputs()
        return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)[0]

    return f"OpenVINO {openvino.__version__.split('-')[0]}", load


def take_turn(call: Call, nanoseconds: int) -> tuple[list[int], int]:
    """Returns each call's latency, and the time of all."""
    clock, latencies = time.perf_counter_ns, []
    start = last = clock()
    while True:
        call()
        now = clock()
        latencies.append(now - last)
        last = now
        if now - start >= nanoseconds:
            return latencies, now - start


def reply(**message: Any) -> None:
    print(json.dumps(message), flush=True)


def main() -> None:
    if job["Kind"] in EMBEDDERS:
        version, load = EMBEDDERS[job["Kind"]](job)
    elif job["Kind"] == "generate":
        version, load = generator(job)
    elif job["Kind"] == "transcribe":
        version, load = transcriber(job)
    elif job["Kind"] == "translate":
        version, load = translator(job)
    else:
        version, load = {"onnx": onnx_runtime, "openvino": open_vino}[job["Kind"]]()
    start = time.perf_counter_ns()
    call = load()
    loaded = time.perf_counter_ns() - start
    first = call()
    output = first[0] if isinstance(first, list) else first
    raw = np.asarray(output).tobytes()
    reply(Version=version, Load=loaded, Output=base64.b64encode(raw).decode())

    for line in sys.stdin:
        _, nanoseconds = map(int, line.split())  # a peer has one caller
        latencies, elapsed = take_turn(call, nanoseconds)
        reply(Calls=len(latencies), Rate=len(latencies) / elapsed * 1e9, Latencies=latencies)
    os._exit(0)  # without the seconds that Python takes to unload PyTorch


if __name__ == "__main__":
    main()
