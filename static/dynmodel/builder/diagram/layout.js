// Places boxes so that references point left, linked ones stand near each other, and the whole has about the shape of the canvas.

const GAP_X = 70;
const GAP_Y = 26;
const SWEEPS = 4;

/** Sets `x` and `y` on each box, which has a `width` and a `height`. `links` are `{from, to}`. Returns the size of all. */
export function layOut(boxes, links, aspect) {
  const neighbours = new Map(boxes.map((box) => [box, []]));
  const targets = new Map(boxes.map((box) => [box, []]));
  for (const { from, to } of links.filter(({ from, to }) => from !== to)) {
    neighbours.get(from).push(to);
    neighbours.get(to).push(from);
    targets.get(from).push(to);
  }
  const areaOf = (some) => some.reduce((sum, { width, height }) => sum + (width + GAP_X) * (height + GAP_Y), 0);
  const groups = linkedGroups(boxes, neighbours).map((group) => {
    const tallest = Math.max(Math.sqrt((areaOf(group) * 1.3) / aspect), 560);
    return { group, ...place(columnsOf(group, targets, neighbours, tallest)) };
  });
  groups.sort((a, b) => b.group.length - a.group.length);

  const limit = Math.max(Math.sqrt(areaOf(boxes) * aspect), ...groups.map(({ width }) => width));
  let [left, top, width, height] = [0, 0, 0, 0];
  for (const each of groups) {
    if (left && left + each.width > limit) [left, top] = [0, height + GAP_Y * 1.5];
    for (const box of each.group) [box.x, box.y] = [box.x + left, box.y + top];
    [width, height] = [Math.max(width, left + each.width), Math.max(height, top + each.height)];
    left += each.width + GAP_X * 0.7;
  }
  return { width, height };
}

function linkedGroups(boxes, neighbours) {
  const seen = new Set();
  return boxes.flatMap((first) => {
    if (seen.has(first)) return [];
    const group = new Set([first]);
    for (const box of group) for (const next of neighbours.get(box)) group.add(next);
    for (const box of group) seen.add(box);
    return [[...group]];
  });
}

/** A box stands right of all that it refers to, but for a reference that closes a cycle. Tall columns are split. */
function columnsOf(group, targets, neighbours, tallest) {
  const ranks = new Map();
  const rankOf = (box) => {
    if (!ranks.has(box)) {
      ranks.set(box, -1);
      ranks.set(box, Math.max(-1, ...targets.get(box).map(rankOf)) + 1);
    }
    return ranks.get(box);
  };
  group.forEach(rankOf);
  // One that refers to nothing moves up to the first that refers to it.
  for (const box of group.filter((each) => !targets.get(each).length && neighbours.get(each).length)) {
    ranks.set(box, Math.max(Math.min(...neighbours.get(box).map(rankOf)) - 1, 0));
  }
  const layers = [];
  for (const box of group) (layers[ranks.get(box)] ??= []).push(box);
  const ordered = layers.filter(Boolean);

  const places = new Map();
  const note = (layer) => layer.forEach((box, index) => places.set(box, (index + 0.5) / layer.length));
  ordered.forEach(note);
  for (let sweep = 0; sweep < SWEEPS; sweep += 1) {
    for (const layer of sweep % 2 ? ordered.toReversed() : ordered) {
      const mean = (box) =>
        neighbours.get(box).reduce((sum, each) => sum + places.get(each), 0) / (neighbours.get(box).length || 1);
      const wanted = new Map(layer.map((box) => [box, mean(box)]));
      note(layer.sort((a, b) => wanted.get(a) - wanted.get(b)));
    }
  }
  return ordered.flatMap((layer) => {
    const count = Math.min(Math.ceil(heightOf(layer) / tallest), layer.length);
    return Array.from({ length: count }, (_, part) => layer.filter((_, index) => index % count === part));
  });
}

const heightOf = (column) => column.reduce((sum, { height }) => sum + height + GAP_Y, -GAP_Y);

function place(columns) {
  const height = Math.max(...columns.map(heightOf));
  let left = 0;
  for (const column of columns) {
    const width = Math.max(...column.map((box) => box.width));
    let top = (height - heightOf(column)) / 2;
    for (const box of column) {
      Object.assign(box, { x: left, y: top, width });
      top += box.height + GAP_Y;
    }
    left += width + GAP_X;
  }
  return { width: left - GAP_X, height };
}
