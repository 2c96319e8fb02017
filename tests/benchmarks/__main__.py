import argparse
import os
import sys
from importlib import import_module

from tests.benchmarks.figures import SkippedError

NAMES = (
    "publishing",
    "large_model",
    "records",
    "requests",
    "record_page",
    "row_access",
    "ordering",
    "rollups",
    "search",
    "summaries",
    "screens",
    "boards",
    "automations",
    "agent_run",
    "experiments",
    "history",
    "record_history",
    "conversion",
    "wide_conversion",
    "online",
    "latency",
    "csv_import",
    "import_into",
    "import_waits",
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
