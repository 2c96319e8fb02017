enumerations:
  - name: BookingStatus
    values: [reserved, out, paid, cancelled]
  - name: AssetKind
    values: [vehicle, machine, {name: event, label: Event equipment}]
entities:
  - name: Asset
    attributes:
      - {name: name, type: string, required: true, unique: true}
      - {name: kind, type: enum, enumeration: AssetKind}
      - {name: day_rate, type: decimal, required: true, min: 0, unit: EUR}
      - {name: my_bookings, type: integer, formula: count(bookings)}
      - {name: all_bookings, type: integer, formula: count(bookings), permissions: {view: [Sales, Managers]}}
    permissions: {view: [Sales], add: [Managers], change: [Managers]}
  - name: Customer
    attributes:
      - {name: name, type: string, required: true}
      - {name: city, type: string}
      - {name: email, type: email}
      - {name: owner, type: reference, to: auth.User, required: true, default_formula: "user()"}
    permissions:
      add: [Managers, {group: Sales, where: "owner = user()"}]
      change: [Managers, {group: Sales, where: "owner = user()"}]
  - name: Booking
    display: number
    attributes:
      - {name: number, type: string, unique: true, permissions: {change: []},
         default_formula: "concat('B-', year(starts), '-', pad(next_number(year(starts)), 4))"}
      - {name: customer, type: reference, to: Customer, required: true}
      - {name: asset, type: reference, to: Asset, required: true}
      - {name: starts, type: datetime, required: true}
      - {name: ends, type: datetime, required: true}
      - {name: status, type: enum, enumeration: BookingStatus, required: true, default: reserved}
      - {name: total, type: decimal, unit: EUR, default_formula: "ceil(ends - starts) * asset.day_rate"}
      - {name: changed_at, type: datetime, on_save: "now()"}
      - {name: changed_by, type: reference, to: auth.User, on_save: "user()"}
    locked: "status = 'paid'"
    rules:
      - {name: in_order, check: "ends > starts", message: A booking must end after it starts.}
      - name: no_overlap
        check: >-
          status = 'cancelled' or count(asset.bookings where id != this.id and status != 'cancelled'
          and starts < this.ends and ends > this.starts) = 0
        message: The asset is booked for part of that time.
      - {name: only_up, check: "total >= old(total) or in_group('Managers')", message: Only a manager may lower a price.}
    permissions:
      add: [Managers, {group: Sales, where: "customer.owner = user()"}]
      change: [Managers, {group: Sales, where: "customer.owner = user()"}]
      delete: [Managers]
    views:
      list:
        columns: [number, customer, asset, starts, ends, status, total]
        filters: [status, asset]
        search: [number, customer, asset]
        ordering: [-starts]
        totals: [total]
        saved:
          - {label: Overdue, where: "status = 'out' and ends < now()", ordering: [ends]}
          - {label: Coming up, where: "status = 'reserved' and date(starts) <= today() + 7", ordering: [starts]}
          - {label: Unpaid by customer, where: "status in ('reserved', 'out')", group_by: customer}
      board: {by: status}
      calendar: {starts: starts, ends: ends}
reports:
  - {name: out_now, of: Booking, where: "status = 'out'"}
  - {name: overdue, of: Booking, where: "status = 'out' and ends < now()"}
  - {name: value_of_reservations, of: Booking, where: "status = 'reserved'", values: ["sum(total)"]}
  - {name: paid_in_the_last_30_days, of: Booking, where: "status = 'paid' and ends > now() - 30", values: ["sum(total)"]}
  - {name: revenue_by_month, of: Booking, where: "status != 'cancelled'",
     by: ["year(starts)", "month(starts)", asset.kind], values: ["sum(total)"], chart: bar}
  - {name: bookings_by_month, of: Booking, by: ["year(starts)", "month(starts)"], chart: line}
  - {name: revenue_by_asset, of: Booking, where: "status != 'cancelled'", by: [asset], values: ["sum(total)"], chart: bar}
  - {name: bookings_by_status, of: Booking, by: [status], values: ["count()", "sum(total)", "avg(total)"]}
