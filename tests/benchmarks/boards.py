"""A board and a calendar of an entity with 1,000,000 rows, beside those of one with 10,000."""

from tests.benchmarks.screens import SIZES, compare_sizes

ROWS_TO_A_DAY = 20
ENTITIES = """
  - name: {size}Booking
    attributes:
      - {{name: title, type: string}}
      - {{name: status, type: enum, enumeration: Status}}
      - {{name: starts, type: date}}
      - {{name: ends, type: date}}
    views:
      list: {{ordering: [-starts]}}
      board: {{by: status}}
      calendar: {{starts: starts, ends: ends}}
  - name: {size}Job
    attributes: [{{name: title, type: string}}, {{name: team, type: reference, to: Team}}]
    views: {{board: {{by: team}}}}
"""
MODEL = """
enumerations: [{name: Status, values: [new, paid, cancelled]}]
entities:
  - {name: Team, attributes: [{name: name, type: string}]}
""" + "".join(ENTITIES.format(size=size) for size in SIZES)
#: An address under `/admin/dyn/large` or `/admin/dyn/small`, and a text that its page must have.
PAGES = {
    "A board by an enum, in the order of a date": ("booking/board/", "Show more"),
    "A board by a link": ("job/board/", "Show more"),
    "A month": ("booking/calendar/?day=2000-06-01", "+56 more"),
}


def fill():
    """Each board has an empty column, which a scan would search to the end, and a long one for no value."""
    from django.db import connection

    from dynmodel.records import Records

    def day(later):
        days = f"(n / {ROWS_TO_A_DAY} + {later})"
        return (
            f"date('2000-01-01', {days} || ' days')"
            if connection.vendor == "sqlite"
            else f"'2000-01-01'::date + {days}"
        )

    Records("Team").create([{"name": name} for name in ("Roofers", "Masons", "Painters")])
    with connection.cursor() as cursor:
        for size, rows in SIZES.items():
            table = f"dyn_{size.lower()}"
            numbers = f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {rows})"
            # An enum is stored as a code, which these records supply.
            Records(f"{size}Booking").create([{"status": "new"}, {"status": "paid"}, {}])
            cursor.execute(
                f"INSERT INTO {table}_booking (title, status, starts, ends) {numbers} SELECT 'Booking no. ' || n, "
                f"(SELECT status FROM {table}_booking WHERE id = 1 + n % 3), {day(0)}, {day(2)} FROM numbers"
            )
            cursor.execute(
                f"INSERT INTO {table}_job (title, team_id) {numbers} "
                "SELECT 'Job no. ' || n, nullif(n % 3, 0) FROM numbers"
            )
        cursor.execute("ANALYZE")


def measure():
    return compare_sizes(MODEL, fill, PAGES)
