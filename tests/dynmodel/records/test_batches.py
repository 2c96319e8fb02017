from contextlib import suppress

import pytest

from dynmodel.records import batches, read_changes
from dynmodel.records.constraints import InvalidRecordError
from dynmodel.records.transactions import write_transaction
from tests.support.model import publish_yaml, values

MODEL = """
entities:
  - name: Box
    attributes: [{name: size, type: integer, unique: true}]
    rules: [{name: small, check: size < 10}]
"""


@pytest.mark.slow
def test_a_batch_logs_in_order_just_the_writes_that_were_not_refused(database, monkeypatch):
    publish_yaml(MODEL)
    monkeypatch.setattr(batches, "BATCH_SIZE", 2)
    with write_transaction() as write, batches.BatchWriter(write, write.state.classes["Box"]) as writer:
        size = writer.entity_class.fields["size"]
        for key, value in ((None, 1), (None, 10), (1, 2), (None, 2), (1, 11), (None, 3)):
            with suppress(InvalidRecordError), writer.savepoint():
                if key:
                    writer.update(writer.lock(key), {size: value})
                else:
                    writer.create({size: value})
    assert values("Box", "size") == [2, 3]
    logged = [(each["action"], each["after"]["size"]) for each in read_changes().results]
    assert logged == [("create", 1), ("update", 2), ("create", 3)]
