from django.apps import AppConfig
from django.utils.module_loading import autodiscover_modules
from django.utils.translation import gettext_lazy as _


class AgentConfig(AppConfig):
    name = "agent"
    label = "dynmodel_agent"
    verbose_name = _("Agent")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from agent.graph.topology import check_agents

        autodiscover_modules("agents")
        check_agents()
