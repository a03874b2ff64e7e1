/** A live reading that ends after the last digit. It mirrors voxveil/prompt/listener.py. */

import { joined } from "../audio/arrays.js";
import type { Detector } from "../audio/detector.js";
import { SAMPLE_RATE } from "../audio/resampler.js";
import { type Speech, SpeechCollector } from "../audio/speech.js";
import { VoxveilError } from "../errors.js";
import type { Checker } from "./checker.js";
import { checkDigits } from "./decision.js";

const [STEP_SECONDS, PAUSE_SECONDS, UNBROKEN_SECONDS, SECONDS_PER_DIGIT] = [0.1, 0.2, 2, 0.1];
const [PATIENCE_SECONDS, FIRST_PATIENCE_SECONDS] = [2.5, 8];
export const MAX_SECONDS = 20;
const [FEWEST_SECONDS, LEAD_SECONDS] = [0.1, 2];

export class Listener {
  readonly #checker: Checker;
  readonly #collector: SpeechCollector;
  readonly #digits: string;
  readonly #least: number;
  #held: Float32Array = new Float32Array();
  #samples = 0;
  #stepped = 0;
  #most = 0;
  #lastWord = 0;
  #checked = 0;
  #reading: Speech | undefined;
  #over = false;

  /** The digits must last at least `least` seconds. */
  constructor(checker: Checker, detect: Detector, digits: string, least: number) {
    checkDigits(digits);
    this.#checker = checker;
    this.#collector = new SpeechCollector(detect);
    this.#digits = digits;
    this.#least = least;
  }

  /** Takes mono 16 kHz samples. True once the digits were read, or the reader has stopped. */
  async add(block: Float32Array): Promise<boolean> {
    if (this.#over) return true;
    block = block.subarray(0, MAX_SECONDS * SAMPLE_RATE - this.#samples);
    await this.#collector.add(block);
    this.#held = joined([this.#held, block]);
    this.#samples += block.length;
    return (this.#over = this.#samples >= MAX_SECONDS * SAMPLE_RATE || (await this.#step()));
  }

  /** Only the audio of the digits. Throws `unusable_audio` otherwise. */
  async finish(): Promise<Speech> {
    return this.#reading ?? this.#check();
  }

  async #step(): Promise<boolean> {
    if (this.#samples - this.#stepped < STEP_SECONDS * SAMPLE_RATE) return false;
    this.#stepped = this.#samples;
    const [elapsed, spoken] = [this.#samples / SAMPLE_RATE, this.#collector.seconds];
    if (spoken > this.#most) [this.#most, this.#lastWord] = [spoken, elapsed];
    if (!this.#most) this.#held = this.#held.subarray(-LEAD_SECONDS * SAMPLE_RATE);
    const [quiet, fresh] = [elapsed - this.#lastWord, this.#most - this.#checked];
    const paused = fresh > 0 && quiet > PAUSE_SECONDS - STEP_SECONDS / 2;
    if (
      (paused || fresh >= UNBROKEN_SECONDS) &&
      spoken >= SECONDS_PER_DIGIT * this.#digits.length
    ) {
      this.#checked = this.#most;
      try {
        this.#reading = await this.#check();
        return true;
      } catch (error) {
        if (!(error instanceof VoxveilError)) throw error;
      }
    }
    return quiet >= (this.#checked ? PATIENCE_SECONDS : FIRST_PATIENCE_SECONDS);
  }

  async #check(): Promise<Speech> {
    this.#collector.speech(FEWEST_SECONDS); // refuses silence and noise in its own words
    return this.#checker.check(this.#digits, this.#held, this.#least);
  }
}
