// Uses the types that openapi-typescript made. It prints the user's name if all is well.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import createClient from "openapi-fetch";
import type { paths } from "./dynmodel.js";

const client = createClient<paths>({
  baseUrl: process.env.DYNMODEL_URL,
  headers: { Authorization: `Bearer ${process.env.DYNMODEL_TOKEN}` },
});
const ORDERS = "/api/v1/data/Order/";
const ORDER = "/api/v1/data/Order/{id}/";
type Query = paths[typeof ORDERS]["get"]["parameters"]["query"];

async function answer<T>(call: Promise<{ data?: T; error?: unknown }>): Promise<T> {
  const { data, error } = await call;
  assert(data !== undefined, JSON.stringify(error));
  return data;
}

async function numbers(query: Query = {}) {
  return (await answer(client.GET(ORDERS, { params: { query } }))).results.map((each) => each.number);
}

function asForm(values: object, key: string, content: BlobPart, fileName: string) {
  const form = new FormData();
  for (const [name, value] of Object.entries(values)) form.append(name, String(value));
  form.set(key, new Blob([content]), fileName);
  return form;
}

async function writeRecords() {
  const body = { number: "1", customer: { code: "B" }, total: "10.50" };
  await answer(client.POST(ORDERS, { body, params: { query: { dry_run: true } } }));
  assert.deepEqual(await numbers(), []);
  const once = { body, params: { header: { "Idempotency-Key": randomUUID() } } };
  const first = await answer(client.POST(ORDERS, once));
  assert.equal((await answer(client.POST(ORDERS, once))).id, first.id);
  const typed: [number, "open" | "paid"] = [first.customer, first.status];
  assert.deepEqual(typed, [2, "open"]);
  const more = ["2", "3"].map((number) => ({ number, customer: 1, total: number }));
  const [second] = await answer(client.POST(`${ORDERS}create/`, { body: more }));

  const path = { id: first.id };
  const tag = (await client.GET(ORDER, { params: { path } })).response.headers.get("ETag") ?? "";
  const params = { path, header: { "If-Match": tag } };
  assert.equal((await answer(client.PATCH(ORDER, { params, body: { is_urgent: true } }))).is_urgent, true);
  assert.equal((await client.PUT(ORDER, { params, body })).error?.code, "PRECONDITION_FAILED");
  // @ts-expect-error: the enumeration has no such value.
  assert.equal((await client.PATCH(ORDER, { params: { path }, body: { status: "lost" } })).response.status, 400);
  assert.equal((await answer(client.PATCH(ORDERS, { body: [{ id: second.id, total: "20" }] })))[0].total, "20.00");

  const upserted = await client.PUT(ORDERS, {
    params: { query: { key: "number" } },
    body: [{ number: "4", total: "4", customer: 3 }],
  });
  assert.equal(upserted.data?.[0].total, "4.00");
  const change_set = upserted.response.headers.get("Change-Set") ?? "";
  await answer(client.POST("/api/v1/change-sets/{change_set}/undo/", { params: { path: { change_set } }, body: {} }));
  assert.equal((await answer(client.GET(`${ORDER}history/`, { params: { path } }))).results[0].action, "update");
}

async function readRecords() {
  assert.deepEqual(await numbers({ ordering: ["customer", "-number"] }), ["3", "2", "1"]);
  assert.deepEqual(await numbers({ customer__in: [2, 3], total__range: ["5", "11"] }), ["1"]);
  assert.deepEqual(await numbers({ status__in: ["open", "paid"], due__isnull: true }), ["1", "2", "3"]);
  const withCommas = await answer(
    client.GET(ORDERS, {
      params: { query: { number__in: ["1", "3"] } },
      querySerializer: { array: { style: "form", explode: false } },
    }),
  );
  assert.equal(withCommas.count, 2);

  assert.deepEqual(await numbers({ where: "customer.code = 'B' or total > 15" }), ["1", "2"]);
  const shaped = { query: { fields: ["total", "customer.code"], expand: ["customer"] } };
  const [{ customer, total }] = (await answer(client.GET(ORDERS, { params: shaped }))).results;
  assert(typeof customer === "object");
  assert.deepEqual([total, customer.code], ["10.50", "B"]);
  const grouped = { query: { by: ["concat(customer.code, '!')"], value: ["sum(total)", "count()"], ordering: "-0" } };
  const [group] = (await answer(client.GET(`${ORDERS}summary/`, { params: grouped }))).results;
  assert.deepEqual(group, { by: ["A!"], values: ["23.00", 2] });

  const params = { query: { number__in: ["1", "3"] } };
  const text = await answer(client.GET(`${ORDERS}export/`, { params, parseAs: "text" }));
  assert.equal(text.trim().split("\n").length, 3);
  const workbook = await answer(
    client.GET(`${ORDERS}export/`, { params: { query: { format: "xlsx" } }, parseAs: "blob" }),
  );
  assert.equal(await workbook.slice(0, 2).text(), "PK");
}

async function sendFiles() {
  const bytes = Uint8Array.from({ length: 256 }, (_, at) => at);
  const order = await answer(
    client.POST(ORDERS, {
      body: { number: "5", customer: 1, total: "5" },
      bodySerializer: (body) => asForm(body, "scan", bytes, "ä.bin"),
    }),
  );
  const path = { id: order.id, attribute: "scan", name: "ä.bin" } as const;
  const file = await answer(client.GET(`${ORDER}{attribute}/{name}`, { params: { path }, parseAs: "arrayBuffer" }));
  assert.deepEqual(new Uint8Array(file), bytes);

  await answer(
    client.POST(`${ORDERS}import/`, {
      body: { file: "", key: "number" },
      bodySerializer: (body) => asForm(body, "file", "number,total\n5,55\n", "orders.csv"),
    }),
  );
  assert.deepEqual(await numbers({ total: "55" }), ["5"]);
  const pressed = client.POST(`${ORDER}automations/{name}/`, { params: { path: { id: order.id, name: "hurry" } } });
  assert.equal((await answer(pressed)).is_urgent, true);
  assert.equal((await client.POST(`${ORDERS}delete/`, { body: { ids: [order.id] } })).response.status, 204);
}

await writeRecords();
await readRecords();
await sendFiles();
console.log((await answer(client.GET("/api/v1/me/"))).username);
