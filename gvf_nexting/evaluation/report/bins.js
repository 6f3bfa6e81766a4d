// A signal's readings and forecasts, and outlines of them that are true at any zoom.
// A bin holds one reading, or the lowest and highest of several. excerpts.py sets the layout.

const [SEVERAL, AFTER_GAP] = [1, 2];

async function unpack(text) {
  const packed = new Blob([Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))]).stream();
  const buffer = text ? await new Response(packed.pipeThrough(new DecompressionStream("deflate"))).arrayBuffer() : new ArrayBuffer(0);
  const count = buffer.byteLength / (34 + 8 * data.horizons.length);
  let offset = 0;
  const next = (Type) => new Type(buffer, (offset += count * Type.BYTES_PER_ELEMENT) - count * Type.BYTES_PER_ELEMENT, count);
  const nextShort = () => new Float32Array(Uint32Array.from(next(Uint16Array), (half) => half << 16).buffer);

  const [steps, lengths, low, highs] = [0, 1, 2, 3].map(() => next(Float64Array));
  const flags = next(Uint16Array);
  const ifSeveral = (several, single) => low.map((_, i) => (flags[i] & SEVERAL ? several(i) : single(i)));
  const high = ifSeveral((i) => highs[i], (i) => low[i]);
  let micros = 0;
  const first = steps.map((step) => (micros += step) / 1e6);
  const said = data.horizons.map(() => {
    const [fromLow, below, fromHigh, above] = [0, 1, 2, 3].map(nextShort);
    const lowest = low.map((value, i) => value + fromLow[i]);
    const highest = ifSeveral((i) => high[i] + fromHigh[i], (i) => lowest[i]);
    const ceiling = ifSeveral((i) => highest[i] + above[i], (i) => lowest[i] + below[i]);
    return { forecast: [lowest, highest], interval: [lowest.map((value, i) => value - below[i]), ceiling] };
  });
  return { first, last: first.map((time, i) => time + lengths[i] / 1e6), flags, reading: [low, high], said };
}

// The runs of boxes that cover a curve from one time to another. A box is a bin, or all the bins
// in one pixel. One bin beyond each edge is included, so that lines leave the plot.
function boxes({ first, last, flags }, [low, high], [from, to], pixels) {
  const [inside, past] = [last.findIndex((time) => time >= from), first.findIndex((time) => time > to)];
  const [start, stop] = [Math.max(inside - 1, 0), past < 0 ? first.length : past + 1];
  const runs = [];
  let [box, broken] = [null, true];
  for (let i = inside < 0 ? stop : start; i < stop; i++) {
    const missing = !Number.isFinite(low[i] + high[i]);
    broken ||= missing || (flags[i] & AFTER_GAP) > 0;
    if (missing) continue;
    const pixel = stop - start > 2 * pixels ? Math.floor(((first[i] - from) / (to - from)) * pixels) : i;
    if (pixel === box?.pixel) {
      Object.assign(box, { last: last[i], low: Math.min(box.low, low[i]), high: Math.max(box.high, high[i]) });
    } else {
      if (broken) runs.push([]);
      runs.at(-1).push((box = { pixel, first: first[i], last: last[i], low: low[i], high: high[i] }));
    }
    broken = false;
  }
  return runs;
}

// Plotly's points for those runs: a line through single readings, or else the shape around them.
function outline(runs, label) {
  const isShape = runs.some((run) => run.some((box) => box.low < box.high));
  const [x, y, text, sizes] = [[], [], [], []];
  const add = (...point) => [x, y, text, sizes].forEach((list, i) => list.push(point[i]));
  for (const run of runs) {
    const corners = run.flatMap((box) => [...new Set([box.first, box.last])].map((time) => [time, box]));
    const dot = corners.length === 1 ? 4 : 0; // a lone reading has no line to show it
    for (const [time, box] of corners) add(time, box.high, label(box), dot);
    if (isShape) for (const [time, box] of corners.reverse()) add(time, box.low, label(box), dot);
    if (isShape) add(run[0].first, run[0].high, label(run[0]), 0);
    add(null, null, "", 0);
  }
  const mode = sizes.some(Boolean) ? "lines+markers" : "lines";
  return { x, y, text, mode, marker: { size: sizes, opacity: 1, line: { width: 0 } }, fill: isShape ? "toself" : "none" };
}
