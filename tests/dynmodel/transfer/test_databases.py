"""SQLite files and SQL DDL."""

import os
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest
from django.core.management import CommandError

from dynmodel.storage.state import current_state
from tests.support.model import entity_tables, links, records, values

BESIDE_THE_CHECKOUT = Path(__file__).parents[3].parent / "shared/data/chinook/Chinook_Sqlite.sqlite"
CHINOOK = Path(os.environ.get("CHINOOK") or BESIDE_THE_CHECKOUT)


@pytest.fixture
def sqlite_file(tmp_path):
    def make(script):
        with closing(sqlite3.connect(tmp_path / "old.db")) as database:
            database.executescript(f"PRAGMA synchronous=OFF; {script}")
        return tmp_path / "old.db"

    return make


def attributes(name):
    found = current_state().entity_class(name).entity.attributes
    return {each.name: each.model_dump(exclude_defaults=True, exclude={"name", "uid", "label"}) for each in found}


@pytest.mark.slow
@pytest.mark.skipif(not CHINOOK.exists(), reason="set CHINOOK to the path of Chinook_Sqlite.sqlite")
def test_chinook_loads_with_one_command(run_import):
    run_import(CHINOOK, "--yes")
    assert records("Track").count() == 3503
    assert records("Playlist").model.tracks.through.objects.count() == 8715
    assert sum(values("Invoice", "total")) == Decimal("2328.60")
    assert records("Employee").get(last_name="Peacock").reports_to.last_name == "Edwards"


def test_cycles_text_keys_composite_keys_and_link_tables_all_load(run_import, sqlite_file):
    path = sqlite_file("""
        CREATE TABLE teams (code TEXT PRIMARY KEY, lead_id INT NOT NULL REFERENCES people);
        CREATE TABLE people (id INTEGER PRIMARY KEY, name VARCHAR(9) DEFAULT 'n/a', age INT CHECK (age > 0),
            team TEXT NOT NULL REFERENCES Teams(code) ON DELETE CASCADE, photo BLOB);
        CREATE TABLE seats (room TEXT, number INT, PRIMARY KEY (room, number)) WITHOUT ROWID;
        CREATE TABLE bookings (room TEXT, number INT, price NUMERIC(6,2), FOREIGN KEY (room, number) REFERENCES seats);
        CREATE TABLE fans (person INT REFERENCES people, team TEXT REFERENCES teams, PRIMARY KEY (person, team));
        CREATE VIEW adults AS SELECT * FROM people;
        INSERT INTO teams VALUES ('007', 50), ('7', 9);
        INSERT INTO people VALUES (50, ' Ann', 30, '7', x'00'), (9, 'Bo', 'old', '007', NULL);
        INSERT INTO seats VALUES ('A', 1), ('A', 2), ('B', 1);
        INSERT INTO bookings VALUES ('B', 1, 2.5), ('A', NULL, 3);
        INSERT INTO fans VALUES (9, '007'), (9, '7');
    """)
    output = run_import(path, "--yes")
    assert list(records("Teams").order_by("code").values_list("code", "lead__name", "lead__team__code")) == [
        ("007", " Ann", "7"),
        ("7", "Bo", "007"),
    ]
    assert attributes("People") == {
        "source_id": {"type": "integer", "unique": True},
        "name": {"type": "string", "length": 9, "default": "n/a"},
        "age": {"type": "string"},
        "team": {"type": "reference", "to": "Teams", "required": True, "on_delete": "cascade"},
        "teams": {"type": "many", "to": "Teams"},
    }
    assert (links("People", "teams"), values("Bookings", "seats__room")) == ([[1, 2], []], ["B", None])
    assert current_state().entity_class("Seats").entity.unique[0].attributes == ("room", "number")
    assert [word for word in ("people.photo", "CHECK", "view adults") if word not in output] == []


def test_skipping_a_row_also_skips_what_depends_on_it(run_import, sqlite_file):
    path = sqlite_file("""
        CREATE TABLE nodes (id INTEGER PRIMARY KEY, parent_id INT REFERENCES nodes);
        CREATE TABLE edges (a INT REFERENCES nodes, b INT REFERENCES nodes);
        INSERT INTO nodes VALUES (1, 2), (2, 3), (3, 99), (4, NULL), (5, 4);
        INSERT INTO edges VALUES (4, 1), (4, 5), (4, 5);
    """)
    with pytest.raises(CommandError, match=r"old.db, nodes, row 3, column 'parent_id' \('99'\): Nodes has no record"):
        run_import(path, "--yes")
    assert entity_tables() == []
    assert "Skipped 4 rows" in run_import(path, "--yes", "--skip-bad-rows")
    assert (values("Nodes", "source_id"), links("Nodes", "edges")) == ([4, 5], [[5], []])


POSTGRESQL = r"""
\connect shop
SET client_encoding = 'UTF8';
CREATE TYPE public.state AS ENUM ('new', 'on hold');
CREATE TABLE public.customers (id integer NOT NULL, name character varying(40) NOT NULL, place point);
ALTER TABLE public.customers OWNER TO shop;
CREATE TABLE public.order_details (
    id bigserial PRIMARY KEY, customer_id integer NOT NULL, state public.state DEFAULT 'on hold'::public.state,
    total numeric(8,2) DEFAULT 0 CHECK (total >= 0), paid boolean DEFAULT false,
    placed timestamp with time zone DEFAULT now());
CREATE FUNCTION wipe() RETURNS void AS $$ BEGIN DROP TABLE auth_user; END; $$ LANGUAGE plpgsql;
COPY public.customers (id, name) FROM stdin;
1	O'Hara
\.
ALTER TABLE ONLY public.customers ADD CONSTRAINT customers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.order_details
    ADD CONSTRAINT fk FOREIGN KEY (customer_id) REFERENCES public.customers(id) ON DELETE CASCADE;
CREATE UNIQUE INDEX one_name ON public.customers USING btree (name);
DROP TABLE auth_user;
"""
MYSQL = """
/*!40101 SET NAMES utf8 */;
DROP TABLE IF EXISTS `customers`;
CREATE TABLE `customers` (`id` int(11) unsigned NOT NULL AUTO_INCREMENT, `name` varchar(40) NOT NULL, `place` point,
  PRIMARY KEY (`id`), UNIQUE KEY `one_name` (`name`)) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
CREATE TABLE `order_details` (
  `id` bigint NOT NULL AUTO_INCREMENT, `customer_id` int NOT NULL, `state` enum('new','on hold') DEFAULT 'on hold',
  `total` decimal(8,2) DEFAULT '0' CHECK (total >= 0), `paid` tinyint(1) DEFAULT '0',
  `placed` datetime DEFAULT CURRENT_TIMESTAMP, PRIMARY KEY (`id`), KEY `by_customer` (`customer_id`),
  CONSTRAINT `fk` FOREIGN KEY (`customer_id`) REFERENCES `customers` (`id`) ON DELETE CASCADE);
INSERT INTO `customers` VALUES (1,'O\\'Hara',NULL);
DROP TABLE auth_user;
"""
SQLITE = """
CREATE TABLE [customers] ([id] INTEGER PRIMARY KEY AUTOINCREMENT, name NVARCHAR(40) NOT NULL UNIQUE, place POINT);
CREATE TABLE order_details (
  id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL REFERENCES customers ON DELETE CASCADE,
  total NUMERIC(8,2) DEFAULT 0 CHECK (total >= 0), paid BOOLEAN DEFAULT 0, placed DATETIME DEFAULT CURRENT_TIMESTAMP
) WITHOUT ROWID;
INSERT INTO customers VALUES (1, 'O''Hara', NULL);
DROP TABLE auth_user;
"""


@pytest.mark.parametrize("sql", [POSTGRESQL, MYSQL, SQLITE], ids=["postgresql", "mysql", "sqlite"])
def test_ddl_gives_the_schema_and_lists_what_has_no_equivalent(run_import, save, root, sql):
    output = run_import(save("schema.sql", sql), "--yes")
    found = attributes("OrderDetails")
    state = {"type": "enum", "enumeration": "OrderDetailsState", "default": "on_hold"}
    assert found.pop("state", None) == (None if sql is SQLITE else state)
    assert found == {
        "source_id": {"type": "integer", "unique": True},
        "customer": {"type": "reference", "to": "Customers", "required": True, "on_delete": "cascade"},
        "total": {"type": "decimal", "digits": 8, "places": 2, "default": "0"},
        "paid": {"type": "boolean", "default": False},
        "placed": {"type": "datetime", "default_formula": "now()"},
    }
    assert attributes("Customers")["name"] == {"type": "string", "length": 40, "required": True, "unique": True}
    omitted = "".join(line for line in output.splitlines() if line.startswith("Not imported"))
    expected = ("customers.place", "total >= 0", "DROP TABLE auth_user", "rows in 1 statement")
    assert [words for words in expected if words not in omitted] == []
    assert (records("Customers").count(), type(root).objects.count()) == (0, 1)
