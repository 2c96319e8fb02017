"""Times `dynmodel import` against `sqlite-utils insert` with type detection, on one generated CSV file, into SQLite."""

import csv
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

from tests.benchmarks.figures import Figure, shown

ROWS = 1_000_000
BIN = Path(sys.executable).parent
MEMORY_LIMIT_MB = 300


def write_orders(path, rows):
    chance = random.Random(1)
    with path.open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["id", "customer", "email", "status", "quantity", "total", "placed", "paid"])
        for number in range(1, rows + 1):
            person = chance.randrange(rows)
            writer.writerow(
                [
                    number,
                    f"Customer {person}",
                    f"customer{person}@example.com",
                    chance.choice(["new", "paid", "shipped", "returned"]),
                    chance.randrange(1, 500),
                    f"{chance.randrange(10**7) / 100:.2f}",
                    date(2015, 1, 1) + timedelta(days=chance.randrange(4000)),
                    chance.choice(["true", "false"]),
                ]
            )


def run(command, environment):
    """Seconds, and the peak of resident memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed.")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 10**6


def count(database, table):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def measure():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        orders, home, plain = folder / "orders.csv", folder / "home", folder / "plain.db"
        write_orders(orders, ROWS)
        environment = {**os.environ, "DYNMODEL_HOME": str(home), "DATABASE_URL": ""}
        # From version 4 on it detects types unless told not to.
        usage = subprocess.run([BIN / "sqlite-utils", "insert", "--help"], capture_output=True, text=True, check=True)
        detect = ["--detect-types"] if " --detect-types" in usage.stdout else []
        theirs = run([BIN / "sqlite-utils", "insert", plain, "orders", orders, "--csv", *detect], environment)
        ours = run([BIN / "dynmodel", "import", orders, "--yes"], environment)
        assert count(plain, "orders") == count(home / "db.sqlite3", "dyn_orders") == ROWS
    detail = f"{shown(ours[0])} against {shown(theirs[0])}"
    yield Figure("Import 1,000,000 CSV rows", ours[0] / theirs[0], "times the time of sqlite-utils", detail, at_most=1)
    yield Figure("The import's memory", ours[1], "MB", "resident, at its peak", at_most=MEMORY_LIMIT_MB)
