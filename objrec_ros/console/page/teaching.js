// From a click to an example: show the cut, take a name, and teach just what was shown.

import { post } from "./api.js";
import { $, attempt, notify, showList, write } from "./dom.js";
import { forThePage, quoted, typedWidth } from "./words.js";

const SURE = 0.7; // the certainty below which the node, too, advises a check
const UNNAMED = "this object"; // a dry run needs some name

export class Teaching {
  onChange = async () => {};
  #form = $("#teaching");
  #fields = this.#form.elements;
  #stage;
  #names = new Set();
  #cut = null; // the one on the stage
  #asked = null; // the one being made; its answer is dropped if this has changed by then
  #mistakenFor = null;
  #isSaving = false;

  constructor(stage) {
    this.#stage = stage;
    this.#form.oninput = () => {
      write($(".error", this.#form), "");
      this.#describe();
    };
    this.#form.onsubmit = (event) => {
      event.preventDefault();
      this.#save(event.submitter === this.#fields.turn);
    };
    this.#fields.cancel.onclick = () => this.#close();
    addEventListener("keydown", (event) => {
      if (event.key === "Escape" && !this.#isSaving && !$("#confirmation").open) this.#close();
    });
  }

  get isOpen() {
    return this.#cut !== null;
  }

  knowOf(objects) {
    this.#names = new Set(objects.map((object) => object.name));
    showList($("#names"), [...this.#names], { key: (name) => name, create: (name) => new Option(name, name) });
  }

  /** Cut at a point, in a box, or with neither in the middle. A second pick corrects the first. */
  pick(where) {
    return this.#ask(where, { name: (where.point && this.#stage.nameAt(where.point)) ?? "" });
  }

  /** Cut out what was wrongly reported, as a thing to ignore. */
  correct({ name, outline }) {
    const stem = [...`not ${name}`].slice(0, 190).join("");
    let unused = stem;
    for (let number = 2; this.#names.has(unused); number++) unused = `${stem} ${number}`;
    return this.#ask({ roi: this.#stage.boxRound(outline) }, { name: unused, mistakenFor: name });
  }

  async #ask(where, suggestion) {
    if (this.#asked || this.#isSaving) return;
    this.#asked = where;
    this.#stage.showWork(where);
    this.#describe();
    try {
      const cut = await post("cut", { ...where, name: UNNAMED, preview: this.#cut?.preview });
      if (this.#asked === where) this.#show(cut, suggestion);
    } catch (error) {
      if (this.#asked === where) this.#refuse(error.message);
    }
    if (this.#asked === where) this.#stopAsking();
  }

  #stopAsking() {
    this.#asked = null;
    this.#stage.showWork(null);
    this.#describe();
  }

  #show(cut, { name, mistakenFor = null }) {
    if (!this.isOpen) {
      this.#form.reset();
      this.#fields.object.value = name;
      this.#fields.ignore.checked = mistakenFor !== null;
      this.#mistakenFor = mistakenFor;
    }
    this.#cut = cut;
    this.#stage.holdStill(cut);
    this.#form.hidden = false;
    write($(".error", this.#form), "");
    this.#form.scrollIntoView({ block: "nearest" });
    // On a phone, the keyboard would cover the cut.
    if (matchMedia("(pointer: fine)").matches) this.#fields.object.select();
    this.onChange();
  }

  #describe() {
    if (!this.isOpen) return;
    const { object, ignore, width, teach, turn } = this.#fields;
    const isSure = this.#cut.certainty >= SURE;
    const isCorrection = this.#mistakenFor !== null && ignore.checked;
    write($("h2", this.#form), isCorrection ? `Not ${quoted(this.#mistakenFor)}` : "Is this the object?");
    write($("#certainty"), isSure ? "Clear outline" : "Check outline");
    $("#certainty").classList.toggle("good", isSure);
    const what = isCorrection ? "is learned so that it is not mistaken again" : "is learned";
    write($("#about-cut"), `The bright part ${what}. If it is off, click again or drag a box.`);
    write(teach, ignore.checked ? "Ignore it" : this.#names.has(object.value.trim()) ? "Add example" : "Teach");
    turn.hidden = width.parentElement.hidden = ignore.checked;
    teach.disabled = turn.disabled = this.#asked !== null || this.#isSaving;
  }

  async #save(byTurning) {
    const { object, ignore, width } = this.#fields;
    this.#isSaving = true;
    const work = async () => {
      const lesson = { name: object.value.trim(), width: ignore.checked ? 0 : typedWidth(width.value) };
      if (byTurning) {
        await post("start_turning", { ...lesson, roi: this.#stage.boxRound(this.#cut.outline) });
      } else {
        const { message } = await post("learn", { ...lesson, preview: this.#cut.preview, ignore: ignore.checked });
        notify(ignore.checked ? `${quoted(lesson.name)} is now known, and never reported.` : forThePage(message));
      }
      this.#close();
    };
    await attempt(this.#form, work, (text) => this.#refuse(text));
    this.#isSaving = false;
  }

  #refuse(text) {
    if (this.isOpen) write($(".error", this.#form), text);
    else notify(text, true);
  }

  #close() {
    this.#cut = null;
    this.#form.hidden = true;
    this.#stage.holdStill(null);
    this.#stopAsking();
    this.onChange();
  }
}
