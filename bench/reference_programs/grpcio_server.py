"""A minimal grpcio server whose messages are raw array buffers.

Usage: grpcio_server.py PORT FEATURE_COUNT
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np

from bench.reference_programs.engines import load_engine


def make_handler(
    engine: str, dtype: str, feature_count: int
) -> "grpc.RpcMethodHandler[bytes, bytes]":
    score = load_engine(engine)
    return grpc.unary_unary_rpc_method_handler(
        lambda request, _: score(np.frombuffer(request, dtype).reshape(-1, feature_count)).tobytes()
    )


def run_server(port: int, feature_count: int) -> None:
    methods = {
        "sklearn": make_handler("sklearn", "float64", feature_count),
        "onnx": make_handler("onnx", "float32", feature_count),
    }
    # One thread uses less CPU time per call than asyncio, even with uvloop.
    server = grpc.server(
        ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("reference", methods)]
    )
    server.add_insecure_port(f"127.0.0.1:{port}")
    server.start()
    server.wait_for_termination()


if __name__ == "__main__":
    run_server(*map(int, sys.argv[1:]))
