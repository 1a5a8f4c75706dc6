"""Runs the C++ driver (the first argument), and adapts it to ../driver.py's protocol."""

import json
import subprocess
import sys

FLAGS = {
    1: "FLAG_MISSING_VALUE",
    2: "FLAG_UNSEEN_CATEGORY",
    4: "FLAG_ZERO_DENSITY",
    8: "FLAG_NOVEL",
}


def make_text_column(name, rows):
    texts = [str(row[name]) for row in rows]
    codes = [-1 if row[name] is None else row_index for row_index, row in enumerate(rows)]
    return {"name": name, "texts": {"dictionary": texts, "codes": codes}}


def get_row_response(batch, row_index):
    response = {key: batch.get(key, 0) for key in ("modelVersion", "policyRevision")}
    response["flags"] = [name for bit, name in FLAGS.items() if batch["flags"][row_index] & bit]
    for key in batch.keys() & {"posterior", "risks"}:
        response[key] = {
            column["name"]: column["numbers"]["values"][row_index] for column in batch[key]
        }
    for key, plural in (("score", "scores"), ("novelty", "novelties")):
        response[key] = batch[plural][row_index] if plural in batch else None
    if "actions" in batch:
        response["action"] = batch["actions"]["dictionary"][batch["actions"]["codes"][row_index]]
    if "reasons" in batch:
        response |= batch["reasons"][row_index]
    advice = batch.get("advice", [])
    return response | {
        "advice": [{"value": it["values"][row_index], "buy": it["buy"][row_index]} for it in advice]
    }


def call_driver(driver, call, request, rows):
    is_batch = call.endswith("Batch")
    if is_batch:
        request["rows"] = {"columns": [make_text_column(name, rows) for name in rows[0]]}
    elif rows:
        request["row"] = rows[0]
    print(call, json.dumps(request, ensure_ascii=False), file=driver.stdin, flush=True)
    result = json.loads(driver.stdout.readline())
    if "error" in result:
        cells = [cell["field"] for cell in result["details"].get("fieldViolations", [])]
        return {"error": result["error"] | {"cells": cells}}
    if is_batch:
        return {
            "responses": [
                get_row_response(result["response"], row_index) for row_index in range(len(rows))
            ]
        }
    return {"responses": [result["response"]]}


with subprocess.Popen(
    sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
) as process:
    for line in sys.stdin:
        print(json.dumps(call_driver(process, **json.loads(line))), flush=True)
