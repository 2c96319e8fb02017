"""System checks: what a project must have before dynmodel works in it. `agent.checks` has those of the builder."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib import admin
from django.contrib.auth import get_user_model
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, connection, router
from django.template import TemplateDoesNotExist
from django.template.loader import get_template
from django.urls import NoReverseMatch, Resolver404, get_script_prefix, resolve, reverse
from django.utils.module_loading import import_string

from dynmodel.conf import get_settings, is_standalone
from dynmodel.http.throttling import configured_throttles
from dynmodel.locations import OTHER_PACKAGES, OWN_LABELS, shadowing
from dynmodel.storage.classes.fields import APP_LABEL

MIDDLEWARE = "dynmodel.admin.middleware.EntityAdminMiddleware"
_CORS, _PROJECT_CORS = "dynmodel.http.cors.CorsMiddleware", "corsheaders.middleware.CorsMiddleware"
_AUTHENTICATION = "django.contrib.auth.middleware.AuthenticationMiddleware"

Messages = Iterator[checks.CheckMessage]


def check_project(**kwargs: Any) -> list[checks.CheckMessage]:
    return [*_apps(), *_middleware(), *_urls(), *_settings(), *_database()]


def _error(number: int, message: str, hint: str) -> checks.Error:
    return checks.Error(message, hint=hint, id=f"dynmodel.E{number:03}")


def _apps() -> Messages:
    for name, use in (
        ("django.contrib.staticfiles", "its pages' scripts"),
        ("drf_spectacular_sidecar", "the page that documents the API"),
    ):
        if not apps.is_installed(name):
            yield _error(1, f"dynmodel needs the app {name!r} for {use}.", "Add it to INSTALLED_APPS.")
    for problem in filter(None, map(shadowing, OTHER_PACKAGES)):
        hint = "Rename it to use the builder. The data model works without, and then you can silence this check."
        yield checks.Warning(problem, hint=hint, id="dynmodel.W001")
    users = get_user_model()
    if lacking := [name for name in ("groups", "is_superuser", "has_perm") if not hasattr(users, name)]:
        message = f"dynmodel's permissions need {', '.join(lacking)} on {users._meta.label}."
        yield _error(2, message, "Let the model inherit from PermissionsMixin.")


def _middleware() -> Messages:
    ours, authentication = _position(MIDDLEWARE), _position(_AUTHENTICATION)
    if ours is None or ours < (authentication or 0):
        message = "The admin has no screens for entities without dynmodel's middleware."
        yield _error(3, message, f"Put {MIDDLEWARE!r} in MIDDLEWARE, after AuthenticationMiddleware.")


def _position(name: str) -> int | None:
    wanted = import_string(name)
    for position, path in enumerate(settings.MIDDLEWARE):
        try:
            found = import_string(path)
        except ImportError:
            continue
        if isinstance(found, type) and issubclass(found, wanted):
            return position
    return None


def _urls() -> Messages:
    if _view_named("dynmodel-api:model") is None:
        hint = 'Add path("dynmodel/", include("dynmodel.urls")) to the URLconf, with no namespace and ahead of any '
        yield _error(4, "dynmodel's API cannot be reached.", f"{hint}catch-all.")
    site = getattr(_view_named("admin:index", admin.site.name), "admin_site", None)
    if site is None or site._registry is not admin.site._registry:
        hint = (
            "Add admin.site.urls to the URLconf. Make an AdminSite of your own the default with "
            "AdminConfig.default_site, or mount it beside the default under another name."
        )
        yield _error(5, "dynmodel's screens are on the default admin site, which cannot be reached.", hint)


def _view_named(name: str, current_app: str | None = None) -> Any:
    """None also if an earlier pattern takes its address."""
    if not getattr(settings, "ROOT_URLCONF", None):
        return None
    try:
        match = resolve("/" + reverse(name, current_app=current_app).removeprefix(get_script_prefix()))
    except (NoReverseMatch, Resolver404):
        return None
    return match.func if f"{match.app_name}:{match.url_name}" == name else None


def _settings() -> Messages:
    if not settings.USE_TZ:
        yield _error(6, "dynmodel stores moments with their time zone.", "Set USE_TZ = True.")
    try:
        get_template("dynmodel/page.html")
    except TemplateDoesNotExist:
        yield _error(7, "dynmodel's templates cannot be found.", 'Set "APP_DIRS": True in TEMPLATES.')
    try:
        home = get_settings().home
    except ImproperlyConfigured as error:
        yield _error(8, str(error), "Correct it in the setting DYNMODEL, or in the environment.")
        return
    yield from _clients()
    if not is_standalone() and not home.is_absolute():
        message = f"Uploads are kept in {home}, which depends on the folder that a process starts in."
        yield checks.Warning(message, hint='Set DYNMODEL = {"HOME": BASE_DIR / ".dynmodel"}.', id="dynmodel.W002")


def _clients() -> Messages:
    # Ours is a subclass of the library's, so the two positions are equal if ours comes first.
    if get_settings().cors_origins and (_position(_CORS) is None or _position(_CORS) != _position(_PROJECT_CORS)):
        yield _error(
            14, "DYNMODEL_CORS_ORIGINS needs dynmodel's CORS middleware.", f"Put {_CORS!r} first in MIDDLEWARE."
        )
    try:
        configured_throttles()
    except (ImportError, ImproperlyConfigured, TypeError, ValueError) as error:
        hint = "Name subclasses of REST framework's BaseThrottle by their dotted paths, and give each its rate."
        yield _error(15, f"DYNMODEL_THROTTLES: {error}", hint)


def _database() -> Messages:
    config = connection.settings_dict
    options = config["OPTIONS"]
    if connection.vendor not in ("postgresql", "sqlite"):
        message = f"dynmodel cannot make its tables with {config['ENGINE']}."
        yield _error(9, message, "Use PostgreSQL or SQLite as the default database.")
    if connection.vendor == "sqlite":
        if str(options.get("transaction_mode")).upper() not in ("IMMEDIATE", "EXCLUSIVE"):
            message = "In SQLite's default transaction mode, a write fails at once when it meets another."
            yield _error(10, message, 'Add "transaction_mode": "IMMEDIATE" to the OPTIONS of the default database.')
        if config["TIME_ZONE"] not in (None, "UTC"):
            message = "dynmodel's formulas read the moments in SQLite as UTC."
            yield _error(11, message, "Remove TIME_ZONE from the default database. The setting TIME_ZONE may stay.")
    # A writer must see the version that was published while it waited for its lock. Levels 1 and 2 do.
    if not config["AUTOCOMMIT"] or (connection.vendor == "postgresql" and (options.get("isolation_level") or 2) > 2):
        hint = "Remove AUTOCOMMIT and isolation_level from the default database."
        yield _error(12, "dynmodel's locks need autocommit and the isolation level READ COMMITTED.", hint)
    ours = [model for model in apps.get_models() if model._meta.app_label in OWN_LABELS]
    if any({router.db_for_read(model), router.db_for_write(model)} != {DEFAULT_DB_ALIAS} for model in ours):
        hint = f"Have it choose 'default' for the app labels {', '.join(OWN_LABELS)} and {APP_LABEL}, for reads too."
        yield _error(13, "A database router sends dynmodel's queries away from the default database.", hint)
