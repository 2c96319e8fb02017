"""SQL that its own database accepts loses no table."""

import pytest

from dynmodel.transfer.options import Options
from dynmodel.transfer.sources import SourceFile, read_files

ROUTINE = "CREATE PROCEDURE p() BEGIN DECLARE n INT; IF n THEN SELECT 1; END IF; CREATE TABLE scratch (n INT); END"
NOTE = "CREATE TABLE note (id integer PRIMARY KEY, title text NOT NULL);"
#: A `!` marks a required column, and a `>` a reference.
SCRIPTS = {
    "a type of several words": (
        "CREATE TABLE book (id INT, body BLOB SUB_TYPE TEXT NOT NULL, n UNSIGNED BIG INT, b A B REFERENCES book(id));",
        ["book: id integer, body None!, n integer, b None >book"],
    ),
    "a strange clause and option": (
        "CREATE TABLE a (b int STORAGE PLAIN NOT NULL, c date) TABLESPACE t;",
        ["a: b None!, c date"],
    ),
    "keywords as names": (
        "CREATE TABLE a (like TEXT, true INT, end INT);",
        ["a: like text, true integer, end integer"],
    ),
    "a delimiter": (f"DELIMITER //\n{ROUTINE} //\nCREATE TABLE a (b INT)//\nDELIMITER ;\n", ["a: b integer"]),
    "no delimiter": (f"{ROUTINE};\nCREATE TABLE a (b INT);", ["a: b integer"]),
    "a trigger": (
        "CREATE TRIGGER t AFTER INSERT ON a BEGIN SELECT CASE WHEN new.end THEN 1 END; END; CREATE TABLE a (b INT);",
        ["a: b integer"],
    ),
    "domains": (
        "CREATE DOMAIN public.cents AS integer NOT NULL; CREATE DOMAIN fee cents; CREATE TABLE a (b public.fee);",
        ["a: b integer!"],
    ),
    "columns of another table": (
        f"""{NOTE} CREATE TABLE memo (title text, urgent boolean) INHERITS (note); CREATE TABLE twin (LIKE note);
        CREATE TABLE part AS SELECT title AS name FROM note;""",
        [
            "note: id integer, title text!",
            "memo: id integer, title text!, urgent boolean",
            "twin: id integer, title text!",
            "part: name text!",
        ],
    ),
}


def described(table):
    pairs = zip(table.headers, table.declaration.columns, strict=True)
    columns = ", ".join(f"{name} {column.keys.get('type')}{'!' * column.required}" for name, column in pairs)
    return f"{table.sheet}: {columns}" + "".join(f" >{each.table}" for each in table.declaration.foreign_keys)


@pytest.mark.parametrize("case", SCRIPTS)
def test_every_table_of_the_schema_is_read_and_no_other(save, case):
    sql, expected = SCRIPTS[case]
    contents = read_files([SourceFile("a.sql", save("a.sql", sql))], Options())
    assert (list(map(described, contents.tables)), contents.lost_tables) == (expected, [])


def test_a_type_with_no_equivalent_is_named(save):
    path = save("a.sql", SCRIPTS["a type of several words"][0])
    assert "The type BLOB SUB_TYPE TEXT of book.body" in read_files([SourceFile("a.sql", path)], Options()).omissions[0]
