// The plots. Their keys stand above them in HTML, where they can wrap and cover no curve.

const [BLUE, ORANGE, GREY, INK, RED] = ["#1f6fbe", "#d9730d", "#8a949f", "#1d2733", "#d12f2f"];
const LIGHT_BLUE = "#3d9bf0";
const MARGIN = { t: 24, r: 8, b: 44, l: 60 };
const unpacked = new Map();

function showKey(id, marks) {
  const entry = ([name, mark]) => make("span", name, { style: `--mark: ${mark}` });
  element(id).replaceChildren(...marks.map(entry));
}

function plot(node, traces, xaxis, yaxis, margin = MARGIN) {
  // A finger must be able to scroll the page, so on a touch screen only the buttons zoom.
  const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
  yaxis = { ...yaxis, fixedrange: true, automargin: true, zeroline: false };
  const layout = { xaxis, yaxis, margin, dragmode, showlegend: false, hovermode: "x unified" };
  // The buttons are named, since Plotly's own choice includes an upload to its cloud.
  const config = { responsive: true, displaylogo: false, showTips: false, doubleClick: false, modeBarButtons: [["toImage"]] };
  return Plotly.react(node, traces, layout, config);
}

function plotRatios(id, x, curves, xaxis, mode) {
  const all = [...curves, ["persistence", x.map(() => 1), GREY, "dashed"]];
  const dashes = { solid: "solid", dotted: "dot", dashed: "dash" };
  const traces = all.map(([name, y, color, style]) => ({ name, x, y, mode, line: { color, dash: dashes[style], width: 2 } }));
  traces.at(-1).mode = "lines";
  showKey(`${id}-key`, all.map(([name, , color, style]) => [name, `3px ${style} ${color}`]));
  plot(id, traces, { ...xaxis, fixedrange: true }, { title: { text: "error ÷ persistence" }, type: "log", tickformat: ".2~g" });
}

function drawErrors(s) {
  const x = data.all_horizons;
  const curves = [
    ["forecast, all signals", data.errors[0], BLUE, "solid"],
    ["direct RLS, all signals", data.rival[0], ORANGE, "solid"],
    ["forecast, this signal", data.errors[s + 1], BLUE, "dotted"],
    ["direct RLS, this signal", data.rival[s + 1], ORANGE, "dotted"],
  ];
  const xaxis = { title: { text: "horizon (s)" }, type: "log", tickvals: x, ticktext: x.map(number) };
  plotRatios("errors", x, curves, xaxis, "lines+markers");
}

function drawLearning(s, h) {
  const overall = data.learning[0][h];
  const x = overall.map((_, part) => ((part + 0.5) / overall.length) * (data.steps / data.rate));
  const own = data.learning[s + 1] ? [["this signal", data.learning[s + 1][h], BLUE, "dotted"]] : [];
  plotRatios("learning", x, [["all signals", overall, BLUE, "solid"], ...own], { title: { text: "experience (s)" } }, "lines");
}

// Returns whether some of the readings in view are known only by their extremes.
async function drawSignal(node, s, h, range, alarms) {
  if (!unpacked.has(s)) unpacked.set(s, unpack(data.bins[s]));
  const bins = await unpacked.get(s);
  const pixels = Math.max(node.clientWidth - MARGIN.l - MARGIN.r, 100);
  const [reading, forecast, interval] = [bins.reading, bins.said[h].forecast, bins.said[h].interval].map((curve) => boxes(bins, curve, range, pixels));
  const [low, high] = fitted(reading.flat(), forecast.flat(), range);

  const trace = (name, runs, color, fillcolor, width, digits) => {
    const label = (box) => [...new Set([box.low, box.high])].map((value) => Number(value.toPrecision(digits))).join(" to ");
    const points = outline(runs, label);
    return { ...points, name, fillcolor, marker: { ...points.marker, color }, line: { color, width, simplify: false }, hoveron: "points", hovertemplate: "%{text}" };
  };
  const marks = (name, chosen, bottom, fillcolor) => ({
    name,
    x: chosen.flatMap(({ span: [start, end] }) => [start, start, end, end, start, null]),
    y: chosen.flatMap(() => [bottom, high, high, bottom, bottom, null]),
    mode: "lines", fill: "toself", fillcolor, line: { color: `${RED}99`, width: 1 }, hoverinfo: "skip",
  });
  const isOwn = (alarm) => alarm.signals.includes(data.signals[s]);
  const digits = 4 + Math.min(Math.max(Math.round(Math.log10(Math.abs(high) / (high - low))), 0), 11);
  const traces = [
    marks("alarms", alarms.filter(isOwn), low, `${RED}22`),
    marks("other alarms", alarms.filter((alarm) => !isOwn(alarm)), high - 0.04 * (high - low), `${RED}99`),
    trace("90% interval", interval, `${BLUE}00`, `${BLUE}2a`, 0, digits),
    trace("forecast", forecast, LIGHT_BLUE, LIGHT_BLUE, 2, digits),
    trace("what happened", reading, INK, `${INK}88`, 0.9, digits + 3),
  ];
  const xaxis = { range: [...range], ticksuffix: " s", exponentformat: "none", hoverformat: ".3~f", zeroline: false };
  await plot(node, traces, xaxis, { range: [low, high] }, { ...MARGIN, b: 26 });
  return bins.flags.some((flags, i) => flags & SEVERAL && bins.last[i] >= range[0] && bins.first[i] <= range[1]);
}

// The y axis holds every reading in view, and the forecasts unless they would flatten the readings.
function fitted(readings, forecasts, [from, to]) {
  const extremes = (all) => {
    const inView = all.filter((box) => box.last >= from && box.first <= to);
    const chosen = inView.length ? inView : all;
    return [Math.min(...chosen.map((box) => box.low)), Math.max(...chosen.map((box) => box.high))];
  };
  const [[low, high], [lowest, highest]] = [readings, forecasts].map(extremes);
  if (low > high) return [0, 1];
  const span = high - low || Math.abs(high) / 100 || 1;
  const beyond = (distance) => Math.min(Math.max(distance, 0), span) + 0.08 * span;
  return [low - beyond(low - lowest), high + beyond(highest - high)];
}
