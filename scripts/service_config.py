"""Prints the clients' gRPC service config, given the protos' descriptors as JSON on standard input.

The config balances calls round-robin over the resolved addresses, and retries idempotent methods.
"""

import json
import sys
from typing import Any

Descriptor = dict[str, Any]

PACKAGE = "minrisk.v1"
READ_METHOD_PREFIXES = ("Get", "List", "Watch", "Export")
RETRY_POLICY = {
    "maxAttempts": 5,  # The maximum that gRPC allows.
    "initialBackoff": "0.25s",
    "maxBackoff": "2s",
    "backoffMultiplier": 2,
    # gRPC cancels the calls that reach a server just as it shuts down, and some of its libraries
    # report a broken connection as UNKNOWN or INTERNAL. A caller's own cancellation is final.
    "retryableStatusCodes": ["UNAVAILABLE", "CANCELLED", "UNKNOWN", "INTERNAL"],
}


def is_idempotent(service: str, method: Descriptor, request: Descriptor) -> bool:
    if any(field["name"] == "request_id" for field in request.get("field", [])):
        return True
    if method.get("clientStreaming"):
        return False
    name: str = method["name"]
    return (
        service == "InferenceService"
        or name.startswith(READ_METHOD_PREFIXES)
        or name == "PutPolicy"
    )


def main() -> None:
    files = json.load(sys.stdin)["file"]
    messages = {
        f".{file['package']}.{message['name']}": message
        for file in files
        for message in file.get("messageType", [])
    }
    names = [
        {"service": f"{PACKAGE}.{service['name']}", "method": method["name"]}
        for file in files
        if file["package"] == PACKAGE
        for service in file.get("service", [])
        for method in service["method"]
        if is_idempotent(service["name"], method, messages[method["inputType"]])
    ]
    config = {
        "loadBalancingConfig": [{"round_robin": {}}],
        "methodConfig": [{"name": names, "retryPolicy": RETRY_POLICY}],
    }
    print(json.dumps(config, indent=2))


if __name__ == "__main__":
    main()
