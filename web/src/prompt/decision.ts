/** Whether frames hold a reading of the digits. It mirrors voxveil/prompt/decision.py. */

import { VoxveilError } from "../errors.js";
import { align, costOfAnyDigits } from "./alignment.js";
import { BLANK, PHONES, PRONUNCIATIONS } from "./phones.js";

export const LIMITS = { cost: 4, margin: 8, overlap: 0.15, reach: 4 };

export interface Decision {
  fault: "misread" | "two_voices" | null;
  /** The frames of the digits. */
  kept: number[];
}

export function checkDigits(digits: string): void {
  if (!/^[0-9]{4,64}$/.test(digits)) {
    throw new VoxveilError("invalid_input", "A prompt is a string of 4 to 64 digits.");
  }
}

export function decide(digits: string, costs: Float32Array, overlap: Float32Array): Decision {
  checkDigits(digits);
  const { cost, words } = align(
    costs,
    [...digits].map((digit) => PRONUNCIATIONS[+digit]!),
  );
  const misread: Decision = { fault: "misread", kept: [] };
  if (!(cost <= LIMITS.cost * digits.length)) return misread;
  const phones = words.map((position) => +(position >= 0));
  const [start, end] = [phones.indexOf(1), phones.lastIndexOf(1) + 1];
  // Rival digits may reach past the ends, or a wrong digit could hide in half of the one said.
  const openEnded = costs.slice();
  for (const at of phones.keys()) {
    if (at < start || at >= end) openEnded[at * PHONES.length + BLANK] = 0;
  }
  if (cost - costOfAnyDigits(openEnded) > LIMITS.margin) return misread;
  const near = (at: number) =>
    phones.subarray(Math.max(0, at - LIMITS.reach), at + LIMITS.reach + 1);
  const kept = [...phones.keys()].filter((at) => near(at).includes(1));
  const voices = kept.reduce((total, at) => total + overlap[at]!, 0) / kept.length;
  return { fault: voices > LIMITS.overlap ? "two_voices" : null, kept };
}
