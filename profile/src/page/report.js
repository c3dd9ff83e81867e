"use strict";
// Whatever comes from the program reaches the page as a text node, and never as markup.
const [report, sources] = JSON.parse(document.getElementById("data").textContent);
const CATEGORIES = ["kernels", "compilation", "transfers", "fallbacks", "planning"];
const FIRST_ROWS = 10;
// A longer file shows only the lines near those with work.
const WHOLE_FILE_LINES = 150, CONTEXT_LINES = 3;

const byId = (id) => document.getElementById(id);

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function scaled(value, units) {
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; unit++) value /= 1000;
  return `${unit ? value.toPrecision(3) : Math.round(value)} ${units[unit]}`;
}

const time = (seconds) => (seconds ? scaled(seconds * 1e9, ["ns", "µs", "ms", "s"]) : "0 s");
const size = (bytes) => scaled(bytes, ["B", "kB", "MB", "GB", "TB", "PB"]);
const percent = (share) => `${Math.round(100 * share)}%`;
const share = (seconds) => percent(seconds / (report.seconds || 1));
const number = (count) => count.toLocaleString("en");
const counted = (count, noun, nouns = `${noun}s`) => `${number(count)} ${count === 1 ? noun : nouns}`;
const keyOf = (place) => `${place.line} ${place.file}`;
const locate = (place) => place.file.split(/[/\\]/).pop() + (place.line ? `:${place.line}` : "");
const nameOf = (kernel) => [...new Set(kernel.operations.map((operation) => operation.name))].join(", ");
const placesOf = (kernel) => [...new Map(kernel.operations.map((place) => [keyOf(place), place])).values()];

function stripe(category, fraction) {
  const element = make("div", { title: category });
  Object.assign(element.style, { width: `${100 * fraction}%`, background: `var(--${category})` });
  return element;
}

const sourceRows = new Map();

function mark(places, scrolls) {
  document.querySelectorAll(".marked").forEach((row) => row.classList.remove("marked"));
  const rows = places.map((place) => sourceRows.get(keyOf(place))).filter(Boolean);
  rows.forEach((row) => row.classList.add("marked"));
  if (scrolls) rows[0]?.scrollIntoView({ block: "center" });
}

function link(place) {
  const onclick = (event) => {
    event.preventDefault();
    event.stopPropagation();
    mark([place], true);
  };
  return make("a", { href: "#source", title: place.file, onclick }, locate(place));
}

// A column is a heading, a function from an entry to its cell, and whether that is a figure.
function table(parent, columns, entries, decorate = () => {}) {
  const row = (tag, cell) =>
    make("tr", {}, ...columns.map((column) => make(tag, { className: column[2] ? "figure" : "" }, ...[cell(column)].flat())));
  const body = make("tbody", {}, row("th", (column) => column[0]));
  const add = (from, to) =>
    entries.slice(from, to).forEach((entry, at) => {
      decorate(body.appendChild(row("td", (column) => column[1](entry, from + at))), entry);
    });
  add(0, FIRST_ROWS);
  parent.append(make("table", {}, body));
  if (entries.length > FIRST_ROWS) {
    const more = make("button", { type: "button" }, `Show ${number(entries.length - FIRST_ROWS)} more`);
    more.onclick = () => {
      add(FIRST_ROWS);
      more.remove();
    };
    parent.append(make("p", {}, more));
  }
}

function showTotals() {
  const devices = report.devices.map((device) => {
    const peak = report.devices.length > 1 ? `, peak ${size(device.peak_bytes)}` : "";
    return device.name + peak + (device.bandwidth ? `, which copies ${size(device.bandwidth)}/s` : "");
  });
  byId("summary").append([time(report.seconds), `peak memory ${size(report.peak_bytes)}`, ...devices].join(" · "));
  const busy = CATEGORIES.reduce((sum, category) => sum + report.totals[category].seconds, 0);
  const nouns = [["launch", "launches"], ["build"], ["copy", "copies"], ["call"], ["flush", "flushes"]];
  [...CATEGORIES, "other"].forEach((category, at) => {
    const { seconds, count, bytes } = report.totals[category] ?? report.other;
    const detail = nouns[at] ? counted(count, ...nouns[at]) + (bytes ? `, ${size(bytes)}` : "") : "outside ndfuse's work";
    const title = `${nouns[at] ? category : "other code"} · ${share(seconds)}`;
    const card = make("div", {}, title, make("b", {}, time(seconds)), make("small", {}, detail));
    card.style.borderColor = `var(--${category})`;
    byId("totals").append(card);
    byId("split").append(stripe(category, seconds / Math.max(busy, report.seconds)));
  });
}

function showOtherCode() {
  byId("notes").append(...report.notes.map((note) => make("p", {}, note.text)));
  const spent = [["Time", (entry) => time(entry.seconds), true], ["Share", (entry) => share(entry.seconds), true]];
  const line = (entry) => [link(entry), " ", make("code", {}, entry.source ?? "")];
  const inNumpy = ["In NumPy", (entry) => (entry.numpy_seconds ? time(entry.numpy_seconds) : "–"), true];
  for (const [title, columns, entries] of [
    ["Other code, by line", [["Line", line], ...spent], report.other.lines],
    ["Other code, by installed package", [["Package", (entry) => entry.name], ...spent, inNumpy], report.other.packages],
  ]) {
    if (entries.length) table(byId("other").appendChild(make("section", {}, make("h2", {}, title))), columns, entries);
  }
}

function showKernels() {
  const describe = (kernel) => {
    const on = kernel.on_host ? " on the host" : report.devices.length > 1 ? ` on ${kernel.device}` : "";
    const lines = placesOf(kernel).flatMap((place) => [" · ", link(place)]);
    const endings = kernel.endings.map((ending) => {
      const times = ending.count === kernel.count ? "" : ` ${number(ending.count)} of ${number(kernel.count)} times`;
      return make("div", { className: "ending" }, `ended${times} at `, link(ending), ` because ${ending.text}`);
    });
    const about = make("div", {}, make("small", {}, `${kernel.kind}, [${kernel.shape.join(", ")}]${on}`, ...lines));
    return [nameOf(kernel), about, ...endings];
  };
  const columns = [
    ["#", (_, at) => at + 1, true],
    ["Kernel", describe],
    ["Time", (kernel) => time(kernel.seconds), true],
    ["Share", (kernel) => share(kernel.seconds), true],
    ["Launches", (kernel) => number(kernel.count), true],
    ["Moved", (kernel) => (kernel.bytes ? size(kernel.bytes) : "–"), true],
    ["Bandwidth", (kernel) => (kernel.bandwidth_share === null ? "–" : percent(kernel.bandwidth_share)), true],
    ["Compile", (kernel) => (kernel.compile_seconds ? time(kernel.compile_seconds) : "–"), true],
  ];
  table(byId("kernels"), columns, report.kernels, (row, kernel) => {
    const code = make("tr", { className: "code" }, make("td"), make("td", { colSpan: 7 }, make("pre", {}, kernel.code)));
    const toggle = () => {
      mark(kernel.operations, false);
      row.classList.add("marked");
      if (code.isConnected) code.remove();
      else if (kernel.code) row.after(code);
    };
    const onkeydown = (event) => event.key === "Enter" && event.target === row && toggle();
    Object.assign(row, { className: "kernel", tabIndex: 0, onclick: toggle, onkeydown });
  });
  if (report.unlisted_launches) {
    const note = `${counted(report.unlisted_launches, "launch", "launches")} came after this list was full.`;
    byId("kernels").append(make("p", { className: "hint" }, note));
  }
}

// Each line's timed work and its other code together.
function lineUses() {
  const uses = new Map(report.lines.map((use) => [keyOf(use), { ...use }]));
  for (const other of report.other.lines) {
    const use = uses.get(keyOf(other)) ?? { file: other.file, line: other.line, seconds: 0, totals: {} };
    uses.set(keyOf(other), { ...use, seconds: use.seconds + other.seconds, totals: { ...use.totals, other } });
  }
  return [...uses.values()].sort((a, b) => b.seconds - a.seconds);
}

function sourceRow(place, text, use, longest) {
  const stripes = Object.entries(use?.totals ?? {}).map(([category, { seconds }]) => stripe(category, seconds / longest));
  const notes = (use?.endings ?? []).map((ending) => `ended ${counted(ending.count, "kernel")}: ${ending.text}`);
  for (const fallback of use ? report.fallbacks.filter((other) => keyOf(other) === keyOf(place)) : []) {
    const where = fallback.to === "host" ? "on the host" : "in NumPy";
    notes.push(`${counted(fallback.count, "call")} of ${fallback.name} ${where}: ${time(fallback.seconds)}`);
  }
  notes.push(...(use?.totals.other?.packages ?? []).map(({ name, seconds }) => `${time(seconds)} in ${name}`));
  const indent = `${text.search(/\S|$/) * 7.5 + 12}px`;
  const note = (text) => make("div", { className: "ending", style: `margin-left: ${indent}` }, `↳ ${text}`);
  const row = make(
    "tr",
    {},
    make("td", { className: "figure" }, use?.seconds ? time(use.seconds) : ""),
    make("td", { className: "figure" }, make("div", { className: "bar" }, ...stripes)),
    make("td", { className: "figure number" }, make("code", {}, place.line || "")),
    make("td", {}, make("code", {}, text), ...notes.map(note)),
  );
  sourceRows.set(keyOf(place), row);
  return row;
}

function showSource() {
  const files = new Map(), all = lineUses();
  for (const use of all) files.set(use.file, (files.get(use.file) ?? new Map()).set(use.line, use));
  for (const [file, uses] of files) {
    const text = Object.hasOwn(sources, file) ? sources[file] : [];
    const shown = new Set(uses.keys());
    const reach = text.length <= WHOLE_FILE_LINES ? text.length : CONTEXT_LINES;
    for (const line of uses.keys()) {
      for (let near = Math.max(1, line - reach); near <= Math.min(text.length, line + reach); near++) shown.add(near);
    }
    const body = make("tbody");
    for (const line of [...shown].sort((a, b) => a - b)) {
      if (body.firstChild && !shown.has(line - 1)) {
        body.append(make("tr", { className: "gap" }, make("td", { colSpan: 3 }), make("td", {}, "⋯")));
      }
      body.append(sourceRow({ file, line }, text[line - 1] ?? "", uses.get(line), all[0].seconds || 1));
    }
    byId("source").append(make("h3", {}, file), make("table", { className: "listing" }, body));
  }
}

function showLists() {
  const line = ["Line", link];
  const spent = ["Time", (entry) => time(entry.seconds), true];
  const count = (heading) => [heading, (entry) => number(entry.count), true];
  const bytes = (heading) => [heading, (entry) => size(entry.bytes), true];
  const name = (heading) => [heading, (entry) => entry.name + (entry.to === "host" ? " on the host" : "")];
  const array = ["Array", (entry) => `${entry.dtype}[${entry.shape.join(", ")}]`];
  for (const [id, title, columns] of [
    ["operations", "Operations", [name("Operation"), line, count("Launches"), spent]],
    ["arrays", "Largest arrays", [array, line, count("Made"), bytes("Size")]],
    ["fallbacks", "Fallbacks", [name("Function"), line, count("Calls"), spent]],
    ["transfers", "Transfers", [["To", (entry) => entry.to], line, count("Copies"), bytes("Moved"), spent]],
  ]) {
    if (report[id].length) table(byId("lists").appendChild(make("section", { id }, make("h2", {}, title))), columns, report[id]);
  }
}

showTotals();
showOtherCode();
showKernels();
showSource();
showLists();
