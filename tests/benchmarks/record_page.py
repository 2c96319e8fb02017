"""A record's page where 1,000,000 rows may refer to it, beside one where 10,000 may."""

from tests.benchmarks.screens import ROWS_TO_A_CUSTOMER, SIZES, compare_sizes

ENTITIES = """
  - {{name: {size}Customer, attributes: [{{name: name, type: string}}]}}
  - {{name: {size}Shop, attributes: [{{name: name, type: string}}]}}
  - {{name: {size}Tag, attributes: [{{name: name, type: string}}]}}
  - name: {size}Order
    attributes:
      - {{name: customer, type: reference, to: {size}Customer}}
      - {{name: shop, type: reference, to: {size}Shop}}
      - {{name: tags, type: many, to: {size}Tag}}
      - {{name: total, type: decimal}}
    views: {{list: {{ordering: [-total]}}}}
"""
PAGES = {
    "A record with 50 that refer to it": ("customer/7", "50 "),
    "A record that every row refers to": ("shop/1", "more than 500"),
    "A record in the `many` of every row": ("tag/1", "more than 500"),
}


def fill():
    from django.db import connection

    from dynmodel.host import get_entity_class

    with connection.cursor() as cursor:
        for size, rows in SIZES.items():
            table, customers = f"dyn_{size.lower()}", rows // ROWS_TO_A_CUSTOMER
            numbers = f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {rows})"
            for name, count in (("customer", customers), ("shop", 1), ("tag", 1)):
                cursor.execute(
                    f"INSERT INTO {table}_{name} (name) {numbers} SELECT 'No. ' || n FROM numbers LIMIT {count}"
                )
            cursor.execute(
                f"INSERT INTO {table}_order (customer_id, shop_id, total) {numbers} "
                f"SELECT 1 + n % {customers}, 1, n % 1000 FROM numbers"
            )
            links = connection.ops.quote_name(get_entity_class(f"{size}Order").tags.through._meta.db_table)
            cursor.execute(f"INSERT INTO {links} (source_id, target_id) SELECT id, 1 FROM {table}_order")
        cursor.execute("ANALYZE")


def measure():
    pages = {title: (f"{path}/change/", f"data-count>{count}") for title, (path, count) in PAGES.items()}
    return compare_sizes("entities:" + "".join(ENTITIES.format(size=size) for size in SIZES), fill, pages)
