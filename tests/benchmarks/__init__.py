"""Benchmarks. Every ratio is measured side by side, in one run."""
