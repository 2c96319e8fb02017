import warnings
from datetime import timedelta

from dynmodel.conf import read_settings
from dynmodel.http.limits import LOCKOUT_MINUTES, MAX_BODY_BYTES, MAX_FORM_FIELDS, MAX_SIGN_IN_FAILURES
from dynmodel.project import environment

_config = read_settings({})
environment.prepare_home(_config)

# Lets our commands migrate the database and create `admin`, which they never do in a host project.
DYNMODEL_STANDALONE = True

DEBUG = False
SECRET_KEY = environment.secret_key(_config)
ALLOWED_HOSTS = _config.allowed_hosts
DATABASES = {"default": environment.database(_config)}
CHANNEL_LAYERS = {"default": environment.channel_layer(_config)}
DATA_UPLOAD_MAX_MEMORY_SIZE = MAX_BODY_BYTES
DATA_UPLOAD_MAX_NUMBER_FIELDS = MAX_FORM_FIELDS
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
ROOT_URLCONF = "dynmodel.project.urls"
ASGI_APPLICATION = "dynmodel.project.asgi.application"
TIME_ZONE = _config.time_zone or "UTC"
USE_TZ = True
globals().update(environment.mail(_config))

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "axes",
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
    "dynmodel.http.cors.CorsMiddleware",
    "dynmodel.http.middleware.limit_reads",
    "dynmodel.project.health.answer_probes",
    "django.middleware.security.SecurityMiddleware",
    "dynmodel.http.middleware.refuse_flawed_requests",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
    "dynmodel.admin.middleware.EntityAdminMiddleware",
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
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

AUTHENTICATION_BACKENDS = ["dynmodel.project.sign_in.Throttle", "django.contrib.auth.backends.ModelBackend"]
# By the pair, so that a stranger can lock out neither a user nor an office. Trying on does not prolong a lock-out.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = MAX_SIGN_IN_FAILURES
AXES_COOLOFF_TIME = timedelta(minutes=LOCKOUT_MINUTES)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True
AXES_CLIENT_IP_CALLABLE = "dynmodel.project.sign_in.client_address"
AXES_USERNAME_CALLABLE = "dynmodel.project.sign_in.username"
AXES_COOLOFF_MESSAGE = f"Too many failed attempts to sign in. Try again in {LOCKOUT_MINUTES} minutes."
AXES_ENABLE_RETRY_AFTER_HEADER = True
# What is typed as a username is sometimes a password, so the log has only the address.
AXES_SENSITIVE_PARAMETERS = ["username"]
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = False

if _config.https:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    # HSTS for subdomains, and preloading, bind sites other than this one. They are for the domain's owner to choose.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

STATIC_URL = "static/"
# Served from where they are, so there is no collectstatic step.
WHITENOISE_USE_FINDERS = True
# WhiteNoise hands Django a plain file under ASGI. The files are small, so reading one whole does no harm.
warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name} run={run_id}: {message}", "style": "{"}},
    "filters": {"run": {"()": "agent.logs.RunFilter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain", "filters": ["run"]}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # A refused request is the client's news. Only faults are logged.
    "loggers": {"django.request": {"level": "ERROR"}},
}
