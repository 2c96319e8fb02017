"""Times `dynmodel import --into` against release 0.1.0, with twelve attributes and history on, and its memory."""

import csv
import os
import random
import subprocess
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tests.benchmarks.figures import Figure
from tests.benchmarks.project import ATTRIBUTES, document, new_project
from tests.benchmarks.release import VERSION, released_project
from tests.support.server import COMMAND

ROWS = int(os.environ.get("BENCH_ROWS", "20000"))
ROUNDS = int(os.environ.get("BENCH_ROUNDS", "3"))
PARENTS, LARGER = 100, 10
#: Each round has an entity of its own, so that all start empty. Every one links to the first.
MODEL = document(ROUNDS + 2).replace("required: true", "required: true, unique: true")
for number in range(1, ROUNDS + 2):
    MODEL = MODEL.replace(f"to: Thing{number}}}", "to: Thing0}")


class Cost(NamedTuple):
    seconds: float
    #: Of the command's own process, which is all of it on SQLite.
    processor_seconds: float
    megabytes: float


def write_things(path, rows, seed, *, linked=True):
    """Files of different seeds have the same names, and differ in nearly all else."""
    chance = random.Random(seed)
    with path.open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(ATTRIBUTES)
        for number in range(rows):
            day = date(2015, 1, 1) + timedelta(days=chance.randrange(4000))
            writer.writerow(
                [
                    f"Thing {number}",
                    f"customer{chance.randrange(rows)}@example.com",
                    f"City {chance.randrange(500)}",
                    f"Deliver to gate {chance.randrange(100)}, and call first.",
                    chance.randrange(1, 500),
                    f"{chance.randrange(10**7) / 100:.2f}",
                    f"{chance.random() * 100:.4f}",
                    chance.choice(["true", "false"]),
                    day,
                    f"{day}T{chance.randrange(24):02}:{chance.randrange(60):02}:00Z",
                    chance.choice(["new", "paid"]),
                    f"Thing {chance.randrange(PARENTS)}" if linked else "",
                ]
            )
    return path


def run_import(project, file, entity, expected, *options):
    start, command = time.perf_counter(), [COMMAND, "import", file, "--into", entity, "--yes", *options]
    with subprocess.Popen(command, env=project.env, cwd=project.folder, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    assert expected in output, output
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 10**6)


def add_and_update(project, entity, files, rows):
    return (
        run_import(project, files[0], entity, f" {rows:,} added"),
        run_import(project, files[1], entity, f" {rows:,} updated", "--key", "name"),
    )


def one_round(project, entity, parents, files):
    """What adding and updating cost beyond the start of the command, which an import that changes nothing shows."""
    start = run_import(project, parents, "Thing0", f" {PARENTS} unchanged", "--key", "name")
    costs = add_and_update(project, entity, files, ROWS)
    return [
        Cost(each.seconds - start.seconds, each.processor_seconds - start.processor_seconds, each.megabytes)
        for each in costs
    ]


def measure():
    with tempfile.TemporaryDirectory() as name, new_project() as present, released_project() as released:
        folder = Path(name)
        (folder / "model.yaml").write_text(MODEL)
        parents = write_things(folder / "parents.csv", PARENTS, 0, linked=False)
        files = [write_things(folder / f"things{seed}.csv", ROWS, seed) for seed in (1, 2)]
        for project in (present, released):
            project.command("model", "publish", folder / "model.yaml")
            run_import(project, parents, "Thing0", f" {PARENTS} added")
        rounds = [
            [one_round(project, f"Thing{number + 1}", parents, files) for project in (present, released)]
            for number in range(ROUNDS)
        ]
        peaks = []
        for at, work in enumerate(("Add", "Update")):
            ours, theirs = (
                Cost(*map(median, zip(*(each[side][at] for each in rounds), strict=True))) for side in (0, 1)
            )
            detail = (
                f"{ROWS / ours.seconds:,.0f} rows a second against {ROWS / theirs.seconds:,.0f}; "
                f"{theirs.processor_seconds / ours.processor_seconds:.1f} times by the command's processor time"
            )
            rate = theirs.seconds / ours.seconds
            yield Figure(f"{work} {ROWS:,} rows by import", rate, f"times the rate of {VERSION}", detail, at_least=4)
            peaks.append(ours.megabytes)
        files = [write_things(folder / f"things{seed}.csv", ROWS * LARGER, seed) for seed in (1, 2)]
        peak = max(each.megabytes for each in add_and_update(present, f"Thing{ROUNDS + 1}", files, ROWS * LARGER))
        detail = f"{peak:.0f} MB against {max(peaks):.0f} MB"
        yield Figure(f"Memory for {LARGER} times the rows", peak / max(peaks), "times", detail, at_most=1.5)
