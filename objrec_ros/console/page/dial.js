// Teaching by turning. The dial is the sphere of directions round the object, seen from above and spread
// flat: the top is in the middle, the underside at the rim, and the side first shown points at the viewer.

import { post } from "./api.js";
import { $, attempt, notify, svgElement, write } from "./dom.js";
import { counted, forThePage, quoted } from "./words.js";

const DEGREE = Math.PI / 180;
const REACH = Math.cos(30 * DEGREE); // an example covers the directions within 30° of its own
const RINGS = [
  { elevation: -75, cells: 4, radii: [82, 96] },
  { elevation: -40, cells: 8, radii: [64, 82] },
  { elevation: 0, cells: 12, radii: [38, 64] },
  { elevation: 40, cells: 8, radii: [17, 38] },
];

export class Dial {
  onChange = async () => {};
  #card = $("#turning");
  #cells = [];
  #watched = null; // when the goal on show started

  constructor() {
    this.#addCell("circle", { r: RINGS.at(-1).radii[0] }, 0, 90 * DEGREE);
    for (const { elevation, cells, radii } of RINGS) {
      for (let cell = 0, step = (2 * Math.PI) / cells; cell < cells; cell++) {
        this.#addCell("path", { d: sector(radii, (cell - 0.5) * step, step) }, cell * step, elevation * DEGREE);
      }
    }
    $("button", this.#card).onclick = () => attempt(this.#card, () => post("stop_turning").then(this.onChange));
  }

  get isOpen() {
    return !this.#card.hidden;
  }

  show(turning) {
    this.#card.hidden = !turning.running;
    const hasJustEnded = !turning.running && turning.started === this.#watched;
    if (hasJustEnded) notify(forThePage(turning.message), !turning.success);
    this.#watched = turning.running ? turning.started : null;
    if (!turning.running) return;

    const { name, in_view: inView, object, directions, seconds } = turning;
    write($("h2", this.#card), `Turn ${quoted(name)} slowly`);
    write($(".badge", this.#card), inView ? "In view" : object ? "Lost: turn it back" : "Starting");
    $(".badge", this.#card).classList.toggle("good", inView === true);
    write($("#coverage"), `${Math.round(100 * (object?.coverage ?? 0))}% covered`);
    const examples = counted(object?.examples.length ?? 0, "example");
    write($("#about-turning"), `${examples}, ${Math.ceil(seconds)} s left. Tilt it too, for the inner and outer rings.`);
    for (const { element, middle } of this.#cells) {
      const covers = (direction) => direction.reduce((sum, value, axis) => sum + value * middle[axis], 0) > REACH;
      element.classList.toggle("seen", directions.some(covers));
    }
  }

  /** The object's frame has x to the right, y up, and z towards the camera of its first example. */
  #addCell(tag, attributes, azimuth, elevation) {
    const element = $("#dial").appendChild(svgElement(tag));
    Object.entries(attributes).forEach((attribute) => element.setAttribute(...attribute));
    const level = Math.cos(elevation);
    this.#cells.push({ element, middle: [level * Math.sin(azimuth), Math.sin(elevation), level * Math.cos(azimuth)] });
  }
}

/** An SVG path round part of a ring. Angles run from the bottom towards the right. */
function sector([inner, outer], from, span) {
  const at = (radius, angle) => `${radius * Math.sin(angle)} ${radius * Math.cos(angle)}`;
  const to = from + span;
  return `M${at(outer, from)} A${outer} ${outer} 0 0 0 ${at(outer, to)} L${at(inner, to)} A${inner} ${inner} 0 0 1 ${at(inner, from)}Z`;
}
