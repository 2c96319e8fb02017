"""A model with every attribute type, whose entities have names that the API uses too, and a record for it."""

EVERY_TYPE = """\
enumerations:
  - {name: Level, values: [low, high]}
entities:
  - name: Page
    attributes:
      - {name: name, type: string, length: 30, required: true}
      - {name: size, type: integer, min: 0, default: 1}
      - {name: format, type: string, pattern: "[a-z]+"}
      - {name: errors, type: decimal, formula: sum(faults.decimal)}
  - name: Error
    attributes:
      - {name: string, type: string, unique: true}
      - {name: text, type: text}
      - {name: email, type: email}
      - {name: url, type: url}
      - {name: integer, type: integer}
      - {name: decimal, type: decimal, digits: 15, places: 4}
      - {name: float, type: float}
      - {name: boolean, type: boolean}
      - {name: date, type: date, index: true}
      - {name: time, type: time}
      - {name: datetime, type: datetime}
      - {name: uuid, type: uuid}
      - {name: json, type: json}
      - {name: file, type: file}
      - {name: enum, type: enum, enumeration: Level, default: low}
      - {name: reference, type: reference, to: Page, reverse: faults, on_delete: set_null}
      - {name: many, type: many, to: Page}
      - {name: cause, type: reference, to: Error}
      - {name: twice, type: float, formula: float * 2}
    unique: [{attributes: [reference, date], where: "enum = 'high'"}]
"""

RECORD = {
    "string": "Zoë \\N \U0001f600",
    "text": 'Tab\t, "quotes"\r\nand a line separator \u2028.',
    "email": "zoe@example.com",
    "url": "https://example.com/?a=%20",
    "integer": 2**63 - 1,
    "decimal": "-99999999999.9999",
    "float": 0.1 + 0.2,
    "boolean": False,
    "date": "0001-01-01",
    "time": "23:59:59.000001",
    "datetime": "9999-12-31T23:59:59.999999Z",
    "uuid": "00000000-0000-0000-0000-00000000002a",
    "json": {"b": [1.0, 1e22, 2**70, None], "a": {"": "é"}},
    "enum": "high",
    "reference": 1,
    "many": [1],
}
