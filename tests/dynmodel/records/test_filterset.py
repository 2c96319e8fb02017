import django_filters

from dynmodel.records import Records
from dynmodel.records.access import Access, unrestricted
from dynmodel.records.filterset import filterset_class
from dynmodel.storage.state import current_state
from tests.support.depot.models import Shelf
from tests.support.model import add, change, publish_yaml

MODEL = """
entities:
  - name: Page
    attributes:
      - {name: size, type: integer}
      - {name: form, type: string}
      - {name: entity_class, type: boolean}
      - {name: related, type: many, to: Page}
      - {name: shelves, type: many, to: depot.Shelf}
"""


def page_filters():
    return filterset_class(current_state().entity_class("Page"))


def test_an_entity_has_one_filterset_for_each_version(database):
    publish_yaml(MODEL)
    first = page_filters()
    assert issubclass(first, django_filters.FilterSet)
    assert page_filters() is first
    change(add("Page", "due", "date"))
    assert ("due__range" in first.base_filters, "due__range" in page_filters().base_filters) == (False, True)


def test_a_request_gets_copies_of_only_the_filters_that_it_uses(database):
    publish_yaml(MODEL)
    filterset = page_filters()({"size": "5", "size__gt": "1"}, Access(unrestricted(), current_state()))
    used, declared = filterset.filters["size__gt"], page_filters().base_filters["size__gt"]
    assert list(filterset.filters) == list(filterset.form.fields) == ["size__gt"]
    assert used is not declared
    assert used.attribute_field is declared.attribute_field


def test_attributes_may_have_the_names_of_controls_and_of_a_filtersets_own_members(database):
    publish_yaml(MODEL)
    pages = Records("Page")
    pages.create({"size": 4, "form": "a", "entity_class": True})
    pages.create({"size": 5, "form": "b", "entity_class": False, "related": [1]})
    for query in ({"size__exact": 5}, {"form": "b", "form__exact": "b"}, {"entity_class": False}, {"related": 1}):
        assert [page["id"] for page in pages.query(**query).results] == [2]


def test_a_many_to_a_host_model_is_filtered_by_the_hosts_keys(database):
    publish_yaml(MODEL)
    pages, key = Records("Page"), str(Shelf.objects.create(title="Top").pk)
    pages.create([{"shelves": [key]}, {}])
    assert [page["id"] for page in pages.query(shelves__in=key).results] == [1]
    assert [page["id"] for page in pages.query(shelves__isnull=True).results] == [2]


def test_openapi_lists_the_filtersets_parameters(api):
    publish_yaml(MODEL)
    listed = api.json("GET", "schema/")["paths"]["/api/v1/data/Page/"]["get"]["parameters"]
    names = [each["name"] for each in listed]
    assert names[names.index("id") :] == list(page_filters().base_filters)
