import { format, shape } from "../dom.js";
import { isKept, MARK_SIGNS, markedOwners } from "../marks.js";
import { labelOf } from "../visual/naming.js";
import { layOut } from "./layout.js";

const [HEAD, ROW, PADDING, MARGIN, MAX_ROWS, MAX_LETTERS] = [30, 20, 10, 44, 12, 30];
const FONT = "Helvetica, Arial, sans-serif";
const ruler = document.createElement("canvas").getContext("2d");

/** Scoped, so that it also works inside the page. A download has the admin's colours written out. */
const STYLE = `
  .er text { fill: var(--body-fg); font: 12px ${FONT}; dominant-baseline: central; }
  .er .title { font-size: 14px; font-weight: bold; }
  .er .type { fill: var(--body-quiet-color); text-anchor: end; }
  .er .frame { fill: var(--body-bg); stroke: #8c8c8c; }
  .er .head { fill: #3d8fb8; fill-opacity: 0.2; }
  .er .link { fill: none; stroke: #8c8c8c; stroke-width: 1.3; }
  .er .halo { fill: var(--body-bg); }
  .er .row { fill: none; }
  .er .large, .er.far .entity > :is(g, .title) { display: none; }
  .er.far .large { display: inline; font-weight: bold; text-anchor: middle; }
  .er.far .head { height: var(--height); }
  .er .host > .frame, .er .removed > .frame, .er .link.removed { stroke-dasharray: 5 3; }
  .er .removed > text { text-decoration: line-through; }
  ${Object.entries({ added: "#2e9e5b", changed: "#d4900a", removed: "#d9534f" })
    .map(
      ([mark, colour]) => `
    .er .${mark} > .frame, .er .link.${mark} { stroke: ${colour}; stroke-width: 2; }
    .er .${mark} > .head, .er .${mark} > .row { fill: ${colour}; fill-opacity: 0.2; }`,
    )
    .join("")}`;

/** Short enough for a box, and free of what XML cannot hold. */
function fitted(text) {
  const letters = [...text.replace(/[\p{Cc}\p{Cs}\ufffe\uffff]/gu, " ")];
  return letters.length > MAX_LETTERS ? `${letters.slice(0, MAX_LETTERS - 1).join("")}…` : letters.join("");
}

function widthOf(text, font = "12px") {
  ruler.font = `${font} ${FONT}`;
  return Math.ceil(ruler.measureText(text).width);
}

const signed = (each, mark = each.mark) => `${mark ? `${MARK_SIGNS[mark]} ` : ""}${fitted(labelOf(each))}`;

function boxOf(entity, isFocused) {
  // In an entity that is new or gone as a whole, the rows need no marks of their own.
  const all = entity.attributes.map((each) => ({ ...each, ownMark: entity.mark === "changed" ? each.mark : null }));
  const telling = new Set(all.filter(({ to, ownMark }) => to || ownMark));
  for (const each of all) if (isFocused || telling.size < MAX_ROWS || all.length === MAX_ROWS + 1) telling.add(each);
  const rows = all
    .filter((each) => telling.has(each))
    .map((each) => ({
      attribute: each,
      mark: each.ownMark,
      name: signed(each, each.ownMark) + (each.required ? " *" : ""),
      type: fitted(
        each.to
          ? `${each.type === "many" ? "⇉" : "→"} ${each.to}`
          : `${each.formula ? "= " : ""}${each.enumeration ?? each.type}`,
      ),
    }));
  const count = all.length - rows.length;
  if (count) rows.push({ name: format(gettext("and %(count)s more"), { count }), type: "" });
  const title = signed(entity);
  const widths = [
    120,
    widthOf(title, "bold 14px"),
    ...rows.map(({ name, type }) => widthOf(name) + widthOf(type) + 18),
  ];
  return {
    entity,
    title,
    rows,
    width: Math.max(...widths) + 2 * PADDING,
    height: HEAD + rows.length * ROW + (rows.length ? 6 : 0),
  };
}

/** Returns the SVG and its size. With `focus`, an entity's uid, it shows only that one and those linked to it. */
export function drawDiagram(outline, focus, aspect) {
  const entities = markedOwners(outline, "entities", "attributes");
  const boxes = new Map(entities.map((each) => [each.uid, boxOf(each, each.uid === focus)]));
  const uidsOf = (document) => new Map((document.entities ?? []).map(({ name, uid }) => [name, uid]));
  const [now, before] = [uidsOf(outline.document), uidsOf(outline.baseline)];
  const target = (name, each) => {
    if (name.includes(".") && !boxes.has(name))
      boxes.set(name, boxOf({ name, label: name, attributes: [], isHost: true }));
    return boxes.get((isKept(each) ? now : before).get(name) ?? before.get(name) ?? name);
  };
  let links = [...boxes.values()]
    .flatMap((from) => [
      ...from.rows.flatMap(({ attribute }, row) =>
        attribute?.to
          ? [
              {
                from,
                to: target(attribute.to, attribute),
                row,
                mark: attribute.mark,
                isMany: attribute.type === "many",
              },
            ]
          : [],
      ),
      ...(from.entity.extends ? [{ from, to: target(from.entity.extends, from.entity), row: null }] : []),
    ])
    .filter(({ to }) => to);
  let shown = [...boxes.values()];
  if (boxes.has(focus)) {
    links = links.filter(({ from, to }) => from === boxes.get(focus) || to === boxes.get(focus));
    shown = [...new Set([boxes.get(focus), ...links.flatMap(({ from, to }) => [from, to])])];
  }
  const size = layOut(shown, links, aspect);
  const paths = links.map(drawLink);
  const [width, height] = [size.width + 2 * MARGIN, size.height + 2 * MARGIN];
  const svg = shape(
    "svg",
    {
      class: "er",
      role: "img",
      "aria-label": `${gettext("Entities and their links")}: ${shown.map(({ title }) => title).join(", ")}`,
    },
    shape("style", {}, STYLE),
    shape(
      "g",
      { transform: `translate(${MARGIN} ${MARGIN})` },
      paths.map(([line]) => line),
      shown.map(drawBox),
      paths.map(([, ends]) => ends),
    ),
  );
  return { svg, width, height };
}

function drawBox({ entity, title, rows, x, y, width, height }) {
  // From afar, where the rows could not be read, the name fills the box.
  const large = Math.min(Math.floor((14 * (width - 8)) / widthOf(title, "bold 14px")), 30);
  const drawRow = ({ name, type, mark }, index) =>
    shape(
      "g",
      { class: mark ?? "", transform: `translate(0 ${HEAD + 3 + index * ROW})` },
      shape("rect", { class: "row", x: 1, width: width - 2, height: ROW }),
      shape("text", { x: PADDING, y: ROW / 2 }, name),
      shape("text", { class: "type", x: width - PADDING, y: ROW / 2 }, type),
    );
  return shape(
    "g",
    {
      class: `entity ${entity.isHost ? "host" : (entity.mark ?? "")}`,
      transform: `translate(${x} ${y})`,
      "data-uid": fitted(entity.uid ?? ""),
    },
    // A line that only passes behind the box stops short of it.
    shape("rect", { class: "halo", x: -9, y: -7, width: width + 18, height: height + 14 }),
    shape("rect", { class: "frame", width, height, rx: 4 }),
    shape("rect", { class: "head", width, height: HEAD, rx: 4, style: `--height: ${height}px` }),
    shape("text", { class: "title", x: PADDING, y: HEAD / 2 }, title),
    shape("text", { class: "large", x: width / 2, y: height / 2, style: `font-size: ${large}px` }, title),
    rows.map(drawRow),
  );
}

/** From the attribute's row to the other entity's heading. A fork marks each end that stands for many records. */
function drawLink({ from, to, row, mark, isMany }) {
  const way = to.x < from.x ? -1 : 1;
  const arrival = to.x === from.x ? way : -way;
  const side = (box, direction) => box.x + (direction > 0 ? box.width : 0);
  const [x1, y1] = [side(from, way), from.y + (row === null ? HEAD / 2 : HEAD + 3 + (row + 0.5) * ROW)];
  const [x2, y2] = [side(to, arrival), to.y + HEAD / 2];
  const reach = Math.min(Math.max(Math.abs(x2 - x1) / 2, 30), 120);
  const fork = (x, y, direction) => `M${x},${y - 5} L${x + direction * 10},${y} L${x},${y + 5}`;
  const bar = (x, y, direction) => `M${x + direction * 7},${y - 5} v10`;
  const [start, end] = [x1 + way * 10, x2 + arrival * 10];
  const line = `M${x1},${y1} H${start} C${start + way * reach},${y1} ${end + arrival * reach},${y2} ${end},${y2} H${x2}`;
  const ends = [(row === null ? bar : fork)(x1, y1, way), (isMany ? fork : bar)(x2, y2, arrival)];
  const stubs = `M${x1},${y1} H${start} M${end},${y2} H${x2}`;
  return [line, [stubs, ...ends].join(" ")].map((d) => shape("path", { class: `link ${mark ?? ""}`, d }));
}

/** A file that stands alone, in the colours that the page has now. */
export function asFile({ svg, width, height }) {
  const colours = getComputedStyle(document.documentElement);
  const whole = svg.cloneNode(true);
  for (const [key, value] of Object.entries({ width, height, viewBox: `0 0 ${width} ${height}` }))
    whole.setAttribute(key, value);
  whole.classList.remove("far");
  whole.firstChild.textContent = STYLE.replace(/var\((--body.*?)\)/g, (_, name) => colours.getPropertyValue(name));
  whole.firstChild.after(shape("rect", { width, height, fill: colours.getPropertyValue("--body-bg") }));
  return new Blob([new XMLSerializer().serializeToString(whole)], { type: "image/svg+xml" });
}
