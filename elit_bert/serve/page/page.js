// The form, the calls to the server, and the downloads.

import { EXAMPLES } from "./glossary.js";
import { activate, element, sentenceCard, stopPointing } from "./sentence.js";

const $ = (id) => document.getElementById(id);
const AT_A_TIME = 10; // sentences that are added to the page
const CONLLU_ROW = /^1(\t[^\t\n]*){9}$/m;
const NO_SERVER = "The server does not answer. Start `elit-bert serve` again, and press Parse.";
const HINT = $("hint").textContent;

let models = [];
let hasUserChosen = false; // Until then, the text's language may choose the model.
// The present result. Each of its `lines` has one sentence as JSON, as CoNLL-U and as CSV.
let result = null;

function say(id, message) {
  $(id).textContent = message;
  $(id).hidden = !message;
}

/** Wrap a handler, so that the page shows what went wrong. The text stays in its box. */
const reporting = (handler) => async (...given) => {
  try {
    await handler(...given);
  } catch (error) {
    // `fetch` reports a lost connection as a TypeError.
    if (error.name !== "AbortError") say("error", error instanceof TypeError ? NO_SERVER : error.message);
  }
};

const asSentence = (text) => `${text[0].toUpperCase()}${text.slice(1).trim()}.`;

async function call(path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  // JSON cannot carry half of an emoji, which is what remains where a text was cut short.
  const whole = (_, value) => value?.toWellFormed?.() ?? value;
  const request = body && { method: "POST", headers, body: JSON.stringify(body, whole), signal };
  const reply = await fetch(path, request);
  if (!reply.ok) throw new Error(asSentence((await reply.text()) || reply.statusText));
  return reply;
}

async function* jsonLines(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part; !(part = await reader.read()).done; ) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop();
    yield lines.map((line) => JSON.parse(line));
  }
}

const chosenModel = () => models[$("model").selectedIndex];
const readsText = () => chosenModel().components.includes("tokenizer");

/** Return the input for the server, and a function that tells how much of it a result covers. */
function inputOf(text) {
  if (CONLLU_ROW.test(text)) {
    const total = text.match(/^1\t/gm).length;
    return [{ conllu: text }, (lines) => lines.length / total];
  }
  if (readsText()) return [{ text }, (lines) => lines.at(-1).sentence.end / text.length];
  const sentences = text.split("\n").map((line) => line.match(/\S+/g)).filter(Boolean);
  return [{ sentences }, (lines) => lines.length / sentences.length];
}

const parse = reporting(async () => {
  const text = $("text").value;
  if (!text.trim()) throw new Error("Type or paste a text first, or choose an example.");
  result?.stopper.abort();
  const mine = (result = { lines: [], words: 0, shown: 0, stopper: new AbortController() });
  stopPointing();
  say("error", "");
  say("warning", "");
  $("sentences").replaceChildren();
  $("progress").removeAttribute("value");
  showSummary("working");
  let state = "stopped";
  try {
    const [input, share] = inputOf(text);
    const asked = { ...input, model: chosenModel().name };
    const route = hasUserChosen ? "page/predict" : "page/predict?may-switch";
    for await (const lines of jsonLines(await call(route, asked, mine.stopper.signal))) {
      for (const line of lines) {
        if (line.model && !hasUserChosen) {
          $("model").selectedIndex = models.findIndex((model) => model.name === line.model);
        }
        if (line.error) throw new Error(`${asSentence(line.error)} Change that part, and press Parse.`);
        if (line.warning) say("warning", `${asSentence(line.warning)} Choose another model.`);
        if (line.sentence) mine.lines.push(line);
        mine.words += line.sentence?.words.length ?? 0;
      }
      if (!mine.lines.length) continue;
      $("progress").value = share(mine.lines);
      if (mine.shown < AT_A_TIME) await showMore(AT_A_TIME - mine.shown);
      if (result === mine) showSummary("working");
    }
    state = "finished";
  } finally {
    if (result === mine) showSummary(state);
  }
});

function showSummary(state) {
  const { lines, words } = result;
  const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
  const counts = `${counted(lines.length, "sentence")}, ${counted(words, "word")}`;
  const texts = { working: `Parsing: ${counts}`, stopped: `Stopped after ${counts}`, finished: counts };
  $("count").textContent = texts[state];
  $("summary").hidden = state === "stopped" && !lines.length;
  $("working").hidden = state !== "working";
  $("downloads").hidden = state === "working";
  $("more").hidden = result.shown >= lines.length;
}

async function draw(lines, options) {
  const conllu = lines.map((line) => line.conllu).join("");
  return (await call("page/draw", { conllu, ...options })).json();
}

/** Add the next sentences to the page, and return the first of their cards. */
async function showMore(count) {
  const mine = result;
  const first = mine.shown;
  const lines = mine.lines.slice(first, first + count);
  const trees = await draw(lines, { to: "svg", caption: false });
  if (result !== mine || mine.shown !== first) return null; // Another call came between.
  mine.shown += lines.length;
  lines.forEach((line, index) => {
    const card = sentenceCard(line.sentence, trees[index], first + index === 0);
    $("sentences").append(card);
    activate(card, line.sentence);
    for (const button of card.querySelectorAll("[data-draw]")) {
      const to = button.dataset.draw;
      button.onclick = reporting(async () => save(await draw([line], { to }), `tree-${first + index + 1}.${to}`));
    }
  });
  $("more").hidden = mine.shown >= mine.lines.length;
  return $("sentences").children[first];
}

function save(parts, name) {
  const link = element("a");
  link.href = URL.createObjectURL(new Blob(parts));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

const open = reporting(async (file) => {
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.slice(0, 2).join()];
  let text;
  try {
    text = new TextDecoder(encoding ?? "utf-8", { fatal: true }).decode(bytes);
  } catch {
    text = "\0";
  }
  if (text.includes("\0")) {
    throw new Error(`${file.name} is not plain text in UTF-8. Save it as that, or paste its text here.`);
  }
  $("text").value = text;
  await parse();
});

function showHint() {
  const advice = "This model does not split text. Put each sentence on a line, with spaces between its words.";
  $("hint").textContent = readsText() ? HINT : advice;
}

function exampleButton([language, { title, text }]) {
  const button = Object.assign(element("button", title), { type: "button", lang: language });
  button.onclick = () => {
    if (chosenModel().language !== language) {
      $("model").selectedIndex = models.findIndex((model) => model.language === language);
    }
    showHint();
    $("text").value = text;
    parse();
  };
  return button;
}

$("form").onsubmit = (event) => {
  event.preventDefault();
  parse();
};
$("model").onchange = () => {
  hasUserChosen = true;
  showHint();
};
$("open").onclick = () => $("file").click();
$("file").onchange = async ({ target }) => {
  if (target.files.length) await open(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
};
$("stop").onclick = () => result.stopper.abort();
$("more").onclick = reporting(async () => {
  (await showMore(AT_A_TIME))?.querySelector("[data-word]").focus();
});
for (const button of document.querySelectorAll("[data-save]")) {
  const format = button.dataset.save;
  button.onclick = () => save(result.lines.map((line) => line[format]), `parsed.${format}`);
}
document.onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) parse();
  if (event.key === "Escape") stopPointing();
};
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dropping", event.type === "dragover");
  if (event.type !== "drop") return;
  const { files } = event.dataTransfer;
  if (files.length === 1) open(files[0]);
  else say("error", "Drop one file at a time. For a whole folder, use `elit-bert predict`.");
};

reporting(async () => {
  models = await (await call("page/models")).json();
  $("model").append(...models.map((model) => new Option(model.name)));
  const isServed = ([language]) => models.some((model) => model.language === language);
  $("examples").append(...[...EXAMPLES].filter(isServed).map(exampleButton));
  showHint();
})();
