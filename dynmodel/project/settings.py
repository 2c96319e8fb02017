import warnings
from pathlib import Path

from dynmodel.conf import read_settings
from dynmodel.http.limits import MAX_BODY_BYTES
from dynmodel.project import environment

_config = read_settings({})
environment.prepare_home(_config)

# A wheel carries the templates and static files inside the package. A checkout has them beside it.
_root = Path(__file__).resolve().parents[2]
_is_checkout = (_root / "templates" / "dynmodel").is_dir()

DEBUG = False
SECRET_KEY = environment.secret_key(_config)
ALLOWED_HOSTS = _config.allowed_hosts
DATABASES = {"default": environment.database(_config)}
CHANNEL_LAYERS = {"default": environment.channel_layer(_config)}
DATA_UPLOAD_MAX_MEMORY_SIZE = MAX_BODY_BYTES
# Room for a form with its inline records, or with the most links that a `many` takes.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
ROOT_URLCONF = "dynmodel.project.urls"
ASGI_APPLICATION = "dynmodel.project.asgi.application"
TIME_ZONE = "UTC"
USE_TZ = True

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django_ace",
    "drf_spectacular_sidecar",
    "rest_framework",
    "dynmodel.project.tokens.TokensConfig",
    "dynmodel",
    "history",
    "agent",
    *_config.apps,
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "dynmodel.http.middleware.refuse_null_characters",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "dynmodel.admin.middleware.EntityAdminMiddleware",
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_root / "templates"] if _is_checkout else [],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]

STATIC_URL = "static/"
STATICFILES_DIRS = [_root / "static"] if _is_checkout else []
# Served from where they are, so there is no collectstatic step.
WHITENOISE_USE_FINDERS = True
# WhiteNoise hands Django a plain file under ASGI. The files are small, so reading one whole does no harm.
warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # A refused request is the client's news. Only faults are logged.
    "loggers": {"django.request": {"level": "ERROR"}},
}
