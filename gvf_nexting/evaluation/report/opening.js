// The sentences that the report opens with.

const KINDS = {
  jump: "jumped",
  shift: "shifted away from normal",
  drift: "drifted away from normal",
  stuck: "was stuck at one value",
  silent: "fell silent",
};
const EXPLAINS = 0.1; // of a signal's error; less may be chance

const reach = (s) => data.outlook[s].predictable_for;
const howFar = (time) => seconds(time) + (time === data.all_horizons.at(-1) ? " or more" : "");
const named = (signals, limit = 3) => listed(signals.map((s) => signalLink(s)), limit);
const percent = (share) => `${Math.round(100 * share)}%`;
const removed = ({ relative_error: told, untold_error: untold }) => (told === null || !untold ? null : 1 - told / untold);

// The signals that move, the most predictable first.
const moving = [...data.signals.keys()].filter((s) => data.outlook[s].moves);
const lastGreen = (s) => data.explained[s][Math.max(data.all_horizons.indexOf(reach(s)), 0)] ?? 0;
moving.sort((a, b) => reach(b) - reach(a) || lastGreen(b) - lastGreen(a));

function whatIsPredictable() {
  if (moving.length === 0) return "No signal moves in the scored part of the run.";
  const [some, none] = [moving.filter((s) => reach(s) > 0), moving.filter((s) => reach(s) === 0)];
  const furthest = some.filter((s) => reach(s) === reach(some[0]));
  const others = some.slice(furthest.length);
  const span = [...new Set([others.at(-1), others[0]].map((s) => s !== undefined && seconds(reach(s))))];
  const h = data.relative_error.findLastIndex((error) => error !== null);
  return [
    moving.length > 1 ? `${some.length} of the ${moving.length} signals that move can be predicted` : `The one signal that moves can${some.length ? "" : "not"} be predicted`,
    some.length ? [": ", named(furthest), ` for ${howFar(reach(some[0]))}`] : [],
    others.length ? [", and ", others.length > 2 ? `${others.length} others` : named(others), ` for ${span.join(" to ")}`] : [],
    ". ",
    some.length && none.length ? ["Forecasts miss most of what ", named(none), none.length > 1 ? " do. " : " does. "] : [],
    h < 0 ? [] : `At ${seconds(data.horizons[h])}, forecasts have ${ratio(data.relative_error[h])} times the error of repeating the last reading.`,
  ];
}

function whatCommandsExplain() {
  const found = data.what_if;
  if (!found) return "This run has no commands that change. If the log holds some, name them with --inputs.";
  const commands = listed(found.commands.map(breakable), 3);
  const h = found.relative_error.findLastIndex((error) => error !== null);
  if (h < 0) return ["Nothing could be scored with ", commands, "."];
  const scores = found.scores.filter((score) => score.horizon === data.horizons[h] && removed(score) >= EXPLAINS);
  const most = scores.sort((a, b) => removed(b) - removed(a)).map((score) => [signalLink(data.signals.indexOf(score.signal)), ` (${percent(removed(score))})`]);
  const overall = removed({ relative_error: found.relative_error[h], untold_error: found.untold_error[h] });
  return [
    ["Knowing ", commands, ` in advance `, overall >= EXPLAINS ? `removes ${percent(overall)} of the error` : "does not lower the overall error much"],
    [` at ${seconds(data.horizons[h])}. `, most.length ? ["It helps most with ", listed(most, 3), "."] : []],
  ];
}

function whatWentWrong() {
  const damage = data.partial ? " The recording is damaged, and only part of it was read." : "";
  if (data.events.length === 0) return `No alarm was raised.${damage}`;
  const largest = data.events.reduce((a, b) => (b.size > a.size ? b : a));
  const first = data.events[0];
  if (data.events.length === 1) return ["There was one alarm. ", told(first, 3), damage];
  const lead = `There were ${data.events.length} alarms. `;
  if (first === largest) return [lead, "The first was the largest. ", told(first, 3), damage];
  return [lead, "The first: ", told(first, 3), " The largest: ", told(largest, 3), damage];
}

function told(alarm, limit) {
  const [culprit, ...others] = alarm.signals.map((name) => data.signals.indexOf(name));
  const where = data.recordings.length > 1 ? ` (${alarm.start.toFixed(2)} s into ${alarm.recording})` : "";
  return [
    [action(`At ${alarm.span[0].toFixed(2)} s`, () => showAlarm(alarm)), where, ", ", signalLink(culprit, alarm), ` ${KINDS[alarm.kind]}`],
    others.length ? [", together with ", listed(others.map((s) => signalLink(s, alarm)), limit)] : [],
    alarm.end === null ? "; the alarm lasted to the end." : `; the alarm lasted ${seconds(alarm.span[1] - alarm.span[0])}.`,
  ];
}
