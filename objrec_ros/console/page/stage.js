// The picture: live with its detections, or held still to show a cut. All places are in the camera's pixels.

import { $, showList, svgElement, write } from "./dom.js";
import { colourOf, percent } from "./words.js";

const DRAG = 10; // screen pixels that a finger may slip and still mean a click
const BOX_MARGIN = 0.08; // of an outline's size, so that a box holds all of the object

export class Stage {
  onPick = () => {}; // gets {point: [x, y]} or {roi: [x, y, width, height]}
  #element = $("#stage");
  #size = [640, 480];
  #live = null;
  #still = null;
  #press = null;

  constructor() {
    this.#element.onpointerdown = (event) => this.#down(event);
    this.#element.onpointermove = (event) => this.#press && this.#showBox(this.#gesture(event).roi);
    this.#element.onpointerup = (event) => this.#up(event);
    this.#element.onpointercancel = () => this.#abandon();
  }

  get isStill() {
    return this.#still !== null;
  }

  showLive(frame) {
    this.#live = frame;
    if (!this.isStill) this.#show(frame);
  }

  /** Show this picture until further notice; with null, go back to the camera. */
  holdStill(picture) {
    this.#still = picture;
    if (picture ?? this.#live) this.#show(picture ?? this.#live);
  }

  /** Mark where a cut is being made; with null, nowhere. */
  showWork(where) {
    const [x, y, width = 0, height = 0] = where?.roi ?? where?.point ?? [0, 0, ...this.#size];
    this.#showBox(where?.roi);
    this.#place($("#spinner"), x + width / 2, y + height / 2);
    $("#spinner").hidden = !where;
  }

  /** The name of the detection under a point, if any. */
  nameAt([x, y]) {
    const covers = (polygon) => polygon.isPointInFill(Object.assign($("#overlay").createSVGPoint(), { x, y }));
    return [...$("#outlines").children].find(covers)?.dataset.name;
  }

  boxRound(outline) {
    const [[left, right], [top, bottom]] = [0, 1].map((axis) => {
      const [low, high] = extent(outline, axis);
      return [low, high].map((end, side) => this.#clamp(end + (side ? 1 : -1) * BOX_MARGIN * (high - low), axis));
    });
    return [left, top, right - left, bottom - top];
  }

  #show({ picture, size, detections = [] }) {
    this.#size = size;
    this.#element.style.setProperty("--shape", size[0] / size[1]);
    $("#overlay").setAttribute("viewBox", `-0.5 -0.5 ${size.join(" ")}`); // (0, 0) is a pixel's centre
    Object.assign($("#picture"), { src: picture, hidden: false });
    const key = (detection) => `${detection.id} ${detection.name}`;
    showList($("#outlines"), detections, {
      key,
      create: () => svgElement("polygon"),
      update(polygon, { name, outline }) {
        polygon.dataset.name = name;
        polygon.setAttribute("points", outline.join(" "));
        polygon.style.setProperty("--colour", colourOf(name));
      },
    });
    showList($("#labels"), detections, {
      key,
      create: () => document.createElement("span"),
      update: (label, detection) => this.#label(label, detection),
    });
  }

  #label(label, { name, probability, outline }) {
    write(label, `${name} ${percent(probability)}`);
    label.style.setProperty("--colour", colourOf(name));
    const [left, right] = extent(outline, 0);
    const [x, y] = [this.#clamp((left + right) / 2, 0), this.#clamp(extent(outline, 1)[0], 1)];
    this.#place(label, x, y);
    // Above the outline, and pushed in at the picture's edges.
    label.style.translate = `${(-100 * x) / this.#size[0]}% ${y < 0.1 * this.#size[1] ? 0 : -105}%`;
  }

  #place(element, x, y) {
    element.style.left = `${(100 * x) / this.#size[0]}%`;
    element.style.top = `${(100 * y) / this.#size[1]}%`;
  }

  #down(event) {
    if (!event.isPrimary) return this.#abandon(); // a second finger means zooming
    if (event.button !== 0) return;
    this.#press = event;
    this.#element.setPointerCapture(event.pointerId);
  }

  #up(event) {
    if (!this.#press) return;
    const where = this.#gesture(event);
    this.#abandon();
    this.onPick(where);
  }

  #abandon() {
    this.#press = null;
    this.#showBox(null);
  }

  #gesture(event) {
    const [from, to] = [this.#pixel(this.#press), this.#pixel(event)];
    if (Math.hypot(event.clientX - this.#press.clientX, event.clientY - this.#press.clientY) < DRAG) {
      return { point: from };
    }
    const sides = [0, 1].map((axis) => Math.abs(to[axis] - from[axis]) + 1);
    return { roi: [Math.min(from[0], to[0]), Math.min(from[1], to[1]), ...sides] };
  }

  #pixel({ clientX, clientY }) {
    const { left, top, width, height } = this.#element.getBoundingClientRect();
    const shares = [(clientX - left) / width, (clientY - top) / height];
    return shares.map((share, axis) => this.#clamp(Math.floor(share * this.#size[axis]), axis));
  }

  #clamp(value, axis) {
    return Math.min(Math.max(value, 0), this.#size[axis] - 1);
  }

  #showBox(roi) {
    $("#box").classList.toggle("off", !roi);
    roi?.forEach((value, index) => $("#box").setAttribute(["x", "y", "width", "height"][index], value));
  }
}

function extent(outline, axis) {
  const values = outline.map((corner) => corner[axis]);
  return [Math.min(...values), Math.max(...values)];
}
