"""Questions to the Chinook sample database, each beside plain SQL on the file that was imported."""

import io
import os
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest
from django.core.management import call_command

from dynmodel.records import Records

BESIDE_THE_CHECKOUT = Path(__file__).parents[3].parent / "shared/data/chinook/Chinook_Sqlite.sqlite"
CHINOOK = Path(os.environ.get("CHINOOK") or BESIDE_THE_CHECKOUT)

#: The entity, a `where`, and SQL for the ids.
QUERIES = [
    ("Customer", "country = 'Brazil' or city = 'Paris'", "Customer WHERE Country = 'Brazil' OR City = 'Paris'"),
    (
        "Track",
        "album.artist.name = 'AC/DC'",
        "Track JOIN Album USING (AlbumId) JOIN Artist a USING (ArtistId) WHERE a.Name = 'AC/DC'",
    ),
    (
        "Track",
        "genre.name in ('Jazz', 'Blues') and milliseconds > 400000 and composer is not null",
        "Track JOIN Genre g USING (GenreId) WHERE g.Name IN ('Jazz', 'Blues') AND Milliseconds > 400000"
        " AND Composer != ''",
    ),
    ("Artist", "count(albums) = 0", "Artist WHERE ArtistId NOT IN (SELECT ArtistId FROM Album)"),
    (
        "Customer",
        "sum(invoices.total) > 43.62",
        "Invoice GROUP BY CustomerId HAVING sum(round(Total * 100)) > 4362",
    ),
    (
        "Invoice",
        "year(invoice_date) % 2 = 1 and total >= 13.86 and not billing_country = 'USA'",
        "Invoice WHERE strftime('%Y', InvoiceDate) % 2 = 1 AND Total >= 13.86 AND BillingCountry != 'USA'",
    ),
    (
        "Employee",
        "reports_to.reports_to.last_name = 'Adams' or reports_to is null",
        "Employee WHERE ReportsTo IS NULL OR ReportsTo IN (SELECT e.EmployeeId FROM Employee e"
        " JOIN Employee b ON b.EmployeeId = e.ReportsTo WHERE b.LastName = 'Adams')",
    ),
    (
        "Playlist",
        "count(tracks where genre.name = 'Classical') > 30",
        "PlaylistTrack JOIN Track USING (TrackId) JOIN Genre g USING (GenreId) WHERE g.Name = 'Classical'"
        " GROUP BY PlaylistId HAVING count(*) > 30",
    ),
    ("Album", "contains(title, 'Live') and artist != 90", "Album WHERE instr(Title, 'Live') AND ArtistId != 90"),
    (
        "Customer",
        "count(invoices where total > 20 and billing_city = this.city) > 0",
        "Customer c WHERE EXISTS (SELECT 1 FROM Invoice i WHERE i.CustomerId = c.CustomerId AND Total > 20"
        " AND BillingCity = City)",
    ),
]
#: The file holds money as floats, so the SQL adds it up in cents.
CENTS = "sum(round({} * 100)) / 100"
TOTAL = CENTS.format("Total")
SUMMARIES = [
    ("Invoice", {"value": ["count()", "sum(total)", "min(total)"]}, f"count(*), {TOTAL}, min(Total) FROM Invoice"),
    (
        "Invoice",
        {"by": "billing_country", "value": "sum(total)"},
        f"BillingCountry, {TOTAL} FROM Invoice GROUP BY 1 ORDER BY lower(BillingCountry)",
    ),
    (
        "Invoice",
        {"by": ["year(invoice_date)", "month(invoice_date)"], "value": ["sum(total)", "count()"]},
        f"strftime('%Y', InvoiceDate) + 0, strftime('%m', InvoiceDate) + 0, {TOTAL}, count(*) FROM Invoice"
        " GROUP BY 1, 2 ORDER BY 1, 2",
    ),
    (
        "InvoiceLine",
        {"by": "track.album.artist.name", "value": "sum(unit_price * quantity)", "ordering": "-0", "size": 5},
        f"a.Name, {CENTS.format('l.UnitPrice * Quantity')} FROM InvoiceLine l JOIN Track USING (TrackId)"
        " JOIN Album USING (AlbumId) JOIN Artist a USING (ArtistId) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5",
    ),
    (
        "Track",
        {"by": "genre", "value": ["round(avg(milliseconds), 2)", "max(bytes)"], "where": "media_type = 1"},
        "GenreId, round(avg(Milliseconds), 2), max(Bytes) FROM Track WHERE MediaTypeId = 1 GROUP BY 1 ORDER BY 1",
    ),
    (
        "Invoice",
        {"by": "customer.support_rep.last_name", "value": ["count_distinct(customer)", "count(where total > 10)"]},
        "e.LastName, count(DISTINCT CustomerId), sum(Total > 10) FROM Invoice JOIN Customer USING (CustomerId)"
        " JOIN Employee e ON EmployeeId = SupportRepId GROUP BY 1 ORDER BY 1",
    ),
    (
        "Customer",
        {"by": "state", "value": ["count()", "count(company)"]},
        "State, count(*), count(Company) FROM Customer GROUP BY 1 ORDER BY lower(State) NULLS LAST",
    ),
    (
        "Customer",
        {"by": "support_rep", "value": ["sum(invoices.total)", "count(invoices)", "round(avg(invoices.total), 4)"]},
        f"SupportRepId, {TOTAL}, count(*), round(avg(Total), 4) FROM Invoice JOIN Customer USING (CustomerId)"
        " GROUP BY 1 ORDER BY 1",
    ),
    (
        "Artist",
        {"by": "count(albums)", "ordering": "-by0"},
        "(SELECT count(*) FROM Album b WHERE b.ArtistId = a.ArtistId), count(*) FROM Artist a GROUP BY 1"
        " ORDER BY 1 DESC",
    ),
    (
        "Track",
        {"by": ["if(milliseconds > 300000, 'long', 'short')", "unit_price"], "value": "count()", "bytes__gt": 9000000},
        "iif(Milliseconds > 300000, 'long', 'short'), UnitPrice, count(*) FROM Track WHERE Bytes > 9000000"
        " GROUP BY 1, 2 ORDER BY 1, 2",
    ),
    (
        "Playlist",
        {"by": "id", "value": "count(tracks)", "ordering": "-0", "page": 2, "size": 4},
        "PlaylistId, count(*) FROM PlaylistTrack GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 4 OFFSET 4",
    ),
]


def alike(row, expected):
    """A number of ours is exact, and the file's is a float that prints as that number."""
    return len(row) == len(expected) and all(
        Decimal(ours) == Decimal(str(theirs)) if isinstance(theirs, float) else ours == theirs
        for ours, theirs in zip(row, expected, strict=True)
    )


@pytest.mark.production
@pytest.mark.skipif(not CHINOOK.exists(), reason="set CHINOOK to the path of Chinook_Sqlite.sqlite")
def test_queries_and_summaries_give_what_plain_sql_gives(database):
    call_command("dynmodel_import", str(CHINOOK), "--yes", stdout=io.StringIO(), stderr=io.StringIO(), skip_checks=True)
    with closing(sqlite3.connect(f"file:{CHINOOK}?mode=ro", uri=True)) as source:
        for entity, where, sql in QUERIES:
            expected = [key for (key,) in source.execute(f"SELECT {entity}Id FROM {sql} ORDER BY 1")]
            page = Records(entity).query(where=where, fields="id", size=200)
            assert 0 < page.count == len(expected), where
            assert [each["id"] for each in page.results] == expected, where
        for entity, parameters, sql in SUMMARIES:
            expected = source.execute(f"SELECT {sql}").fetchall()
            groups = Records(entity).summarise(**{"size": 200} | parameters).results
            assert 0 < len(groups) == len(expected), parameters
            for group, row in zip(groups, expected, strict=True):
                assert alike(group["by"] + group["values"], row), (parameters, group, row)
        lines = Records("InvoiceLine").query(fields="track.album.artist.name,invoice.customer.email", size=200).results
        assert [(each["track"]["album"]["artist"]["name"], each["invoice"]["customer"]["email"]) for each in lines] == (
            source.execute(
                "SELECT a.Name, Email FROM InvoiceLine JOIN Track USING (TrackId) JOIN Album USING (AlbumId)"
                " JOIN Artist a USING (ArtistId) JOIN Invoice USING (InvoiceId) JOIN Customer USING (CustomerId)"
                " ORDER BY InvoiceLineId LIMIT 200"
            ).fetchall()
        )
