// Show one sentence: its text with entities, its tree, its table, and notes on a word.
// The user's text is only ever added as text nodes. The tree is SVG that the server has escaped.

import { ENTITIES, WORD_CLASSES, explain } from "./glossary.js";

const tip = document.getElementById("tip");
const HUES = new Map([["PER", 265], ["LOC", 150], ["ORG", 35]]);
const TIP_MARGIN = 8;
let pointed = null; // the word whose notes are shown

export function element(name, ...children) {
  const made = document.createElement(name);
  made.append(...children);
  return made;
}

/** Build the list item for a sentence, which is in the JSON of /predict. */
export function sentenceCard(sentence, svg, hasOpenTable) {
  const card = document.getElementById("sentence").content.firstElementChild.cloneNode(true);
  card.querySelector(".text").append(...withEntities(sentence));
  card.querySelector(".tree").innerHTML = svg;
  card.querySelector("table").append(...tableRows(sentence));
  card.querySelector("details").open = hasOpenTable;
  return card;
}

/** Make a card's words answer to the mouse, to a finger and to keys. It must be in the page. */
export function activate(card, sentence) {
  const groups = [...card.querySelectorAll("[data-word]")];
  const boxes = groups.map((group) => group.getBBox());
  groups.forEach((group, index) => {
    const { x, y, width, height } = boxes[index];
    const area = document.createElementNS(group.namespaceURI, "rect");
    const shape = { x: x - 5, y: y - 1, width: width + 10, height: height + 4, rx: 4 };
    for (const [name, value] of Object.entries(shape)) area.setAttribute(name, value);
    group.prepend(area);
    group.setAttribute("role", "button");
    group.setAttribute("aria-label", sentence.words[index].form);
    group.tabIndex = index ? -1 : 0; // Tab reaches the tree once, and arrows move within it.
    group.onpointerenter = group.onclick = () => point(card, sentence, group);
    group.addEventListener("focus", () => point(card, sentence, group));
    group.addEventListener("blur", stopPointing);
    group.onpointerleave = (event) => event.pointerType === "mouse" && stopPointing();
    group.onkeydown = (event) => {
      const places = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: groups.length - 1 };
      const next = groups[places[event.key]];
      if (!next) return;
      event.preventDefault();
      group.tabIndex = -1;
      next.tabIndex = 0;
      next.scrollIntoView({ block: "nearest", inline: "nearest" });
      next.focus();
    };
  });
  card.querySelector(".tree").onscroll = () => pointed && placeTip();
}

export function stopPointing() {
  for (const part of document.querySelectorAll(".pointed, .governing")) {
    part.classList.remove("pointed", "governing");
  }
  pointed?.removeAttribute("aria-describedby");
  pointed = null;
  tip.hidden = true;
}

function point(card, sentence, group) {
  stopPointing();
  const word = sentence.words[group.dataset.word - 1];
  const parts = `[data-word="${word.id}"], [data-arc="${word.id}"], [data-row="${word.id}"]`;
  for (const part of card.querySelectorAll(parts)) part.classList.add("pointed");
  card.querySelector(`[data-word="${word.head}"]`)?.classList.add("governing");
  const notes = Object.entries({
    "Base form": word.lemma,
    "Word class": WORD_CLASSES.get(word.upos) ?? word.upos ?? word.xpos,
    Features: features(word),
    Relation: word.deprel,
    Entity: entityOf(word, sentence),
    Confidence: confidence(word),
  }).filter(([, value]) => value);
  tip.replaceChildren(
    element("p", element("b", word.form), ` ${explain(word, sentence.words)}`),
    element("dl", ...notes.flatMap(([name, value]) => [element("dt", name), element("dd", value)])),
  );
  tip.hidden = false;
  pointed = group;
  group.setAttribute("aria-describedby", "tip");
  placeTip();
}

function placeTip() {
  const box = pointed.getBoundingClientRect();
  tip.style.left = "0";
  const rightmost = document.documentElement.clientWidth - tip.offsetWidth - TIP_MARGIN;
  const fitsBelow = box.bottom + TIP_MARGIN + tip.offsetHeight < innerHeight;
  const top = fitsBelow ? box.bottom + TIP_MARGIN : box.top - TIP_MARGIN - tip.offsetHeight;
  tip.style.left = `${scrollX + Math.max(TIP_MARGIN, Math.min(box.left, rightmost))}px`;
  tip.style.top = `${scrollY + top}px`;
}

const features = (word) => word.feats?.replaceAll("|", ", ");
const entityName = (entity) => ENTITIES.get(entity.label) ?? (entity.label || "entity");

function entityOf(word, sentence) {
  const entity = sentence.entities?.find((each) => each.words.includes(word.id));
  return entity && entityName(entity);
}

function confidence({ probabilities = {} }) {
  const names = { upos: "word class", head: "head", deprel: "relation", ner: "entity" };
  return Object.entries(names)
    .filter(([column]) => typeof probabilities[column] === "number")
    .map(([column, name]) => `${name}\u00a0${Math.min(99, Math.round(100 * probabilities[column]))}%`)
    .join(", ");
}

/** Return the sentence's text in parts, with a mark around each entity. */
function withEntities({ text, words, entities = [], extra_rows: extraRows = [] }) {
  // Find each word in the text. Those of a token such as "don't" share its place.
  const tokens = new Map(extraRows.filter(([id]) => id.includes("-")).map(([id, form]) => {
    const [first, last] = id.split("-").map(Number);
    return [first, { form, last }];
  }));
  const places = [];
  for (let end = 0; places.length < words.length; ) {
    const word = words[places.length];
    const { form, last } = tokens.get(word.id) ?? { form: word.form, last: word.id };
    const start = Math.max(end, text.indexOf(form, end));
    end = start + form.length;
    do places.push({ start, end });
    while (places.length < Math.min(last, words.length));
  }
  const parts = [];
  let used = 0;
  for (const entity of entities) {
    const start = Math.max(used, places[entity.words[0] - 1].start);
    const { end } = places[entity.words.at(-1) - 1];
    const mark = element("mark", text.slice(start, end));
    mark.dataset.label = entityName(entity);
    mark.style.setProperty("--hue", HUES.get(entity.label) ?? 205);
    parts.push(text.slice(used, start), mark);
    used = end;
  }
  return [...parts, text.slice(used)];
}

function tableRows(sentence) {
  const { words } = sentence;
  const columns = Object.entries({
    "#": (word) => word.id,
    Word: (word) => element("b", word.form),
    "Base form": (word) => word.lemma,
    "Word class": (word) => word.upos ?? word.xpos,
    Entity: (word) => entityOf(word, sentence),
    Relation: (word) => word.deprel,
    Meaning: (word) => explain(word, words),
    Features: features,
  }).filter(([, value]) => words.some(value));
  const rows = words.map((word) => {
    const row = element("tr", ...columns.map(([, value]) => element("td", value(word) ?? "")));
    row.dataset.row = word.id;
    return row;
  });
  return [element("tr", ...columns.map(([title]) => element("th", title))), ...rows];
}
