// Numbers, dates and users' text, made ready to show.

import { h } from "./dom.js";
import { onScreen } from "./wording.js";

export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const when = (time) => new Date(time).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
export const titleOf = (found) => found.title?.trim() || found.id;
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function shown(value) {
  if (Array.isArray(value)) return value.map(shown).join(", ");
  return typeof value === "string" ? value : JSON.stringify(value);
}

export const opening = (text, length = 220) =>
  text.length > length ? `${Array.from(text.slice(0, length)).slice(0, -1).join("").trimEnd()}…` : text;

/** The API counts code points, where JavaScript's strings count UTF-16 units. */
export function highlighted(text, spans = []) {
  const points = [...text];
  const parts = [];
  let done = 0;
  for (const [start, end] of spans) {
    parts.push(points.slice(done, start).join(""), h("mark", points.slice(start, end).join("")));
    done = end;
  }
  return [...parts, points.slice(done).join("")];
}

const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}]/u;

function wordPattern(word) {
  const literal = word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  if (UNSPACED.test(word)) return literal;
  const ending = word.length > 3 ? "\\p{L}{0,3}" : "";
  return `(?<![\\p{L}\\p{N}])${literal}${ending}(?![\\p{L}\\p{N}])`;
}

/** For texts of which the API names the words but not their places. A short ending may follow a word. */
export function placesOfWords(text, words) {
  const patterns = words.filter(Boolean).map(wordPattern);
  const found = patterns.length ? [...text.matchAll(new RegExp(patterns.join("|"), "giu"))] : [];
  return found.map((match) => [match.index, match.index + match[0].length]);
}

/** From the API's ordered spans of code points to a string's own offsets. */
export function placesOfSpans(text, spans) {
  let [points, units] = [0, 0];
  function advance(to) {
    for (; points < to; points++) units += text.codePointAt(units) > 0xffff ? 2 : 1;
    return units;
  }
  return spans.map((span) => span.map(advance));
}

/** One of the API's messages, which put commands between backticks. */
export const withCode = (message) =>
  onScreen(message)
    .split("`")
    .map((part, place) => (place % 2 ? h("code", part) : part));
