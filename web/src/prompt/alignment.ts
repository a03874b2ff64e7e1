/** Viterbi alignment of words to frames. It mirrors voxveil/prompt/alignment.py. */

import { BLANK, PHONES, PRONUNCIATIONS, type Word } from "./phones.js";

/** A unit that costs nothing, for whatever comes before and after the words. */
const ANYTHING = PHONES.length;

export interface Alignment {
  /** Infinite if there are too few frames for the words. */
  cost: number;
  /** For each frame, the position of the word whose phone it is, or -1. */
  words: Float64Array;
}

interface State {
  unit: number;
  position: number;
  sources: number[];
}

/** A graph that starts in state 0. Every state may also follow itself. */
class States {
  readonly all: State[] = [];

  constructor(first: number) {
    this.add(first, []);
  }

  add(unit: number, sources: number[], position = -1): number {
    const state = this.all.length;
    this.all.push({ unit, position, sources: [state] });
    this.link(sources, state);
    return state;
  }

  link(sources: number[], state: number): void {
    const target = this.all[state]!;
    // CTC needs a blank between two of the same phone.
    target.sources.push(...sources.filter((source) => this.all[source]!.unit !== target.unit));
  }

  addWord([first, ...rest]: Word, sources: number[], position: number): number {
    let state = this.add(first!, sources, position);
    for (const phone of rest) state = this.add(phone, [state, this.add(BLANK, [state])], position);
    return state;
  }

  cheapest(costs: Float32Array, ends: number[]): Alignment {
    const frames = costs.length / PHONES.length;
    const totals = [Float64Array.from(this.all, (_, state) => (state ? Infinity : 0))];
    for (let frame = 0; frame < frames; frame++) {
      const before = totals[frame]!;
      totals.push(
        before.map((_, state) => {
          const { unit, sources } = this.all[state]!;
          const emitted = unit === ANYTHING ? 0 : costs[frame * PHONES.length + unit]!;
          return before[least(sources, before)]! + emitted;
        }),
      );
    }
    let state = least(ends, totals[frames]!);
    const [cost, words] = [totals[frames]![state]!, new Float64Array(frames)];
    for (let frame = frames - 1; frame >= 0; frame--) {
      words[frame] = this.all[state]!.position;
      state = least(this.all[state]!.sources, totals[frame]!);
    }
    return { cost, words };
  }
}

function least(states: number[], totals: Float64Array): number {
  return states.reduce((best, state) => (totals[state]! < totals[best]! ? state : best));
}

/** The best place for the words, each in any of its pronunciations, with blanks between. */
export function align(costs: Float32Array, words: Word[][]): Alignment {
  const states = new States(ANYTHING);
  let ends = [0];
  for (const [position, pronunciations] of words.entries()) {
    const sources = position ? [...ends, states.add(BLANK, ends)] : ends;
    ends = pronunciations.map((word) => states.addWord(word, sources, position));
  }
  return states.cheapest(costs, [...ends, states.add(ANYTHING, ends)]);
}

/** The cost of the string of digits, of any length, that fits all these frames best. */
export function costOfAnyDigits(costs: Float32Array): number {
  const [states, starts] = [new States(BLANK), [0]];
  const ends = PRONUNCIATIONS.flat().map((word) => {
    starts.push(states.all.length);
    return states.addWord(word, [0], 0);
  });
  for (const state of starts) states.link(ends, state);
  return states.cheapest(costs, [0, ...ends]).cost;
}
