// The matches over time. A drag narrows the search to a span, as the filter's From and To do by keyboard.

import { h } from "../shared/dom.js";
import { counted } from "../shared/text.js";
import { fetchCounts } from "../shared/searches.js";
import { fieldName, narrowed } from "../shared/filters.js";

const DAY = 86_400_000;
const FORMATS = {
  day: { dateStyle: "medium" },
  month: { month: "short", year: "numeric" },
  year: { year: "numeric" },
};

/** How buckets of dates, or of years as numbers, are placed, named and turned into a range's last value. */
function scaleOf(interval) {
  if (!FORMATS[interval]) return { place: Number, name: String, last: (to) => to - 1 };
  const format = new Intl.DateTimeFormat("en", { ...FORMATS[interval], timeZone: "UTC" });
  // The day after the year 9999 is no date that a browser reads.
  const place = (day) => Date.parse(day.length > 10 ? `+0${day}` : day);
  return {
    place,
    name: (day) => format.format(place(day)),
    last: (to) => new Date(place(to) - DAY).toISOString().slice(0, 10),
  };
}

function chart(field, { interval, buckets }, choose) {
  const scale = scaleOf(interval);
  const [low, high] = [scale.place(buckets[0].from), scale.place(buckets.at(-1).to)];
  const share = (value) => (scale.place(value) - low) / (high - low);
  const most = Math.max(...buckets.map(({ count }) => count));
  const bars = buckets.map(({ from, to, count }) =>
    h("i", { "--left": share(from), "--width": share(to) - share(from), "--height": count / most }),
  );
  const [first, last] = [buckets[0], buckets.at(-1)].map(({ from }) => scale.name(from));
  const resting = `Drag to narrow by ${fieldName(field)}`;
  const readout = h("span", resting);
  const label = `Matches by ${fieldName(field)}, from ${first} to ${last}. The filters narrow them too.`;
  const plot = h("div.plot", { role: "img", "aria-label": label }, bars);
  let start = null;

  function across({ clientX }) {
    const { left, width } = plot.getBoundingClientRect();
    return Math.min(0.9999, Math.max(0, (clientX - left) / width));
  }

  function light(event) {
    const ends = event ? [start ?? across(event), across(event)].sort((a, b) => a - b) : [-1, -1];
    const under = buckets.filter(({ from, to }) => share(to) > ends[0] && share(from) <= ends[1]);
    bars.forEach((bar, place) => bar.classList.toggle("lit", under.includes(buckets[place])));
    const names = new Set([under[0], under.at(-1)].filter(Boolean).map(({ from }) => scale.name(from)));
    const count = under.reduce((sum, bucket) => sum + bucket.count, 0);
    readout.textContent = under.length ? `${[...names].join(" to ")}: ${counted(count, "document")}` : resting;
    return under;
  }

  plot.onpointerdown = (event) => {
    if (event.button) return;
    plot.setPointerCapture(event.pointerId);
    start = across(event);
    light(event);
  };
  plot.onpointermove = (event) => void light(event);
  plot.onpointerleave = () => void light(null);
  plot.onpointercancel = () => void (start = null);
  plot.onpointerup = (event) => {
    const under = start === null ? [] : light(event);
    start = null;
    if (under.length) choose({ $gte: under[0].from, $lte: scale.last(under.at(-1).to) });
  };
  return [plot, h("div.axis.muted", h("span", first), readout, h("span", last))];
}

export async function timeline(state, field, go) {
  const histogram = (await fetchCounts(state, [field])).histograms?.[field];
  if (!histogram) return h("p.muted.small", `No match has a ${fieldName(field)}.`);
  return chart(field, histogram, (range) => go(narrowed(field, range)));
}
