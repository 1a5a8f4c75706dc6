"""The Python driver: see ../driver.py. Batch inputs and results are frames."""

import dataclasses
import json
import sys

import pandas as pd

import minrisk


def format_flags(flags):
    return [f"FLAG_{flag.upper()}" for flag in flags]


def convert_result(result):
    fields = dataclasses.asdict(result)
    return fields | {
        "flags": format_flags(result.flags),
        "modelVersion": result.model_version,
        "policyRevision": fields.get("policy_revision"),
    }


def convert_record(record):
    def select_columns(prefix):
        return {k.removeprefix(prefix): v for k, v in record.items() if k.startswith(prefix)}

    return record | {
        "posterior": select_columns("p_"),
        "risks": select_columns("risk_") or None,
        "flags": format_flags(record["flags"].split()),
        "reasons": [reason for reason in select_columns("reason_").values() if reason],
        "advice": [
            {"value": v, "buy": record[f"buy_{k}"]} for k, v in select_columns("value_").items()
        ],
        "modelVersion": record["model_version"],
        "policyRevision": record.get("policy_revision"),
    }


def execute_call(client, call, request, rows):
    model = request.pop("model")
    if call == "copyModel":
        return [{"number": client.import_model("copy", client.export_model(model)).number}]
    if call.startswith("decide"):
        request["policy"] = request.pop("losses", request.get("policy"))
        request["with_reasons"] = request.pop("withReasons", False)
    method = getattr(client, call.removesuffix("Batch"))
    if call.endswith("Batch"):
        return list(
            map(convert_record, method(model, pd.DataFrame(rows), **request).to_dict("records"))
        )
    return [convert_result(method(model, rows[0], **request))]


def format_field_path(cell):
    return cell.column if cell.row is None else f"rows[{cell.row}].{cell.column}"


with minrisk.Client(timeout=int(sys.argv[1]) / 1000) as connection:
    for line in sys.stdin:
        try:
            output = {"responses": execute_call(connection, **json.loads(line))}
        except minrisk.Error as error:
            cells = list(map(format_field_path, error.cells))
            output = {
                "error": {"code": error.code.value[0], "message": error.message, "cells": cells}
            }
        print(json.dumps(output), flush=True)
