import pytest
from django.apps import apps
from django.test import Client

from agent.automations import outbox
from agent.automations.backups import hold_back
from agent.automations.models import Delivery
from agent.automations.outcomes import Outcome
from dynmodel.records.automations.models import Firing
from tests.support.threads import race

LIST = "/admin/dynmodel_agent/automationfiring/"


def signed_in(user):
    (client := Client()).force_login(user)
    return client


def fail_all():
    while each := Delivery.objects.filter(status="SENDING").first():
        outbox.record_outcome(each.pk, each.receiver, each.run_id, Outcome(kind="failed", text="It answered 410."))


@pytest.mark.slow
def test_the_page_shows_each_person_what_they_may_see_and_sends_again_once(bookings, root, make_user):
    seen = bookings.create({"number": "<b>B-1</b>", "days": 1, "margin": 77, "email": "ann@example.com"})["id"]
    bookings.create({"number": "hidden", "days": 1})
    bookings.update(seen, {"margin": 7777})
    bookings.press(seen, "write")
    fail_all()
    booked, hidden, lucrative, written = (f"{LIST}{each.pk}/change/" for each in Firing.objects.order_by("id"))
    admin, manager = signed_in(root), signed_in(make_user("mia", groups=["Sales"], manager=True))
    clerk = signed_in(make_user("sam", groups=["Sales"]))

    def listed(client, query=""):
        return len(client.get(LIST + query).context["cl"].result_list)

    assert [listed(admin, each) for each in ("", "?result=failed", "?result=delivered", f"?q={seen}")] == [4, 4, 0, 3]
    assert (listed(manager), listed(admin, f"?automation={Firing.objects.first().entity}:booked")) == (2, 2)
    assert "Booking “&lt;b&gt;B-1&lt;/b&gt;”" in manager.get(LIST).text
    assert [manager.get(each).status_code for each in (hidden, lucrative)] == [302, 302]
    assert (clerk.get(LIST).status_code, clerk.post(booked).status_code) == (403, 403)
    assert ("Margin" in admin.get(booked).text, "Margin" in manager.get(booked).text) == (True, False)
    assert ["ann@example.com" in each.get(written).text for each in (admin, manager)] == [True, False]

    homes = [each.get("/admin/").text for each in (admin, manager, clerk)]
    assert ("6 steps of automations have" in homes[0], "3 steps of" in homes[1], "result=" in homes[2]) == (
        True,
        True,
        False,
    )

    erp = Delivery.objects.first()
    click = {"step": f"{erp.pk}:0", "send": ""}
    assert {
        each.status_code for each in race(lambda: admin.post(booked, click), lambda: manager.post(booked, click))
    } == {302}
    fail_all()
    admin.post(booked, click)
    erp.refresh_from_db()
    assert (erp.status, erp.attempts) == ("FAILED", 2)

    everything = {"_selected_action": list(Firing.objects.values_list("id", flat=True))}
    manager.post(LIST, {**everything, "action": "send_again"})
    assert Delivery.objects.filter(status="FAILED").count() == 3
    hold_back(apps)
    assert (listed(admin, "?result=held"), "may have been since" in admin.get(booked).text) == (2, True)
    admin.post(LIST, {**everything, "action": "give_up"})
    assert (listed(admin, "?result=skipped"), Firing.objects.filter(is_pending=True).count()) == (4, 0)
