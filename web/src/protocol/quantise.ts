/** Embeddings as integer vectors whose inner product, over S², is their score. Short ones stay short. */

import { VoxveilError } from "../errors.js";
import { PADDING, type Parameters } from "./parameters.js";

/** x: of squared norm at most S², padded with zeros. */
export function quantiseTemplate(embedding: Iterable<number>, parameters: Parameters): bigint[] {
  return [...rounded(embedding, parameters), ...Array<number>(PADDING).fill(0)].map(BigInt);
}

/** y: padded so that its squared norm is exactly S². */
export function quantiseProbe(embedding: Iterable<number>, parameters: Parameters): bigint[] {
  const vector = rounded(embedding, parameters);
  return [...vector, ...fourSquares(parameters.scale ** 2 - squaredNorm(vector))].map(BigInt);
}

const squaredNorm = (vector: number[]) => vector.reduce((sum, value) => sum + value * value, 0);
const root = (value: number) => Math.floor(Math.sqrt(value));

function rounded(embedding: Iterable<number>, { dimension, scale }: Parameters): number[] {
  const values = [...embedding];
  if (values.length !== dimension || !values.every(Number.isFinite) || !values.some(Boolean)) {
    throw new VoxveilError(
      "invalid_input",
      "The embedding is zero, not finite or of the wrong length.",
    );
  }
  const peak = Math.max(1, ...values.map(Math.abs));
  const bounded = values.map((value) => value / peak);
  const factor = scale / Math.max(1, Math.sqrt(squaredNorm(bounded)));
  const exact = bounded.map((value) => value * factor);
  const vector = exact.map(Math.round);
  const shrunk = (at: number) => Math.abs(exact[at]!) - Math.abs(vector[at]!);
  let excess = squaredNorm(vector) - scale ** 2;
  for (const at of [...vector.keys()].sort((a, b) => shrunk(a) - shrunk(b))) {
    if (excess <= 0) break;
    excess -= 2 * Math.abs(vector[at]!) - 1;
    vector[at]! -= Math.sign(vector[at]!);
  }
  return vector;
}

function fourSquares(total: number): number[] {
  // The greedy search below is slow only on multiples of four.
  if (total && total % 4 === 0) return fourSquares(total / 4).map((value) => 2 * value);
  for (let a = root(total); ; a--) {
    for (let b = root(total - a * a); b >= 0; b--) {
      for (let c = root(total - a * a - b * b); c >= 0; c--) {
        const d = Math.sqrt(total - a * a - b * b - c * c);
        if (Number.isInteger(d)) return [a, b, c, d];
      }
    }
  }
}
