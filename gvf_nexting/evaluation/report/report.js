// The tables, and what the reader has chosen to look at.

const PLOTS_SHOWN = 4; // of an alarm's signals, before the rest are asked for
const WHOLE = [0, Math.max(data.end, 1 / data.rate)];
const view = { signals: [], plots: PLOTS_SHOWN, range: WHOLE, query: "" };
const horizon = () => Number(element("horizon").value);
const isFound = (s) => matches(data.signals[s], view.query);

function signalLink(s, alarm) {
  return action(breakable(data.signals[s]), () => (alarm ? showAlarm(alarm, [s]) : reveal([s])));
}

function showAlarm(alarm, signals = alarm.signals.map((name) => data.signals.indexOf(name))) {
  const [start, end] = alarm.span;
  const margin = Math.max(data.close_up, (end - start) / 4);
  view.range = within(start - margin, end + margin);
  reveal(signals);
}

function reveal(signals) {
  if (!isFound(signals[0])) search("");
  choose(signals);
  element("forecasts-section").scrollIntoView();
  element("timeline").focus({ preventScroll: true });
}

function choose(signals) {
  Object.assign(view, { signals, plots: PLOTS_SHOWN });
  element("signal").value = signals[0];
  drawErrors(signals[0]);
  drawLearning(signals[0], horizon());
  layOutTimeline();
}

function search(query) {
  view.query = query;
  for (const box of document.querySelectorAll("input[type=search]")) box.value = query;
  const found = [...data.signals.keys()].filter(isFound);
  element("signal").replaceChildren(...found.map((value) => make("option", data.signals[value], { value })));
  if (found.includes(view.signals[0])) element("signal").value = view.signals[0];
  else if (found.length && view.signals.length) choose([found[0]]);
  showOutlook();
  showCommands();
}

function showOutlook() {
  const cell = (s, share, h) => {
    const className = share !== null && data.all_horizons[h] <= reach(s) ? "good" : "";
    return make("td", share === null ? "–" : String(Math.max(Math.floor(100 * share), 0)), { className });
  };
  const row = (s) => [signalLink(s), reach(s) ? howFar(reach(s)) : "no", ...data.explained[s].map((share, h) => cell(s, share, h))];
  const titles = ["Signal", "Predictable for", ...data.all_horizons.map(seconds)];
  fillTable("outlook", titles, moving.filter(isFound).map(row), ["name", "wide"]);
  const still = [...data.signals.keys()].filter((s) => !data.outlook[s].moves && isFound(s));
  element("still").replaceChildren(make("span", still.length ? ["Constant or never scored: ", named(still, Infinity), "."] : []));
}

function showCommands() {
  element("commands-section").hidden = !data.what_if;
  const isShown = (score) => score.horizon === data.horizons[horizon()] && removed(score) !== null && matches(score.signal, view.query);
  const row = (score) => [
    signalLink(data.signals.indexOf(score.signal)),
    ...[score.untold_error, score.relative_error, score.arx_error].map(ratio),
    removed(score) > 0 ? percent(removed(score)) : "none",
  ];
  const scores = (data.what_if?.scores ?? []).filter(isShown).sort((a, b) => removed(b) - removed(a));
  fillTable("commands", [`Signal, ${seconds(data.horizons[horizon()])} ahead`, "Not told", "What-if", "ARX", "Explained"], scores.map(row));
}

function layOutTimeline() {
  const timeline = element("timeline");
  for (const node of timeline.querySelectorAll(".plot")) Plotly.purge(node);
  const title = (s) => {
    const { scored, coverage } = data.scores[s * data.horizons.length + horizon()];
    const held = scored ? ` ${percent(coverage)} of its readings fell in the interval.` : "";
    return make("h3", [breakable(data.signals[s]), make("span", held, { className: "hint", style: "font-weight: normal" })]);
  };
  timeline.replaceChildren(...view.signals.slice(0, view.plots).flatMap((s) => [title(s), make("div", [], { className: "plot" })]));
  timeline.classList.toggle("several", view.signals.length > 1);
  Object.assign(element("more-plots"), { hidden: view.signals.length <= view.plots, textContent: `Plot all ${view.signals.length} signals` });
  showKey("timeline-key", [
    ["what happened", `2px solid ${INK}`],
    [`forecast from ${seconds(data.horizons[horizon()])} before`, `3px solid ${LIGHT_BLUE}`],
    ["90% interval", `.7rem solid ${BLUE}2a`],
    ...(data.events.length ? [["alarm", `.7rem solid ${RED}44`], ["alarm on other signals", `4px solid ${RED}99`]] : []),
  ]);
  drawTimeline();
}

// Drawing waits for signals to unpack, so calls take turns, and those that are outdated skip theirs.
let [drawn, latest] = [Promise.resolve(), 0];
function drawTimeline() {
  const turn = ++latest;
  drawn = drawn.then(async () => {
    const [from, to] = view.range;
    const alarms = data.events.filter(({ span }) => span[1] >= from && span[0] <= to);
    let binned = false;
    for (const [i, node] of element("timeline").querySelectorAll(".plot").entries()) {
      if (turn !== latest) return;
      const isNew = !node.on;
      binned = (await drawSignal(node, view.signals[i], horizon(), view.range, alarms)) || binned;
      if (isNew) node.on?.("plotly_relayout", (to) => "xaxis.range[0]" in to && zoom(...node.layout.xaxis.range));
      if (isNew) node.on?.("plotly_doubleclick", () => zoom(...WHOLE));
    }
    element("binned").textContent = binned
      ? "This run is too long to keep every reading on the page. Where a curve is a band, every value lies inside it. --predictions writes every forecast."
      : "";
    element("in-view").replaceChildren(...(alarms.length > 3 ? [] : alarms.map((alarm) => make("p", told(alarm)))));
  });
}

function within(from, to) {
  const length = Math.min(Math.max(to - from, 2 / data.rate), WHOLE[1]);
  const start = Math.min(Math.max((from + to - length) / 2, 0), WHOLE[1] - length);
  return [start, start + length];
}

function zoom(from, to) {
  view.range = within(from, to);
  drawTimeline();
}

function addMoves() {
  // Each moves the two edges by these shares of the view.
  const moves = [
    ["←", "Earlier", ["ArrowLeft"], -0.25, -0.25],
    ["→", "Later", ["ArrowRight"], 0.25, 0.25],
    ["+", "Zoom in", ["+", "="], 0.25, -0.25],
    ["−", "Zoom out", ["-"], -0.5, 0.5],
    ["Whole run", "Whole run", ["0"], -1e12, 1e12],
  ];
  for (const [label, title, keys, left, right] of moves) {
    const onclick = () => {
      const [from, to] = view.range;
      zoom(from + left * (to - from), to + right * (to - from));
    };
    element("moves").append(make("button", label, { onclick, title, ariaLabel: title }));
    element("forecasts-section").addEventListener("keydown", (event) => {
      if (keys.includes(event.key) && !(event.ctrlKey || event.metaKey || event.altKey)) event.preventDefault(), onclick();
    });
  }
  element("timeline").addEventListener("pointerdown", () => element("timeline").focus({ preventScroll: true }));
}

data.events.sort((a, b) => a.span[0] - b.span[0]);
document.title = `${data.recordings[0]}: ${document.title}`;
element("source").textContent = `${data.recordings.join(", ")}: ${counted(data.steps, "step")} at ${number(data.rate)} Hz`;
element("opening").append(
  paragraph("What can be predicted.", whatIsPredictable()),
  paragraph("What the commands explain.", whatCommandsExplain()),
  paragraph("What went wrong.", whatWentWrong()),
);
element("notes").append(...data.notes.map((note) => make("li", note)));
element("alarms-section").hidden = data.events.length === 0;
const sized = (alarm) => ` It reached ${number(alarm.size)} times the threshold.`;
fold(element("alarms"), data.events.map((alarm) => make("li", [told(alarm), sized(alarm)])), 5);
element("questions-section").hidden = data.questions.length === 0;
const answered = (q) => [breakable(q.name), String(q.scored), ...[q.mse, q.constant_mse, q.expected_error, q.coverage].map(number)];
fillTable("questions", ["Question", "Answers scored", "MSE", "MSE of a constant", "Expected error", "Coverage"], data.questions.map(answered));

element("horizon").append(...data.horizons.map((h, value) => make("option", seconds(h), { value })));
element("horizon").onchange = () => (choose(view.signals), showCommands());
element("signal").onchange = () => choose([Number(element("signal").value)]);
element("more-plots").onclick = () => ((view.plots = Infinity), layOutTimeline());
for (const box of document.querySelectorAll("input[type=search]")) box.oninput = () => search(box.value);
addEventListener("resize", drawTimeline);
addMoves();
search("");
choose([moving[0] ?? 0]);
