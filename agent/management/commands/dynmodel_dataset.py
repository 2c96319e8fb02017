from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.db import transaction

from agent.experiments import DatasetClient
from dynmodel.errors import DynmodelError, InvalidArgumentError, NotFoundError
from dynmodel.management.files import read_text_file
from dynmodel.management.installation import InstallationCommand
from dynmodel.schema.names import counted


class Command(InstallationCommand):
    help = "Writes a dataset's examples to a file of JSON Lines, or makes them those of such a file."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["dump", "load"])
        parser.add_argument("name", help="The dataset.")
        parser.add_argument("file", nargs="?", default="-", help="By default, standard output or standard input.")
        parser.add_argument("--agent", help="For `load`: the agent of a dataset that does not exist yet.")

    def handle(self, *args: Any, action: str, name: str, file: str, agent: str | None, **options: Any) -> None:
        try:
            if action == "dump":
                self._dump(name, file)
            else:
                self._load(name, read_text_file(file), agent)
        except DynmodelError as error:
            raise CommandError(error.message) from None

    def _dump(self, name: str, file: str) -> None:
        lines = list(DatasetClient().dump(name))
        if file == "-":
            if reconfigure := getattr(self.stdout, "reconfigure", None):
                reconfigure(encoding="utf-8")
            self.stdout.write("".join(lines), ending="")
        else:
            try:
                Path(file).write_bytes("".join(lines).encode())
            except OSError as error:
                raise InvalidArgumentError(f"{file} cannot be written: {error.strerror}.") from None
        if (private := DatasetClient().get(name).examples - len(lines)) > 0:
            self.stderr.write(f"Left out: {counted(private, 'example')} from runs that used records.")

    @transaction.atomic
    def _load(self, name: str, text: str, agent: str | None) -> None:
        client = DatasetClient()
        try:
            dataset = client.get(name)
        except NotFoundError as error:
            if agent is None:
                raise NotFoundError(f"{error.message} To make it, name its --agent.") from None
            dataset = client.create(name, agent)
        if agent not in (None, dataset.agent):
            raise InvalidArgumentError(f"The dataset {name!r} is for {dataset.agent!r}, and not for {agent!r}.")
        now = client.load(name, text).examples
        self.stdout.write(f"The dataset {name} had {counted(dataset.examples, 'example')}, and now has {now:,}.")
