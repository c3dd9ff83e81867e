// The timeline: a lane for each kind of work on each thread, and the memory below them.
const MARGIN = 120, AXIS = 22, LANE = 24, MEMORY = 64;
const { spans, memory, cut_at: cutAt } = report.timeline;
const canvas = byId("timeline");
const threads = spans.reduce((most, span) => Math.max(most, span.thread + 1), 0);
// Threads past these share the last one's lanes.
const rankOf = (span) => Math.min(span.thread, 7) * CATEGORIES.length + CATEGORIES.indexOf(span.category);
const lanes = [...new Set(spans.map(rankOf))].sort((a, b) => a - b);
const laneOf = (span) => lanes.indexOf(rankOf(span));
const whole = [0, (cutAt ?? report.seconds) || 1e-9];
let shown = whole, dragged = null;

const xOf = (at) => MARGIN + ((at - shown[0]) / (shown[1] - shown[0])) * (canvas.clientWidth - MARGIN);
const timeAt = (x) => shown[0] + (Math.max(0, x - MARGIN) / (canvas.clientWidth - MARGIN)) * (shown[1] - shown[0]);

function draw() {
  const width = canvas.clientWidth, height = AXIS + lanes.length * LANE + MEMORY;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  canvas.style.height = `${height}px`;
  const pen = canvas.getContext("2d"), style = getComputedStyle(canvas);
  const colours = Object.fromEntries([...CATEGORIES, "other", "rule", "faint"].map((name) => [name, style.getPropertyValue(`--${name}`)]));
  const box = (colour, from, to, y, tall) => {
    const left = Math.max(MARGIN, from);
    pen.fillStyle = colours[colour];
    if (to >= MARGIN && from <= width) pen.fillRect(left, y, Math.max(0.6, Math.min(to, width) - left), tall);
  };
  const label = (text, x, y) => {
    pen.fillStyle = colours.faint;
    pen.fillText(text, x, y);
  };
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";

  const rough = ((shown[1] - shown[0]) * 110) / Math.max(110, width - MARGIN), decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find((factor) => decade * factor >= rough);
  const [unit, name] = shown[1] >= 1 ? [1, "s"] : shown[1] >= 1e-3 ? [1e-3, "ms"] : [1e-6, "µs"];
  for (let tick = Math.ceil(shown[0] / step); tick * step < shown[1]; tick++) {
    box("rule", xOf(tick * step), xOf(tick * step) + 1, 4, height);
    label(`${+((tick * step) / unit).toPrecision(10)} ${name}`, xOf(tick * step) + 4, 14);
  }
  lanes.forEach((rank, lane) => {
    const thread = threads > 1 ? ` (${Math.floor(rank / CATEGORIES.length)})` : "";
    label(CATEGORIES[rank % CATEGORIES.length] + thread, 0, AXIS + lane * LANE + 16);
  });
  for (const span of spans) {
    const from = xOf(span.start), to = xOf(span.start + span.seconds), y = AXIS + laneOf(span) * LANE;
    box(span.category, from, to - from > 3 ? to - 1 : to, y + 3, LANE - 6);
    if (span.kernel !== null && to - Math.max(MARGIN, from) > 30) {
      pen.fillStyle = "#fff";
      pen.fillText(`#${span.kernel + 1}`, Math.max(MARGIN, from) + 4, y + 16);
    }
  }
  label("memory", 0, height - MEMORY / 2);
  label(`peak ${size(report.peak_bytes)}`, 0, height - MEMORY / 2 + 16);
  memory.forEach(([at, bytes], index) => {
    const tall = (bytes / (report.peak_bytes || 1)) * (MEMORY - 8);
    box("other", Math.floor(xOf(at)), Math.ceil(xOf(memory[index + 1]?.[0] ?? whole[1])), height - tall, tall);
  });
  pen.globalAlpha = 0.2;
  if (dragged) box("kernels", Math.min(...dragged), Math.max(...dragged), 0, height);
}

const pointOf = (event) => [event.clientX - canvas.getBoundingClientRect().left, event.clientY - canvas.getBoundingClientRect().top];

function spanAt([x, y]) {
  const lane = Math.floor((y - AXIS) / LANE);
  const within = (slack) => (span) =>
    x >= MARGIN && xOf(span.start) - slack <= x && x <= xOf(span.start + span.seconds) + slack && laneOf(span) === lane;
  return spans.find(within(0)) ?? spans.find(within(3));
}

function describeSpan(span) {
  const kernel = report.kernels[span.kernel], pieces = span.count > 1 ? ` for ${number(span.count)} brief ones` : "";
  const title = kernel ? `#${span.kernel + 1} ${nameOf(kernel)}` : span.category;
  const text = sourceRows.get(keyOf(span))?.lastChild.firstChild.textContent.trim() ?? "";
  return `${title}\n${time(span.seconds)}${pieces}\n${locate(span)}  ${text}`;
}

function zoom(range) {
  shown = range;
  byId("whole").disabled = range === whole;
  draw();
}

canvas.onpointerdown = (event) => (dragged = [pointOf(event)[0], pointOf(event)[0]]);
canvas.onpointerleave = () => (byId("tip").hidden = true);
canvas.onpointermove = (event) => {
  const [x, y] = pointOf(event), span = !dragged && spanAt([x, y]), tip = byId("tip");
  tip.hidden = !span;
  if (dragged) {
    dragged[1] = x;
    draw();
  } else if (span) {
    tip.textContent = describeSpan(span);
    Object.assign(tip.style, { left: `${Math.max(0, Math.min(x + 12, canvas.clientWidth - 420))}px`, top: `${y + 16}px` });
  }
};
addEventListener("pointerup", (event) => {
  if (!dragged) return;
  const point = pointOf(event), [from, to] = [dragged[0], point[0]].sort((a, b) => a - b), span = spanAt(point);
  dragged = null;
  if (to - from > 4 && timeAt(to) - timeAt(from) > 1e-7) return zoom([timeAt(from), Math.min(whole[1], timeAt(to))]);
  draw();
  if (span) mark(report.kernels[span.kernel]?.operations ?? [span], true);
});
addEventListener("resize", draw);
matchMedia("(prefers-color-scheme: dark)").onchange = draw;
byId("whole").onclick = () => zoom(whole);
if (cutAt !== null) byId("cut").append(`The timeline was cut at ${time(cutAt)}. All else here covers the whole run.`);
draw();
