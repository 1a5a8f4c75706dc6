"""Starts Triton, MLServer and a grpcio server with the same scikit-learn model.

Each listens only on loopback, with metrics, request logging and telemetry disabled.
"""

import os
import pickle
import shutil
import socket
import sys
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
from skl2onnx import to_onnx

from bench import references
from bench.load_cases import DATATYPES
from bench.loads import IN_FLIGHT
from bench.programs import write_json
from bench.serving import Server, run_server

ROOT = Path(__file__).parents[1]
PROGRAMS = ROOT / "bench" / "reference_programs"
VENV = ROOT / "build" / "venv-servers"
# The dtype of each engine.
ENGINES = {"sklearn": "float64", "onnx": "float32"}
# The suffix of a model name, after the engine name: whether the server batches calls dynamically.
BATCHING = ("unbatched", "batched")
MAX_BATCH_ROWS = 8_192
NO_TELEMETRY_PREFIX = ["env", "ORT_DISABLE_TELEMETRY=1", "OTEL_SDK_DISABLED=true"]

ServerContext = AbstractContextManager[Server]


def store_model(classifier: Any, directory: Path) -> None:
    # The reference servers use NumPy 1, which cannot load NumPy 2 arrays from pickle protocol 5.
    (directory / "model.pickle").write_bytes(pickle.dumps(classifier, protocol=4))
    graph = to_onnx(
        classifier, references.draw_rows(1, seed=0).astype(np.float32), options={"zipmap": False}
    )
    (directory / "model.onnx").write_bytes(graph.SerializeToString())


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def is_port_open(port: int) -> bool:
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


def run_server_on_ports(
    ports: list[int], command: list[object], core: int, log: Path
) -> ServerContext:
    """Runs `command`. `ports` holds the gRPC port and, optionally, the HTTP port."""
    addresses = [f"127.0.0.1:{port}" for port in ports]
    return run_server(
        [*NO_TELEMETRY_PREFIX, *command],
        core,
        log,
        lambda _: addresses if all(map(is_port_open, ports)) else [],
    )


def run_grpcio_server(core: int, directory: Path) -> ServerContext:
    port = find_free_port()
    program = [sys.executable, PROGRAMS / "grpcio_server.py", port, len(references.FEATURES)]
    return run_server_on_ports(
        [port], [f"PYTHONPATH={ROOT}", *program], core, directory / "grpcio.log"
    )


def format_triton_config(dtype: str, batching: str) -> str:
    datatype = f"TYPE_{DATATYPES[dtype]}"
    batching_config = "dynamic_batching { max_queue_delay_microseconds: 1000 }"
    return f"""
        backend: "python"
        max_batch_size: {MAX_BATCH_ROWS}
        input {{ name: "rows" data_type: {datatype} dims: {len(references.FEATURES)} }}
        output {{ name: "posterior" data_type: {datatype} dims: {len(references.CLASSES)} }}
        instance_group {{ kind: KIND_CPU }}
        {batching_config if batching == "batched" else ""}
    """


def run_triton_server(core: int, directory: Path) -> ServerContext:
    """Runs the tritonserver binary of nvidia-pytriton, which has only the Python backend.

    The model runs directly in that backend, which avoids the overhead of PyTriton's proxy.
    """
    packages = next(VENV.glob("lib/python*/site-packages"))
    server_directory = packages / "pytriton" / "tritonserver"
    stubs = server_directory / "python_backend_stubs" / packages.parent.name.removeprefix("python")
    for source_directory in (server_directory / "backends" / "python", stubs):
        shutil.copytree(source_directory, directory / "backends" / "python", dirs_exist_ok=True)
    for engine, dtype in ENGINES.items():
        for batching in BATCHING:
            model = directory / "triton" / f"{engine}-{batching}"
            (model / "1").mkdir(parents=True)
            shutil.copy(PROGRAMS / "triton_model.py", model / "1" / "model.py")
            shutil.copytree(PROGRAMS, model / "1" / PROGRAMS.relative_to(ROOT))
            (model / "config.pbtxt").write_text(format_triton_config(dtype, batching))
    # The stub links the libpython of the interpreter that the environment was created from.
    libpython_directory = (VENV / "bin" / "python").resolve().parents[1] / "lib"
    port = find_free_port()
    command: list[object] = [
        f"PATH={VENV / 'bin'}:{os.defpath}",  # The backend uses PATH and ignores PYTHONPATH.
        f"LD_LIBRARY_PATH={packages / 'nvidia_pytriton.libs'}:{libpython_directory}",
        server_directory / "bin" / "tritonserver",
        f"--model-repository={directory / 'triton'}",
        f"--backend-directory={directory / 'backends'}",
        "--grpc-address=127.0.0.1",
        f"--grpc-port={port}",
        f"--grpc-infer-allocation-pool-size={2 * IN_FLIGHT}",
        "--allow-http=false",
        "--allow-metrics=false",
    ]
    return run_server_on_ports([port], command, core, directory / "triton.log")


def run_mlserver(core: int, directory: Path) -> ServerContext:
    """Runs MLServer without parallel workers, which only add IPC overhead on one core."""
    server_directory = directory / "mlserver"
    for engine in ENGINES:
        for batching in BATCHING:
            model = server_directory / f"{engine}-{batching}"
            model.mkdir(parents=True)
            batching_config = {"max_batch_size": IN_FLIGHT, "max_batch_time": 0.01}
            write_json(
                model / "model-settings.json",
                {
                    "name": model.name,
                    "implementation": "bench.reference_programs.mlserver_model.Model",
                }
                | (batching_config if batching == "batched" else {}),
            )
    ports = [find_free_port(), find_free_port()]
    settings = {
        "host": "127.0.0.1",
        "grpc_port": ports[0],
        "http_port": ports[1],
        "parallel_workers": 0,
        "debug": False,
        "metrics_endpoint": None,
        "gzip_enabled": False,
    }
    write_json(server_directory / "settings.json", settings)
    command: list[object] = [
        f"PYTHONPATH={ROOT}",
        VENV / "bin" / "mlserver",
        "start",
        server_directory,
    ]
    return run_server_on_ports(ports, command, core, directory / "mlserver.log")
