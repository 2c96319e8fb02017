from argparse import ArgumentParser
from typing import Any

from django.contrib.auth import get_user_model
from django.core.management import CommandError

from dynmodel.errors import DynmodelError
from dynmodel.management.installation import InstallationCommand
from dynmodel.schema.names import quote, suggest
from dynmodel.storage.state import current_state
from dynmodel.tokens.scopes import TokenScope
from dynmodel.tokens.store import create_token


class Command(InstallationCommand):
    help = "Prints a new API token for a user. Only its hash is stored, so it cannot be shown again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")
        parser.add_argument("--name", default="", help="What the token is for, as the admin will list it.")
        parser.add_argument("--days", type=int, help="Let it expire after this many days.")
        parser.add_argument("--read-only", action="store_true", help="Refuse every write.")
        parser.add_argument("--entity", action="append", help="Allow only this entity's records. May be repeated.")

    def handle(self, *args: Any, username: str, **options: Any) -> str:
        users = get_user_model()
        user = users._default_manager.filter(**{users.USERNAME_FIELD: username}).first()
        if user is None:
            raise CommandError(f"There is no user named {username!r}. Add one in the admin first.")
        if not user.is_active:
            raise CommandError(f"The user {username!r} is not active, so a token would be refused.")
        scope = TokenScope(read_only=options["read_only"], entities=_entity_uids(options["entity"]))
        try:
            return create_token(user, name=options["name"], days=options["days"], scope=scope)
        except DynmodelError as error:
            raise CommandError(error.message) from None


def _entity_uids(names: list[str] | None) -> frozenset[str] | None:
    if names is None:
        return None
    classes = current_state().classes
    if unknown := [name for name in names if name not in classes]:
        raise CommandError(f"No entity named {quote(unknown[0])} is published.{suggest(unknown[0], classes)}")
    return frozenset(classes[name].entity.uid for name in names)
