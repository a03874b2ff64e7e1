/** The classifier's units, and the digits in them. It mirrors voxveil/prompt/phones.py. */

export const PHONES = (
  "- AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH T TH UH UW " +
  "V W Y Z ZH"
).split(" ");
export const BLANK = 0;

export type Word = number[];

/** The ways to say each digit, from 0 to 9. */
export const PRONUNCIATIONS: Word[][] = [
  ["Z IH R OW", "OW"],
  ["W AH N"],
  ["T UW"],
  ["TH R IY"],
  ["F AO R"],
  ["F AY V"],
  ["S IH K S"],
  ["S EH V AH N"],
  ["EY T"],
  ["N AY N"],
].map((words) => words.map((word) => word.split(" ").map((phone) => PHONES.indexOf(phone))));
