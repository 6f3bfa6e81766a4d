// Ranks a fleet's recordings, and links to each one's own page.

const scored = data.recordings.filter((row) => !row.problem);
const failed = data.recordings.filter((row) => row.problem);
const highestFirst = (key) => [...scored].sort((a, b) => b[key] - a[key]);
let rankedBy = "alarms";

function pageLink(row) {
  return make("a", breakable(row.recording), { href: `./${encodeURIComponent(data.folder)}/${row.page}` });
}

function remarks({ largest_alarm: alarm, partial }) {
  const told = alarm ? [`${alarm.kind} at ${alarm.start.toFixed(1)} s in `, listed(alarm.signals.map(breakable), 2)] : [];
  return [told, partial ? " (partial recording)" : ""];
}

function showRanking() {
  const isFound = (row) => matches(row.recording, element("search").value);
  const heading = (title, key) => action(title + (key === rankedBy ? " ▾" : ""), () => ((rankedBy = key), showRanking()));
  const titles = ["Recording", heading("Alarms", "alarms"), heading("Error", "relative_error"), heading("Length", "seconds"), "Largest alarm"];
  const cells = (row) => [
    pageLink(row),
    String(row.alarms),
    make("td", ratio(row.relative_error), { className: row.relative_error > 1.05 ? "bad" : "" }),
    `${Math.round(row.seconds).toLocaleString("en")} s`,
    remarks(row),
  ];
  fillTable("ranking", titles, highestFirst(rankedBy).filter(isFound).map(cells), ["name", "", "", "", "name"], Infinity);
  const problems = failed.filter(isFound).map((row) => [breakable(row.recording), row.problem]);
  fillTable("problems", ["Recording", "Reason"], problems, ["name", "name"], Infinity);
  element("problems-section").hidden = problems.length === 0;
}

function showOpening() {
  const alarmed = scored.filter((row) => row.alarms);
  const measured = highestFirst("relative_error").filter((row) => row.relative_error !== null);
  const [worst, middle] = [measured[0], measured[measured.length >> 1]];
  const unread = failed.length ? ` ${failed.length} could not be; the reasons are at the end.` : "";
  element("opening").append(
    paragraph("The fleet.", `${scored.length} of ${counted(data.recordings.length, "recording")} could be scored.${unread}`),
    paragraph("What went wrong.", alarmed.length
      ? [`${counted(alarmed.length, "recording")} raised alarms, led by `, pageLink(alarmed[0]), ` with ${alarmed[0].alarms}.`]
      : "No alarm was raised."),
    paragraph("What can be predicted.", worst
      ? [`Forecasts typically have ${ratio(middle.relative_error)} times the error of repeating the last reading. They do worst, at ${ratio(worst.relative_error)}, in `, pageLink(worst), "."]
      : "No signal moves."),
  );
}

element("search").oninput = showRanking;
showOpening();
showRanking();
