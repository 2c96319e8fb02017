from django.apps import AppConfig
from django.utils.module_loading import autodiscover_modules
from django.utils.translation import gettext_lazy as _


class AgentConfig(AppConfig):
    name = "agent"
    label = "dynmodel_agent"
    verbose_name = _("Agents")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from agent.evaluation.bindings import check_bindings
        from agent.evaluation.evaluators import check_evaluators
        from agent.graph import registry

        autodiscover_modules("agents")
        autodiscover_modules("evaluators")
        for agent in registry.agents.values():
            agent.check()
        check_evaluators()
        check_bindings()
