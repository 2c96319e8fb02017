"""Times `dynmodel import` against `sqlite-utils insert` with type detection, on one generated CSV file.

Exits with 1 if the import is the slower of the two, or needs 300 MB or more.
"""

import argparse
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


def measure(command, environment):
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        orders, home, plain = folder / "orders.csv", folder / "home", folder / "plain.db"
        write_orders(orders, rows)
        environment = {**os.environ, "DYNMODEL_HOME": str(home), "DATABASE_URL": ""}
        # From version 4 on it detects types unless told not to.
        usage = subprocess.run([BIN / "sqlite-utils", "insert", "--help"], capture_output=True, text=True, check=True)
        detect = ["--detect-types"] if " --detect-types" in usage.stdout else []
        theirs = measure([BIN / "sqlite-utils", "insert", plain, "orders", orders, "--csv", *detect], environment)
        ours = measure([BIN / "dynmodel", "import", orders, "--yes"], environment)
        assert count(plain, "orders") == count(home / "db.sqlite3", "dyn_orders") == rows
        print(f"{rows:,} rows, {orders.stat().st_size / 10**6:.0f} MB")
    for title, (seconds, memory) in (("sqlite-utils insert", theirs), ("dynmodel import", ours)):
        print(f"{title:20} {seconds:6.1f} s {memory:6.0f} MB")
    sys.exit(ours[0] > theirs[0] or ours[1] >= MEMORY_LIMIT_MB)


if __name__ == "__main__":
    main()
