"""Search, alphabetical order and whole days give the same answers on both databases."""

from random import Random
from unicodedata import normalize

import psycopg
import pytest
from django.db import connection

from dynmodel.errors import InvalidArgumentError
from dynmodel.records import Records
from dynmodel.records.days import MAX_DAYS
from dynmodel.storage.text import server
from dynmodel.storage.text.matching import Holds, fold, search_terms
from dynmodel.storage.text.sorting import Alphabetical, sort_key
from tests.support.model import change, publish_yaml, records, remove, update
from tests.support.server import DATABASE_URL

on_postgresql = pytest.mark.skipif(not DATABASE_URL, reason="needs PostgreSQL")

PLACES = """
entities:
  - name: Place
    attributes:
      - {name: name, type: string, index: true}
      - {name: code, type: string, unique: true}
      - {name: at, type: datetime}
  - name: Visit
    attributes: [{name: place, type: reference, to: Place}, {name: title, type: string, formula: place.name}]
    views: {list: {search: [title]}}
  - name: Trip
    attributes: [{name: place, type: reference, to: Place}]
    views: {list: {search: [place]}}
"""
DECOMPOSED = normalize("NFD", "Crème brûlée")
FOUND_BY = {
    "Österreich": ["österreich", "OSTERREICH", normalize("NFD", "Öst")],
    "Хлеб": ["хлеб", "ХЛЕБ"],
    "García": ["Garcia", "garcía"],
    DECOMPOSED: ["crème", "BRULEE", '"creme brulee"'],
    "Straße": ["strasse", "STRAẞE"],
    "Gasse": ["gaße"],
    "ΟΔΌΣ": ["οδος", "οδοσ"],
    "Łódź Ærø": ["lodz aero"],
    "İstanbul": ["istanbul", "ıstanbul"],  # noqa: RUF001
    "O\u2019Neil": ["o'neil"],
    "ﬁord": ["fiord"],
    "東京タワー": ["東京", "ﾀﾜｰ"],
    "مُحَمَّد": ["محمد"],
    "कुल": ["कुल"],
    "कल": ["कल"],
    "50% off": ["%", "0%"],
    "a_b\\c": ["_", "\\"],
    "New York": ['"new york"', "“new york”", "„new york“"],
    'York, 12" new': ['12"'],
}
ALPHABET = ["_x", "10", "9", "apple", "Apple", "Äpple", "García", "Gare", "Łódź", "Österreich", "Zebra", "Ωμέγα"]
ALPHABET += ["ёж", "Єва", "иод", "їжак", "йод", "Хлеб", "東京"]


def names(entity="Place", attribute="name", **query):
    return [each[attribute] for each in Records(entity).query(**{"size": 100, **query}).results]


def test_a_search_finds_what_a_person_means(database):
    publish_yaml(PLACES)
    places = Records("Place").create([{"name": name} for name in (*FOUND_BY, None)])
    for entity in ("Visit", "Trip"):
        Records(entity).create([{"place": each["id"]} for each in places])

    for key, (name, searches) in enumerate(FOUND_BY.items(), 1):
        for text in searches:
            assert names(search=text) == [name], text
        assert names("Visit", "title", search=searches[0]) == [name]
        assert names("Trip", "place", search=searches[0]) == [key]
    assert names(search="york new") == ["New York", 'York, 12" new']
    assert names(search="\u0301") == names(search="ü" * 5000) == []


def test_the_database_finds_just_what_the_definition_of_a_match_does(database):
    publish_yaml(PLACES)
    letters, chance = "asSßẞeéÉ\u0301æøOıİσςΣйиﬁfかが\u3099한하\u00ad [^\\𝐀", Random(0)  # noqa: RUF001
    texts = ["".join(chance.choices(letters, k=4)) for _ in range(200)]
    records("Place").bulk_create(records("Place").model(name=text) for text in texts)

    for term in filter(fold, (*letters, "ss", "ae", *(text[1:3] for text in texts[:30]))):
        found = records("Place").filter(Holds("name", term)).order_by("id").values_list("name", flat=True)
        assert list(found) == [text for text in texts if fold(term) in fold(text)], term


def test_quotation_marks_make_a_phrase_only_in_pairs():
    assert search_terms(' a "b c" "" d"e "f g') == ["a", "b c", 'd"e', '"f', "g"]
    assert search_terms("a b c  d ", limit=3) == ["a", "b", "c  d"]


def test_text_sorts_alphabetically_and_pages_do_not_overlap(database):
    publish_yaml(PLACES)
    places = Records("Place").create([{"name": name} for name in (None, *sorted(ALPHABET * 2))])
    Records("Visit").create([{"place": each["id"]} for each in places])
    twice = [name for name in ALPHABET for _ in range(2)]

    assert names(ordering="name") == names("Visit", "title", ordering="title") == [*twice, None]
    assert names(ordering="-name") == [*reversed(twice), None]
    paged = [key for page in range(1, 14) for key in names("Place", "id", ordering="name", size=3, page=page)]
    assert paged == names("Place", "id", ordering="name")
    assert sorted(ALPHABET, key=sort_key) == ALPHABET


@on_postgresql
def test_sqlites_order_is_that_of_postgresql_for_latin_greek_and_cyrillic():
    letters = [chr(code) for code in (*range(1, 0x250), *range(0x391, 0x3A2), *range(0x400, 0x460))]
    texts = [*letters, *(f"{each}b" for each in letters), *(f"a{each}" for each in letters)]
    with psycopg.connect(DATABASE_URL) as other:
        found = other.execute('SELECT x FROM unnest(%s::text[]) x ORDER BY x COLLATE "und-x-icu"', [texts])
        assert [text for (text,) in found] == sorted(texts, key=sort_key)


def sorts_by_index(name):
    with connection.cursor() as cursor:
        cursor.execute("SET enable_sort = off")
        plan = records("Place").order_by(Alphabetical(name).asc(nulls_last=True), "id")[:20].explain()
        cursor.execute("RESET enable_sort")
    return f"{name}_sort_" in plan


@on_postgresql
def test_an_indexed_text_keeps_an_index_for_its_order_through_publishes(database, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(server._has_icu, "default", False)
        publish_yaml(PLACES)
        Records("Place").create([{"name": name, "code": str(len(name))} for name in ("Zebra", "ant")])
        assert names(ordering="name") == ["ant", "Zebra"]
    assert not sorts_by_index("name")

    change(remove("Trip", "place"), confirm=True)
    assert (sorts_by_index("name"), sorts_by_index("code")) == (True, True)
    change(update("Place", "code", type="integer"), update("Place", "name", index=False), confirm=True)
    assert not sorts_by_index("name")
    change(update("Place", "code", type="string"), confirm=True)
    assert sorts_by_index("code")


def test_a_date_means_the_whole_day_in_the_installations_zone(database, settings):
    settings.TIME_ZONE = "Europe/Berlin"
    publish_yaml(PLACES)
    # In Berlin, 30 March has 23 hours and 26 October has 25.
    moments = {
        "before": "2031-03-29T23:59:59.999999+01:00",
        "first": "2031-03-30T00:00+01:00",
        "last": "2031-03-30T23:59:59.999999+02:00",
        "after": "2031-03-31T00:00+02:00",
        "early": "2031-10-26T00:00+02:00",
        "late": "2031-10-26T23:30+01:00",
        "never": None,
    }
    Records("Place").create([{"name": name, "at": at} for name, at in moments.items()])

    for lookup, value, expected in (
        ("exact", "2031-03-30", "first last"),
        ("exact", "2031-10-26", "early late"),
        ("exact", "2031-03-29T23:00", "first"),
        ("lt", "2031-03-30", "before"),
        ("lte", "2031-03-30", "before first last"),
        ("gt", "2031-03-30", "after early late"),
        ("gte", "2031-03-30", "first last after early late"),
        ("in", "2031-03-29,2031-10-26,2031-03-30T22:00Z", "before after early late"),
        ("range", "2031-03-30,2031-03-31", "first last after"),
        ("range", "2031-03-30T12:00Z,2031-03-30", "last"),
        ("range", "0001-01-01,9999-12-31", "before first last after early late"),
        ("isnull", "true", "never"),
        ("gt", " ", " ".join(moments)),
    ):
        assert names(**{f"at__{lookup}": value}) == expected.split(), (lookup, value)
    with pytest.raises(InvalidArgumentError, match="Use `range`"):
        names(at__in=["2031-03-30"] * (MAX_DAYS + 1))
    for moment in ("2031-03-30T00:00", "2031-03-30T00:00:00", "2031-03-30T00:00:00.000000"):
        with pytest.raises(InvalidArgumentError, match=f"write it as %2B: {moment}%2B01:00"):
            names(at=f"{moment} 01:00")
