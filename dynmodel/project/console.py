import os
import sys

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import ManagementUtility, get_commands, handle_default_options
from django.core.management.base import CommandParser


def main() -> None:
    """`dynmodel X` runs the management command `dynmodel_X` if there is one, and otherwise `X`."""
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dynmodel.project.settings")
    # As `manage.py` does, so that the apps in DYNMODEL_APPS can stand in the current folder.
    sys.path.append(os.getcwd())  # noqa: PTH109
    early = CommandParser(add_help=False, allow_abbrev=False)
    early.add_argument("--settings")
    early.add_argument("--pythonpath")
    handle_default_options(early.parse_known_args(sys.argv[2:])[0])
    try:
        django.setup()
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    arguments = list(sys.argv)
    position = 2 if arguments[1:2] == ["help"] else 1
    if len(arguments) > position and (ours := f"dynmodel_{arguments[position].replace('-', '_')}") in get_commands():
        arguments[position] = ours
    ManagementUtility(arguments).execute()
