"""Uses a client that openapi-python-client made. It prints the user's name if all is well."""

import datetime
import importlib
import io
import json
import os
import pkgutil
import zipfile
from uuid import UUID

import dynmodel_client
from dynmodel_client import models
from dynmodel_client.api.changes import list_changes, undo_change_set
from dynmodel_client.api.data_customer import customer_list
from dynmodel_client.api.data_order import (
    order_create,
    order_create_many,
    order_delete_many,
    order_download,
    order_export,
    order_get,
    order_history,
    order_import_file,
    order_list,
    order_patch,
    order_press,
    order_put,
    order_summary,
    order_update_many,
    order_upsert,
)
from dynmodel_client.api.me import get_me
from dynmodel_client.types import UNSET, File

from tests.dynmodel.every_type import EVERY_TYPE, RECORD

BYTES = bytes(range(256))
client = dynmodel_client.AuthenticatedClient(
    os.environ["DYNMODEL_URL"], os.environ["DYNMODEL_TOKEN"], raise_on_unexpected_status=True
)


def call(operation, *path, status=200, **arguments):
    response = operation.sync_detailed(*path, client=client, **arguments)
    assert response.status_code == status, response.content
    return response.parsed


def numbers(**filters):
    return [each.number for each in call(order_list, **filters).results]


def write_records():
    due = datetime.date(2031, 3, 5)
    new = models.OrderInput(number="1", customer=models.CustomerKey(code="B"), total="10.50", due=due)
    call(order_create, body=new, dry_run=True, status=201)
    assert numbers() == []
    first, again = (call(order_create, body=new, idempotency_key=client.token[:8], status=201) for _ in range(2))
    assert first == again
    assert (first.customer, first.due, first.status) == (2, due, models.OrderStatus2.OPEN)
    more = [models.OrderInput(number=number, customer=1, total=number) for number in "23"]
    second, _ = call(order_create_many, body=more, status=201)

    tag = order_get.sync_detailed(first.id, client=client).headers["ETag"]
    assert call(order_patch, first.id, body=models.OrderChanges(due=None), if_match=tag).due is None
    assert call(order_put, first.id, body=new, if_match=tag, status=412).code == "PRECONDITION_FAILED"
    assert list(call(order_create, body=new, status=400).fields.to_dict()) == ["number"]
    assert call(order_update_many, body=[models.OrderUpdate(id=second.id, total="20")])[0].total == "20.00"

    changes = [models.OrderChanges(number="3", total="30"), models.OrderChanges(number="4", total="4", customer=3)]
    upserted = order_upsert.sync_detailed(client=client, key=models.OrderUpsertKey.NUMBER, body=changes)
    assert [each.total for each in upserted.parsed] == ["30.00", "4.00"]
    call(undo_change_set, UUID(upserted.headers["Change-Set"]), body=models.DynmodelUndoRequest())
    assert [each.action for each in call(order_history, second.id).results] == ["update", "create"]
    assert call(list_changes, entity="Order").count > 3


def read_records():
    terms = models.OrderListOrderingItem
    assert numbers(ordering=[terms.CUSTOMER_ASC, terms.NUMBER_DESC]) == ["3", "2", "1"]
    assert numbers(customer_in=[2, 3]) == numbers(customer_in=[2]) == numbers(total_range=["5", "11"]) == ["1"]
    assert numbers(status_in=list(models.OrderListStatusInItem), due_isnull=True) == ["1", "2", "3"]
    assert [each.code for each in call(customer_list, name_in=["Smith, Ann", "Cy"]).results] == ["A", "C"]

    assert numbers(where="customer.code = 'B' or total > 15") == ["1", "2"]
    order = call(order_list, fields=["total", "customer.code"], expand=["customer"]).results[0]
    assert (order.total, order.customer.code, order.number) == ("10.50", "B", UNSET)
    assert call(order_get, order.id, expand=["customer"]).customer.name == "Bo"
    groups = call(order_summary, by=["concat(customer.code, '!')", "status"], value=["sum(total)", "count()"]).results
    assert [(*each.by, *each.values) for each in groups] == [("A!", "open", "23.00", 2), ("B!", "open", "10.50", 1)]

    def export(file_format):
        return call(order_export, format_=file_format, number_in=["1", "3"]).payload

    formats = models.OrderExportFormat
    assert len(export(formats.CSV).readlines()) == 3
    assert [each["number"] for each in json.load(export(formats.JSON))] == ["1", "3"]
    assert zipfile.ZipFile(export(formats.XLSX)).testzip() is None


def send_files():
    def form(name, **values):
        return models.OrderForm2(scan=File(io.BytesIO(BYTES), name), **values)

    order = call(order_create, body=form("a.bin", number="5", customer=1, total="5", is_urgent=False), status=201)
    assert order.is_urgent is False
    assert call(order_press, order.id, models.OrderPressName.HURRY).is_urgent
    assert call(order_patch, order.id, body=form("ä.bin")).scan != order.scan
    assert call(order_download, order.id, models.OrderDownloadAttribute.SCAN, "ä.bin").payload.read() == BYTES

    rows = File(io.BytesIO(b"No.,total\n5,55\n"), "orders.csv")
    columns = json.dumps({"No.": "number"})
    call(order_import_file, body=models.DynmodelRecordImportForm(file=rows, key="number", columns=columns))
    assert call(order_get, order.id).total == "55.00"
    call(order_delete_many, body=models.OrderDeleteManyBody(ids=[order.id]), status=204)


def administer():
    from dynmodel_client.api.data_error import error_create, error_get, error_list
    from dynmodel_client.api.data_page import page_create
    from dynmodel_client.api.imports import create_import, delete_import
    from dynmodel_client.api.model import get_model, review_editor_model

    call(page_create, body=models.PageInput(name="First"), status=201)
    created = call(error_create, body=models.ErrorInput.from_dict(RECORD), status=201)
    assert call(error_get, created.id).to_dict() == created.to_dict()
    # The client's own code has modules of these names.
    assert call(error_list, datetime_=created.datetime_, uuid=created.uuid, json_isnull=False).count == 1
    day = created.datetime_.date()
    assert call(error_list, datetime_lte=day, datetime_in=[day], datetime_range=[created.datetime_, day]).count == 1
    assert (created.integer, created.json, created.many) == (RECORD["integer"], RECORD["json"], [1])

    snapshot = models.DynmodelSnapshot(baseline_version_id=call(get_model).version_id, candidate_yaml=EVERY_TYPE)
    assert call(review_editor_model, body=snapshot).has_changes
    upload = models.DynmodelUploadForm(files=[File(io.BytesIO(b"name\nAda\n"), "people.csv")])
    call(delete_import, call(create_import, body=upload, status=201).id, status=204)


for module in pkgutil.walk_packages(dynmodel_client.__path__, "dynmodel_client."):
    importlib.import_module(module.name)
username = call(get_me).username
write_records()
read_records()
send_files()
assert hasattr(models.Order, "margin") == hasattr(models, "Error") == (username == "admin")
if username == "admin":
    administer()
print(username)
