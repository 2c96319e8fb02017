from django.apps import AppConfig
from django.core import checks
from django.utils.module_loading import autodiscover_modules
from django.utils.translation import gettext_lazy as _

from dynmodel.locations import require_apps


class AgentConfig(AppConfig):
    name = "agent"
    label = "dynmodel_agent"
    verbose_name = _("Agents")
    default_auto_field = "django.db.models.BigAutoField"
    dynmodel_urls = {"api": "agent.api.urls", "admin": "agent.admin.urls", "websocket": "agent.api.routing"}

    def import_models(self) -> None:
        require_apps(self, "dynmodel", "history")
        super().import_models()

    def ready(self) -> None:
        from agent.checks import check_channel_layer, check_editor, check_websockets
        from agent.evaluation.bindings import check_bindings
        from agent.evaluation.evaluators import check_evaluators
        from agent.graph import registry

        checks.register(check_editor, self.label)
        checks.register(check_websockets, self.label)
        checks.register(check_channel_layer, self.label, deploy=True)
        autodiscover_modules("agents")
        autodiscover_modules("evaluators")
        for agent in registry.agents.values():
            agent.check()
        check_evaluators()
        check_bindings()
