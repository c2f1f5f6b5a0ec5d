// Draws the chart that the guest laid out, and shows the values of the mark that is nearest the pointer.

import { html, svg, visible } from "./dom.js";

/** Those of the picture, with lighter ones where they would vanish on a dark page. */
const COLOURS = [
  "light-dark(#4477aa, #6699dd)",
  "#ee7733",
  "light-dark(#228833, #44aa55)",
  "light-dark(#cc3311, #ee5544)",
  "#66ccee",
  "light-dark(#aa3377, #cc66aa)",
  "#ccbb44",
  "light-dark(#332288, #9988ee)",
  "#999999",
  "light-dark(#000000, #ffffff)",
];
const LETTER_WIDTH = 6.5;
const HEIGHT = 320;

export function chartFigure(chart) {
  const holder = html("div");
  const figure = html("figure", {}, html("figcaption", {}, chart.title ?? ""), legend(chart), holder);
  let drawnWidth = 0;
  new ResizeObserver(() => {
    if (figure.clientWidth === drawnWidth) return;
    drawnWidth = figure.clientWidth;
    holder.replaceChildren(...plot(chart, drawnWidth));
  }).observe(figure);
  return figure;
}

function legend({ series }) {
  const entry = ({ name }, place) => html("span", {}, html("i", { style: `background: ${COLOURS[place]}` }), name);
  return html("div", { class: "legend" }, ...(series.length > 1 ? series.map(entry) : []));
}

function widest(axis) {
  return Math.max(0, ...axis.ticks.map(([, text]) => text.length)) * LETTER_WIDTH;
}

/** Where the axes go, and `place`, which takes a point of the chart to pixels. */
function layOut({ x, y }, width) {
  // Labels that would overlap go down the side.
  const isSideways = x.has_labels && (widest(x) + 8) * x.ticks.length > width - 80;
  const [across, up] = isSideways ? [y, x] : [x, y];
  const height = isSideways ? Math.max(HEIGHT / 2, 50 + 18 * x.ticks.length) : HEIGHT;
  const box = { left: Math.min(widest(up) + 30, width / 2), right: width - 24, top: 10, bottom: height - 38 };
  const scale =
    ([start, end], from, to) =>
    (value) =>
      from + ((to - from) * (value - start)) / (end - start);
  const toLeft = scale(across.range, box.left, box.right);
  const toTop = isSideways ? scale(up.range, box.top, box.bottom) : scale(up.range, box.bottom, box.top);
  const place = (at, value) => (isSideways ? [toLeft(value), toTop(at)] : [toLeft(at), toTop(value)]);
  return { across, up, height, box, toLeft, toTop, place };
}

function axes({ across, up, height, box, toLeft, toTop }) {
  const text = (x, y, anchor, words, more) => svg("text", { x, y, "text-anchor": anchor, ...more }, words);
  const line = (x1, y1, x2, y2) => svg("line", { class: "grid", x1, y1, x2, y2 });
  const every = across.has_labels
    ? 1
    : Math.ceil(((widest(across) + 8) * across.ticks.length) / (box.right - box.left));
  const nodes = [line(box.left, box.bottom, box.right, box.bottom)];
  for (const [at, label] of across.ticks.filter((_, place) => place % every === 0)) {
    nodes.push(text(toLeft(at), box.bottom + 15, "middle", label));
    if (!across.has_labels) nodes.push(line(toLeft(at), box.top, toLeft(at), box.bottom));
  }
  for (const [at, label] of up.ticks) {
    nodes.push(text(box.left - 6, toTop(at) + 4, "end", label));
    if (!up.has_labels) nodes.push(line(box.left, toTop(at), box.right, toTop(at)));
  }
  nodes.push(text((box.left + box.right) / 2, height - 5, "middle", across.name));
  nodes.push(text(-(box.top + box.bottom) / 2, 11, "middle", up.name, { transform: "rotate(-90)" }));
  return nodes;
}

/** The rectangle that a point takes. For a dot it has no size. */
function extent(chart, place, position, { x, y, base }) {
  let corners = [place(x, y), place(x, y)];
  if (!["line", "scatter"].includes(chart.kind)) {
    const [sideBySide, own] = chart.kind === "stacked" ? [1, 0] : [chart.series.length, position];
    const start = x + chart.bar_width * (own / sideBySide - 0.5);
    corners = [place(start, base), place(start + chart.bar_width / sideBySide, y)];
  }
  const [[x1, y1], [x2, y2]] = corners;
  return { x: Math.min(x1, x2), y: Math.min(y1, y2), width: Math.abs(x2 - x1), height: Math.abs(y2 - y1) };
}

function plot(chart, width) {
  const layout = layOut(chart, width);
  const picture = svg("svg", { width, height: layout.height, role: "img", tabindex: 0 }, ...axes(layout));
  picture.ariaLabel = visible(chart.summary);
  const marks = [];
  chart.series.forEach(({ name, points }, position) => {
    const group = svg("g", { fill: "currentColor", style: `color: ${COLOURS[position]}` });
    const steps = [];
    // A line breaks at a null.
    points.forEach((point, index) => {
      if (point === null) return;
      const area = extent(chart, layout.place, position, point);
      marks.push({ ...area, words: `${chart.x.name}: ${point.x_text}\n${name}: ${point.y_text}` });
      steps.push(`${points[index - 1] ? "L" : "M"}${area.x} ${area.y}`);
      const isAlone = !points[index - 1] && !points[index + 1];
      if (!["line", "scatter"].includes(chart.kind)) {
        group.append(svg("rect", area));
      } else if (chart.kind === "scatter" || points.length <= 120 || isAlone) {
        group.append(svg("circle", { cx: area.x, cy: area.y, r: points.length > 500 ? 1.5 : 3, opacity: 0.85 }));
      }
    });
    if (chart.kind === "line") {
      const stroke = { stroke: "currentColor", "stroke-width": 1.5, "stroke-linejoin": "round" };
      group.prepend(svg("path", { d: steps.join(""), fill: "none", ...stroke }));
    }
    picture.append(group);
  });
  return [picture, tooltip(picture, marks, width)];
}

/** It follows the pointer, or the arrow keys. */
function tooltip(picture, marks, width) {
  const tip = html("div", { role: "tooltip", hidden: "" });
  const marker = picture.appendChild(svg("rect", { class: "marker", rx: 3, display: "none" }));
  let shown = -1;
  const show = (index) => {
    shown = index;
    const mark = marks[index];
    tip.hidden = !mark;
    marker.setAttribute("display", mark ? "inline" : "none");
    if (!mark) return;
    const outline = { x: mark.x - 3, y: mark.y - 3, width: mark.width + 6, height: mark.height + 6 };
    for (const [name, value] of Object.entries(outline)) marker.setAttribute(name, value);
    tip.textContent = visible(mark.words);
    const middle = mark.x + mark.width / 2;
    tip.style.left = `${middle > width / 2 ? middle - tip.offsetWidth - 10 : middle + 10}px`;
    tip.style.top = `${Math.max(0, picture.parentNode.offsetTop + mark.y - tip.offsetHeight - 6)}px`;
  };
  picture.onpointermove = ({ clientX, clientY }) => {
    const { left, top } = picture.getBoundingClientRect();
    const gap = (at, start, length) => Math.max(start - at, 0, at - start - length);
    const distances = marks.map((mark) =>
      Math.hypot(gap(clientX - left, mark.x, mark.width), gap(clientY - top, mark.y, mark.height)),
    );
    show(distances.indexOf(Math.min(...distances)));
  };
  picture.onpointerleave = () => show(-1);
  picture.onblur = () => show(-1);
  picture.onkeydown = ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step) show(Math.min(marks.length - 1, Math.max(0, shown + step)));
  };
  return tip;
}
