from collections.abc import Callable
from datetime import datetime
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html
from django.utils.text import capfirst
from django.utils.translation import get_language
from django.utils.translation import gettext_lazy as _

from agent.admin.automations.results import RESULTS, having_result, result_of_delivery, result_of_firing
from agent.admin.automations.wording import TRIGGERS, automation_label, receiver_in_words, record_titles
from agent.automations import outbox
from agent.automations.models import AutomationFiring, Delivery
from agent.graph.models import Run
from dynmodel.admin.changes.pages import entity_url
from dynmodel.admin.changes.rows import Row
from dynmodel.admin.readonly import ReadOnlyAdmin
from dynmodel.admin.screens import access_of
from dynmodel.records.automations.firings import as_change
from dynmodel.records.automations.visibility import visible_firings
from dynmodel.records.changelog.reading import ChangeReader
from dynmodel.records.queries import is_record_id
from dynmodel.records.wording.changes import changes_in_words
from dynmodel.schema.clock import moment_text

#: For one action of the list, whose request would otherwise time out.
MAX_AT_ONCE = 1000
Act = Callable[[Delivery, str], bool]


class ResultFilter(admin.SimpleListFilter):
    title, parameter_name = _("result"), "result"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [(name, each.label) for name, each in RESULTS.items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(having_result(name)) if (name := self.value()) in RESULTS else queryset


class AutomationFilter(admin.SimpleListFilter):
    title, parameter_name = _("automation"), "automation"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        access, language = access_of(request), get_language() or "en"
        return [
            (
                f"{owner.entity.uid}:{each.name}",
                f"{capfirst(owner.model._meta.verbose_name)}: {each.label_in(language)}",
            )
            for owner in access.state.classes.values()
            if access.may("view", owner.entity)
            for each in owner.entity.automations
        ]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        entity, _colon, name = (self.value() or "").partition(":")
        return queryset.filter(entity=entity, automation=name) if entity else queryset


class TimeFilter(admin.DateFieldListFilter):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.title = _("time")


@admin.register(AutomationFiring)
class FiringAdmin(ReadOnlyAdmin):
    list_display = ("time", "label", "record", "badge", "sent_to", "attempts", "cause")
    list_filter = (ResultFilter, AutomationFilter, ("occurred_at", TimeFilter))
    ordering = ("-id",)
    search_fields = ("record_id",)
    search_help_text = _("The id of a record.")
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    actions = ("send_again", "give_up")

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        own = ("result", "automation", "occurred_at__gte", "occurred_at__lt")
        return lookup in own or super().lookup_allowed(lookup, value, request)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).filter(visible_firings(access_of(request))).prefetch_related("deliveries")

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        if not (term := search_term.strip()):
            return queryset, False
        return queryset.filter(record_id=int(term)) if is_record_id(term) else queryset.none(), False

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist, access = super().get_changelist_instance(request), access_of(request)
        changelist.title = str(capfirst(self.opts.verbose_name_plural))
        titles = record_titles(access, changelist.result_list)
        for firing in changelist.result_list:
            firing.shown = automation_label(access.state, firing.entity, firing.automation), titles[firing.pk]
        return changelist

    def action_checkbox(self, obj: Any) -> Any:
        markup = '<input type="checkbox" name="_selected_action" value="{}" class="action-select" aria-label="{}: {}">'
        return format_html(markup, str(obj.pk), *obj.shown)

    @admin.display(description=_("time"))
    def time(self, firing: AutomationFiring) -> str:
        return moment_text(firing.occurred_at)

    @admin.display(description=_("automation"))
    def label(self, firing: Any) -> str:
        return str(firing.shown[0])

    @admin.display(description=_("record"))
    def record(self, firing: Any) -> str:
        return str(firing.shown[1])

    @admin.display(description=_("result"))
    def badge(self, firing: AutomationFiring) -> str:
        result = result_of_firing(firing)
        return format_html('<span class="badge {}">{}</span>', result.tone, result.label)

    @admin.display(description=_("sends to"))
    def sent_to(self, firing: AutomationFiring) -> str | None:
        return ", ".join(map(receiver_in_words, firing.deliveries.all())) or None

    @admin.display(description=_("attempts"))
    def attempts(self, firing: AutomationFiring) -> str | None:
        return ", ".join(str(each.attempts) for each in firing.deliveries.all()) or None

    @admin.display(description=_("latest problem"))
    def cause(self, firing: AutomationFiring) -> str | None:
        troubled = (each for each in firing.deliveries.all() if each.tries and each.status not in Delivery.SETTLED)
        return " ".join(dict.fromkeys(each.log[-1]["text"] for each in troubled)) or None

    @admin.action(description=_("Send what has failed or is held back"))
    def send_again(self, request: HttpRequest, firings: QuerySet[Any]) -> None:
        # Oldest first, so that a record's events keep their order.
        unsent = _deliveries(firings, Delivery.Status.FAILED, Delivery.Status.HELD)
        self._act_on_all(request, unsent, outbox.send_again, _("Steps that will be sent: %(count)d."))

    @admin.action(description=_("Give up what has not been sent"))
    def give_up(self, request: HttpRequest, firings: QuerySet[Any]) -> None:
        # Newest first, or giving one up would start the one that waits behind it.
        unsent = _deliveries(firings, Delivery.Status.FAILED, Delivery.Status.HELD, Delivery.Status.WAITING).reverse()
        self._act_on_all(request, unsent, outbox.give_up, _("Steps given up: %(count)d."))

    def _act_on_all(self, request: HttpRequest, deliveries: QuerySet[Delivery], act: Act, text: Any) -> None:
        chosen = list(deliveries[: MAX_AT_ONCE + 1])
        if count := sum(act(each, request.user.get_username()) for each in chosen[:MAX_AT_ONCE]):
            messages.success(request, text % {"count": count})
        else:
            messages.warning(request, _("Nothing was done, since none of these has such a step."))
        if chosen[MAX_AT_ONCE:]:
            messages.warning(request, _("There are more. Do it again for the rest."))

    def object_page(self, request: HttpRequest, firing: AutomationFiring) -> HttpResponse:
        if request.method == "POST":
            self._act(request, firing)
            return redirect(request.get_full_path())
        access = access_of(request)
        entity_class, is_superuser = access.state.class_with(firing.entity), access.user.is_superuser
        change = as_change(firing)
        worded = changes_in_words(ChangeReader(access), [change]) if entity_class and change.has_values else []
        deliveries = list(firing.deliveries.all())
        started = [each.agent_run_id for each in deliveries if each.agent_run_id]
        runs = set(Run.objects.filter(id__in=started).values_list("id", flat=True))
        record = Row(
            firing.occurred_at,
            firing.actor,
            str(TRIGGERS[firing.trigger]),
            record_titles(access, [firing])[firing.pk],
            url=entity_url(request, entity_class, "history", firing.record_id) if entity_class else None,
            lines=worded[0].lines if worded else (),
        )
        steps = [
            {
                "delivery": each,
                "title": receiver_in_words(each),
                "result": result_of_delivery(each),
                "log": [(datetime.fromisoformat(entry["at"]), entry["text"]) for entry in each.log],
                # Its formulas have read whatever they liked.
                "message": each.step.get("message") if is_superuser else None,
                "run_id": each.agent_run_id if each.agent_run_id in runs else None,
            }
            for each in deliveries
        ]
        return self.page(
            request,
            "dynmodel/agent/firing.html",
            automation_label(access.state, firing.entity, firing.automation),
            rows=[record],
            steps=steps,
            refusal=firing.refusal and (firing.refusal if is_superuser else _("Its steps were refused.")),
        )

    def _act(self, request: HttpRequest, firing: AutomationFiring) -> None:
        """The form names the delivery as it showed it, so a second click or a second person does nothing."""
        is_sending = "give_up" not in request.POST
        act = outbox.send_again if is_sending else outbox.give_up
        shown = (each for each in firing.deliveries.all() if f"{each.pk}:{each.revision}" == request.POST.get("step"))
        if (delivery := next(shown, None)) and act(delivery, request.user.get_username()):
            messages.success(request, _("It will be sent.") if is_sending else _("It has been given up."))
        else:
            messages.warning(request, _("Nothing was done. It is being sent, or has been dealt with meanwhile."))


def _deliveries(firings: QuerySet[Any], *statuses: Delivery.Status) -> QuerySet[Delivery]:
    return Delivery.objects.filter(firing__in=firings.values("id"), status__in=statuses).order_by("id")
