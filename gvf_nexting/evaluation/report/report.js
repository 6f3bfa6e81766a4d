// Draws the report. Names from a recording reach the page only as text nodes, never as markup,
// and never go through Plotly, which reads tags in its labels.
"use strict";

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const [BLUE, ORANGE, GREY, INK] = ["#1f6fbe", "#d9730d", "#8a949f", "#1d2733"];

const number = (value) => (value === null ? "–" : String(Number(value.toPrecision(3))));
const seconds = (value) => `${number(value)} s`;
const scoresOf = (s) => data.scores.slice(s * data.horizons.length, (s + 1) * data.horizons.length);

function make(tag, content, properties = {}) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...[content].flat());
  return node;
}

function fillTable(id, titles, rows) {
  const cell = (item) => (item instanceof HTMLTableCellElement ? item : make("td", item));
  if (rows.length === 0) return;
  element(id).append(
    make("tr", titles.map((title) => make("th", title))),
    ...rows.map((row) => make("tr", row.map(cell))),
  );
}

function signalLink(s, around) {
  const onclick = () => {
    element("signal").value = s;
    draw(around === undefined ? undefined : [around - data.close_up, around + data.close_up]);
    element("forecasts-section").scrollIntoView();
  };
  return make("button", data.signals[s], { onclick });
}

function errorCell(relative) {
  const className = relative === null ? "" : relative < 0.9 ? "better" : relative > 1.05 ? "worse" : "";
  return make("td", relative === null ? "–" : relative.toFixed(2), { className });
}

function showOutlook() {
  const meanLog = (s) => scoresOf(s).reduce((sum, x) => sum + Math.log(x.relative_error ?? 1), 0);
  const reach = (s) => data.outlook[s].predictable_for;
  const moving = [...data.signals.keys()].filter((s) => data.outlook[s].moves);
  moving.sort((a, b) => reach(b) - reach(a) || meanLog(a) - meanLog(b));

  const predictable = moving.filter((s) => reach(s) > 0).length;
  const errors = data.horizons.map((h, i) => `${number(data.relative_error[i])} at ${seconds(h)}`);
  element("verdict").textContent = moving.length
    ? `${predictable} of the ${moving.length} signals that move are predictable. ` +
      `Over all of them, the error is this share of persistence's: ${errors.join(", ")}.`
    : "No signal moves in the scored part of the run.";
  element("notes").append(...data.notes.map((note) => make("li", note)));

  const howFar = (time) =>
    time === 0 ? "no" : seconds(time) + (time === data.ladder.at(-1) ? " or more" : "");
  const coverage = (scores) => {
    const total = (weigh) => scores.reduce((sum, x) => sum + x.scored * weigh(x), 0);
    return `${Math.round((100 * total((x) => x.coverage)) / total(() => 1))}%`;
  };
  fillTable(
    "outlook",
    ["Signal", "Predictable for", ...data.horizons.map((h) => `Error at ${seconds(h)}`), "In the 90% interval"],
    moving.map((s) => [
      signalLink(s),
      howFar(reach(s)),
      ...scoresOf(s).map((score) => errorCell(score.relative_error)),
      coverage(scoresOf(s)),
    ]),
  );
  const still = data.outlook.filter((signal) => !signal.moves).map((signal) => signal.signal);
  element("still").textContent = still.length ? `Constant or never read: ${still.join(", ")}.` : "";
  return moving[0] ?? 0;
}

function showQuestions() {
  element("questions-section").hidden = data.questions.length === 0;
  fillTable(
    "questions",
    ["Question", "Answers scored", "MSE", "MSE of a constant", "Expected error", "Coverage"],
    data.questions.map((q) => [
      q.name,
      String(q.scored),
      ...[q.mse, q.constant_mse, q.expected_error, q.coverage].map(number),
    ]),
  );
}

function showAlarms() {
  const several = data.recordings.length > 1;
  element("calm").hidden = data.events.length > 0;
  fillTable(
    "alarms",
    ["Signal", "Kind", "Size", ...(several ? ["Recording"] : []), "From", "To"],
    data.events.map((event, i) => [
      signalLink(data.signals.indexOf(event.signals[0]), data.event_times[i]),
      event.kind,
      number(event.size),
      ...(several ? [event.recording] : []),
      `${event.start.toFixed(2)} s`,
      event.end === null ? "the end" : `${event.end.toFixed(2)} s`,
    ]),
  );
}

// The layout of these arrays is set in excerpts.py.
function excerpt(s, h) {
  const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer;
  const points = new Float64Array(bytes(data.excerpts[s].points));
  const halves = new Uint16Array(bytes(data.excerpts[s].said));
  const said = new Float32Array(Uint32Array.from(halves, (half) => half << 16).buffer);
  const count = points.length / 2;
  const row = (array, index) => Array.from(array.subarray(index * count, (index + 1) * count));
  const readings = row(points, 1);
  return {
    times: row(points, 0),
    readings,
    forecasts: row(said, h).map((error, i) => readings[i] + error),
    halfWidths: row(said, data.horizons.length + h),
  };
}

function plot(id, traces, xaxis, yaxis) {
  const layout = { xaxis, yaxis, margin: { t: 30, r: 10 }, legend: { orientation: "h", y: 1.13 } };
  // The buttons are named one by one, since Plotly's own choice includes an upload to its cloud.
  const modeBarButtons = [["toImage"], ["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d"]];
  const config = { responsive: true, displaylogo: false, modeBarButtons };
  Plotly.newPlot(id, traces, { ...layout, hovermode: "x unified" }, config);
}

const line = (name, x, y, color, dash) => ({ name, x, y, mode: "lines", line: { color, dash, width: 2 } });
const level = (x) => line("persistence", x, x.map(() => 1), GREY, "dash");
const relativeAxis = () => ({ title: { text: "error ÷ persistence" }, type: "log", tickformat: ".2~g" });

function drawErrors(s) {
  const x = data.ladder;
  const traces = [
    line("forecast", x, data.errors[0], BLUE),
    line("direct RLS", x, data.rival[0], ORANGE),
    line("forecast, this signal", x, data.errors[s + 1], BLUE, "dot"),
    line("direct RLS, this signal", x, data.rival[s + 1], ORANGE, "dot"),
  ].map((trace) => ({ ...trace, mode: "lines+markers" }));
  const xaxis = { title: { text: "horizon (s)" }, type: "log", tickvals: x, ticktext: x.map(number) };
  plot("errors", [...traces, level(x)], xaxis, relativeAxis());
}

function drawForecasts(s, h, range) {
  const { times, readings, forecasts, halfWidths } = excerpt(s, h);
  const edge = (sign) => ({
    x: times,
    y: forecasts.map((forecast, i) => forecast + sign * halfWidths[i]),
    mode: "lines",
    line: { width: 0 },
    hoverinfo: "skip",
    legendgroup: "interval",
  });
  const thin = (trace) => ({ ...trace, line: { ...trace.line, width: 1.2 } });
  // The axis follows the readings, so that one wide interval does not flatten them.
  const shown = readings.filter((_, i) => !range || (times[i] >= range[0] && times[i] <= range[1]));
  const [low, high] = [Math.min, Math.max].map((pick) => shown.reduce((a, b) => pick(a, b), shown[0]));
  const margin = 0.2 * (high - low);
  plot(
    "forecasts",
    [
      { ...edge(-1), showlegend: false },
      { ...edge(1), name: "90% interval", fill: "tonexty", fillcolor: "rgba(31,111,190,0.18)" },
      thin(line("what happened", times, readings, INK)),
      thin(line(`forecast from ${seconds(data.horizons[h])} before`, times, forecasts, BLUE)),
    ],
    { title: { text: "time after the start (s)" }, range },
    { range: margin > 0 ? [low - margin, high + margin] : undefined },
  );
  element("thinning").textContent =
    data.strides[s] > 1
      ? `One reading in ${data.strides[s]} is shown, and every reading around an alarm's start; ` +
        "--predictions writes every forecast."
      : "";
}

function drawLearning(s, h) {
  const overall = data.learning[0][h];
  const x = overall.map((_, part) => ((part + 0.5) / overall.length) * (data.steps / data.rate));
  const own = data.learning[s + 1] ? [line("this signal", x, data.learning[s + 1][h], BLUE, "dot")] : [];
  const traces = [line("all signals", x, overall, BLUE), ...own, level(x)];
  plot("learning", traces, { title: { text: "experience (s)" } }, relativeAxis());
}

function draw(range) {
  const [s, h] = [Number(element("signal").value), Number(element("horizon").value)];
  drawErrors(s);
  drawForecasts(s, h, range);
  drawLearning(s, h);
}

element("source").textContent =
  `${data.recordings.join(", ")}: ${data.steps.toLocaleString("en")} steps at ${number(data.rate)} Hz`;
element("signal").append(...data.signals.map((name, value) => make("option", name, { value })));
element("horizon").append(...data.horizons.map((h, value) => make("option", seconds(h), { value })));
element("signal").value = showOutlook();
element("signal").onchange = element("horizon").onchange = () => draw();
showQuestions();
showAlarms();
draw();
