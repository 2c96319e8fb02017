import { byId, element, fill } from "../dom.js";
import { markedOwners } from "../marks.js";
import { adoptLanguages, labelOf } from "../visual/naming.js";
import { asFile, drawDiagram } from "./drawing.js";

const [MIN_SCALE, READABLE_SCALE, MAX_SCALE, ZOOM, PAN_PIXELS] = [0.03, 0.58, 3, 1.3, 60];

/** The working copy as a picture, which can be moved, zoomed, narrowed to one entity and downloaded. */
export class Diagram {
  #copy;
  #tabs;
  #yaml;
  #canvas = byId("canvas");
  #picture = null;
  #drawn = null;
  /** The point in the middle, and the scale. Null while the picture is to fit. */
  #view = null;

  constructor(copy, tabs, yaml) {
    [this.#copy, this.#tabs, this.#yaml] = [copy, tabs, yaml];
    copy.addEventListener("settled", () => this.#draw());
    tabs.addEventListener("show", () => this.#draw());
    new ResizeObserver(() => this.#look(this.#view)).observe(this.#canvas);
    byId("diagram-focus").onchange = ({ target }) => this.#focusOn(target.value);
    byId("zoom-in").onclick = () => this.#zoom(ZOOM);
    byId("zoom-out").onclick = () => this.#zoom(1 / ZOOM);
    byId("zoom-fit").onclick = () => this.#look(null);
    byId("diagram-download").onclick = () => {
      const href = URL.createObjectURL(asFile(this.#picture));
      element("a", { href, download: "model.svg" }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    };
    this.#listenToPointer();
    this.#canvas.onkeydown = (event) => {
      const move = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
      const factor = { "+": ZOOM, "=": ZOOM, "-": 1 / ZOOM }[event.key];
      if (!this.#picture || event.ctrlKey || event.metaKey || !(move || factor)) return;
      event.preventDefault();
      if (move) this.#pan(move[0] * PAN_PIXELS, move[1] * PAN_PIXELS);
      else this.#zoom(factor);
    };
  }

  #listenToPointer() {
    const canvas = this.#canvas;
    let drag = null;
    canvas.onpointerdown = ({ clientX: x, clientY: y, target, button, pointerId }) => {
      if (!this.#picture || button) return;
      drag = { x, y, distance: 0, uid: target.closest("[data-uid]")?.dataset.uid };
      canvas.setPointerCapture(pointerId);
    };
    canvas.onpointermove = ({ clientX: x, clientY: y }) => {
      if (!drag) return;
      this.#pan(x - drag.x, y - drag.y);
      drag = { ...drag, x, y, distance: drag.distance + Math.hypot(x - drag.x, y - drag.y) };
    };
    canvas.onpointerup = () => {
      if (drag?.uid && drag.distance < 4) this.#focusOn(drag.uid === byId("diagram-focus").value ? "" : drag.uid);
      drag = null;
    };
    canvas.onpointercancel = () => (drag = null);
    canvas.addEventListener(
      "wheel",
      (event) => {
        if (!this.#picture) return;
        event.preventDefault();
        const { left, top, width, height } = canvas.getBoundingClientRect();
        const factor = ZOOM ** (-Math.max(Math.min(event.deltaY, 100), -100) / 100);
        this.#zoom(factor, event.clientX - left - width / 2, event.clientY - top - height / 2);
      },
      { passive: false },
    );
  }

  #focusOn(uid) {
    byId("diagram-focus").value = uid;
    this.#drawn = this.#view = null;
    this.#draw();
  }

  #draw() {
    const { outline } = this.#copy;
    if (!outline || this.#tabs.current !== "diagram" || outline === this.#drawn) return;
    this.#drawn = outline;
    adoptLanguages(outline);
    const entities = outline.document ? markedOwners(outline, "entities", "attributes") : [];
    const select = byId("diagram-focus");
    const focus = entities.find(({ uid }) => uid === select.value)?.uid ?? "";
    const options = entities
      .map((each) => new Option(labelOf(each), each.uid))
      .sort((a, b) => a.text.localeCompare(b.text));
    fill(select, new Option(gettext("All entities"), ""), options);
    select.value = focus;
    this.#picture = entities.length
      ? drawDiagram(outline, focus, this.#canvas.clientWidth / this.#canvas.clientHeight || 1.5)
      : null;
    for (const control of byId("diagram").firstElementChild.children) control.disabled = !this.#picture;
    const nothing = () =>
      element("div", { className: "empty" }, element("p", {}, gettext("Entities and their links will be drawn here.")));
    fill(
      this.#canvas,
      this.#picture?.svg ?? (outline.document ? nothing() : this.#yaml.explainUnreadable(outline.findings)),
    );
    this.#look(this.#view);
  }

  get #current() {
    const { width, height } = this.#picture;
    const scale = Math.min(this.#canvas.clientWidth / width, this.#canvas.clientHeight / height, 1.15);
    return this.#view ?? { x: width / 2, y: height / 2, scale };
  }

  #pan(right, down) {
    const { x, y, scale } = this.#current;
    this.#look({ x: x - right / scale, y: y - down / scale, scale });
  }

  /** The point that far from the middle stays where it is. */
  #zoom(factor, right = 0, down = 0) {
    const { x, y, scale: old } = this.#current;
    const scale = Math.min(Math.max(old * factor, MIN_SCALE), MAX_SCALE);
    this.#look({ x: x + right / old - right / scale, y: y + down / old - down / scale, scale });
  }

  #look(view) {
    this.#view = view;
    if (!this.#picture || !this.#canvas.clientWidth) return;
    const { x, y, scale } = this.#current;
    const [width, height] = [this.#canvas.clientWidth / scale, this.#canvas.clientHeight / scale];
    this.#picture.svg.classList.toggle("far", scale < READABLE_SCALE);
    this.#picture.svg.setAttribute("viewBox", `${x - width / 2} ${y - height / 2} ${width} ${height}`);
  }
}
