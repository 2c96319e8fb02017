"""A model with an attribute of every kind that a list filters by, for the tests of lists."""

MODEL = """
enumerations: [{name: Status, values: [{name: new, label: Just in}, paid, void]}]
entities:
  - name: Tag
    attributes: [{name: name, type: string}]
    permissions: {view: [Clerks]}
  - name: Customer
    attributes:
      - {name: first_name, type: string}
      - {name: last_name, type: string}
      - {name: country, type: string}
      - {name: rating, type: integer, permissions: {view: [Bosses]}}
    permissions: {view: [{group: Clerks, where: "country != 'Mordor'"}]}
  - name: Order
    attributes:
      - {name: title, type: string}
      - {name: customer, type: reference, to: Customer}
      - {name: status, type: enum, enumeration: Status}
      - {name: total, type: decimal, unit: EUR}
      - {name: due, type: date}
      - {name: placed, type: datetime}
      - {name: opens, type: time}
      - {name: rush, type: boolean}
      - {name: token, type: uuid}
      - {name: extra, type: json}
      - {name: tags, type: many, to: Tag}
      - {name: owner, type: reference, to: auth.User}
      - {name: margin, type: decimal, permissions: {view: [Bosses]}}
      - {name: double, type: float, formula: total * 2}
    permissions: {view: [{group: Clerks, where: "title != 'Secret'"}]}
    views:
      list:
        columns: [title, customer, status, total]
        filters: [status, customer, tags, rush, due, placed, title, total, owner]
        totals: [total, margin]
        saved:
          - {label: Unpaid, where: "status = 'new'", ordering: [-total], columns: [title, total, margin]}
          - {label: Thin, where: margin < 5}
"""
ODD = "O'Neil <b>\") or true or ('"
TOKEN = "12345678-1234-5678-1234-567812345678"
#: By entity, in the order of their ids.
ROWS = {
    "Tag": [{"name": "red"}, {"name": "blue, dark"}],
    "Customer": [
        {"first_name": "Ada", "last_name": "Lovelace", "country": "UK"},
        {"first_name": "Ada", "last_name": "Lovelace", "country": "Peru"},
        {"first_name": "Mary Ann", "last_name": "Evans", "country": "UK"},
        {"first_name": "Sauron", "country": "Mordor"},
    ],
    "Order": [
        {"title": "Roof", "customer": 1, "status": "new", "total": "10.50", "due": "2020-01-02", "tags": [1, 2]}
        | {"placed": "2020-03-01T23:59:30Z", "opens": "09:30", "rush": True, "token": TOKEN, "extra": {"a": 1}},
        {"title": ODD, "customer": 2, "status": "paid", "total": "20", "due": "2999-01-01", "tags": [1]}
        | {"placed": "2020-03-02T00:00:00Z", "rush": False, "owner": 1, "margin": "7"},
        {"title": "=Gutter", "customer": 3, "status": "new", "total": "30", "placed": "2020-03-01T01:00:00Z"},
        {"title": "Secret", "customer": 1, "status": "new", "total": "1000"},
        {"title": "Tower", "customer": 4},
    ],
}
