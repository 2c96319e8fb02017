"""Where our apps and their files are, and whether Python and Django find them there."""

from importlib.util import find_spec
from pathlib import Path
from typing import cast

from django.apps import AppConfig, apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

#: The checkout, or the folder that the wheel was installed in.
ROOT = Path(__file__).resolve().parents[1]
OTHER_PACKAGES = ("history", "agent")
OWN_LABELS = ("dynmodel", "dynmodel_history", "dynmodel_agent")


def shadowing(package: str) -> str | None:
    """Says so if importing one of OTHER_PACKAGES finds somebody else's code."""
    spec = find_spec(package)
    if spec is None or spec.origin is None or Path(spec.origin).resolve().parent == ROOT / package:
        return None
    return f"{spec.origin} hides dynmodel's own package {package!r}."


def require_apps(config: AppConfig, *names: str) -> None:
    """For the apps without which importing fails, and so no system check would get to run."""
    for name in names:
        if name in OTHER_PACKAGES and (problem := shadowing(name)):
            raise ImproperlyConfigured(f"{problem} Rename it, or take {config.name!r} out of INSTALLED_APPS.")
    if missing := [repr(name) for name in names if not apps.is_installed(name)]:
        raise ImproperlyConfigured(f"The app {config.name!r} needs {' and '.join(missing)} in INSTALLED_APPS.")


def find_files_of_checkout() -> None:
    """A wheel has the templates and static files inside the package. An editable install has them beside it."""
    if ROOT.joinpath("dynmodel", "templates").is_dir():
        return
    settings.STATICFILES_DIRS = [*settings.STATICFILES_DIRS, ROOT / "static"]
    for engine in settings.TEMPLATES:
        if engine["BACKEND"] == "django.template.backends.django.DjangoTemplates":
            engine["DIRS"] = [*cast(list[str], engine.get("DIRS", [])), ROOT / "templates"]
