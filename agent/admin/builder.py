from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from agent.builder.planners.commands.syntax import FORMS
from agent.service import MAX_MESSAGE_LENGTH
from dynmodel.admin.site import current_site
from dynmodel.conf import get_settings
from dynmodel.http.gate import REFUSAL, can_manage_model
from dynmodel.schema import Snapshot
from dynmodel.storage.fields import APP_LABEL
from dynmodel.storage.models import WorkingCopy


def builder_page(request: HttpRequest) -> HttpResponse:
    """Only the frame. The page is a client of the REST API like any other."""
    if not can_manage_model(request.user):
        raise PermissionDenied(REFUSAL)
    context = {
        **current_site(request).each_context(request),
        "title": _("Builder"),
        "is_nav_sidebar_enabled": False,
        "language_model": get_settings().llm,
        "command_forms": FORMS,
        "max_message_length": MAX_MESSAGE_LENGTH,
        "working_copy": WorkingCopy.objects.filter(pk=request.user.pk).values(*Snapshot.model_fields).first(),
        "api_url": reverse("dynmodel-api:model").removesuffix("model/"),
        "screens_url": f"{reverse('admin:index')}{APP_LABEL}/",
    }
    return TemplateResponse(request, "dynmodel/builder.html", context)
