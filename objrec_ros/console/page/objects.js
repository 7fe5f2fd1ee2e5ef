// The taught objects with their examples: rename, set a width, delete.

import { exampleUrl, post } from "./api.js";
import { $, attempt, confirmDeletion, fromTemplate, notify, showList, write } from "./dom.js";
import { centimetres, counted, quoted, typedWidth } from "./words.js";

export class Objects {
  onChange = async () => {};

  show(objects) {
    const byName = (a, b) => a.ignored - b.ignored || a.name.localeCompare(b.name, undefined, { numeric: true });
    write($("#library h2"), objects.length ? counted(objects.length, "object") : "Objects");
    $("#untaught").hidden = objects.length > 0;
    $("#delete-all").hidden = objects.length < 2;
    $("#delete-all").onclick = (event) => this.#deleteObjects(event.target, objects);
    showList($("#objects"), [...objects].sort(byName), {
      key: (object) => object.name,
      create: (object) => this.#card(object.name),
      update: (card, object) => this.#update(card, object),
    });
  }

  #card(name) {
    const card = fromTemplate("object");
    write($("b", card), name);
    $(".rename input", card).value = name;
    this.#onEdit($(".rename", card), name, (text) => ({ new_name: text.trim() }), "Renamed.");
    this.#onEdit($(".resize", card), name, (text) => ({ width: typedWidth(text) }), "The width is set.");
    return card;
  }

  #update(card, object) {
    card.classList.toggle("ignored", object.ignored);
    write($("small", card), summary(object));
    showExample($("summary img", card), object.name, object.examples[0]);
    $(".resize", card).hidden = object.ignored;
    $(".delete", card).onclick = (event) => this.#deleteObjects(event.target, [object]);
    card.ontoggle = () => this.#update(card, object);
    showList($(".examples", card), card.open ? object.examples : [], {
      key: (id) => id,
      create: () => fromTemplate("example"),
      update: (tile, id) => {
        showExample($("img", tile), object.name, id);
        $("img", tile).alt = `Example ${id}`;
        $("button", tile).setAttribute("aria-label", `Delete example ${id}`);
        $("button", tile).onclick = (event) => this.#deleteExample(event.target, object, id);
      },
    });
  }

  #onEdit(form, name, change, done) {
    form.onsubmit = (event) => {
      event.preventDefault();
      attempt(form, async () => {
        await post("edit", { name, ...change($("input", form).value) });
        notify(done);
        await this.onChange();
      });
    };
  }

  async #deleteExample(button, object, example) {
    const { name, examples } = object;
    const consequence =
      examples.length > 1 ? "The others stay." : "It is the only one, so the object goes with it.";
    if (await confirmDeletion(`Delete this example of ${quoted(name)}?`, consequence)) {
      await this.#forget(button, [{ name, example }]);
    }
  }

  /** Only those that the question counted are deleted, whatever is taught meanwhile. */
  async #deleteObjects(button, objects) {
    const what = objects.length > 1 ? `all ${objects.length} objects` : quoted(objects[0].name);
    const examples = counted(objects.flatMap((object) => object.examples).length, "example");
    if (await confirmDeletion(`Delete ${what}?`, `${examples} will be lost.`)) {
      await this.#forget(button, objects.map(({ name }) => ({ name })));
    }
  }

  async #forget(button, requests) {
    await attempt(button, async () => {
      for (const request of requests) await post("forget", request);
    });
    await this.onChange();
  }
}

function summary({ examples, size, coverage, ignored }) {
  const parts = [counted(examples.length, "example")];
  if (ignored) return [...parts, "never reported"].join(" · ");
  parts.push(size[0] ? `${centimetres(size[0])} × ${centimetres(size[1])} cm` : "no size yet");
  if (examples.length > 1 && coverage) parts.push(`${Math.round(100 * coverage)}% covered`);
  return parts.join(" · ");
}

/** A picture that failed, since the node was away, is asked for again. */
function showExample(image, name, id) {
  const url = exampleUrl(name, id);
  image.onerror = () => image.removeAttribute("src");
  if (image.getAttribute("src") !== url) image.src = url;
}
