from argparse import ArgumentParser
from typing import Any

from django.contrib.auth import get_user_model
from django.core.management import CommandError

from dynmodel.errors import DynmodelError
from dynmodel.management.installation import InstallationCommand
from dynmodel.schema.names import counted, quote
from dynmodel.starter import install_starter


class Command(InstallationCommand):
    help = "Publishes the example of a rental business, with records. Exits with 1 unless the model is empty."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--owner", metavar="USERNAME", help="Who gets the customers. By default the first superuser."
        )

    def handle(self, *args: Any, owner: str | None, **options: Any) -> str:
        wanted = {get_user_model().USERNAME_FIELD: owner} if owner else {"is_superuser": True}
        if (user := get_user_model()._default_manager.filter(**wanted).order_by("pk").first()) is None:
            missing = f"There is no user {quote(owner)}." if owner else "There is no superuser."
            raise CommandError(f"{missing} The example's customers need an owner: name a user with --owner.")
        try:
            counts = install_starter(user)
        except DynmodelError as error:
            raise CommandError(error.message) from None
        added = ", ".join(counted(count, entity.lower()) for entity, count in counts.items())
        return f"Published the example of a rental business, with {added}."
