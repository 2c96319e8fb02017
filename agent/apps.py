from django.apps import AppConfig
from django.core import checks
from django.db.backends.signals import connection_created
from django.http import HttpRequest
from django.utils.module_loading import autodiscover_modules
from django.utils.translation import gettext_lazy as _

from dynmodel.locations import require_apps
from dynmodel.signals import backup_filled, firings_stored, values_erased, write_starting


class AgentConfig(AppConfig):
    name = "agent"
    label = "dynmodel_agent"
    verbose_name = _("Agents")
    default_auto_field = "django.db.models.BigAutoField"
    dynmodel_urls = {
        "api": "agent.api.urls",
        "admin": "agent.admin.urls",
        "websocket": "agent.api.routing",
        "root": "agent.mcp.urls",
    }

    def import_models(self) -> None:
        require_apps(self, "dynmodel", "history")
        super().import_models()

    def dynmodel_agents(self) -> list[str]:
        """Those that an automation may start, for `dynmodel.receivers`."""
        from agent.graph import agent_names, registry

        return [name for name in agent_names() if not registry.is_managed(name)]

    def dynmodel_notices(self, request: HttpRequest) -> list[tuple[str, str]]:
        """For the home page."""
        from agent.admin.automations.notices import notices
        from agent.admin.inbox.screens import inbox_notices

        return [*inbox_notices(request), *notices(request)]

    def dynmodel_record_panels(self, request: HttpRequest, entity_uid: str, key: int) -> list[str]:
        """For a record's page."""
        from agent.admin.inbox.screens import record_panels

        return record_panels(request, entity_uid, key)

    def ready(self) -> None:
        from agent.automations.backups import hold_back
        from agent.automations.outbox import queue_deliveries
        from agent.checks import (
            check_channel_layer,
            check_editor,
            check_language_model,
            check_mail,
            check_transport,
            check_websockets,
        )
        from agent.evaluation.bindings import check_bindings
        from agent.evaluation.evaluators import check_evaluators
        from agent.evaluation.privacy import forget_quotes
        from agent.experiments.answering import answer_question
        from agent.experiments.driver import report_end
        from agent.experiments.erasure import erase_copies
        from agent.graph import registry
        from agent.graph.engine.retention import runs_pruning
        from agent.records.erasure import erase_from_runs, run_emptied
        from agent.records.guards import guard_connection, refuse_record_writes
        from agent.records.node_records import EntityRecords

        registry.record_source = EntityRecords()
        registry.answer_in_experiment = answer_question
        registry.observers["dynmodel.experiments"] = registry.Observer(bool, report_end, of_experiments=True)
        values_erased.connect(erase_from_runs)
        write_starting.connect(refuse_record_writes)
        connection_created.connect(guard_connection)
        run_emptied.connect(erase_copies)
        runs_pruning.connect(forget_quotes)
        checks.register(check_editor, self.label)
        checks.register(check_websockets, self.label)
        checks.register(check_channel_layer, self.label, deploy=True)
        checks.register(check_language_model, self.label)
        checks.register(check_mail, self.label)
        checks.register(check_transport, self.label, deploy=True)
        firings_stored.connect(queue_deliveries)
        backup_filled.connect(hold_back)
        autodiscover_modules("agents")
        autodiscover_modules("evaluators")
        for agent in registry.agents.values():
            agent.check()
        check_evaluators()
        check_bindings()
