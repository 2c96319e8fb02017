import pytest
from django.db import connection

from dynmodel.publishing import purge
from dynmodel.schema import ModelInvalidError
from dynmodel.storage.migration.compaction import POSTGRESQL_MAX_COLUMNS, column_positions
from dynmodel.storage.migration.sql import execute
from tests.support.model import add, change, dump_tables, findings_of, go_back, records, remove

pytestmark = pytest.mark.skipif(connection.vendor != "postgresql", reason="Only PostgreSQL has these limits.")


@pytest.fixture
def worn(shop):
    """Customer has used up all its columns, and its `email` is purged."""
    change(
        add("Customer", "parent", "reference", to="Customer"),
        add("Customer", "friends", "many", to="Customer"),
        add("Customer", "code", "string", unique=True),
        {"action": "add_unique", "entity": "Customer", "attributes": ["name", "parent"]},
    )
    cafe = records("Customer").create(name="Cafe", code="C")
    records("Customer").create(name="Kiosk", parent=cafe).friends.add(cafe)
    records("Customer").create(name="Gone").delete()
    records("Order").create(customer=cafe)
    change(remove("Customer", "email"))
    purge(confirm=True)
    spent = range(POSTGRESQL_MAX_COLUMNS - len(column_positions("dyn_customer")))
    execute(f"ALTER TABLE dyn_customer {', '.join(f'ADD c{at} integer' for at in spent)}")
    execute(f"ALTER TABLE dyn_customer {', '.join(f'DROP c{at}' for at in spent)}")


@pytest.mark.slow
def test_purged_columns_do_not_count_for_good(worn):
    execute("CREATE INDEX mine ON dyn_customer (lower(name)) WHERE name LIKE 'C%'")
    execute("GRANT SELECT, UPDATE (name) ON dyn_customer TO pg_monitor")
    execute("COMMENT ON COLUMN dyn_customer.name IS 'It''s theirs'")
    before = dump_tables()
    change(add("Customer", "note", "text"))
    before["dyn_customer"]["rows"] = [(*row, None) for row in before["dyn_customer"]["rows"]]
    after = dump_tables()
    assert after["dyn_customer"]["columns"].pop()[0] == "note"
    assert after == before
    assert None not in column_positions("dyn_customer")
    assert records("Customer").create(name="Next").pk == 4
    assert execute(
        "SELECT has_table_privilege('pg_monitor', 'dyn_customer', 'SELECT'), "
        "has_column_privilege('pg_monitor', 'dyn_customer', 'name', 'UPDATE'), "
        "(SELECT description FROM pg_description WHERE objoid = 'dyn_customer'::regclass)"
    ) == [(True, True, "It's theirs")]
    assert go_back(2).changed


@pytest.mark.slow
def test_a_view_of_a_table_that_must_be_rebuilt_is_named_by_the_review(worn):
    execute("CREATE VIEW mine AS SELECT name FROM dyn_customer")
    findings = findings_of(add("Customer", "note", "text"))
    execute("DROP VIEW mine")
    assert "view mine" in findings["TABLE_CHANGED_OUTSIDE"].message


def test_a_publish_that_runs_out_of_locks_names_the_setting(shop):
    def run_out_of_locks(run, sql, *arguments):
        # Really using them up would fail every other test on this server.
        refusal = (
            "DO $$ BEGIN RAISE out_of_memory USING MESSAGE = 'out of shared memory', "
            "HINT = 'You might need to increase max_locks_per_transaction.'; END $$"
        )
        return run(refusal if sql.startswith("CREATE TABLE") else sql, *arguments)

    with connection.execute_wrapper(run_out_of_locks), pytest.raises(ModelInvalidError, match="Raise `max_locks_per"):
        change({"action": "create_entity", "entity": "Note", "attributes": [{"name": "name", "type": "string"}]})
