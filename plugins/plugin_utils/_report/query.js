// The filter's words, as tests on the fleet's data. Nothing here touches the page.

const SHORTEST_UUID = 8;
const STATES = ["idle", "busy", "unknown", "free", "empty", "unusable"];
const HOST_MARKS = ["fault", "unreachable", "unmanaged", "warning"];
const SHARED_MARKS = ["drift", "blocked"];
const GPU_MARKS = ["dead", "excluded", "on-demand"];
const WANTED_STATES = ["kept", "new", "unused"];
const STATUSES = ["converged", "invalid", "broken"]; // Those of the files that no badge has to itself.
// What else the page and its files call these.
const SYNONYMS = new Map([
  ["drifting", "drift"], ["differs", "drift"], ["faulty", "fault"], ["warnings", "warning"], ["room", "free"],
  ["held", "busy"], ["missing", "unknown"], ["on_demand", "on-demand"],
]);
const PHRASES = [
  [/(^| )on demand(?= |$)/, "$1on-demand"],
  [/(^| )out of service(?= |$)/, "$1excluded"],
  [/(^| )room for(?= |$)/, "$1room"],
  [/(^| )held by(?= |$)/, "$1held"],
  [/(^| )(whole|dead|excluded|on-demand) gpus?(?= |$)/, "$1$2"],
];

const lower = (text) => (text ?? "").toLowerCase();

// A term has a test for each level at which it can match: host, gpu and cell.
const EXACT_TERMS = {
  host: (value) => ({ host: (host) => lower(host.name) === value }),
  model: (value) => ({ gpu: (gpu) => lower(gpu.model) === value.replace("nvidia ", "") }),
  name: (value) => ({ cell: (cell) => lower(cell.name) === value }),
  user: (value) => ({ cell: (cell) => cell.holders?.some((holder) => lower(holder.user) === value) }),
};

function wordsOf(text) {
  const plain = PHRASES.reduce((rest, [phrase, word]) => rest.replace(phrase, word), lower(text).replace(/\s+/g, " "));
  return plain.match(/(?:[^\s"]|"[^"]*"?)+/g) ?? [];
}

function parseQuery(text) {
  const words = wordsOf(text).map((word) => SYNONYMS.get(word) ?? word);
  return words.map((word) => termOf(word.replaceAll('"', ""), words));
}

function termOf(word, words) {
  // The totals leave excluded GPUs out, and a click on a total must find what it counted.
  const counted = (test) => (cell, gpu) => test(cell) && (words.includes("excluded") || !hasMark(gpu, "excluded"));
  const exact = word.match(/^(host|model|name|user):(.+)/);
  if (exact) return EXACT_TERMS[exact[1]](exact[2]);
  if (STATES.includes(word)) return { cell: counted((cell) => (cell.inService ?? cell.state) === word) };
  if (WANTED_STATES.includes(word)) return { gpu: (gpu) => gpu.wanted?.includes(word) };
  if (STATUSES.includes(word)) return { host: (host) => host.status === word };
  if (word === "whole") return { cell: counted((cell) => cell.whole) };
  if (HOST_MARKS.includes(word)) return { host: (host) => hasMark(host, word) };
  if (GPU_MARKS.includes(word)) return { gpu: (gpu) => hasMark(gpu, word) };
  if (SHARED_MARKS.includes(word)) {
    // Where only some of a host's GPUs have the mark, the word finds just those. A faulty host counts as that alone.
    const isOfWholeHost = (host) => hasMark(host, word) && !host.gpus.some((gpu) => hasMark(gpu, word));
    return { host: isOfWholeHost, gpu: (gpu, host) => hasMark(gpu, word) && !hasMark(host, "fault") };
  }
  const fits = profileTest(word);
  if (!fits) return textTerm(word);
  const wantsRoom = words.includes("free");
  return {
    gpu: (gpu) => /^\d+gb$/.test(word) && startsWord(gpu.model, word), // As in A100-SXM4-80GB.
    cell: counted((cell) => (wantsRoom ? cell.room?.some(fits) : cell.profile && fits(cell.profile))),
  };
}

const hasMark = (owner, mark) => owner.marks?.includes(mark);

// Null if the word is no size or profile. One that is never matches a name.
function profileTest(word) {
  if (/^(\d+c\.)?\d+g\.\d+gb([+.-]\S+)?$|^[sdtqc]px$/.test(word)) return (profile) => lower(profile) === word;
  if (/^(\d+c|(\d+c\.)?\d+g)$/.test(word)) return (profile) => profile.startsWith(`${word}.`);
  if (/^\d+[cg]\.[\d.g]*$/.test(word)) return (profile) => profile.startsWith(word);
  if (/^\d+gb$/.test(word)) return (profile) => profile.includes(`.${word}`);
  return null;
}

function startsWord(text, word) {
  const plain = lower(text);
  let position = plain.indexOf(word);
  while (position > 0 && /[a-z0-9]/.test(plain[position - 1])) position = plain.indexOf(word, position + 1);
  return position >= 0;
}

// Plain search would find h200 in GH200, and a30 or gpu-12 in some UUID.
function textTerm(word) {
  const inName = /^[a-z]\d\d+$/.test(word) ? (text) => startsWord(text, word) : (text) => lower(text).includes(word);
  const inUuid = (uuid) => word.length >= SHORTEST_UUID && lower(uuid).includes(word);
  const inHolder = ({ kind, id, name, user }) =>
    kind === word || lower(id) === word || inUuid(id) || inName(name) || inName(user);
  return {
    isText: true,
    host: (host) => inName(host.name) || lower(host.run) === word,
    gpu: (gpu) =>
      startsWord(gpu.model, word) || gpu.vendor === word || inUuid(gpu.uuid) || gpu.others?.some(inName) ||
      lower(gpu.serial) === word || (/:.*\./.test(word) && gpu.pci?.endsWith(word)),
    cell: (cell) =>
      inName(cell.name) || inUuid(cell.uuid) || cell.holders?.some(inHolder) || lower(cell.cdi) === word ||
      (word.includes(":") && cell.selector === word) || (word.includes("render") && inName(cell.node)),
  };
}

// Every term must match the host, the GPU, or one and the same cell. A GPU's result is null, or which cells match.
function matchHost(host, terms) {
  const ofGpus = terms.filter((term) => !term.host?.(host));
  const gpus = host.gpus.map((gpu) => {
    const ofCells = ofGpus.filter((term) => !term.gpu?.(gpu, host));
    const hits = (gpu.cells ?? []).map((cell) => ofCells.every((term) => term.cell?.(cell, gpu)));
    return ofCells.length === 0 || hits.includes(true) ? hits : null;
  });
  return { isShown: ofGpus.length === 0 || gpus.some(Boolean), gpus };
}

function whyNothingMatches(hosts, text) {
  const words = wordsOf(text);
  if (words.length === 0) return "The report has no hosts.";
  const finds = (query) => {
    const terms = parseQuery(query);
    return hosts.some((host) => matchHost(host, terms).isShown);
  };
  // With one of these, a word may find what it does not find alone.
  const word = words.find((one) => !["", "free", "excluded"].some((other) => finds(`${other} ${one}`)));
  if (!word) return "Nothing matches all of these words at once.";
  if (!parseQuery(word)[0].isText) return `Nothing in this fleet matches "${word}".`;
  return `"${word}" is not a word of the filter, and no part of a name here. Help lists the words.`;
}
