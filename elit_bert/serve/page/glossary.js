// Plain words for the labels of Universal Dependencies and of entities, and the examples.

// What a word is to its head. The head's word follows.
const RELATIONS = new Map(Object.entries({
  acl: "heads a clause that describes",
  "acl:relcl": "heads a relative clause about",
  advcl: "heads a clause on the time, cause or condition of",
  advmod: "is an adverb that modifies",
  amod: "is an adjective that describes",
  appos: "is another name for",
  aux: "is a helping verb of",
  "aux:pass": "marks the passive of",
  case: "is a preposition or similar marker of",
  cc: "is the conjunction before",
  ccomp: "heads a clause that is the object of",
  clf: "is a classifier that goes with",
  compound: "forms a compound with",
  "compound:prt": "is the particle of the verb",
  conj: "is listed together with",
  cop: "links the subject to",
  csubj: "heads a clause that is the subject of",
  dep: "depends in an unclear way on",
  det: "is a determiner of",
  discourse: "is an interjection or a particle beside",
  dislocated: "stands outside the clause of",
  expl: "is a filler with no meaning of its own, beside",
  fixed: "continues a fixed expression that begins with",
  flat: "continues a name or a date that begins with",
  goeswith: "is a split-off part of the word",
  iobj: "is the indirect object of",
  list: "is an item of a list that begins with",
  mark: "introduces the clause or phrase of",
  nmod: "is a noun that modifies",
  "nmod:poss": "is the possessor of",
  nsubj: "is the subject of",
  "nsubj:pass": "is the subject of the passive verb",
  nummod: "is a number that counts",
  obj: "is the object of",
  obl: "gives a place, time or other circumstance of",
  "obl:agent": "is the agent of the passive verb",
  orphan: "belongs to a word that is left out, as does",
  parataxis: "heads a clause that stands loosely beside",
  punct: "is punctuation that belongs to",
  reparandum: "is a slip that is corrected by",
  vocative: "names who is spoken to in the clause of",
  xcomp: "has no subject of its own, and completes",
}));

export const WORD_CLASSES = new Map(Object.entries({
  ADJ: "adjective", ADP: "preposition or postposition", ADV: "adverb", AUX: "helping verb",
  CCONJ: "coordinating conjunction", DET: "determiner", INTJ: "interjection", NOUN: "noun",
  NUM: "numeral", PART: "particle", PRON: "pronoun", PROPN: "proper noun", PUNCT: "punctuation",
  SCONJ: "subordinating conjunction", SYM: "symbol", VERB: "verb", X: "other",
}));

export const ENTITIES = new Map(Object.entries({
  PER: "person", LOC: "place", ORG: "organization", MISC: "other name",
}));

// By a model's language.
export const EXAMPLES = new Map(Object.entries({
  en: {
    title: "English example",
    text: "Marie Curie left Warsaw to study in Paris. Her notebooks are still kept in lead boxes.",
  },
  zh: { title: "中文示例", text: "李明去年在北京学习汉语。他的老师很喜欢喝绿茶。" },
}));

/** Say what a word is to its head, such as "is the subject of “left”". */
export function explain(word, words) {
  if (word.head === undefined) return "";
  if (word.head === 0) return "is the main word of the sentence";
  const label = word.deprel ?? "";
  const relation = RELATIONS.get(label) ?? RELATIONS.get(label.split(":")[0]) ?? "depends on";
  return `${relation} “${words[word.head - 1].form}”`;
}
