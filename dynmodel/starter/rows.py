"""The starter's records. The companies are made up, and the dates lie around today."""

from collections.abc import Iterator, Sequence
from datetime import datetime, time, timedelta
from random import Random
from typing import Any

from django.utils import timezone
from django.utils.text import slugify

from dynmodel.conf import installation_zone

_DAYS_BACK, _DAYS_AHEAD = 180, 32
_ASSETS = (
    ("Cargo van", "vehicle", 85),
    ("Tipper truck", "vehicle", 140),
    ("Refrigerated trailer", "vehicle", 70),
    ("Mini excavator", "machine", 165),
    ("Scissor lift", "machine", 120),
    ("Generator 20 kW", "machine", 60),
    ("Marquee 6 x 12 m", "event", 190),
    ("Stage and sound system", "event", 230),
)
_CUSTOMERS = (
    ("Harbour Lantern Cafe", "Cork"),
    ("Three Oaks Landscaping", "Kilkenny"),
    ("Copperfinch Builders", "Dublin"),
    ("Blue Heron Events", "Galway"),
    ("Millpond Bakery", "Limerick"),
    ("Northlight Film Works", "Dublin"),
    ("Hill Meadow Farm", "Sligo"),
    ("Tidewater Rowing Club", "Cork"),
    ("Slate & Gable Roofing", "Waterford"),
    ("Paper Kite Theatre", "Galway"),
    ("Juniper Lane Catering", "Dublin"),
    ("Old Quarry Brewery", "Limerick"),
)
#: For the first assets: the first and last day, counted from today, of a booking that is out. Two are overdue.
_OUT = ((-2, 2), (-6, -2), (-1, 4), (-4, 1), (-5, -1))


def assets() -> list[dict[str, Any]]:
    return [{"name": name, "kind": kind, "day_rate": rate} for name, kind, rate in _ASSETS]


def customers(owner: Any) -> list[dict[str, Any]]:
    """No mail can reach an address under `.example`."""
    key = owner if isinstance(owner, int) else str(owner)
    return [
        {"name": name, "city": city, "email": f"office@{slugify(name)}.example", "owner": key}
        for name, city in _CUSTOMERS
    ]


def bookings(asset_ids: Sequence[int], customer_ids: Sequence[int]) -> list[dict[str, Any]]:
    """In the order of their starts, so that their numbers rise with them. No asset is booked twice."""
    random, zone = Random(7), installation_zone()
    today = timezone.localdate(timezone=zone)
    periods = [
        (*period, asset)
        for at, asset in enumerate(asset_ids)
        for period in _periods(random, _OUT[at] if at < len(_OUT) else None)
    ]

    def moment(day: int, hour: int) -> str:
        return datetime.combine(today + timedelta(days=day), time(hour), zone).isoformat()

    # As in any firm, a few customers bring most of the work.
    weights = range(len(customer_ids) + 2, 2, -1)
    return [
        {
            "customer": random.choices(customer_ids, weights)[0],
            "asset": asset,
            "starts": moment(first, random.choice((8, 9, 10))),
            "ends": moment(last, random.choice((15, 16, 17))),
            "status": status,
        }
        for first, last, status, asset in sorted(periods)
    ]


def _periods(random: Random, out: tuple[int, int] | None) -> Iterator[tuple[int, int, str]]:
    """The first day, the last day and the status of one asset's bookings."""
    if out:
        yield (*out, "out")
    first, last = out or (0, 0)
    while (end := first - random.randint(3, 20)) > -_DAYS_BACK:
        first = end - random.randint(0, 6)
        yield first, end, "cancelled" if random.random() < 0.1 else "paid"
    while (start := max(last, 0) + random.randint(2, 14)) < _DAYS_AHEAD:
        last = start + random.randint(0, 5)
        yield start, last, "reserved"
