"""Has each job done by a process of its own, whose database is a file that is deleted afterwards.

This process cannot do it: its connections are the user's, and a worker in it would take up their real work.
"""

import json
import os
import subprocess
import sys
from collections.abc import Generator, Sequence
from contextlib import ExitStack, suppress
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from threading import Thread
from typing import IO, Any, cast

from django.conf import settings
from django.core.management import CommandError
from pydantic import SecretStr

from agent.connected_model import language_model_settings
from agent.management.evaluating.following import CaseResult
from agent.management.evaluating.stages import Job

_PROGRAM = "dynmodel.project.scratch"


def run_jobs(jobs: Sequence[Job]) -> Generator[CaseResult, None, None]:
    """Closing it ends the processes. They also end by themselves if this one dies."""
    lines: SimpleQueue[str | None] = SimpleQueue()
    with ExitStack() as exits:
        for job in jobs:
            _start(job, lines, exits)
        for _ in range(sum(len(stage.examples) for job in jobs for stage in job.stages)):
            if (line := lines.get()) is None:
                raise CommandError(
                    "The process that runs the cases has ended early. Its messages are above.", returncode=2
                )
            yield CaseResult.model_validate_json(line)


def _start(job: Job, lines: SimpleQueue[str | None], exits: ExitStack) -> None:
    folder = exits.enter_context(TemporaryDirectory(prefix="dynmodel-eval-"))
    process = subprocess.Popen(
        [sys.executable, "-m", _PROGRAM],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        # Ctrl-C is for this process, which then ends the other.
        start_new_session=True,
    )
    exits.enter_context(process)
    given, taken = cast("tuple[IO[str], IO[str]]", (process.stdin, process.stdout))

    def read() -> None:
        for line in taken:
            lines.put(line)
        lines.put(None)

    (reader := Thread(target=read, daemon=True)).start()
    exits.callback(reader.join)
    exits.callback(process.kill)
    try:
        # Through the pipe, since the settings may hold keys.
        print(json.dumps(_settings(folder), default=_plain), job.model_dump_json(), sep="\n", file=given, flush=True)
    except BrokenPipeError:
        # The reader tells of its end.
        with suppress(BrokenPipeError):
            given.close()


def _settings(folder: str) -> dict[str, Any]:
    """With the language model that this process would use, even if it was connected in the builder."""
    model = {key: value for key, value in language_model_settings() if key.startswith("llm")}
    own = {key.lower().removeprefix("dynmodel_"): value for key, value in getattr(settings, "DYNMODEL", {}).items()}
    return own | model | {"home": folder}


def _plain(value: Any) -> str:
    return value.get_secret_value() if isinstance(value, SecretStr) else str(value)
