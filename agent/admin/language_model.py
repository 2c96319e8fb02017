"""The page on which a superuser connects a language model."""

from typing import Any
from urllib.parse import parse_qsl, urlsplit

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables

from agent import connected_model
from agent.builder.planners.interface import PlannerError
from agent.builder.planners.language_model.packages import missing_requirement
from agent.connected_model import ConnectedModel
from dynmodel.admin.current import current_site
from dynmodel.conf import get_settings

_AT_ADDRESS = "address"
_PROVIDERS = {
    "anthropic": "Anthropic",
    "openai": "OpenAI",
    "google": "Google",
    "openrouter": "OpenRouter",
    "groq": "Groq",
    "mistral": "Mistral",
    _AT_ADDRESS: _("Another server, such as Ollama or Azure OpenAI"),
}


class ConnectionForm(forms.Form):
    provider = forms.ChoiceField(label=_("Provider"), choices=_PROVIDERS)
    base_url = forms.CharField(
        label=_("Address"),
        required=False,
        max_length=1000,
        help_text=_("Only for another server. Ollama's is http://127.0.0.1:11434/v1, if it runs beside this one."),
    )
    model = forms.CharField(label=_("Model"), max_length=200, help_text=_("Its name in the provider's API."))
    key = forms.RegexField(
        r"^[!-~]+\Z",
        label=_("API key"),
        required=False,
        strip=True,
        max_length=2000,
        error_messages={"invalid": _("A key has no spaces or accents. Copy it again.")},
        widget=forms.PasswordInput(attrs={"autocomplete": "new-password"}),
        help_text=_("It is never shown again. A local server may need none."),
    )

    def __init__(self, data: Any, current: ConnectedModel | None) -> None:
        super().__init__(data, initial=_as_typed(current) if current else None)
        self._current = current
        if data and data.get("key"):
            self.fields["key"].help_text = _("Enter it again, since it is never sent back to the browser.")
        elif current and current.key:
            self.fields["key"].help_text = _("Leave it empty to keep the key, unless the provider or address changes.")

    def clean_base_url(self) -> str:
        text: str = self.cleaned_data["base_url"]
        if not text or self.cleaned_data.get("provider") != _AT_ADDRESS:
            return ""
        try:
            address = urlsplit(text)
            is_address = address.scheme in ("http", "https") and address.hostname and address.port != 0
        except ValueError:
            is_address = False
        if not is_address:
            raise forms.ValidationError(_("Give an address that starts with http:// or https://."))
        # The address is shown again.
        if "@" in address.netloc or any(name != "api-version" for name, value in parse_qsl(address.query)):
            raise forms.ValidationError(_("Leave passwords, keys and other parameters than api-version out of it."))
        return text

    def clean(self) -> None:
        provider = self.cleaned_data.get("provider", "")
        if provider == _AT_ADDRESS and self.cleaned_data.get("base_url") == "":
            self.add_error("base_url", _("Give the server's address."))
        if requirement := missing_requirement(f"{provider}:"):
            advice = _("This provider needs a package on the server: pip install '%(requirement)s'")
            self.add_error("provider", advice % {"requirement": requirement})

    def chosen(self) -> ConnectedModel:
        provider, base_url, name, key = (self.cleaned_data[field] for field in self.fields)
        # A key goes only where it was entered for. Otherwise whoever named a server of their own could read it.
        if self._current and not key and not {"provider", "base_url"} & set(self.changed_data):
            key = self._current.key
        if provider != _AT_ADDRESS:
            name = f"{provider}:{name.removeprefix(f'{provider}:')}"
        return ConnectedModel(name=name, base_url=base_url, key=key)


def _as_typed(model: ConnectedModel) -> dict[str, str]:
    provider, name = (_AT_ADDRESS, model.name) if model.base_url else model.name.split(":", 1)
    return {"provider": provider, "base_url": model.base_url, "model": name}


@sensitive_post_parameters("key")
@sensitive_variables()
def language_model_page(request: HttpRequest) -> HttpResponse:
    if not getattr(request.user, "is_superuser", False):
        raise PermissionDenied(_("Only a superuser can connect a language model."))
    variable, current = connected_model.deciding_variable(), connected_model.read_connected_model()
    is_sent = request.method == "POST"
    if is_sent and "disconnect" in request.POST:
        connected_model.disconnect()
        messages.success(request, _("The language model is disconnected, and its key is deleted."))
        return HttpResponseRedirect(request.path)
    form = ConnectionForm(request.POST if is_sent and not variable else None, current)
    if form.is_valid() and _connect(form):
        messages.success(request, _("%(model)s answered, and is connected.") % {"model": form.cleaned_data["model"]})
        return HttpResponseRedirect(reverse("admin:dynmodel_builder"))
    context = {
        **current_site(request).each_context(request),
        "title": _("Language model"),
        "form": form,
        "variable": variable,
        "configured": get_settings().llm,
        "connected": current and current.name,
        "is_unreadable": connected_model.is_unreadable(),
    }
    return TemplateResponse(request, "dynmodel/agent/language_model.html", context)


def _connect(form: ConnectionForm) -> bool:
    # Pydantic AI takes seconds to import.
    from agent.builder.planners.language_model.probe import probe

    chosen = form.chosen()
    try:
        probe(chosen.settings())
        connected_model.connect(chosen)
    except PlannerError as error:
        form.add_error(None, str(error))
    except OSError as error:
        form.add_error(None, _("The data folder cannot be written: %(cause)s.") % {"cause": error.strerror})
    return not form.errors
