// Draws each chart that the page describes in JSON. See charts.py for the form.
(() => {
  // Okabe and Ito's colours, which stay apart for colour-blind readers.
  const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#777"];
  // Plotly reads some markup in its labels.
  const text = (name) => String(name).replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`);
  const short = (name) => text(name.length > 20 ? `${name.slice(0, 12)}…${name.slice(-7)}` : name);
  const positions = (names) => names.map((_, n) => n);
  // By position, since two shortened names may be the same.
  const named = (names) => ({ tickvals: positions(names), ticktext: names.map(short), showgrid: false });

  function describe({ kind, labels, series, axis, percent }) {
    const format = percent ? ".1%" : ",d";
    const amounts = { tickformat: percent ? ".0%" : "~s", rangemode: "tozero" };
    const each = (trace) => series.map(([name, values], n) => ({ name: text(name), ...trace(values, n) }));
    if (kind === "heat") {
      const rows = series.map(([name]) => name);
      const cells = rows.map((row) => labels.map((label) => `${text(row)}, ${text(label)}`));
      const heat = {
        type: "heatmap", z: series.map(([, values]) => values), text: cells, zmin: 0, xgap: 1, ygap: 1,
        colorscale: [[0, "#f1f5f9"], [0.5, "#56a0d3"], [1, "#08306b"]],
        colorbar: { thickness: 8, outlinewidth: 0, tickformat: percent ? ".1~%" : ",~r" },
        hovertemplate: `%{text}: %{z:${percent ? format : ",.1~f"}}<extra></extra>`,
        texttemplate: labels.length <= 5 && !percent ? "%{z:,.1~f}" : "",
      };
      const xaxis = named(labels);
      if (axis === "Hour") {
        const step = Math.ceil(labels.length / 5);
        xaxis.tickangle = 0;
        for (const part of ["tickvals", "ticktext"]) xaxis[part] = xaxis[part].filter((_, n) => n % step === 0);
      }
      const height = Math.max(220, rows.length * 22 + (axis === "Hour" ? 50 : 100));
      return [[heat], { height, xaxis, yaxis: { ...named(rows), autorange: "reversed" } }];
    }
    if (kind === "bars") {
      const hovertemplate = `%{hovertext}: %{x:${format}}`;
      const bars = each((x) => ({ type: "bar", orientation: "h", x, y: positions(labels), hovertext: labels.map(text), hovertemplate }));
      return [bars, { height: Math.max(180, labels.length * 24 + 60), xaxis: amounts, yaxis: { ...named(labels), autorange: "reversed" } }];
    }
    const xaxis = { title: { text: axis, standoff: 6 }, showgrid: false };
    const yaxis = { ...amounts, hoverformat: format };
    if (kind === "lines") {
      const lines = each((y, n) => ({ x: labels, y, mode: n ? "lines" : "lines+markers", line: { dash: n ? "dash" : "solid" } }));
      return [lines, { xaxis: { ...xaxis, tickformat: Math.max(...labels) < 1 ? ".0%" : "" }, yaxis }];
    }
    const days = axis === "Day" && labels.length > 7;
    const type = days ? { type: "date", title: {}, nticks: 5, tickformat: labels.length > 200 ? "%b %Y" : "%e %b" } : { type: "category" };
    return [each((y) => ({ type: "bar", x: labels, y })), { xaxis: { ...xaxis, ...type }, yaxis, bargap: labels.length > 90 ? 0 : 0.2 }];
  }

  function draw(element) {
    const [traces, own] = describe(JSON.parse(element.nextElementSibling.textContent));
    const layout = {
      height: 260, barmode: "stack", colorway: COLOURS, dragmode: false, showlegend: traces.length > 1,
      margin: { t: 10, r: 12, b: 10, l: 10 }, font: { family: "system-ui, sans-serif", size: 12, color: "#1b2430" },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" }, ...own,
    };
    for (const axis of [layout.xaxis, layout.yaxis]) Object.assign(axis, { automargin: true, zeroline: false, ticks: "", ticklabelstandoff: 4 });
    element.style.height = `${layout.height}px`;
    return Plotly.newPlot(element, traces, { ...layout, width: element.clientWidth }, { displayModeBar: false });
  }

  const charts = [...document.querySelectorAll(".chart")];
  const fit = () => charts.forEach((chart) => chart.layout?.width === chart.clientWidth || draw(chart));
  addEventListener("resize", fit);
  matchMedia("print").addEventListener("change", fit);
  (async () => {
    // One at a time, so that the top of the page can be read at once.
    for (const chart of charts) await draw(chart).then(() => new Promise(setTimeout));
    document.body.dataset.drawn = "yes";
  })();
})();
