"""An entity's routes are made late, and still resolve and reverse as Django's own do."""

import pytest
from django.conf.urls.i18n import i18n_patterns
from django.contrib import admin
from django.urls import NoReverseMatch, include, path, resolve, reverse
from django.utils import translation

from dynmodel.admin.site import site_with_entities
from dynmodel.admin.urlconf import urlconf_with
from dynmodel.storage.state import current_state
from tests.support.model import change, publish_yaml

urlpatterns = i18n_patterns(path("staff/", include([path("office/", admin.site.urls)])))


def test_names_and_addresses_lead_to_each_other_under_any_prefix(database, settings):
    publish_yaml("entities: [{name: Order}, {name: OrderBoard}, {name: Old}]")
    change({"action": "rename_entity", "entity": "Old", "new_name": "New"})
    settings.ROOT_URLCONF = __name__
    site = site_with_entities(admin.site, current_state())
    urlconf = urlconf_with(site.name, site.patterns, site.entity_routes)
    cases = [
        ("index", {}, ""),
        ("dyn_order_board", {}, "dyn/order/board/"),
        ("dyn_order_board_changelist", {}, "dyn/orderboard/"),
        ("dyn_order_board_board_counts", {}, "dyn/orderboard/board/counts/"),
        ("dyn_old_change", {"args": [7]}, "dyn/new/7/change/"),
        ("dyn_old_related", {"kwargs": {"key": 7, "slug": "x"}}, "dyn/new/7/related/x/"),
    ]
    for language in ("en", "de"):
        with translation.override(language):
            for name, arguments, rest in cases:
                address = reverse(f"admin:{name}", urlconf, **arguments)
                assert address == f"/{language}/staff/office/{rest}"
                assert resolve(address, urlconf).view_name == f"admin:{name}"
    for name in ("dyn_new_changelist", "dyn_order_change", "dyn_order_nothing"):
        with pytest.raises(NoReverseMatch):
            reverse(f"admin:{name}", urlconf)
