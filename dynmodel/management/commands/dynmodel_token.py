from argparse import ArgumentParser
from typing import Any

from django.contrib.auth import get_user_model
from django.core.management import CommandError
from knox.models import get_token_model

from dynmodel.management.installation import InstallationCommand


class Command(InstallationCommand):
    help = "Prints a new API token for a user. Only its hash is stored, so it cannot be shown again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")

    def handle(self, *args: Any, username: str, **options: Any) -> str:
        users = get_user_model()
        user = users._default_manager.filter(**{users.USERNAME_FIELD: username}).first()
        if user is None:
            raise CommandError(f"There is no user named {username!r}. Add one in the admin first.")
        if not user.is_active:
            raise CommandError(f"The user {username!r} is not active, so a token would be refused.")
        return str(get_token_model().objects.create(user, expiry=None)[1])
