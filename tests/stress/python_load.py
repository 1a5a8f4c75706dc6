"""The equivalent of load.cc for the Python client: sequential calls with short pauses."""

import select
import sys
import time

import minrisk

lines = []
with minrisk.Client() as client:
    print("started", flush=True)
    while not select.select([sys.stdin], [], [], 0.002)[0]:
        start = time.monotonic()
        try:
            response = client.decide("credit", {"income": 1}, policy="zero_one")
            outcome = f"OK {response.model_version} {response.posterior['bad']}"
        except minrisk.Error as error:
            outcome = f"{error.code.name} 0 0"
        lines.append(f"{start} {time.monotonic() - start} {outcome}")
print(*lines, sep="\n")
