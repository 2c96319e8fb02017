"""Links from a new file to live records, and the lists and ticks that other products export."""

import pytest

from dynmodel.schema.notation.lists import split_list
from dynmodel.storage.state import current_state
from dynmodel.transfer.options import Options
from dynmodel.transfer.proposing import propose
from dynmodel.transfer.sources import SourceFile
from tests.support.model import links, publish_yaml, values

PAGE = "0123456789abcdef" * 2
TAGS = 'name\nred\n"big, heavy"\n'


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        ("a, b;c\nd,,", ["a", "b", "c", "d"]),
        ('red,"big, heavy"', ["red", "big, heavy"]),
        ('"a ""b"", c", d', ['a "b", c', "d"]),
        ('12" nail, "Big" box', ['12" nail', '"Big" box']),
        ('["a, b", 2]', ["a, b", "2"]),
        (f"A, B (https://www.notion.so/A-B-{PAGE}?pvs=21), C (D) (Tags%20{PAGE}/C%20{PAGE}.md)", ["A, B", "C (D)"]),
    ],
)
def test_a_list_is_split_into_its_names(cell, names):
    assert split_list(cell) == names


def test_ticks_and_lists_load_into_an_entity(save, run_import):
    publish_yaml(
        "entities: [{name: Tag, attributes: [{name: name, type: string}]}, {name: Job, attributes: "
        "[{name: name, type: string}, {name: done, type: boolean}, {name: tags, type: many, to: Tag}]}]"
    )
    run_import(save("tags.csv", TAGS), "--into", "Tag", "--yes")
    text = 'name,done,tags\nPaint,checked,"red,""big, heavy"""\nSand,,"big, heavy;red"\n'
    run_import(save("jobs.csv", text), "--into", "Job", "--yes")
    assert (values("Job", "done"), links("Job", "tags")) == ([True, False], [[1, 2], [1, 2]])


def test_the_files_of_an_export_link_to_each_other(save, run_import):
    red, big = (f"{name} (https://www.notion.so/{PAGE}?pvs=21)" for name in ("red", "big, heavy"))
    jobs = save(f"Jobs {PAGE}_all.csv", f'Name,Tags,Tag\nPaint,"{red}, {big}","{big}"\nSand,,\n')
    run_import(jobs, save("Tags-Grid view.csv", TAGS), "--yes")
    assert (links("Jobs", "tags"), values("Jobs", "tag")) == ([[1, 2], []], [2, None])


@pytest.fixture
def customers(save, run_import):
    run_import(save("customers.csv", "id,name\n2,Ann\n1,Bob\n"), save("tags.csv", TAGS), "--yes")


def test_a_new_file_links_to_live_records(customers, save, run_import):
    text = 'no,billing_customer_id,customer,tags,tag_id\n7,1,Ann,"red,""big, heavy""",2\n8,,Bob,red,2\n'
    assert "Linked to Customers by" in run_import(save("orders.csv", text), "--yes")
    assert [values("Orders", name) for name in ("billing_customer", "customer", "tag")] == [[2, None], [1, 2], [2, 2]]
    assert links("Orders", "tags") == [[1, 2], [1]]


def test_there_is_no_link_unless_header_values_and_permissions_all_allow_it(customers, save, make_user):
    def column(name, text, **given):
        found = propose([SourceFile(name, save(name, text))], Options(), **given).sources[0].columns[1]
        return found.type, " ".join(found.notes)

    assert column("a.csv", "x,customer_id\na,1\nb,3\n") == ("integer", "No link, since Customers has no record '3'.")
    assert column("a.csv", "x,customers\na,1\n") == column("a.csv", "x,size\na,1\n") == ("integer", "")
    assert column("customers.csv", "x,customer_id\na,1\n") == ("integer", "")
    assert column("a.csv", "x,customer_id\na,1\n", user=make_user("manager", manager=True)) == ("integer", "")
    assert column("a.csv", "x,customer_id\na,1\n")[0] == "reference"
    assert len(current_state().document.entities) == 2
