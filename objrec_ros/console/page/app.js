// Puts the page together, and keeps asking the server. Since it only ever asks, it reconnects by itself.

import { get, NeedsToken, repeat, Unreachable } from "./api.js";
import { Dial } from "./dial.js";
import { $, fromTemplate, showList, write } from "./dom.js";
import { InView } from "./in_view.js";
import { Objects } from "./objects.js";
import { Stage } from "./stage.js";
import { Teaching } from "./teaching.js";

const REST = 1000; // ms between two questions about the state, and after a failure
const TURNING_REST = 250; // ms: the same while the dial fills in
const STALE = 3000; // ms without a picture after which the last one is veiled
const OFFLINE = { heading: "No connection", detail: "The console does not answer. This page keeps trying." };
const NO_PICTURE = { heading: "Waiting for the camera", detail: "" };

const stage = new Stage();
const inView = new InView();
const teaching = new Teaching(stage);
const dial = new Dial();
const objects = new Objects();

let state = null; // the server's last answer; null while it gives none
let questions = 0;
let answered = 0;
let picture = { number: 0, at: -Infinity, refusal: "" };

stage.onPick = (where) => dial.isOpen || teaching.pick(where);
$("#middle").onclick = () => teaching.pick({});
inView.onWrong = (detection) => teaching.correct(detection);
teaching.onChange = dial.onChange = objects.onChange = askForState;
repeat(askForState);
repeat(askForPicture);

async function askForState() {
  const question = ++questions;
  if (state) showStatus();
  const answer = await get("state").catch((error) => {
    if (error instanceof NeedsToken) location.reload();
    return null;
  });
  if (question > answered) { // an answer that a later one has overtaken is out of date
    [answered, state] = [question, answer];
    if (state?.alive) {
      objects.show(state.objects);
      teaching.knowOf(state.objects);
    }
    if (state) dial.show(state.turning);
    showStatus();
  }
  return dial.isOpen ? TURNING_REST : REST;
}

async function askForPicture() {
  try {
    const frame = await get(`live?after=${picture.number}`);
    if (frame) {
      picture = { number: frame.number, at: performance.now(), refusal: "" };
      stage.showLive(frame);
      inView.show(frame.detections);
      if (state) showStatus();
    }
    return 0;
  } catch (error) {
    picture.refusal = error instanceof Unreachable ? "" : error.message;
    return REST;
  }
}

/** What leaves nothing to see is written over the picture, and lesser problems beside it. */
function showStatus() {
  const problems = state?.problems ?? [OFFLINE];
  const hasPicture = performance.now() - picture.at < STALE;
  const isBlind = !state?.alive || !(hasPicture || stage.isStill);
  const obstacle = !isBlind ? null : !state?.alive ? problems[0] : whyNoPicture(problems);

  write($("#status"), obstacle?.heading ?? (stage.isStill ? "Picture held" : "Live"));
  $("#status").classList.toggle("good", !isBlind);
  $("#veil").hidden = !isBlind;
  write($("#veil h2"), obstacle?.heading ?? "");
  write($("#veil p"), obstacle?.detail ?? "");
  document.body.classList.toggle("blind", isBlind);
  document.body.classList.toggle("teaching", teaching.isOpen || dial.isOpen);
  if (state) write($("#node"), state.node);
  showList($("#problems"), problems.filter((problem) => problem !== obstacle), {
    key: (problem) => problem.heading,
    create: () => fromTemplate("problem"),
    update(element, { heading, detail }) {
      write($("summary", element), heading);
      write($("p", element), detail);
    },
  });
}

function whyNoPicture(problems) {
  const ofTheCamera = problems.find((problem) => ["camera", "images"].includes(problem.part));
  return ofTheCamera ?? { ...NO_PICTURE, detail: picture.refusal };
}
