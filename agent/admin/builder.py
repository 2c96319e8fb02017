"""The builder page. It is a client of the REST API like any other, and needs only these few things besides."""

from typing import Annotated, Any

from django.conf import settings
from django.contrib.auth.models import Group
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.translation import get_language
from django.utils.translation import gettext as _
from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response

from agent.admin.markdown import markdown_tree
from agent.builder.planners.commands.syntax import ALL_FORMS, FORMS
from agent.connected_model import language_model_settings
from agent.service import MAX_MESSAGE_LENGTH
from dynmodel.admin.current import current_site
from dynmodel.admin.reports.preview import preview_html
from dynmodel.errors import NotFoundError
from dynmodel.http.bodies import Body, validated
from dynmodel.http.gate import REFUSAL, can_manage_model
from dynmodel.http.paging import MAX_SIZE, require_integer
from dynmodel.http.views import GatedViewSet
from dynmodel.receivers import receivers
from dynmodel.records.access import Access
from dynmodel.schema import Snapshot
from dynmodel.schema.hosts import host_models
from dynmodel.schema.names import names_from_labels
from dynmodel.schema.types import STORED_OPTIONS, TYPES
from dynmodel.schema.validation import MAX_ENUM_VALUES
from dynmodel.storage.classes.fields import APP_LABEL
from dynmodel.storage.models import Version
from dynmodel.storage.state import current_state

MAX_SCREEN_LINKS = 30


def builder_page(request: HttpRequest) -> HttpResponse:
    if not can_manage_model(request.user):
        raise PermissionDenied(REFUSAL)
    config = language_model_settings()
    context = {
        **current_site(request).each_context(request),
        "title": _("Builder"),
        "is_nav_sidebar_enabled": False,
        "language_model": config.llm,
        "command_forms": ALL_FORMS,
        "starters": _starters(bool(config.llm)),
        "max_message_length": MAX_MESSAGE_LENGTH,
        "config": {
            "api": reverse("dynmodel-api:model").removesuffix("model/"),
            "page": reverse("admin:dynmodel_builder"),
            "signIn": f"{reverse('admin:login')}?next={reverse('admin:index')}",
            "runs": reverse("admin:dynmodel_agent_run_changelist"),
            "datasets": reverse("admin:dynmodel_agent_datasetrow_changelist"),
            "versions": reverse("admin:dynmodel_version_changelist"),
            "csrfCookie": settings.CSRF_COOKIE_NAME,
            "user": str(request.user.pk),
            "language": get_language(),
            "hasLanguageModel": bool(config.llm),
            "idleSeconds": config.session_idle_seconds,
            "types": {name: sorted(each.options) for name, each in TYPES.items()},
            "typeLabels": {name: each.label for name, each in TYPES.items()},
            "storedOptions": STORED_OPTIONS,
            "hosts": sorted(host_models()),
            "groups": list(Group.objects.order_by("name").values_list("name", flat=True)[:MAX_SIZE]),
            "webhooks": sorted(receivers().webhooks),
            "agents": sorted(receivers().agents),
        },
    }
    return TemplateResponse(request, "dynmodel/builder.html", context)


def _starters(has_language_model: bool) -> list[tuple[str, str]]:
    if has_language_model:
        return [
            (_("Customers and orders"), _("I need customers with a name and an email address, and their orders.")),
            (_("Projects and tasks"), _("Track projects and their tasks. A task has a due date and a status.")),
            (_("Equipment loans"), _("We lend equipment to our staff. I want to see who has what, and until when.")),
        ]
    tasks = "create entity Task with title (required), due (date), status (default open, one of open, done)"
    loans = "create entity Loan with borrower (required), due back (date), returned (boolean)"
    return [
        (_("Customers and orders"), "\n".join(FORMS[:3])),
        (_("Projects and tasks"), f"create entity Project with name (required)\n{tasks}\nlink Task to Project"),
        (_("Equipment loans"), f"create entity Item with name (required)\n{loans}\nlink Loan to Item"),
    ]


class MarkdownBody(Body):
    texts: Annotated[list[Annotated[str, Field(max_length=100_000)]], Field(max_length=MAX_SIZE)]


class NamesBody(Body):
    labels: Annotated[list[str], Field(max_length=MAX_ENUM_VALUES)]
    is_type: bool = False


class ReportBody(Body):
    snapshot: Snapshot
    name: str


class PageViewSet(GatedViewSet):
    def report(self, request: Request) -> Response:
        body = validated(ReportBody, request.data)
        return Response({"html": preview_html(request._request, body.snapshot, body.name)})

    def names(self, request: Request) -> Response:
        body = validated(NamesBody, request.data)
        return Response(names_from_labels(body.labels, is_type=body.is_type))

    def markdown(self, request: Request) -> Response:
        return Response(list(map(markdown_tree, validated(MarkdownBody, request.data).texts)))

    def screens(self, request: Request) -> Response:
        """The admin's lists of the entities that a version touched, under the names that they have now.

        `entity` names others of that version's, in their place.
        """
        number = require_integer("version", request.query_params.get("version"), 1, 2**31 - 1)
        if (version := Version.objects.filter(number=number).first()) is None:
            raise NotFoundError(f"There is no version {number}.")
        state = current_state()
        touched = set(request.query_params.getlist("entity")) or {change["entity"] for change in version.changes}
        uids = {each["uid"] for each in version.document.get("entities", ()) if each["name"] in touched}
        access, prefix = Access(request.user, state), f"{reverse('admin:index')}{APP_LABEL}"
        links: list[Any] = [
            {"label": each.plural_in(get_language() or "en"), "url": f"{prefix}/{each.name.lower()}/"}
            for each in state.document.entities
            if each.uid in uids and access.may("view", each)
        ]
        return Response({"version_id": version.id, "links": links[:MAX_SCREEN_LINKS]})
