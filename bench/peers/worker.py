"""A Python peer: worker.py JOB, where JOB is JSON. process.go describes the exchange."""

import base64
import contextlib
import functools
import json
import multiprocessing
import os
import random
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from embedders import EMBEDDERS
from generators import generator

MAX_SAMPLES = 1 << 14

Job = dict[str, Any]
Call = Callable[[], Any]

job: Job = json.loads(sys.argv[1])
call: Call
modes = contextlib.ExitStack()  # held for the life of the process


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
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": job["Threads"]["IntraOp"],
        }
        request = openvino.Core().compile_model(job["File"], "CPU", settings).create_infer_request()
        inputs = read_inputs()
        return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)[0]

    return f"OpenVINO {openvino.__version__.split('-')[0]}", load


def pytorch() -> tuple[str, Callable[[], Call]]:
    import torch

    torch.set_num_threads(job["Threads"]["IntraOp"])
    torch.set_num_interop_threads(1)

    def add() -> Call:
        a, b = torch.arange(16.0), torch.ones(16)
        repeats = range(job["Repeat"] - 1)

        def repeat() -> torch.Tensor:
            for _ in repeats:
                a + b
            return a + b

        return repeat

    def load() -> Call:
        if job["Kind"] == "add":
            return add()
        inputs = [torch.from_numpy(array) for array in read_inputs().values()]
        match job["Kind"]:
            case "eager":
                module = torch.load(job["File"], weights_only=False)
            case "channels-last":
                module = torch.load(job["File"], weights_only=False)
                module = module.to(memory_format=torch.channels_last)
                inputs = [x.contiguous(memory_format=torch.channels_last) for x in inputs]
            case "script":
                module = torch.jit.load(job["File"])
            case "script-optimized":
                module = torch.jit.optimize_for_inference(torch.jit.load(job["File"]))
            case "aoti":
                # aoti_load_package wraps this, and parses the call's structure on every call.
                loader = torch._C._aoti.AOTIModelPackageLoader(job["File"], "model", False, 1, -1)
                return functools.partial(loader.run, inputs)
        return functools.partial(module, *inputs)

    modes.enter_context(torch.inference_mode())
    return f"PyTorch {torch.__version__}", load


def take_turn(nanoseconds: int) -> tuple[list[int], int]:
    """Returns each call's latency, and the time of all."""
    clock, run, latencies = time.perf_counter_ns, call, []
    start = last = clock()
    while True:
        run()
        now = clock()
        latencies.append(now - last)
        last = now
        if now - start >= nanoseconds:
            return latencies, now - start


def reply(**message: Any) -> None:
    print(json.dumps(message), flush=True)


def main() -> None:
    global call
    if job["Kind"] in EMBEDDERS:
        version, load = EMBEDDERS[job["Kind"]](job)
    elif job["Kind"] == "generate":
        version, load = generator(job)
    else:
        version, load = {"onnx": onnx_runtime, "openvino": open_vino}.get(job["Kind"], pytorch)()
    start = time.perf_counter_ns()
    call = load()
    loaded = time.perf_counter_ns() - start
    first = call()
    output = first[0] if isinstance(first, list) else first
    raw = np.asarray(output).tobytes()
    reply(Version=version, Load=loaded, Output=base64.b64encode(raw).decode())

    pool = None
    for line in sys.stdin:
        callers, nanoseconds = map(int, line.split())
        if callers == 1:
            turns = [take_turn(nanoseconds)]
        else:
            # Processes that share the weights, as under a pre-forking server: no GIL between them.
            pool = pool or multiprocessing.get_context("fork").Pool(callers)
            turns = pool.map(take_turn, [nanoseconds] * callers, chunksize=1)
        latencies = [latency for turn, _ in turns for latency in turn]
        reply(
            Calls=len(latencies),
            Rate=sum(len(turn) / elapsed * 1e9 for turn, elapsed in turns),
            Latencies=random.sample(latencies, min(len(latencies), MAX_SAMPLES)),
        )
    if pool:
        pool.terminate()
    del call  # AOTInductor's loader removes its temporary folder
    os._exit(0)  # without the seconds that Python takes to unload PyTorch


if __name__ == "__main__":
    main()
