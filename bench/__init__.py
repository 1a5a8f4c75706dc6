"""Benchmarks minrisk against reference implementations. Run it with `./dev bench`."""
