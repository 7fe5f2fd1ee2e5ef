// A row for each instance in view, with its "Not this".

import { $, fromTemplate, showList, write } from "./dom.js";
import { colourOf, percent, quoted } from "./words.js";

const LINGER = 2500; // ms: wrong detections flicker, and their button must stay under the finger

export class InView {
  onWrong = () => {}; // gets the detection
  #recent = new Map(); // in the order of their first appearance

  show(detections) {
    const now = performance.now();
    for (const detection of detections) {
      const key = `${detection.id} ${detection.name}`;
      this.#recent.set(key, { ...detection, key, seenAt: now });
    }
    this.#recent.forEach(({ seenAt }, key) => now - seenAt > LINGER && this.#recent.delete(key));
    showList($("#in-view"), [...this.#recent.values()], {
      key: (detection) => detection.key,
      create: ({ name, key }) => {
        const row = fromTemplate("sighting");
        row.style.setProperty("--colour", colourOf(name));
        write($("b", row), name);
        $("button", row).title = `Teach this as a thing that is not ${quoted(name)}`;
        $("button", row).onclick = () => this.onWrong(this.#recent.get(key));
        return row;
      },
      update(row, { probability, distance, seenAt }) {
        write($("span", row), percent(probability) + (distance ? ` · ${distance.toFixed(2)} m` : ""));
        row.classList.toggle("lost", seenAt !== now);
      },
    });
  }
}
