/** A line of percentages, with an optional band around it. */

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [400, 220, 42, 16, 12, 42];

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(2));
  return element;
}

/** A step of 1, 2 or 5 times a power of ten, which cuts `span` into at most five parts. */
function stepFor(span) {
  const power = 10 ** Math.floor(Math.log10(Math.max(span, 5) / 5));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => span / step <= 5);
}

function ticks(low, high) {
  const step = stepFor(high - low);
  const [first, last] = [Math.floor(low / step), Math.max(Math.ceil(high / step), Math.floor(low / step) + 1)];
  return Array.from({ length: last - first + 1 }, (_, at) => (first + at) * step);
}

/** A point has x and y, and may have `low` and `high`. */
export function chart(title, axis, points) {
  const xs = ticks(0, Math.max(...points.map(({ x }) => x), 10));
  const values = points.flatMap(({ y, low = y, high = y }) => [low, high]);
  const ys = ticks(Math.max(Math.min(...values) - 4, 0), Math.min(Math.max(...values) + 4, 100));
  const x = (value) => LEFT + (value / xs.at(-1)) * (WIDTH - LEFT - RIGHT);
  const y = (value) => HEIGHT - BOTTOM - ((value - ys[0]) / (ys.at(-1) - ys[0])) * (HEIGHT - TOP - BOTTOM);
  const line = (field) => points.map((point) => `${x(point.x)},${y(point[field] ?? point.y)}`);
  return svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, class: "chart", role: "img", "aria-label": title },
    ys.map((value) => [
      svg("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(value), y2: y(value) }),
      svg("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, `${value}%`),
    ]),
    xs.map((value) => svg("text", { x: x(value), y: HEIGHT - BOTTOM + 17, "text-anchor": "middle" }, value.toLocaleString("en"))),
    svg("text", { x: (WIDTH + LEFT - RIGHT) / 2, y: HEIGHT - 5, "text-anchor": "middle" }, axis),
    svg("polygon", { points: [...line("low"), ...line("high").reverse()].join(" ") }),
    svg("polyline", { points: line("y").join(" ") }),
    points.length > 16 ? [] : points.map((point) =>
      svg("circle", { cx: x(point.x), cy: y(point.y), r: 3.5 }, svg("title", {}, `${Math.round(point.x)}: ${point.y.toFixed(1)}%`))));
}
