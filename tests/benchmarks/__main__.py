import importlib
import os
import platform
import sys

import psutil

from tests.benchmarks.measure import missed

NAMES = [
    "patterns",
    "real_patterns",
    "paths",
    "accuracy",
    "ingest",
    "stays",
    "catching_up",
    "serving",
    "footfall",
    "scale",
    "whole_job",
    "features",
    "shapes",
]

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"There is no benchmark {unknown.pop()!r}. Choose from: {' '.join(NAMES)}")
    memory = psutil.virtual_memory().total / 2**30
    print(
        f"{os.cpu_count()} cores ({platform.machine()}), {memory:.0f} GiB, Python {platform.python_version()}"
    )
    for name in sys.argv[1:] or NAMES:
        print(f"\n== {name} ==", flush=True)
        importlib.import_module(f"tests.benchmarks.{name}").main()
    print(f"\nTargets missed: {'; '.join(missed) or 'none'}")
