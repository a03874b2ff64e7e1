/** Whether one recording is of one person. It mirrors voxveil/models/speaker_count.py. */

import { unit } from "./arrays.js";
import { SAMPLE_RATE } from "./resampler.js";

const PIECE_SECONDS = 1.5;
const DOUBT = 0.12;
const ITERATIONS = 1000;

type Vector = Float32Array;

const range = (length: number) => [...Array(length).keys()];
const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);
const dot = (a: Vector, b: Vector) => a.reduce((total, value, at) => total + value * b[at]!, 0);
const minus = (a: Vector, b: Vector) => a.map((value, at) => value - b[at]!);
const mean = (rows: Vector[]) =>
  rows[0]!.map((_, at) => sum(rows.map((row) => row[at]!)) / rows.length);
const products = (rows: Vector[]) => rows.map((a) => Float32Array.from(rows, (b) => dot(a, b)));

/** As many equal parts as can have 1.5 s each. */
export function pieces(samples: Vector): Vector[] {
  const count = Math.max(1, Math.floor(samples.length / SAMPLE_RATE / PIECE_SECONDS));
  const [size, spare] = [Math.floor(samples.length / count), samples.length % count];
  const start = (at: number) => at * size + Math.min(at, spare);
  return range(count).map((at) => samples.subarray(start(at), start(at + 1)));
}

/** Of the likely ways to split the pieces in two. `groups` is the cohort's means, end to end. */
export function lowestLikeness(compensated: Vector[], groups: Vector): number {
  if (compensated.length < 4) return Infinity;
  const units = compensated.map(unit);
  const centre = unit(mean(units));
  const distance = (group: Vector) => Math.hypot(...minus(group, centre));
  const nearest = range(groups.length / centre.length)
    .map((at) => groups.subarray(at * centre.length, (at + 1) * centre.length))
    .reduce((best, group) => (distance(group) < distance(best) ? group : best));
  const voices = units.map((voice) => unit(minus(voice, nearest)));
  const cosines = products(voices);
  return Math.min(...likelySides(voices).map((side) => likeness(cosines, side)));
}

/** Each cut along the principal axis, and each two neighbours against the rest. */
function likelySides(voices: Vector[]): number[][] {
  const [places, centre] = [range(voices.length), mean(voices)];
  const gram = products(voices.map((voice) => minus(voice, centre)));
  let along: Vector = Float32Array.from(places);
  for (let step = 0; step < ITERATIONS; step++) {
    along = unit(Float32Array.from(gram, (row) => dot(row, along)));
  }
  const order = places.toSorted((a, b) => along[a]! - along[b]!);
  return [
    ...places.slice(2, -1).map((size) => order.slice(0, size)),
    ...places.slice(1).map((at) => [at - 1, at]),
  ];
}

function likeness(cosines: Vector[], one: number[]): number {
  const other = range(cosines.length).filter((at) => !one.includes(at));
  const total = (rows: number[], columns: number[]) =>
    sum(rows.flatMap((a) => columns.map((b) => (a === b ? 0 : cosines[a]![b]!))));
  const across = total(one, other) / (one.length * other.length);
  const within = sum([one, other].map((side) => total(side, side) / side.length));
  const doubt = DOUBT * Math.sqrt(1 / one.length + 1 / other.length);
  return across / Math.max(within / (cosines.length - 2), 0.05) + doubt;
}
