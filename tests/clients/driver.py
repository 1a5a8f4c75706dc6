"""Runs a driver: a small program that makes calls through one language's client.

A driver takes its settings from the environment, and its timeout in milliseconds as its argument.
It reads one call per line, and writes one result line for each:

    {"call": "decide", "request": {"model": ...}, "rows": [{"income": 52000, ...}]}
    {"responses": [a response per row, as protobuf's JSON]}
    {"error": {"code": 3, "message": "...", "cells": ["income"]}}

The calls are predict, decide, predictBatch and decideBatch; and copyModel, which exports a model,
imports it as "copy" over streaming calls, and returns the new version.
"""

import json
import select
import subprocess

from deployment import TIMEOUT_SECONDS, make_environment


class Driver:
    def __init__(self, command, settings, timeout_ms=30_000):
        self.process = subprocess.Popen(
            [*command, str(timeout_ms)],
            env=make_environment(settings),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with self.process:
            self.process.kill()

    def send_call(self, case):
        call = {key: case[key] for key in ("call", "request", "rows")}
        print(json.dumps(call, ensure_ascii=False), file=self.process.stdin, flush=True)

    def read_result(self):
        assert select.select([self.process.stdout], [], [], TIMEOUT_SECONDS)[0], (
            "the driver timed out"
        )
        return json.loads(self.process.stdout.readline())

    def __call__(self, case):
        self.send_call(case)
        return self.read_result()

    def get_responses(self, case):
        result = self(case)
        assert "error" not in result, result
        return result["responses"]
