import argparse
import os
import sys
from importlib import import_module

from tests.benchmarks.figures import SkippedError

NAMES = (
    "publishing",
    "records",
    "row_access",
    "agent_run",
    "history",
    "record_history",
    "conversion",
    "latency",
    "csv_import",
)

parser = argparse.ArgumentParser(
    prog="make bench", description="DATABASE_URL and REDIS_URL choose the services. Exits with 1 if a target is missed."
)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"Any of {', '.join(NAMES)}. All of them by default.")
names = parser.parse_args().names or NAMES
if unknown := set(names) - set(NAMES):
    parser.error(f"There is no benchmark named {unknown.pop()}.")
print(f"{'PostgreSQL' if os.environ.get('DATABASE_URL') else 'SQLite'}, {os.cpu_count()} cores")
missed = False
for name in names:
    try:
        for figure in import_module(f"tests.benchmarks.{name}").measure():
            print(figure, flush=True)
            missed |= not figure.holds
    except SkippedError as reason:
        print(f"{name} is skipped: {reason}")
sys.exit(missed)
