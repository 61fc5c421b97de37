// The comparison's chart. It is joined to the modules that it imports, to make one file.
import { drawChart } from "./static/chart.js";
import { byId, fill, html } from "./static/dom.js";

const report = JSON.parse(byId("data").textContent);

function showTalk() {
  const points = report.charts[byId("talk").selectedIndex].points.map((point) => ({ ...point, budget: report.budget }));
  const series = Object.keys(points[0].tokens).map((mode) => ({
    name: mode,
    tone: mode,
    faint: mode !== "full" && mode !== report.mode,
    values: points.map((point) => point.tokens[mode]),
  }));
  drawChart(byId("chart"), { points, series: series.sort((a, b) => b.faint - a.faint), height: 280 });
}

fill(byId("talk"), report.charts.map(({ name }) => html("option", {}, name))).addEventListener("change", showTalk);
showTalk();
